"""Whether more labels still pay."""

import math
from dataclasses import dataclass
from typing import Literal

import pandas as pd

Trend = Literal["rising", "plateau", "falling", "ceiling"]
LEAST_GROWTH = 1.4  # a step that adds fewer labels than this is no evidence either way


@dataclass(frozen=True)
class Verdict:
    trend: Trend
    from_rows: int
    to_rows: int
    gain_per_doubling: float  # in points, as are the others
    last_step_gain: float
    seeds_agree: bool


def judge(scores: pd.DataFrame, threshold: float) -> Verdict | None:
    """Judge a curve's end on the seeds that reach it, or return None if it is too short.

    `scores` has a row for each number of labels and a column a seed. A gain per doubling within
    `threshold` points either way is a plateau; a rise with less than that left is at its ceiling.
    """
    last = int(scores.index[-1])
    earlier = scores.index[scores.index * LEAST_GROWTH <= last]
    if earlier.empty:
        return None
    start = int(earlier[-1])
    gains = (100 * (scores.loc[last] - scores.loc[start]) / math.log2(last / start)).dropna()
    if gains.empty:
        return None

    headroom = 100 * (1 - scores.loc[last].mean())

    def trend(gain: float) -> Trend:
        if gain > threshold > headroom:
            return "ceiling"
        if round(abs(gain), 9) <= threshold:
            return "plateau"
        return "rising" if gain > 0 else "falling"

    return Verdict(
        trend(gains.mean()),
        start,
        last,
        float(gains.mean()),
        float(100 * (scores.iloc[-1] - scores.iloc[-2]).mean()),
        len(set(map(trend, gains))) == 1,
    )
