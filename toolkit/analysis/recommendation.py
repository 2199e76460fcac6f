"""Which method to use: the best on validation, or a cheaper one that is as good."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from toolkit.analysis.curves import Curve, Reach, reach
from toolkit.analysis.estimate import Estimate, difference, level_of, reach_of

MOST_GIVEN_UP = 0.02  # of the validation score, for a cheaper model


@dataclass(frozen=True)
class Recommendation:
    method: str
    per_class: float
    validation: float
    score: Estimate
    enough: Reach  # to come within the plateau's threshold of that score
    runner_up: str | None
    lead: Estimate | None  # over the runner-up, on the test set
    for_its_cost: bool  # the runner-up is ahead on validation, but not clearly


def recommend(
    results: pd.DataFrame,
    metric: str,
    curves: Mapping[str, Curve],
    kinds: Mapping[str, str],
    scale: float,
    threshold: float,
) -> Recommendation | None:
    """`kinds` has each variant's method, and `scale` the test rows per validation row."""
    if not (best := best_on_validation(results, metric)):
        return None
    rows, means = best
    points = {name: point for name in means.index if (point := curves[name].at(rows))}
    leader, *others = points

    def as_good(name: str) -> bool:
        """Only validation scores are stored, so their variance is estimated from the test set."""
        if not (gap := difference(points[leader], points[name])):
            return False
        noise = reach_of(gap.seed_variance, scale * gap.test_variance, gap.seeds)
        return gap.low <= 0 and bool(means[leader] - means[name] <= min(noise, MOST_GIVEN_UP))

    # A variant costs what its method does, so only the order of the methods counts.
    order = list(dict.fromkeys(kinds.values()))
    cost = {name: order.index(kinds[name]) for name in points}
    cheaper = [name for name in others if cost[name] < cost[leader] and as_good(name)]
    chosen = min(cheaper, key=cost.__getitem__, default=leader)
    point, rival = points[chosen], leader if cheaper else next(iter(others), None)
    return Recommendation(
        chosen,
        point.per_class,
        float(means[chosen]),
        level_of(point),
        reach(curves[chosen], point, threshold),
        rival,
        difference(point, points[rival]) if rival else None,
        bool(cheaper),
    )


def best_on_validation(results: pd.DataFrame, metric: str) -> tuple[int, pd.Series] | None:
    """The largest draw that all methods have finished, and their means on it, best first."""
    if results.empty:
        return None
    shared = results.pivot_table(f"validation_{metric}", ["n_train", "seed"], "method").dropna()
    if shared.empty:
        return None
    rows = int(shared.index.get_level_values("n_train").max())
    # A tie goes to the cheaper method, which comes first in the results.
    means = shared.loc[rows].mean()[results["method"].unique()]
    return rows, means.sort_values(ascending=False, kind="stable")
