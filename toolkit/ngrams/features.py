"""TF-IDF of two to six letters, with Hangul taken apart into its consonants and vowels.

The values equal scikit-learn's. Each n-gram stands as a 64-bit hash, so that arrays can do the
counting and a saved model holds no text.
"""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize

SHORTEST, LONGEST = 2, 6
MOST_CHARACTERS = 2000  # of a text
MOST_GRAMS = 400_000
_BLOCK_CHARACTERS = 1_200_000
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def letters(text: str) -> str:
    words = unicodedata.normalize("NFD", text[:MOST_CHARACTERS].lower()).split()
    return f"\x02{' '.join(words)}\x03"


def within(texts: Sequence[str], characters: int) -> int:
    """How many of the texts, from the first on, hold that many characters. At least one."""
    return int(np.searchsorted(_ends(texts), characters)) + 1


@dataclass(frozen=True)
class Vocabulary:
    grams: pd.Index  # of hashes
    idf: NDArray[np.float32]

    @classmethod
    def learn(cls, texts: Sequence[str]) -> Self:
        """The n-grams that two texts share, among as many of the first texts as fit in a block."""
        texts = texts[: within(texts, _BLOCK_CHARACTERS)]
        rows, hashes = _occurrences(texts)
        columns, grams = pd.factorize(hashes)
        frequency = np.bincount(_count(rows, columns, (len(texts), len(grams))).indices)
        kept = np.argsort(-frequency, kind="stable")[: min(MOST_GRAMS, (frequency > 1).sum()) or 1]
        idf = 1 + np.log((1 + len(texts)) / (1 + frequency[kept]))
        return cls(pd.Index(grams[kept]), idf.astype(np.float32))

    def features(self, texts: Sequence[str]) -> sparse.csr_matrix:
        return sparse.vstack([self._features(block) for block in _blocks(texts)], format="csr")

    def _features(self, texts: Sequence[str]) -> sparse.csr_matrix:
        rows, hashes = _occurrences(texts)
        columns = self.grams.get_indexer(hashes)
        known = columns >= 0
        counts = _count(rows[known], columns[known], (len(texts), len(self.grams)))
        counts.data = (1 + np.log(counts.data)) * self.idf[counts.indices]
        return normalize(counts, copy=False)


def _ends(texts: Sequence[str]) -> NDArray[np.integer]:
    return np.fromiter(map(len, texts), np.int64).clip(max=MOST_CHARACTERS).cumsum()


def _blocks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    numbers = _ends(texts) // (_BLOCK_CHARACTERS // 4)
    for rows in np.split(np.arange(len(texts)), np.flatnonzero(np.diff(numbers)) + 1):
        yield texts[rows[0] : rows[-1] + 1]


def _occurrences(texts: Sequence[str]) -> tuple[NDArray[np.int32], NDArray[np.uint64]]:
    """The row and the hash of every n-gram."""
    spelt = [letters(text) for text in texts]
    codes = np.frombuffer("".join(spelt).encode("utf-32-le", "surrogatepass"), np.uint32)
    row_at = np.repeat(np.arange(len(spelt), dtype=np.int32), [len(text) for text in spelt])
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


def _count(
    rows: NDArray[np.integer], columns: NDArray[np.integer], shape: tuple[int, int]
) -> sparse.csr_matrix:
    # Sorting one key is several times quicker than SciPy's sort within each row.
    keys, counts = np.unique(rows.astype(np.int64) << 32 | columns, return_counts=True)
    starts = np.searchsorted(keys, np.arange(shape[0] + 1) << 32)
    return sparse.csr_matrix((counts.astype(np.float32), keys & 0xFFFFFFFF, starts), shape)
