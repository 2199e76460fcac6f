"""Whether more labels still pay."""

import math
from dataclasses import dataclass
from typing import Literal

from toolkit.analysis.curves import Curve
from toolkit.analysis.estimate import Estimate, combine, level_of, reach_of

Trend = Literal[
    "rising", "plateau", "falling", "ceiling", "pool", "unclear", "small_test", "mix", "used_up"
]
LEAST_GROWTH = 1.4  # a step that adds fewer labels than this is no evidence either way
_MOST_SEEDS, _MOST_GROWTH = 30, 10  # worth suggesting; the growth is that of the test set
_NEAR = 0.02  # to 100%, at the low end of a score's interval


@dataclass(frozen=True)
class Verdict:
    trend: Trend
    from_size: float
    to_size: float
    gain_per_doubling: Estimate
    last_step_gain: float
    seeds_needed: int | None = None  # with `test_rows_needed`, to settle an unclear trend
    test_rows_needed: int | None = None


def judge(
    curve: Curve,
    threshold: float,
    *,
    pool_ran_out: bool = False,
    mix_moves: bool = False,
    rare_rows: float = math.inf,
) -> Verdict | None:
    """Judge a curve's end, or return None if it is too short.

    A plateau is a gain per doubling within `threshold` either way whose interval rules out more.
    A rise or a fall lies beyond the threshold, with an interval that rules out zero. Where the
    classes' shares change with the size (`mix_moves`), that alone can make a score fall.
    From `rare_rows` on, the draws have used up the rarer classes, and only the others grow.
    """
    last = curve.points[-1]
    earlier = [point for point in curve.points if point.rows * LEAST_GROWTH <= last.rows]
    if not earlier:
        return None
    weight = 1 / math.log2(last.rows / earlier[-1].rows)
    if not (gain := combine([(weight, last), (-weight, earlier[-1])])):
        return None

    flat = round(abs(gain.value), 9) <= threshold
    trend: Trend = "unclear"
    top = 1 - min(threshold, _NEAR)
    if last.mean > top and level_of(last).low > 1 - _NEAR:
        trend = "ceiling"
    elif not flat and gain.high < 0:
        trend = "mix" if mix_moves else "falling"
    elif not flat and gain.low > 0:
        trend = "rising" if last.mean <= top else "small_test"
    elif earlier[-1].rows >= rare_rows:
        trend = "used_up"
    elif flat and pool_ran_out:
        trend = "pool"
    elif flat and gain.high <= threshold:
        trend = "plateau"

    step = combine([(1, last), (-1, curve.points[-2])])
    values = (trend, earlier[-1].per_class, last.per_class, gain, step.value if step else math.nan)
    if trend != "unclear" or last.one_draw:  # more seeds would not give it more draws
        return Verdict(*values)
    # A gain right on the threshold could never be settled, so aim no finer than half of it.
    wanted = max(threshold - gain.value, threshold / 2) if flat else abs(gain.value)
    return Verdict(*values, *_evidence_for(wanted, gain, last.test_rows) or (None, None))


def _evidence_for(wanted: float, gain: Estimate, test_rows: int) -> tuple[int, int] | None:
    """Seeds, and test rows, under which the interval would reach no further than `wanted`."""

    def seeds_for(test_variance: float, least: int, most: int) -> int | None:
        options = range(max(3, least), most + 1)
        fits = (n for n in options if reach_of(gain.seed_variance, test_variance, n) <= wanted)
        return next(fits, None)

    if seeds := seeds_for(gain.test_variance, gain.seeds + 1, _MOST_SEEDS):
        return seeds, test_rows
    # Half of the variance that is allowed goes to each source.
    allowed = min(gain.test_variance, (wanted / 2) ** 2 / 2)
    rows = math.ceil(test_rows * gain.test_variance / allowed)
    seeds = seeds_for(allowed, gain.seeds, _MOST_SEEDS)
    return (seeds, rows) if seeds and rows <= _MOST_GROWTH * test_rows else None
