"""Each method against the reference, on the same draws and test rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from toolkit.analysis.curves import Curve, crossing
from toolkit.analysis.estimate import Estimate, difference
from toolkit.analysis.scores import LEVEL


@dataclass(frozen=True)
class Comparison:
    method: str
    against: str
    per_class: float
    difference: Estimate
    corrected_p: float
    outcome: Literal["better", "worse", "unclear"]


@dataclass(frozen=True)
class Crossover:
    per_class: float
    overtakes: bool  # or falls behind the reference
    clear: bool  # the difference is clear on both sides


def compare(
    curves: Sequence[Curve], reference: Curve, more: Sequence[tuple[Curve, Curve]] = ()
) -> list[Comparison]:
    """And `more` pairs, at every size, corrected for the number of comparisons."""
    pairs = [*((curve, reference) for curve in curves if curve is not reference), *more]
    gaps = [
        (curve.method, rival.method, point.per_class, gap)
        for curve, rival in pairs
        for point in curve.points
        if (other := rival.at(point.rows)) and (gap := difference(point, other))
    ]
    return [
        Comparison(
            *row, p, "unclear" if p > 1 - LEVEL else "better" if row[3].value > 0 else "worse"
        )
        for row, p in zip(gaps, holm([gap.p for *_, gap in gaps]), strict=True)
    ]


def holm(p_values: Sequence[float]) -> list[float]:
    order = np.argsort(p_values)
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    return list(np.maximum.accumulate(scaled).clip(max=1)[np.argsort(order)].tolist())


def crossover(comparisons: Sequence[Comparison]) -> Crossover | None:
    """The last change of lead among one method's comparisons."""
    led = [row for row in comparisons if row.difference.value]
    for left, right in reversed(list(pairwise(led))):
        if left.difference.value * right.difference.value < 0:
            size = crossing(*((row.per_class, row.difference.value) for row in (left, right)))
            overtakes = right.difference.value > 0
            sides = {(row.per_class > size, row.outcome) for row in comparisons}
            clear = {(overtakes, "better"), (not overtakes, "worse")} <= sides
            return Crossover(size, overtakes, clear)
    return None
