"""TF-IDF of two to six letters, with Hangul taken apart into its consonants and vowels.

The values equal scikit-learn's. Each n-gram stands as a hash, so a saved model holds no text.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from toolkit.ngrams.counting import frequencies, smoothed_idf, tf_idf_matrix
from toolkit.runtime.grams import MOST_CHARACTERS, letter_grams
from toolkit.runtime.linear import KeyIndex

MOST_GRAMS = 400_000
_CHARACTERS_LEARNT_FROM = 1_200_000


def within(texts: Sequence[str], characters: int) -> int:
    """How many of the texts, from the first on, hold that many characters. At least one."""
    ends = np.fromiter(map(len, texts), np.int64).clip(max=MOST_CHARACTERS).cumsum()
    return int(np.searchsorted(ends, characters)) + 1


@dataclass(frozen=True)
class Vocabulary:
    index: KeyIndex  # of hashes
    idf: NDArray[np.float32]

    @classmethod
    def learn(cls, texts: Sequence[str]) -> Self:
        """The n-grams that two texts share, among as many of the first as the budget allows."""
        texts = texts[: within(texts, _CHARACTERS_LEARNT_FROM)]
        found = frequencies(texts, letter_grams)
        frequency = found.to_numpy()
        kept = np.argsort(-frequency, kind="stable")[: min(MOST_GRAMS, (frequency > 1).sum()) or 1]
        return cls(
            KeyIndex(found.index[kept].to_numpy(np.uint64)),
            smoothed_idf(frequency[kept], len(texts)).astype(np.float32),
        )

    def features(self, texts: Sequence[str]) -> sparse.csr_matrix:
        return tf_idf_matrix(texts, letter_grams, self.index, self.idf)
