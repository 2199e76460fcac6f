"""How many more rows to label, and what they should buy."""

import math
from dataclasses import dataclass, replace
from statistics import geometric_mean
from typing import Literal

from toolkit.analysis.curves import Curve
from toolkit.analysis.extrapolation import fit_laws
from toolkit.analysis.findings import Findings

# On a power law with the usual exponent of a half, a doubling gains this share of the one before.
DIMINISHING = 0.7
_UNUSED = 2  # times the largest draw, from which the user has labels that no cell has tried

Step = Literal[
    "reached",
    "have_enough",
    "may_have_enough",
    "to_target",
    "use_all",
    "double",
    "maybe",
    "stop",
    "check",
    "unclear",
    "perfect",
    "used_up",
]

_STEPS: dict[str, Step] = {"plateau": "stop", "ceiling": "perfect", "falling": "check"}


@dataclass(frozen=True)
class Advice:
    step: Step
    rows: float = 0  # to label
    low: float = 0  # with `high`, the interval of the rows for a target, or else of the gain
    high: float | None = None
    gain: float = 0


def advise(found: Findings, name: str) -> Advice:
    """One step, so that the answer cannot contradict itself."""
    method, curve = found.methods[name], found.curves[name]
    last, need, verdict = curve.points[-1], method.need, method.verdict
    owned = found.labels_owned or last.rows
    if found.target and last.mean >= found.target:
        return Advice("reached")
    if need and need.status == "estimated" and need.per_class and need.low:
        # The shipped model learns from all labels, in the proportions that they come in.
        rate = found.rows_to_label(name, last.rows, growing=True) / last.per_class
        rows, low, high = (
            size and size * rate - owned for size in (need.per_class, need.low, need.high)
        )
        if rows and rows > 0:
            return Advice("to_target", rows, max(0, low or 0), high)
        sure = high is not None and high < 1
        return Advice("have_enough") if sure else Advice("may_have_enough", high=high)
    trend = verdict.trend if verdict else "unclear"
    if trend in _STEPS:
        return Advice(_STEPS[trend])
    if owned >= _UNUSED * last.rows and not last.one_draw:
        return Advice("use_all")
    if (room := 1 - last.mean) < found.threshold:
        return Advice("perfect")
    if trend == "used_up":
        return Advice("used_up")
    if not verdict or verdict.gain_per_doubling.value <= 0:
        return Advice("unclear")
    even, size_owned = _by_typical_class(found, curve, owned)
    if isinstance(laws := fit_laws(even), str) or trend != "rising":
        start = next(n for n, p in enumerate(curve.points) if p.per_class == verdict.from_size)
        doublings = math.log2(even.points[-1].per_class / even.points[start].per_class)
        scale = math.log2(verdict.to_size / verdict.from_size) / doublings
        past = verdict.gain_per_doubling
        value, low, high = (scale * one for one in (past.value, past.low, past.high))
        # Near 100%, it removes no larger a share of the errors than the last doubling did.
        gain = min(DIMINISHING * value, room * value / (room + value))
        low, high = DIMINISHING * low, DIMINISHING * high
        gain = max(low, gain)
    else:
        gain, low, high = laws.gain_from(size_owned, 2)
    low, high, gain = (min(value, room) for value in (low, high, gain))
    return Advice("double" if trend == "rising" else "maybe", owned, low, high, gain)


def _by_typical_class(found: Findings, curve: Curve, owned: int) -> tuple[Curve, float]:
    """The curve over the geometric mean of the classes' rows, and that mean for the owned labels.

    Once rare classes run out, a balanced draw adds only common ones and its curve flattens. New
    labels would add to every class.
    """
    balanced = found.record.draws_of(curve.method) == "balanced"
    if not (balanced and found.uneven and found.metric == "macro_f1"):
        return curve, found.per_class(owned)
    points = [
        replace(point, per_class=geometric_mean(found.class_rows(curve.method, point.rows)))
        for point in curve.points
    ]
    pool = found.pool_rows.values()
    return replace(curve, points=points), geometric_mean(pool) * owned / found.record.rows["pool"]
