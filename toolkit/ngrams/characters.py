"""TF-IDF of one to three characters within words, with the values of scikit-learn's `char_wb`.

The keys sort as their n-grams do.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from toolkit.ngrams.counting import frequencies, smoothed_idf, tf_idf_matrix
from toolkit.runtime.grams import BITS, SHIFTS, blocks, character_grams
from toolkit.runtime.linear import KeyIndex


@dataclass(frozen=True)
class CharacterGrams:
    index: KeyIndex
    idf: NDArray[np.float64]

    @classmethod
    def learn(cls, texts: Sequence[str]) -> Self:
        counted = pd.concat(frequencies(block, character_grams) for block in blocks(texts))
        frequency = counted.groupby(level=0).sum()
        return cls(
            KeyIndex(frequency.index.to_numpy(np.uint64)),
            smoothed_idf(frequency.to_numpy(), len(texts)),
        )

    def names(self) -> list[str]:
        fields = self.index.keys[:, None] >> np.array(SHIFTS, np.uint64) & (2**BITS - 1)
        return ["".join([chr(code - 1) for code in gram if code]) for gram in fields.tolist()]

    def features(self, texts: Sequence[str]) -> sparse.csr_matrix:
        return tf_idf_matrix(texts, character_grams, self.index, self.idf)
