"""The share of rows that can be accepted without review, at a given precision."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

PRECISIONS = (0.9, 0.95, 0.99)


@dataclass(frozen=True)
class Automation:
    precision: float
    rows_needed: int  # with fewer, not even a faultless run of rows could show that precision
    threshold: float | None = None  # None if no share of the rows can be shown to reach it
    share: float = 0.0
    low: float = 0.0
    high: float = 0.0


def automation(
    confidence: NDArray[np.floating], right: NDArray[np.bool_], clusters: NDArray[np.integer]
) -> list[Automation]:
    """The lowest threshold at which the one-sided Clopper-Pearson bound reaches each precision.

    Rows of one cluster are less evidence than as many separate rows, so the counts are scaled down.
    """
    # Late, as every saved model holds an `Automation`, and prediction needs no scipy.
    from scipy.special import betaincinv

    from toolkit.analysis.scores import LEVEL

    order = np.argsort(-confidence, kind="stable")
    ranked, hits, taken = confidence[order], right[order].cumsum(), np.arange(1, len(order) + 1)
    worth = 1 / _design_effect(right, clusters)
    bounds = betaincinv((worth * hits).clip(1e-9), worth * (taken - hits) + 1, 1 - LEVEL)
    whole = np.append(np.diff(ranked) < 0, True)  # a threshold cannot part rows that tie
    found = []
    for precision in PRECISIONS:
        needed = int(np.ceil(np.log(1 - LEVEL) / np.log(precision) / worth))
        if not len(enough := np.flatnonzero(whole & (bounds >= precision))):
            found.append(Automation(precision, needed))
            continue
        count, threshold = enough[-1] + 1, float(ranked[enough[-1]])
        above, below = np.array([count, len(order) - count]) / _design_effect(
            ranked >= threshold, clusters[order]
        )
        tail = (1 - LEVEL) / 2
        low, high = betaincinv([above, above + 1], [below + 1, max(below, 1e-9)], [tail, 1 - tail])
        found.append(Automation(precision, needed, threshold, count / len(order), low, high))
    return found


def _design_effect(marks: NDArray[np.bool_], clusters: NDArray[np.integer]) -> float:
    """How many times the variance of the marks' mean is that of independent rows. At least 1."""
    # If all marks are equal, each cluster counts as one observation.
    errors = marks - marks.mean() if np.ptp(marks.astype(int)) else np.ones(len(marks))
    return max(1.0, float(np.square(np.bincount(clusters, errors)).sum() / np.square(errors).sum()))
