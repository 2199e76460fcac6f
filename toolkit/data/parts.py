"""Ways to give each row a part: at random, by group, by time, or a fold."""

import numpy as np
import pandas as pd

from toolkit.errors import InputError

HELD_OUT_SHARE = 0.15
MOST_ROWS = {"test": 10_000, "validation": 1_000}
NEVER_TESTED = -1


def assign(rows: pd.DataFrame, held_out: list[str]) -> pd.Series:
    """`rows` has each text's `key`, `classes` and `stratum`, and perhaps a `time` or a `group`."""
    wanted = {
        name: min(MOST_ROWS[name], max(1, round(HELD_OUT_SHARE * len(rows)))) for name in held_out
    }
    if "time" in rows:
        return _by_time(rows["time"], wanted)
    return _by_group(rows, wanted) if "group" in rows else _at_random(rows, wanted)


def assign_folds(rows: pd.DataFrame, folds: int) -> pd.Series:
    """The fold in which each row is tested. A class's only text stays in every pool."""
    if "group" in rows:
        from sklearn.model_selection import GroupKFold  # slow to import

        if (groups := rows["group"].nunique()) < folds:
            raise InputError(f"{groups} groups cannot make {folds} folds. Lower --folds.")
        fold = pd.Series(0, rows.index)
        for number, (_, tested) in enumerate(GroupKFold(folds).split(rows, groups=rows["group"])):
            fold.iloc[tested] = number
        return fold
    texts = _shuffled(rows).drop_duplicates("key").sort_values("stratum", kind="stable")
    texts = texts[texts.duplicated("stratum", keep=False)]
    if len(texts) < folds:
        raise InputError(f"{len(texts)} distinct texts cannot make {folds} folds. Lower --folds.")
    dealt = pd.Series(np.arange(len(texts)) % folds, texts["key"])
    return rows["key"].map(dealt).fillna(NEVER_TESTED).astype(int)


def _one_of_each_class(rows: pd.DataFrame) -> pd.DataFrame:
    """The first that has it, among several labels too."""
    return rows.loc[rows["classes"].explode().drop_duplicates().index.unique()]


def _shuffled(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.iloc[np.random.default_rng(0).permutation(len(rows))]


def _at_random(rows: pd.DataFrame, wanted: dict[str, int]) -> pd.Series:
    """Stratified. Copies of a text move as one, under the label of the first."""
    rows = rows.assign(key=rows["key"].factorize()[0])  # numbers are far quicker to look up
    shuffled, copies = _shuffled(rows), np.bincount(rows["key"]).tolist()
    texts = shuffled.drop_duplicates("key")
    part = dict.fromkeys(_one_of_each_class(shuffled)["key"], "pool")
    for name, total in wanted.items():
        room = _apportion(rows["stratum"].value_counts().sort_index(), total)
        for key, label in zip(texts["key"].tolist(), texts["stratum"].tolist(), strict=True):
            if key not in part and copies[key] <= room[label]:
                part[key] = name
                room[label] -= copies[key]
    return rows["key"].map(part).fillna("pool")


def _apportion(counts: pd.Series, total: int) -> dict[str, int]:
    """Share `total` among the classes by the largest remainder."""
    exact = counts * total / counts.sum()
    shares = exact.astype(int)
    shares[(exact - shares).nlargest(total - shares.sum()).index] += 1
    return dict(shares.to_dict())


def _by_group(rows: pd.DataFrame, wanted: dict[str, int]) -> pd.Series:
    """Whole groups in random order while they fit, and else the smallest."""
    sizes = _shuffled(rows["group"].value_counts().sort_index())
    largest_first = rows.iloc[np.argsort(-rows["group"].map(sizes).to_numpy(), kind="stable")]
    part = dict.fromkeys(_one_of_each_class(largest_first)["group"], "pool")
    for name, room in wanted.items():
        free = sizes[~sizes.index.isin(part)]
        if free.empty:
            raise InputError(
                f"{len(sizes):,} groups are too few to hold some out and keep each class in the "
                "pool. Check --group-column."
            )
        room = max(room, free.min())
        for group, size in free.items():
            if size <= room:
                part[group], room = name, room - size
    return rows["group"].map(lambda group: part.get(group, "pool"))


def _by_time(times: pd.Series, wanted: dict[str, int]) -> pd.Series:
    """The latest rows for the first part, and so on backwards. Rows of one time stay together."""
    part, left = pd.Series("pool", times.index), times.value_counts().sort_index(ascending=False)
    if len(left) <= len(wanted):
        raise InputError(
            f"{len(left)} different times are too few to hold the latest out. Check --time-column."
        )
    for done, (name, total) in enumerate(wanted.items()):
        choices = left.iloc[: len(left) - (len(wanted) - done)]  # each later part needs a time too
        taken = 1 + int((choices.cumsum() - total).abs().argmin())
        part[times.isin(left.index[:taken])], left = name, left.iloc[taken:]
    return part
