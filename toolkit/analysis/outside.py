"""A model from elsewhere, as a level line against the learning curves."""

from collections.abc import Mapping
from dataclasses import dataclass

from toolkit.analysis.curves import Curve, Reach, reach
from toolkit.analysis.estimate import Estimate, Point, difference, level_of
from toolkit.analysis.scores import Score

_FIXED = 10**12  # as its number of training rows, since no draw can move its score


@dataclass(frozen=True)
class Outside:
    name: str
    score: Estimate
    unanswered: int  # test rows with no prediction, which count as errors
    gaps: dict[str, Estimate | None]  # of each method at its largest size, over this model
    passed: dict[str, Reach]  # where each curve reaches it


def against_curves(
    name: str, scored: Score, curves: Mapping[str, Curve], unanswered: int
) -> Outside:
    seeds = {seed for curve in curves.values() for point in curve.points for seed in point.scores}
    level = Point(_FIXED, _FIXED, dict.fromkeys(seeds or {0}, scored))
    gaps = {method: difference(curve.points[-1], level) for method, curve in curves.items()}
    passed = {method: reach(curve, level) for method, curve in curves.items()}
    return Outside(name, level_of(level), unanswered, gaps, passed)
