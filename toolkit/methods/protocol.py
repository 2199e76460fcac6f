"""What a sweep asks of a method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from toolkit.training.runtime import Runtime
from toolkit.training.tokens import Integers

Scores = NDArray[np.floating]  # a row a text, a column a class; the highest wins


@dataclass(frozen=True)
class Setup:
    runtime: Runtime
    unlabeled: Sequence[str] | None = None  # None: a cell may read its own rows only
    lm: str | None = None
    baseline: str | None = None
    epochs: int | None = None
    earlier_model: str | None = None  # the model that this method already has results for


@dataclass(frozen=True)
class Examples:
    texts: Sequence[str]
    labels: Integers  # from 0, with every class present

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1


class Classifier(Protocol):
    @property
    def facts(self) -> dict[str, int]:
        """Columns for results.csv: `steps` taken, and `n_unlabeled` texts read without labels."""

    def scores(self, texts: Sequence[str]) -> Scores: ...


class Method(Protocol):
    """Constructing one checks its inputs and trains nothing."""

    model: str  # the true name, for tables and charts
    source: str  # where its pretrained weights came from
    fingerprint: str  # of the weights and settings; results under two fingerprints never mix
    notes: list[str]  # what the user has to know before reading its results

    def prepare(self) -> None:
        """The work that needs no labels, once a sweep."""

    def fit(self, examples: Examples, seed: int) -> Classifier:
        """One cell, from fresh weights."""


class Unavailable(Exception):
    """The method cannot run, through no fault in the input. The message says how to add it."""
