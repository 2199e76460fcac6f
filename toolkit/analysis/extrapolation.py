"""Scores at sizes that were not run, from the power law a - b * n^-c (Figueroa et al., 2012).

A few noisy points cannot determine a, b and c, so many curves are weighted by their likelihood.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np

from toolkit.analysis.curves import Curve
from toolkit.analysis.estimate import difference, level_of
from toolkit.analysis.scores import LEVEL, Floats
from toolkit.data.sizes import LEAST_SIZES, LEAST_SPAN, LEAST_STEP

FARTHEST = 10  # times the largest size
_EXPONENTS = np.geomspace(0.15, 1.5, 40)
_MISFIT = 0.02  # how far a real curve strays from the law, as a share of its error rate
_DRAWS = 4000

Refusal = Literal["short", "flat", "misfit", "far", "open"]


@dataclass(frozen=True)
class Laws:
    """Curves drawn in proportion to how well they fit."""

    limit: Floats
    gap: Floats  # to the limit, at `size`
    exponent: Floats
    size: float

    def score_at(self, per_class: float) -> tuple[float, float, float]:
        return _summary(self.limit - self.gap * (per_class / self.size) ** -self.exponent)

    def gain_from(self, per_class: float, factor: float) -> tuple[float, float, float]:
        left = self.gap * (per_class / self.size) ** -self.exponent
        return _summary(left * (1 - factor**-self.exponent))

    def size_for(self, target: float) -> tuple[float, float, float]:
        room = (self.limit - target).clip(min=0)
        with np.errstate(divide="ignore", over="ignore"):
            return _summary(self.size * (self.gap / room) ** (1 / self.exponent))


@dataclass(frozen=True)
class Need:
    """Labels per class to reach a target. A `high` of None is too far off to give."""

    status: Literal["reached", "estimated"] | Refusal
    per_class: float | None = None
    low: float | None = None
    high: float | None = None


def need_for(curve: Curve, target: float) -> Need:
    first, last = curve.points[0], curve.points[-1]
    if min(first.mean, last.mean) >= target:
        return Need("reached", first.per_class)
    laws = fit_laws(curve)
    if isinstance(laws, str):
        reached = [point.per_class for point in curve.points if point.mean >= target]
        return Need("reached", reached[0]) if last.mean >= target else Need(laws)
    middle, low, high = laws.size_for(target)
    farthest = FARTHEST * last.per_class
    if middle > farthest:
        return Need("far" if low > farthest else "open", low=min(low, farthest))
    return Need("estimated", middle, low, high if high <= farthest else None)


def fit_laws(curve: Curve) -> Laws | Refusal:
    points = curve.points
    distinct = 1 + sum(b.rows >= LEAST_STEP * a.rows for a, b in pairwise(points))
    if distinct < LEAST_SIZES or points[-1].rows < LEAST_SPAN * points[0].rows:
        return "short"
    rise = difference(points[-1], points[0])
    if rise is None or rise.low <= 0:
        return "flat"

    sizes = np.array([point.per_class for point in points])
    means = np.array([point.mean for point in points])
    # All points share the test set, so its error moves them together.
    influence = np.array([point.influence for point in points])
    levels = [level_of(point) for point in points]
    # Three seeds can agree by luck. Draws vary as 1 / rows, which lets the sizes pool theirs.
    assumed = np.array([point.assumed_variance for point in points]) + 1e-10
    pooled = assumed * np.mean([level.seed_variance for level in levels] / assumed)
    own = pooled / [level.seeds for level in levels] + (_MISFIT * (1 - means)) ** 2 + 1e-8
    whiten = np.linalg.inv(np.linalg.cholesky(influence @ influence.T + np.diag(own)))

    # Given c the law is linear in two numbers: the last score, and the rise from the first.
    decay = (sizes / sizes[-1]) ** -_EXPONENTS[:, None] - 1
    design = whiten @ np.stack([np.ones_like(decay), -decay / decay[:, :1]], axis=-1)
    covariance = np.linalg.inv(design.mT @ design)
    best = covariance @ design.mT @ (whiten @ means)
    misfit = np.square((design @ best[..., None])[..., 0] - whiten @ means).sum(1)
    if misfit.min() > 6 * (len(points) - 1):
        return "misfit"

    rng, weights = np.random.default_rng(0), np.exp((misfit.min() - misfit) / 2)
    drawn = rng.choice(len(_EXPONENTS), _DRAWS, p=weights / weights.sum())
    noise = np.linalg.cholesky(covariance)[drawn] @ rng.normal(size=(_DRAWS, 2, 1))
    last, gain = (best[drawn] + noise[..., 0]).T
    gap = gain / decay[drawn, 0]
    possible = (gap > 0) & (last + gap <= 1)
    if possible.sum() < _DRAWS / 100:
        return "misfit"
    return Laws((last + gap)[possible], gap[possible], _EXPONENTS[drawn][possible], sizes[-1])


def _summary(draws: Floats) -> tuple[float, float, float]:
    """The median, and the ends of the interval."""
    shares = [0.5, (1 - LEVEL) / 2, (1 + LEVEL) / 2]
    middle, low, high = np.quantile(draws, shares, method="nearest").tolist()
    return middle, low, high
