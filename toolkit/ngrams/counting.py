"""TF-IDF by array operations, for n-grams that each stand as a 64-bit key."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

Occurrences = tuple[NDArray[np.int32], NDArray[np.uint64]]  # the row and the key of every n-gram
Finder = Callable[[Sequence[str]], Occurrences]
_BLOCK_CHARACTERS = 100_000


def code_points(texts: Sequence[str]) -> tuple[NDArray[np.int32], NDArray[np.uint32]]:
    """The row and the number of every character."""
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) for text in texts])
    return rows, np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)


def blocks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    """So that memory does not grow with the number of texts."""
    numbers = np.fromiter(map(len, texts), np.int64).cumsum() // _BLOCK_CHARACTERS
    for rows in np.split(np.arange(len(texts)), np.flatnonzero(np.diff(numbers)) + 1):
        yield texts[rows[0] : rows[-1] + 1]


def frequencies(texts: Sequence[str], find: Finder) -> pd.Series:
    """The number of texts that hold each n-gram."""
    rows, keys = find(texts)
    columns, grams = pd.factorize(keys)
    return pd.Series(np.bincount(_count(rows, columns, (len(texts), len(grams))).indices), grams)


def smoothed_idf(frequency: NDArray[np.integer], texts: int) -> NDArray[np.float64]:
    """The smoothed inverse document frequency."""
    return np.asarray(1 + np.log((1 + texts) / (1 + frequency)))


def tf_idf(
    texts: Sequence[str], find: Finder, grams: pd.Index, idf: NDArray[np.floating]
) -> sparse.csr_matrix:
    """Sublinear, with rows of unit length and in the precision of `idf`."""

    def of(block: Sequence[str]) -> sparse.csr_matrix:
        rows, keys = find(block)
        columns = grams.get_indexer(keys)
        known = columns >= 0
        counts = _count(rows[known], columns[known], (len(block), len(grams)))
        counts.data = (1 + np.log(counts.data.astype(idf.dtype))) * idf[counts.indices]
        return unit_rows(counts)

    return sparse.vstack([of(block) for block in blocks(texts)], format="csr")


def unit_rows(matrix: sparse.csr_matrix) -> sparse.csr_matrix:
    """In place. scikit-learn has this too, but takes a second to import."""
    rows = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))
    matrix.data /= np.sqrt(np.bincount(rows, np.square(matrix.data, dtype=float)))[rows]
    return matrix


def _count(
    rows: NDArray[np.integer], columns: NDArray[np.integer], shape: tuple[int, int]
) -> sparse.csr_matrix:
    # Sorting one key is several times quicker than SciPy's sort within each row.
    keys, counts = np.unique(rows.astype(np.int64) << 32 | columns, return_counts=True)
    starts = np.searchsorted(keys, np.arange(shape[0] + 1) << 32)
    return sparse.csr_matrix((counts, keys & 0xFFFFFFFF, starts), shape)
