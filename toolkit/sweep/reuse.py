"""A cell's classifier and its scores, kept for the cell of a method that extends it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from toolkit.arrays import Scores
from toolkit.methods import EXTENDED
from toolkit.methods.protocol import Examples, Fitted, Method
from toolkit.runtime.classifier import Scorer
from toolkit.storage import digest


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
    """It holds the latest classifier only, so a cell must follow the one that it extends."""

    def __init__(self) -> None:
        self._kept: dict[str, tuple[Fitted, _Remembering, float]] = {}
        self._scorer: _Remembering | None = None
        self.saved_training = 0.0  # in seconds, by the latest `fit`

    @property
    def saved_scoring(self) -> float:
        return self._scorer.saved_seconds if self._scorer else 0.0

    def fit(self, method: Method, examples: Examples, seed: int) -> Fitted:
        root = method.identity.model_copy(
            update={"method": method.spec.extends or method.spec.name}
        )
        key = digest(
            root.model_dump(), examples.texts, examples.labels.tolist(), examples.balanced, seed
        )
        kept = self._kept.pop(key, None) if method.spec.extends else None
        self._kept.clear()
        self._scorer, self.saved_training = None, 0.0
        if kept:
            base, self._scorer, self.saved_training = kept
            return method.extend(base, examples, seed)
        started, fitted = time.perf_counter(), method.fit(examples, seed)
        if method.spec.name not in EXTENDED:
            return fitted
        scorer = _Remembering(fitted.scorer)
        fitted = replace(fitted, scorer=scorer)
        self._kept[key] = fitted, scorer, time.perf_counter() - started
        return fitted
