"""The one split into pool, validation and test."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from toolkit.data.cells import text_key
from toolkit.data.labelled import Labelled
from toolkit.errors import InputError
from toolkit.words import Note, note

HELD_OUT_SHARE = 0.15
MOST_ROWS = {"test": 10_000, "validation": 1_000}


@dataclass(frozen=True)
class Split:
    pool: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame
    notes: list[Note]

    @property
    def classes(self) -> list[str]:
        return sorted(self.pool["label"].unique())

    @property
    def parts(self) -> dict[str, pd.DataFrame]:
        return {"pool": self.pool, "validation": self.validation, "test": self.test}


def make_split(labelled: Labelled, *, with_test: bool = True) -> Split:
    """Without a test set, only validation rows are held out."""
    rows, test, notes = labelled.rows, labelled.test, list(labelled.notes)
    keys = rows["text"].map(text_key)
    if test is not None:
        leaked = keys.isin(set(test["text"].map(text_key)))
        if leaked.all():
            raise InputError("Every text of --data is also in --test. Give a separate test set.")
        if leaked.any():
            notes.append(note("in_test", count=int(leaked.sum())))
        rows, keys = rows[~leaked], keys[~leaked]
    if rows["label"].nunique() < 2:
        raise InputError(
            f"The data has only one class, {rows['label'].iloc[0]!r}. "
            "Add another, or check --label-column."
        )
    if conflicts := int((rows["label"].groupby(keys).nunique() > 1).sum()):
        notes.append(note("conflicts", count=conflicts))

    part = _assign(keys, rows["label"], ["test"] * (with_test and test is None) + ["validation"])
    pool, validation, held_out = (
        rows[part == name].reset_index(drop=True) for name in ("pool", "validation", "test")
    )
    test = held_out if test is None else test
    if validation.empty or (with_test and test.empty):
        raise InputError(
            f"{len(rows):,} rows in {rows['label'].nunique():,} classes are too few to hold any "
            "out. Add distinct texts to each class, or check --label-column."
        )
    if not with_test:
        return Split(pool, validation, test, notes)
    if set(test["label"]).isdisjoint(pool["label"]):
        raise InputError(
            f"No test label, such as {test['label'].iloc[0]!r}, is a training label, such as "
            f"{pool['label'].iloc[0]!r}. Spell them alike in both files."
        )
    if unseen := sorted(set(test["label"]) - set(pool["label"])):
        notes.append(note("unseen_labels", labels=unseen))
    if untested := sorted(set(pool["label"]) - set(test["label"])):
        notes.append(note("untested", labels=untested))
    return Split(pool, validation, test, notes)


def _assign(keys: pd.Series, labels: pd.Series, held_out: list[str]) -> pd.Series:
    """Each row's part. Copies of a text move as one, under the label of the first."""
    shuffled = pd.DataFrame({"key": keys, "label": labels}).iloc[
        np.random.default_rng(0).permutation(len(keys))
    ]
    copies = keys.value_counts().to_dict()
    texts = shuffled.drop_duplicates("key")
    part = dict.fromkeys(shuffled.drop_duplicates("label")["key"], "pool")
    for name in held_out:
        total = min(MOST_ROWS[name], max(1, round(HELD_OUT_SHARE * len(keys))))
        room = _apportion(labels.value_counts().sort_index(), total)
        for key, label in zip(texts["key"].tolist(), texts["label"].tolist(), strict=True):
            if key not in part and copies[key] <= room[label]:
                part[key] = name
                room[label] -= copies[key]
    return keys.map(lambda key: part.get(key, "pool"))


def _apportion(counts: pd.Series, total: int) -> dict[str, int]:
    """Share `total` among the classes by the largest remainder."""
    exact = counts * total / counts.sum()
    shares = exact.astype(int)
    shares[(exact - shares).nlargest(total - shares.sum()).index] += 1
    return dict(shares.to_dict())
