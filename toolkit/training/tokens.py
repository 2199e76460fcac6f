"""Tokenised texts of unequal length, held in one flat array."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Protocol, Self

import numpy as np
import torch
from torch import Tensor

from toolkit.arrays import Integers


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

    @cached_property
    def places(self) -> Integers:
        """Each token's position in its text."""
        return np.arange(len(self.ids)) - self.starts.repeat(self.lengths)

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

    def take(self, rows: Integers) -> Self:
        lengths = self.lengths[rows]
        shifts = self.starts[rows] - (np.cumsum(lengths) - lengths)
        return type(self)(self.ids[np.arange(lengths.sum()) + shifts.repeat(lengths)], lengths)

    def head(self, count: int) -> Self:
        """Each text cut to so many tokens. Its last one stays, which may mark its end."""
        kept = (self.places < count - 1) | (self.places == self.lengths.repeat(self.lengths) - 1)
        return type(self)(self.ids[kept], self.lengths.clip(max=count))

    def reversed(self) -> Self:
        """Each text from its end, behind its first token, which marks its start."""
        starts, lengths = self.starts.repeat(self.lengths), self.lengths.repeat(self.lengths)
        places = starts + (starts - np.arange(len(self.ids))) % lengths
        return type(self)(self.ids[places], self.lengths)

    def counts(self, vocabulary: int) -> Tensor:
        # In slices, because bincount widens its whole input to 64 bits.
        slices = np.array_split(self.ids, 1 + len(self.ids) // 10_000_000)
        return torch.as_tensor(sum(np.bincount(part, minlength=vocabulary) for part in slices))


class Tokenizing(Protocol):
    pad_id: int

    def __len__(self) -> int: ...

    def __hash__(self) -> int: ...

    @property
    def unknown_ids(self) -> Sequence[int]:
        """Those that stand for text that the vocabulary lacks."""

    @property
    def longest(self) -> int | None:
        """The tokens of a text that `encode` keeps."""

    def encode(self, texts: Sequence[str]) -> Tokens: ...

    def encode_variously(self, texts: Sequence[str]) -> Tokens:
        """The same, followed by all the texts again in other pieces, if it has other ways."""


def flipped(values: Tensor, lengths: Tensor, keep: int = 0) -> Tensor:
    """Padded rows, each read backwards up to its length. The first `keep` places stay."""
    places = torch.arange(values.shape[1], device=values.device)
    mirrored = lengths[:, None] - 1 + keep - places
    order = torch.where((places >= keep) & (places < lengths[:, None]), mirrored, places)
    return values[torch.arange(values.shape[0], device=values.device)[:, None], order]
