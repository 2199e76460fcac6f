"""Tokenised texts of unequal length, held in one flat array."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Integers = NDArray[np.integer]


@dataclass(frozen=True)
class Tokens:
    ids: Integers  # may be memory-mapped
    lengths: Integers

    @classmethod
    def from_lists(cls, texts: Sequence[Sequence[int]]) -> Self:
        return cls(
            np.fromiter(chain.from_iterable(texts), np.int32),
            np.fromiter(map(len, texts), np.int64),
        )

    def __len__(self) -> int:
        return len(self.lengths)

    @cached_property
    def starts(self) -> Integers:
        return np.cumsum(self.lengths) - self.lengths

    def padded(
        self, rows: Integers, pad_id: int, width: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """The ids of these texts, padded on the right, and their lengths."""
        lengths = self.lengths[rows]
        columns = np.arange(width or lengths.max())
        real = columns < lengths[:, None]
        ids = np.full(real.shape, pad_id, np.int64)
        ids[real] = self.ids[(self.starts[rows, None] + columns)[real]]
        return torch.from_numpy(ids), torch.from_numpy(lengths)

    def counts(self, vocabulary: int) -> Tensor:
        # In slices, because bincount widens its whole input to 64 bits.
        slices = np.array_split(self.ids, 1 + len(self.ids) // 10_000_000)
        return torch.as_tensor(sum(np.bincount(part, minlength=vocabulary) for part in slices))
