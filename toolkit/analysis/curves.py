"""Learning curves, and where they reach a score."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from toolkit.analysis.estimate import Point, combine

_STEPS_BETWEEN_SIZES = 32


@dataclass(frozen=True)
class Curve:
    method: str
    model: str
    points: list[Point]  # by ascending size

    def at(self, rows: int) -> Point | None:
        return next((point for point in self.points if point.rows == rows), None)


@dataclass(frozen=True)
class Reach:
    """Labels per class, with an interval. None lies beyond the largest size."""

    per_class: float | None
    low: float | None
    high: float | None


def reach(curve: Curve, goal: Point, slack: float = 0.0) -> Reach:
    """Where the curve, straight between sizes on a log scale, comes within `slack` of `goal`.

    The interval runs from where it might have done so to where it clearly has.
    """
    first = curve.points[0]
    places = [(first.per_class, [(1.0, first)])]
    for left, right in pairwise(curve.points):
        for share in np.linspace(0, 1, _STEPS_BETWEEN_SIZES + 1)[1:]:
            size = left.per_class ** (1 - share) * right.per_class**share
            places.append(
                (float(size), [(w, p) for w, p in ((1 - share, left), (share, right)) if w])
            )
    gaps = [(size, gap) for size, terms in places if (gap := combine([*terms, (-1, goal)]))]
    return Reach(
        *(
            next((size for size, gap in gaps if getattr(gap, bound) >= -slack - 1e-12), None)
            for bound in ("value", "high", "low")
        )
    )


def crossing(left: tuple[float, float], right: tuple[float, float]) -> float:
    """The size at which a gap, given at two sizes, is zero."""
    share = left[1] / (left[1] - right[1])
    return math.exp((1 - share) * math.log(left[0]) + share * math.log(right[0]))
