"""The labelled rows that a cell may learn from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolkit.data.labels import rarest
from toolkit.data.sizes import Size


@dataclass(frozen=True)
class Draws:
    pool: pd.DataFrame
    multilabel: bool = False
    proportional: bool = False  # a size is then the mean over the classes
    # Whether a class with fewer rows counts as much as the others. Runs from before "always" have
    # it for balanced draws alone, or not at all.
    equal_priors: bool | Literal["always"] = "always"

    def is_balanced(self, size: Size, balance: str | None = None) -> bool:
        """Whether every class is to have the same weight. A user's --balance has the last word."""
        if self.equal_priors != "always":
            return self.equal_priors and not (self.proportional or size == "all")
        # With several labels a row, no draw is even.
        return balance is None or not (self.proportional or size == "all" or self.multilabel)

    @cached_property
    def _numbered(self) -> tuple[NDArray[np.integer], pd.Index]:
        """Each row's class as a number, which is far quicker to group by, and the classes."""
        numbers, names = rarest(self.pool["label"], self.multilabel).factorize()
        return numbers, names

    def quotas(self, size: Size) -> pd.Series:
        numbers, names = self._numbered
        return quotas(pd.Series(np.bincount(numbers), names), size, self.proportional)

    def __call__(self, size: Size, seed: int) -> pd.DataFrame:
        """For one seed, smaller draws lie within larger."""
        order = np.random.default_rng(seed).permutation(len(self.pool))
        classes = self._numbered[0][order]
        taken = (
            pd.Series(classes).groupby(classes).cumcount() < self.quotas(size).to_numpy()[classes]
        )
        return self.pool.iloc[order[taken.to_numpy()]]

    def rows(self, size: Size) -> int:
        return int(self.quotas(size).sum())


def quotas(counts: pd.Series, size: Size, proportional: bool) -> pd.Series:
    """The rows that each class gives: at least one, and at most all it has."""
    if size == "all":
        return counts
    wanted = (counts * size / counts.mean()).round().clip(1) if proportional else size
    return counts.clip(upper=wanted).astype(int)


def distinct_sizes(
    folds: Sequence[Draws], sizes: Iterable[Size], begun: Iterable[Size]
) -> list[Size]:
    """One size for each distinct draw: one that the run has begun with, or else the first."""

    def rows(size: Size) -> int:
        return round(sum(draws.rows(size) for draws in folds) / len(folds))

    names = {rows(size): size for size in begun}
    return list(dict.fromkeys(names.setdefault(rows(size), size) for size in sizes))
