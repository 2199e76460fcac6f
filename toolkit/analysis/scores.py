"""A set of predictions' score, and how much each test row sways it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import stdtrit

from toolkit.data.labels import Classes
from toolkit.data.sides import FEWEST_CLUSTERS

LEVEL = 0.95  # of every interval
Codes = NDArray[np.integer]  # labels by number
Floats = NDArray[np.floating]
Members: TypeAlias = sparse.csr_array  # for each code, a row that marks its classes


@dataclass(frozen=True)
class Score:
    value: float
    # The jackknife: squared and summed, the variance over test sets. Those of two models on one
    # test set can be subtracted, which is what makes a comparison paired.
    influence: Floats
    rows: int
    effective_rows: float  # so many independent rows would give the same variance

    def clustered(self, clusters: Codes) -> "Score":
        """With one influence for each cluster of rows, as copies of a text are only one test."""
        sums = np.bincount(np.unique(clusters, return_inverse=True)[1], self.influence)
        rows, count = len(clusters), len(sums)
        if count < FEWEST_CLUSTERS:
            return self
        sums *= np.sqrt(count / (count - 1) * (rows - 1) / rows)
        apart, together = np.square(self.influence).sum(), np.square(sums).sum()
        effective = np.clip(rows * apart / (together + 1e-18), count, rows)
        # A variance from few clusters is uncertain, which Student's t allows for.
        widening = stdtrit(count - 1, (1 + LEVEL) / 2) / stdtrit(rows - 1, (1 + LEVEL) / 2)
        return Score(self.value, sums * widening, rows, float(effective))


def marked(truth: Codes, predicted: Codes, members: Members | None) -> tuple[Members, ...]:
    """For each row and class: the hits, the classes missed, and those given wrongly."""
    if members is None:
        members = sparse.eye_array(max(truth.max(), predicted.max()) + 1, format="csr")
    hits = members[truth] * members[predicted]
    return hits, members[truth] - hits, members[predicted] - hits


def score(truth: Codes, predicted: Codes, metric: str, members: Members | None = None) -> Score:
    rows, right = len(truth), truth == predicted
    if metric == "accuracy":
        value, without = right.mean(), (right.sum() - right) / max(1, rows - 1)
    else:
        f1 = _macro_f1 if metric == "macro_f1" else _micro_f1
        value, without = f1(*marked(truth, predicted, members))
    return Score(float(value), (without.mean() - without) * np.sqrt((rows - 1) / rows), rows, rows)


def _macro_f1(hit: Members, missed: Members, extra: Members) -> tuple[float, Floats]:
    """Over the classes that have rows, and the same with each row left out in turn."""
    hits, wrong = hit.sum(0), missed + extra
    mentions = 2 * hits + wrong.sum(0)
    f1 = 2 * hits / mentions.clip(1)
    after_hit = 2 * (hits - 1) / (mentions - 2).clip(1) - f1
    after_miss = 2 * hits / (mentions - 1).clip(1) - f1
    present = np.count_nonzero(support := hits + missed.sum(0))
    left = present - (hit + missed) @ (support == 1)  # a class goes with its only row
    return f1.sum() / present, (f1.sum() + hit @ after_hit + wrong @ after_miss) / left.clip(1)


def _micro_f1(hit: Members, missed: Members, extra: Members) -> tuple[float, Floats]:
    twice = 2 * hit.sum(1)
    mentions = twice + (missed + extra).sum(1)
    return twice.sum() / mentions.sum(), (twice.sum() - twice) / (mentions.sum() - mentions).clip(1)


def score_labels(
    labels: Iterable[str], predicted: Iterable[str], multilabel: bool, metric: str
) -> Score:
    codes, names = pd.Series([*labels, *predicted], dtype=object).factorize()
    members = None
    if multilabel:
        members = sparse.csr_array(Classes.of(pd.Series(names), True).numbered(names), dtype=float)
    truth, given = np.split(codes, 2)
    return score(truth, given, metric, members)
