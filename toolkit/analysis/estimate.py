"""Means and differences with 95% intervals over both the training draw and the test set."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr, stdtrit

from toolkit.analysis.scores import LEVEL, Floats, Score


@dataclass(frozen=True)
class Point:
    """One method at one size."""

    rows: int
    per_class: float
    scores: Mapping[int, Score]  # by seed
    one_draw: bool = False  # it takes the whole pool, so its seeds all have the same rows

    @property
    def mean(self) -> float:
        return float(np.mean([score.value for score in self.scores.values()]))

    @property
    def influence(self) -> Floats:
        return np.asarray(np.mean([score.influence for score in self.scores.values()], axis=0))

    @property
    def test_rows(self) -> int:
        return next(iter(self.scores.values())).rows

    @property
    def effective_rows(self) -> float:
        return float(np.mean([score.effective_rows for score in self.scores.values()]))

    @property
    def assumed_variance(self) -> float:
        """The binomial variance between training samples, for when seeds cannot measure it."""
        return self.mean * (1 - self.mean) / self.rows


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    p: float  # of a value this far from 0, if the truth were 0
    seeds: int  # with draws of their own
    seed_variance: float  # of one seed's value
    test_variance: float


def reach_of(seed_variance: float, test_variance: float, seeds: int) -> float:
    """Half the width of the interval."""
    variance, freedom = _pooled(seed_variance, test_variance, seeds)
    return float(stdtrit(freedom, (1 + LEVEL) / 2)) * math.sqrt(variance)


def _pooled(seed_variance: float, test_variance: float, seeds: int) -> tuple[float, float]:
    """The variance of the mean, and Satterthwaite's degrees of freedom."""
    of_seeds = seed_variance / seeds
    variance = of_seeds + test_variance
    known = seeds == 1 or of_seeds <= 1e-6 * variance
    return variance, 1e6 if known else (seeds - 1) * (variance / of_seeds) ** 2


def combine(terms: Sequence[tuple[float, Point]]) -> Estimate | None:
    """A weighted sum of points, paired on the seeds that they share, if there are any."""
    seeds = sorted(set.intersection(*(set(point.scores) for _, point in terms)))
    if not seeds:
        return None
    values = [sum(w * point.scores[seed].value for w, point in terms) for seed in seeds]
    influence = np.sum([w * p.scores[s].influence for w, p in terms for s in seeds], axis=0)
    test_variance = float(np.square(influence / len(seeds)).sum())
    tested = max(point.effective_rows for _, point in terms)
    if len(terms) > 1:
        # Two imaginary disagreements are added, so that tiny samples cannot look significant.
        test_variance += 2 * (max(abs(weight) for weight, _ in terms) / tested) ** 2
    assumed = sum(weight**2 * point.assumed_variance for weight, point in terms)
    unseen = sum(weight**2 * point.assumed_variance for weight, point in terms if point.one_draw)
    if len(sizes := {point.rows for _, point in terms}) == 1 and terms[1:]:
        # Models that mostly agree vary together, so their disagreement caps the assumed variance.
        paired = test_variance * tested / sizes.pop()
        assumed, unseen = min(assumed, paired), min(unseen, paired)
    draws, seed_variance = len(seeds), float(np.var(values, ddof=1)) if seeds[1:] else assumed
    if seeds[1:] and any(point.one_draw for _, point in terms):
        # More seeds on the same rows show nothing of how another draw would do.
        draws, seed_variance = 1, seed_variance / len(seeds) + unseen

    value, parts = float(np.mean(values)), (seed_variance, test_variance, draws)
    (variance, freedom), reach = _pooled(*parts), reach_of(*parts)
    p = 2 * float(stdtr(freedom, -abs(value) / math.sqrt(variance))) if variance else 0.0
    return Estimate(value, value - reach, value + reach, p, draws, *parts[:2])


def difference(first: Point, second: Point) -> Estimate | None:
    return combine([(1, first), (-1, second)])


def level_of(point: Point) -> Estimate:
    """A point's score, under Wilson's interval, which stays honest near 100%."""
    plain = combine([(1, point)])
    assert plain is not None
    share, reach = plain.value, plain.high - plain.value
    # The squared normal quantile over the number of rows that would give this reach.
    spread = share * (1 - share)
    ratio = reach**2 / spread if spread > 1e-9 and reach else 1.96**2 / point.effective_rows
    middle, half = share + ratio / 2, math.sqrt(ratio * max(0, spread) + ratio**2 / 4)
    return replace(plain, low=(middle - half) / (1 + ratio), high=(middle + half) / (1 + ratio))
