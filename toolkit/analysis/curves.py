"""Learning curves, and the method that the validation split prefers."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Curve:
    model: str
    scores: pd.DataFrame  # a row for each number of labels really used, ascending; a column a seed


def curves_of(results: pd.DataFrame, metric: str) -> list[Curve]:
    return [
        Curve(model, rows.pivot(index="n_train", columns="seed", values=metric))
        for (_, model), rows in results.groupby(["method", "model"], sort=False)
    ]


def best_on_validation(results: pd.DataFrame, metric: str) -> tuple[int, pd.Series] | None:
    """The largest draw that all methods have finished, and their means on it, best first."""
    if results["method"].nunique() < 2:
        return None
    shared = results.pivot(
        index=["n_train", "seed"], columns="method", values=f"validation_{metric}"
    ).dropna()
    if shared.empty:
        return None
    rows = int(shared.index.get_level_values("n_train").max())
    # A tie goes to the cheaper method, which comes first in the results.
    means = shared.loc[rows].mean()[results["method"].unique()]
    return rows, means.sort_values(ascending=False, kind="stable")
