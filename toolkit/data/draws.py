"""The labelled rows that a cell may learn from."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from toolkit.data.sizes import Size


def draw(pool: pd.DataFrame, size: Size, seed: int) -> pd.DataFrame:
    """`size` rows of each class, or all it has. For one seed, smaller draws lie within larger."""
    shuffled = pool.iloc[np.random.default_rng(seed).permutation(len(pool))]
    rows = shuffled if size == "all" else shuffled.groupby("label").head(size)
    return rows.reset_index(drop=True)


def rows_drawn(pool: pd.DataFrame, size: Size) -> int:
    return len(pool) if size == "all" else int(pool["label"].value_counts().clip(upper=size).sum())


def distinct_sizes(pool: pd.DataFrame, sizes: Iterable[Size], begun: Iterable[Size]) -> list[Size]:
    """One size for each distinct draw: one that the run has begun with, or else the first."""
    names = {rows_drawn(pool, size): size for size in begun}
    return list(dict.fromkeys(names.setdefault(rows_drawn(pool, size), size) for size in sizes))
