"""What a sweep, and `train`, ask of a method."""

import platform
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from toolkit.arrays import Integers, Scores
from toolkit.data.labels import Classes, class_counts
from toolkit.methods import NO_WEIGHTS, Spec
from toolkit.methods.identity import Identity
from toolkit.methods.settings import changed, configured
from toolkit.runtime.classifier import Scorer
from toolkit.storage import digest_files
from toolkit.training.regularization import NO_REGULARIZATION, Regularization
from toolkit.words import Note

if TYPE_CHECKING:
    from toolkit.training.runtime import Runtime
    from toolkit.training.tokens import Tokenizing

Device: TypeAlias = "str | Runtime"  # auto, cpu or cuda; or one that is chosen already


@dataclass(frozen=True)
class Setup:
    device: Device
    unlabeled: Sequence[str] | None = None  # None: a cell may read its own rows only
    lm: str | None = None
    baseline: str | None = None
    epochs: int | None = None
    max_tokens: int | None = None
    earlier_model: str | None = None  # the model that this method already has results for
    received: Path | None = None  # a worker's copy of the files of the method's weights
    vectors: str | None = None
    encoder: str | None = None
    estimator: Any = None  # the user's own, or its import path
    regularization: Regularization = NO_REGULARIZATION
    settings: Mapping[str, Any] = field(default_factory=dict)  # changes to the method's own
    sample: Sequence[str] = ()  # of the task's texts, only to tell their language and length
    multilabel: bool = False
    variant: str = ""  # tells this curve from the plain method's

    @cached_property
    def runtime(self) -> "Runtime":
        from toolkit.training.runtime import select_runtime  # and with it torch

        return select_runtime(self.device)


@dataclass(frozen=True)
class Examples:
    texts: Sequence[str]
    labels: Integers  # from 0, with every class present; or a row of zeros and ones a text
    # Every class is to weigh the same, so one that has few rows must not be predicted less for it.
    balanced: bool = False

    @property
    def classes(self) -> int:
        return len(class_counts(self.labels))

    @property
    def ran_short(self) -> bool:
        return self.balanced and self.labels.ndim == 1 and bool(np.ptp(class_counts(self.labels)))


@dataclass
class Fitted:
    """One cell's classifier."""

    scorer: Scorer
    save: Callable[[Path, Classes], None]  # the files that the method's `load` reads; no pickle
    # For results.csv: `steps`, `n_unlabeled`, `model_bytes`, and perhaps `weights_moved`.
    metadata: dict[str, float]
    # For the report: `rates` by stage, the limits of its `reading`, and the `perplexity` of these
    # texts around stage 2.
    details: Callable[[Sequence[str]], dict[str, Any]] = field(default=lambda _: {})

    def scores(self, texts: Sequence[str]) -> Scores:
        return self.scorer.scores(texts)


class Outline(NamedTuple):
    parameters: dict[str, int]  # by part; empty where the cell's rows decide them
    tokenizer: "Tokenizing | None" = None
    longest: int | None = None  # the tokens of a text that it trains on, if not its tokenizer's


@dataclass(frozen=True)
class Weights:
    name: str
    source: str  # as an option would name them
    files: list[Path]  # for a worker that shares no disk
    shown: bool = True  # in the name of the method's curve
    repairs: Sequence[str] = ()  # what had to be changed for them to work as they were trained

    @cached_property
    def hash(self) -> str:
        return digest_files(*self.files)


class Method(ABC):
    """Constructing one checks its inputs and trains nothing."""

    preparation: str | None = None  # the same for methods whose `prepare` does the same work

    def __init__(
        self, spec: Spec, setup: Setup, defaults: Any, weights: Weights | None = None
    ) -> None:
        self.spec, self.setup, self.defaults, self.weights = spec, setup, defaults, weights
        self.settings = configured(defaults, setup.settings)
        self.notes: list[Note] = []  # what the user has to know before reading its results

    @property
    def model(self) -> str:
        """The true name, for tables and charts."""
        base = self.weights.name if self.weights and self.weights.shown else ""
        name = " on ".join(filter(None, [self.spec.display, base]))
        return ", ".join(filter(None, [name, self.setup.variant]))

    @property
    def source(self) -> str:
        return self.weights.source if self.weights else NO_WEIGHTS

    @property
    def hardware(self) -> str:
        return self.setup.runtime.description if self.spec.torch else f"CPU ({platform.machine()})"

    @property
    def identity(self) -> Identity:
        spec, setup, weights = self.spec, self.setup, self.weights
        settings = changed(self.defaults, self.settings)
        if "regularization" in spec.options:
            settings |= changed(NO_REGULARIZATION, setup.regularization)
        for name in ("epochs", "max_tokens"):
            if name in spec.options and getattr(setup, name):
                settings[name] = getattr(setup, name)
        if weights and weights.repairs:
            settings["repairs"] = list(weights.repairs)
        named = {"weights": weights.name, "weights_hash": weights.hash} if weights else {}
        return Identity(method=spec.name, revision=spec.revision, settings=settings, **named)

    def prepare(self, folder: Path | None = None) -> Path | None:
        """The work that needs no labels, once a sweep, and the folder that holds its result.

        That is `folder` if one is given, which may hold the result already, and else in the cache.
        """
        return None

    @abstractmethod
    def fit(self, examples: Examples, seed: int) -> Fitted:
        """One cell, from fresh weights."""

    def extend(self, base: Fitted, examples: Examples, seed: int) -> Fitted:
        """What `fit` gives, from the classifier of the method that this one extends."""
        return base

    def steps(self, rows: int, classes: int) -> int:
        """Those of the optimiser, in a cell of so many rows."""
        return 0

    def outline(self, classes: int) -> Outline:
        return Outline({})


class Unavailable(Exception):
    """The method cannot run, through no fault in the input. The note says how to add it."""

    def __init__(self, note: Note) -> None:
        self.note = note
