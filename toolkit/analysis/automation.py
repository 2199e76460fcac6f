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


def automation(confidence: NDArray[np.floating], right: NDArray[np.bool_]) -> list[Automation]:
    """The lowest threshold at which the one-sided Clopper-Pearson bound reaches each precision."""
    # Late, as every saved model holds an `Automation`, and prediction needs no scipy.
    from scipy.special import betaincinv

    from toolkit.analysis.estimate import LEVEL

    order = np.argsort(-confidence, kind="stable")
    ranked, hits, taken = confidence[order], right[order].cumsum(), np.arange(1, len(order) + 1)
    bounds = betaincinv(hits.clip(1e-9), taken - hits + 1, 1 - LEVEL)
    whole = np.append(np.diff(ranked) < 0, True)  # a threshold cannot part rows that tie
    found = []
    for precision in PRECISIONS:
        needed = int(np.ceil(np.log(1 - LEVEL) / np.log(precision)))
        if not len(enough := np.flatnonzero(whole & (bounds >= precision))):
            found.append(Automation(precision, needed))
            continue
        count, rest, tail = enough[-1] + 1, len(order) - enough[-1] - 1, (1 - LEVEL) / 2
        low, high = betaincinv([count, count + 1], [rest + 1, max(rest, 1e-9)], [tail, 1 - tail])
        threshold = float(ranked[count - 1])
        found.append(Automation(precision, needed, threshold, count / len(order), low, high))
    return found
