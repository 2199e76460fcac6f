"""TF-IDF by array operations, for n-grams that each stand as a 64-bit key."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from toolkit.runtime.grams import Finder, blocks
from toolkit.runtime.linear import KeyIndex, counted, tf_idf


def frequencies(texts: Sequence[str], find: Finder) -> pd.Series:
    """The number of texts that hold each n-gram."""
    rows, keys = find(texts)
    columns, grams = pd.factorize(keys)
    return pd.Series(np.bincount(counted(rows, columns, len(texts))[1]), grams)


def smoothed_idf(frequency: NDArray[np.integer], texts: int) -> NDArray[np.float64]:
    """The smoothed inverse document frequency."""
    return np.asarray(1 + np.log((1 + texts) / (1 + frequency)))


def tf_idf_matrix(
    texts: Sequence[str], find: Finder, index: KeyIndex, idf: NDArray[np.floating]
) -> sparse.csr_matrix:
    parts = [
        sparse.csr_matrix(tf_idf(block, find, index, idf), (len(block), len(idf)))
        for block in blocks(texts)
    ]
    return sparse.vstack(parts, format="csr")
