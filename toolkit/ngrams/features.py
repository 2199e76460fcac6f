"""TF-IDF of two to six letters, with Hangul taken apart into its consonants and vowels.

The values equal scikit-learn's. Each n-gram stands as a hash, so a saved model holds no text.
"""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from toolkit.ngrams.counting import Occurrences, code_points, frequencies, smoothed_idf, tf_idf

SHORTEST, LONGEST = 2, 6
MOST_CHARACTERS = 2000  # of a text
MOST_GRAMS = 400_000
_CHARACTERS_LEARNT_FROM = 1_200_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def letters(text: str) -> str:
    words = unicodedata.normalize("NFD", text[:MOST_CHARACTERS].lower()).split()
    return f"\x02{' '.join(words)}\x03"


def within(texts: Sequence[str], characters: int) -> int:
    """How many of the texts, from the first on, hold that many characters. At least one."""
    ends = np.fromiter(map(len, texts), np.int64).clip(max=MOST_CHARACTERS).cumsum()
    return int(np.searchsorted(ends, characters)) + 1


@dataclass(frozen=True)
class Vocabulary:
    grams: pd.Index  # of hashes
    idf: NDArray[np.float32]

    @classmethod
    def learn(cls, texts: Sequence[str]) -> Self:
        """The n-grams that two texts share, among as many of the first as the budget allows."""
        texts = texts[: within(texts, _CHARACTERS_LEARNT_FROM)]
        found = frequencies(texts, _occurrences)
        frequency = found.to_numpy()
        kept = np.argsort(-frequency, kind="stable")[: min(MOST_GRAMS, (frequency > 1).sum()) or 1]
        return cls(found.index[kept], smoothed_idf(frequency[kept], len(texts)).astype(np.float32))

    def features(self, texts: Sequence[str]) -> sparse.csr_matrix:
        return tf_idf(texts, _occurrences, self.grams, self.idf)


def _occurrences(texts: Sequence[str]) -> Occurrences:
    row_at, codes = code_points([letters(text) for text in texts])
    running, rows, hashes = np.ones(len(codes) + 1, np.uint64), [], []
    for length in range(1, LONGEST + 1):
        running = (running[:-1] ^ codes[length - 1 :]) * _MIXER
        running ^= running >> np.uint64(32)
        if length >= SHORTEST:
            first = row_at[: len(running)]
            whole = first == row_at[length - 1 :]
            rows.append(first[whole])
            hashes.append(running[whole])
    return np.concatenate(rows), np.concatenate(hashes)
