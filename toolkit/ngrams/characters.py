"""TF-IDF of one to three characters within words, with the values of scikit-learn's `char_wb`.

Three characters fit in one key, so nothing is hashed and keys sort as their n-grams do.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from toolkit.ngrams.counting import (
    Occurrences,
    blocks,
    code_points,
    frequencies,
    smoothed_idf,
    tf_idf,
)

_BITS = 21  # for a code point plus 1, as 0 stands for no character
_SHIFTS = (2 * _BITS, _BITS, 0)


@dataclass(frozen=True)
class CharacterGrams:
    keys: pd.Index
    idf: NDArray[np.float64]

    @classmethod
    def learn(cls, texts: Sequence[str]) -> Self:
        counted = pd.concat(frequencies(block, _occurrences) for block in blocks(texts))
        frequency = counted.groupby(level=0).sum()
        return cls(frequency.index, smoothed_idf(frequency.to_numpy(), len(texts)))

    @classmethod
    def named(cls, names: Sequence[str], idf: NDArray[np.float64]) -> Self:
        rows, codes = code_points(names)
        starts = np.searchsorted(rows, np.arange(len(names)))
        shifts = np.array(_SHIFTS, np.uint64)[np.arange(len(rows)) - starts[rows]]
        return cls(pd.Index(np.add.reduceat((codes + 1) << shifts, starts)), idf)

    def names(self) -> list[str]:
        fields = self.keys.to_numpy()[:, None] >> np.array(_SHIFTS, np.uint64) & (2**_BITS - 1)
        return ["".join([chr(code - 1) for code in gram if code]) for gram in fields.tolist()]

    def features(self, texts: Sequence[str]) -> sparse.csr_matrix:
        return tf_idf(texts, _occurrences, self.keys, self.idf)


def _occurrences(texts: Sequence[str]) -> Occurrences:
    # Each word gets a space on both sides, so two spaces in a row part words, and texts too.
    words = (text.lower().split() for text in texts)
    rows, codes = code_points([f" {'  '.join(text)} " if text else "" for text in words])
    space = codes == ord(" ")
    pairs = ~(space[:-1] & space[1:])
    triples = pairs[:-1] & pairs[1:]
    first, second, third = ((codes + 1).astype(np.uint64) << shift for shift in _SHIFTS)
    two = first[:-1] | second[1:]
    return (
        np.concatenate([rows, rows[:-1][pairs], rows[:-2][triples]]),
        np.concatenate([first, two[pairs], (two[:-1] | third[2:])[triples]]),
    )
