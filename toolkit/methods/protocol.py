"""What a sweep, and `train`, ask of a method."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from toolkit.data.labels import Classes, class_counts
from toolkit.training.guards import UNGUARDED, Guards
from toolkit.training.runtime import Runtime
from toolkit.training.tokens import Integers, Tokenizing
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
    received: Path | None = None  # a worker's copy of the method's `files`
    vectors: str | None = None
    guards: Guards = UNGUARDED
    settings: Mapping[str, Any] = field(default_factory=dict)  # changes to the method's own
    sample: Sequence[str] = ()  # of the task's texts, only to tell their language
    multiple: bool = False  # a row may have several labels


@dataclass(frozen=True)
class Examples:
    texts: Sequence[str]
    labels: Integers  # from 0, with every class present; or a row of zeros and ones a text
    # From a balanced draw: where a class ran short, its few rows must not count against it.
    balanced: bool = False

    @property
    def classes(self) -> int:
        return len(class_counts(self.labels))

    @property
    def ran_short(self) -> bool:
        return self.balanced and self.labels.ndim == 1 and bool(np.ptp(class_counts(self.labels)))


class Scorer(Protocol):
    def scores(self, texts: Sequence[str]) -> Scores: ...


class Classifier(Scorer, Protocol):
    @property
    def facts(self) -> dict[str, float]:
        """For results.csv: `steps`, `n_unlabeled`, `model_bytes`, and perhaps `weights_moved`."""

    def details(self, held_out: Sequence[str]) -> dict[str, Any]:
        """For the report: `rates` by stage, and the `perplexity` of these texts around stage 2."""

    def save(self, folder: Path, classes: Classes) -> None:
        """The files that the method's `load` reads. Nothing is pickled."""


@dataclass
class Fitted:
    """A Classifier, put together from its parts."""

    scorer: Scorer
    save: Callable[..., None]
    facts: dict[str, float]
    details: Callable[..., dict[str, Any]] = field(default=lambda _: {})

    def scores(self, texts: Sequence[str]) -> Scores:
        return self.scorer.scores(texts)


class Outline(NamedTuple):
    parameters: dict[str, int]  # by part; empty where the cell's rows decide them
    tokenizer: Tokenizing | None = None
    longest: int | None = None  # the tokens of a text that it trains on, if not its tokenizer's


class Method(Protocol):
    """Constructing one checks its inputs and trains nothing."""

    model: str  # the true name, for tables and charts
    source: str  # where its pretrained weights came from
    files: list[Path]  # those weights, for a worker that shares no disk
    fingerprint: str  # of the weights and settings; results under two fingerprints never mix
    preparation: str | None  # the same for methods whose `prepare` does the same work
    notes: list[Note]  # what the user has to know before reading its results

    def prepare(self, folder: Path | None = None) -> Path | None:
        """The work that needs no labels, once a sweep, and the folder that holds its result.

        That is `folder` if one is given, which may hold the result already, and else in the cache.
        """

    def fit(self, examples: Examples, seed: int) -> Classifier:
        """One cell, from fresh weights."""

    def steps(self, rows: int, classes: int) -> int:
        """Those of the optimiser, in a cell of so many rows."""

    def outline(self, classes: int) -> Outline: ...


class Plain:
    """All of a Method but `fit`, for one that brings no weights and has nothing to prepare."""

    def __init__(self, model: str, fingerprint: str) -> None:
        self.model, self.fingerprint, self.source = model, fingerprint, "no pretrained weights"
        self.files: list[Path] = []
        self.preparation: str | None = None
        self.notes: list[Note] = []

    def prepare(self, folder: Path | None = None) -> Path | None:
        return None

    def steps(self, rows: int, classes: int) -> int:
        return 0

    def outline(self, classes: int) -> Outline:
        return Outline({})


class Unavailable(Exception):
    """The method cannot run, through no fault in the input. The note says how to add it."""

    def __init__(self, note: Note) -> None:
        self.note = note
