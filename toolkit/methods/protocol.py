"""What a sweep, and `train`, ask of a method."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from toolkit.training.runtime import Runtime
from toolkit.training.tokens import Integers
from toolkit.words import Note

Scores = NDArray[np.floating]  # a row a text, a column a class; the highest wins


@dataclass(frozen=True)
class Setup:
    runtime: Runtime
    unlabeled: Sequence[str] | None = None  # None: a cell may read its own rows only
    lm: str | None = None
    baseline: str | None = None
    epochs: int | None = None
    earlier_model: str | None = None  # the model that this method already has results for
    prepared: Path | None = None  # what `prepare` returned in another process


@dataclass(frozen=True)
class Examples:
    texts: Sequence[str]
    labels: Integers  # from 0, with every class present

    @property
    def classes(self) -> int:
        return int(self.labels.max()) + 1


class Scorer(Protocol):
    def scores(self, texts: Sequence[str]) -> Scores: ...


class Classifier(Scorer, Protocol):
    @property
    def facts(self) -> dict[str, int]:
        """Columns for results.csv: `steps`, `n_unlabeled` texts read, and `model_bytes`."""

    def details(self, held_out: Sequence[str]) -> dict[str, Any]:
        """For the report: `rates` by stage, and the `perplexity` of these texts around stage 2."""

    def save(self, folder: Path, classes: Sequence[str]) -> None:
        """The files that the method's `load` reads. Nothing is pickled."""


class Method(Protocol):
    """Constructing one checks its inputs and trains nothing."""

    model: str  # the true name, for tables and charts
    source: str  # where its pretrained weights came from
    files: list[Path]  # those weights, for a worker that shares no disk
    fingerprint: str  # of the weights and settings; results under two fingerprints never mix
    preparation: str | None  # the same for methods whose `prepare` does the same work
    notes: list[Note]  # what the user has to know before reading its results

    def prepare(self) -> Path | None:
        """The work that needs no labels, once a sweep, and the folder that holds its result."""

    def fit(self, examples: Examples, seed: int) -> Classifier:
        """One cell, from fresh weights."""


class Unavailable(Exception):
    """The method cannot run, through no fault in the input. The note says how to add it."""

    def __init__(self, note: Note) -> None:
        self.note = note
