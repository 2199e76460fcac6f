"""The keyword options of the functions behind the commands. None leaves the recipe's value."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypedDict

from toolkit.data.sizes import Size
from toolkit.data.table import Source


class TrainingOptions(TypedDict, total=False):
    text_column: str | None
    label_column: str | None
    time_column: str | None
    group_column: str | None
    labels: str | None
    unlabeled: Source | None
    lm: str | Path | None
    baseline: str | Path | None
    vectors: str | Path | None
    epochs: int | None
    balance: str | None
    patience: int | None
    weight_decay: float | None
    l1: float | None
    token_dropout: float | None
    subword_sampling: float | None
    device: str | None


class SweepOptions(TrainingOptions, total=False):
    data: Source | None
    test: Source | None
    folds: int | None
    draws: str | None
    sizes: str | Sequence[Size] | None
    seeds: int | None
    methods: str | Sequence[str] | None
    jobs: int | None
    scheduler: str | None
    metric: str | None
    plateau: float | None
    target: float | None
    lang: str | None
    out: str | Path | None
