"""Ways to give each row a part: by its lot, by time, or a fold."""

import numpy as np
import pandas as pd

from toolkit.data.near_copies import mixed
from toolkit.data.sides import HELD_OUT_SHARE
from toolkit.errors import InputError

MOST_ROWS = {"test": 10_000, "validation": 1_000}
NEVER_TESTED = -1
_UNITS_FOR_LOTS = 20  # in a fold; with fewer, chance would leave the folds too uneven


def assign(rows: pd.DataFrame, held_out: list[str | None]) -> pd.Series:
    """`held_out` names the two halves of the held-out side; None leaves a half in the pool."""
    share, names = HELD_OUT_SHARE / 2, [name for name in held_out if name]
    if "time" in rows:
        times = rows["time"][rows["scorable"]]
        wanted = {name: min(MOST_ROWS[name], max(1, round(share * len(times)))) for name in names}
        timed = _by_time(times, wanted)
        # A chosen row from the held-out period may be neither scored nor learnt from.
        early = rows["time"] < times[timed != "pool"].min()
        return timed.reindex(rows.index).fillna(early.map({True: "pool", False: "late"}))

    units = _units(rows)
    # One that would be most of a part stays in the pool, unless the part needs it.
    small = units["size"] <= max(1, share * len(rows))
    held = (units["lot"] < HELD_OUT_SHARE) & units["scorable"] & small
    halves = np.array([name or "pool" for name in held_out], object)
    drawn = halves[(mixed(units.index.to_numpy(), 1) >= 0.5).astype(int)]
    part = pd.Series(np.where(held, drawn, "pool"), units.index, object)
    _cover_classes(rows, units, part, names, small)
    for name in names:
        ends = units["size"][part == name].cumsum()
        # The rest of the test side is not trained on either, as a smaller file would test on it.
        part[ends.index[1:][ends[1:] > MOST_ROWS[name]]] = "spare" if name == "test" else "pool"
    return rows["unit"].map(part)


def _units(rows: pd.DataFrame) -> pd.DataFrame:
    """In the order of their lots."""
    columns = {"lot": ("lot", "first"), "size": ("lot", "size"), "scorable": ("scorable", "all")}
    return rows.groupby("unit").agg(**columns).sort_values("lot")


def _cover_classes(
    rows: pd.DataFrame, units: pd.DataFrame, part: pd.Series, names: list[str], small: pd.Series
) -> None:
    """Move single units until each class is in the pool, and then in each part that it can be."""
    members = rows.sort_values("lot")[["unit", "classes"]].explode("classes").drop_duplicates()
    units_of = members.groupby("classes")["unit"].agg(list)

    def counts(name: str) -> pd.Series:
        return (members["unit"].map(part) == name).groupby(members["classes"].to_numpy()).sum()

    for label in counts("pool").loc[lambda count: count == 0].index:
        if not (part[units_of[label]] == "pool").any():
            part[units_of[label][-1]] = "pool"
    classes_of = members.set_index("unit")["classes"]
    for name in names:
        pooled = counts("pool")
        for label in counts(name).loc[lambda count: count == 0].index:
            own = pd.Index(units_of[label], dtype=np.uint64)
            free = own[(part[own] == "pool") & units["scorable"][own]]
            # The test set may take what validation has.
            spare = own[(part[own] == names[-1]) & (name != names[-1])]
            for unit in [] if (part[own] == name).any() else [*free[small[free]], *spare, *free]:
                taken = classes_of[[unit]].to_numpy() if part[unit] == "pool" else []
                if (pooled[taken] > 1).all() and (small[unit] or not (part == name).any()):
                    part[unit] = name
                    pooled[taken] -= 1
                    break


def assign_folds(rows: pd.DataFrame, folds: int) -> pd.Series:
    """The fold in which each row is tested. A class's only unit stays in every pool."""
    units = _units(rows)
    units["stratum"] = rows.sort_values("stratum").groupby("unit")["stratum"].first()
    alone = rows.groupby("stratum")["unit"].transform("nunique") == 1
    units = units[units["scorable"] & ~units.index.isin(rows["unit"][alone])]
    if len(units) < folds:
        kind = "groups" if "group" in rows else "distinct texts"
        raise InputError(f"{len(units)} {kind} cannot make {folds} folds. Lower --folds.")
    fold = pd.Series((folds * mixed(units.index.to_numpy(), 2)).astype(int), units.index)
    # Few units are dealt out in turn, and so are those of a class that would lie in one fold.
    dealt = fold.groupby(units["stratum"]).transform("nunique") == 1
    dealt |= len(units) < _UNITS_FOR_LOTS * folds
    turns = units[dealt].sort_values("stratum", kind="stable").index
    fold[turns] = np.arange(len(turns)) % folds
    return rows["unit"].map(fold).fillna(NEVER_TESTED).astype(int)


def _by_time(times: pd.Series, wanted: dict[str, int]) -> pd.Series:
    """The latest rows for the first part, and so on backwards. Rows of one time stay together."""
    part, left = pd.Series("pool", times.index), times.value_counts().sort_index(ascending=False)
    if len(left) <= len(wanted):
        raise InputError(
            f"There are only {len(left)} different times, too few for a split. Check --time-column."
        )
    for done, (name, total) in enumerate(wanted.items()):
        choices = left.iloc[: len(left) - (len(wanted) - done)]  # each later part needs a time too
        taken = 1 + int((choices.cumsum() - total).abs().argmin())
        part[times.isin(left.index[:taken])], left = name, left.iloc[taken:]
    return part
