"""A set of predictions' score, and how much each test row sways it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Codes = NDArray[np.integer]  # classes by number
Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Score:
    value: float
    # The jackknife: squared and summed, the variance over test sets. Those of two models on one
    # test set can be subtracted, which is what makes a comparison paired.
    influence: Floats


def score(truth: Codes, predicted: Codes, metric: str) -> Score:
    rows, right = len(truth), truth == predicted
    if metric == "accuracy":
        value, without = right.mean(), (right.sum() - right) / max(1, rows - 1)
    else:
        value, without = _macro_f1(truth, predicted)
    return Score(float(value), (without.mean() - without) * np.sqrt((rows - 1) / rows))


def _macro_f1(truth: Codes, predicted: Codes) -> tuple[float, Floats]:
    """Over the classes that have rows, and the same with each row left out in turn."""
    right, classes = truth == predicted, max(truth.max(), predicted.max()) + 1
    support = np.bincount(truth, minlength=classes)
    hits = np.bincount(truth[right], minlength=classes)
    mentions = support + np.bincount(predicted, minlength=classes)
    f1 = 2 * hits / mentions.clip(1)
    after_hit = 2 * (hits - 1) / (mentions - 2).clip(1) - f1
    after_miss = 2 * hits / (mentions - 1).clip(1) - f1
    change = np.where(right, after_hit[truth], after_miss[truth] + after_miss[predicted])
    present = np.count_nonzero(support)
    return f1.sum() / present, (f1.sum() + change) / present
