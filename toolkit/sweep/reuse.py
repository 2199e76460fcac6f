"""A cell's classifier and its scores, kept for the cell of a method that extends it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from toolkit.arrays import Scores
from toolkit.methods.protocol import Examples, Fitted, Method
from toolkit.runtime.classifier import Scorer


@dataclass
class _Remembering:
    scorer: Scorer
    known: dict[tuple[str, ...], tuple[Scores, float]] = field(default_factory=dict)
    saved_seconds: float = 0

    def scores(self, texts: Sequence[str]) -> Scores:
        if (key := tuple(texts)) in self.known:
            self.saved_seconds += self.known[key][1]
        else:
            started, scores = time.perf_counter(), self.scorer.scores(texts)
            self.known[key] = scores, time.perf_counter() - started
        return self.known[key][0]


class Reuse:
    """For cells of the same rows and seed. The first one trains, and the others extend it."""

    def __init__(self) -> None:
        self._base: Fitted | None = None
        self._scorer: _Remembering | None = None
        self._training = 0.0
        self.saved_training = 0.0  # in seconds, by the latest `fit`

    @property
    def saved_scoring(self) -> float:
        return self._scorer.saved_seconds if self._scorer else 0.0

    def fit(self, method: Method, examples: Examples, seed: int) -> Fitted:
        if self._base:
            self.saved_training = self._training
            return method.extend(self._base, examples, seed)
        started, fitted = time.perf_counter(), method.fit(examples, seed)
        self._training, self._scorer = time.perf_counter() - started, _Remembering(fitted.scorer)
        self._base = replace(fitted, scorer=self._scorer)
        return self._base
