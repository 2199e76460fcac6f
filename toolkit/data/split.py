"""The one split into pool, validation and test, or one for each fold."""

from dataclasses import dataclass

import pandas as pd

from toolkit.data.cells import text_key
from toolkit.data.labelled import Labelled
from toolkit.data.labels import Classes, parts_of, rarest
from toolkit.data.parts import NEVER_TESTED, assign, assign_folds
from toolkit.errors import InputError
from toolkit.words import Note, note

_COLUMNS = ["text", "label", "place"]


@dataclass(frozen=True)
class Split:
    """Each part has the rows' ids as its index, their text and label, and their `place`, if any."""

    pool: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame
    classes: Classes  # those of the pool
    notes: list[Note]

    @property
    def parts(self) -> dict[str, pd.DataFrame]:
        return {"pool": self.pool, "validation": self.validation, "test": self.test}


def make_split(labelled: Labelled, *, with_test: bool = True) -> Split:
    """Without a test set, only validation rows are held out."""
    rows, notes = _keyed(labelled.rows), list(labelled.notes)
    test = None if labelled.test is None else _keyed(labelled.test)
    if test is not None:
        rows = _apart_from(test, rows, notes)
        if rows.empty:
            raise InputError("Every row of --data is also in --test. Give a separate test set.")
    rows = _stratified(rows, labelled.multilabel, notes)
    part = assign(rows, ["test"] * (with_test and test is None) + ["validation"])
    split = _split(rows, part, rows[part == "test"] if test is None else test, labelled, notes)
    if with_test:
        _compare_classes(split, split.test, notes)
    return split


def make_folds(labelled: Labelled, folds: int) -> list[Split]:
    """Each row is tested in one of them. They share their notes."""
    if labelled.test is not None or "time" in labelled.rows:
        raise InputError("--folds tests on every row. Leave out --test and --time-column.")
    notes = list(labelled.notes)
    rows = _stratified(_keyed(labelled.rows), labelled.multilabel, notes)
    fold, splits = assign_folds(rows, folds), []
    for number in range(folds):
        part = assign(rest := rows[fold != number], ["validation"])
        splits.append(_split(rest, part, rows[fold == number], labelled, notes))
    _compare_classes(splits[0], rows[fold != NEVER_TESTED], notes)
    return splits


def outside_test(labelled: Labelled) -> pd.DataFrame:
    """All the rows that a model may learn from if it is to be scored on the user's test set."""
    rows = labelled.rows
    if labelled.test is not None:
        rows = _apart_from(_keyed(labelled.test), _keyed(rows), [])
    return rows.filter(_COLUMNS)


def _keyed(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(key=rows["text"].map(text_key))


def _stratified(rows: pd.DataFrame, multilabel: bool, notes: list[Note]) -> pd.DataFrame:
    if conflicts := int((rows.groupby("key")["label"].nunique() > 1).sum()):
        notes.append(note("conflicts", count=conflicts))
    _check_classes(rows, multilabel, "The data")
    classes = rows["label"].map(parts_of) if multilabel else rows["label"]
    return rows.assign(classes=classes, stratum=rarest(rows["label"], multilabel))


def _check_classes(rows: pd.DataFrame, multilabel: bool, what: str) -> Classes:
    if len(classes := Classes.of(rows["label"], multilabel)) < 2 or rows["label"].nunique() < 2:
        found = f"only one class, {rows['label'].iloc[0]!r}" if len(rows) else "no rows"
        raise InputError(f"{what} has {found}. Add another, or check --label-column.")
    return classes


def _apart_from(later: pd.DataFrame, rows: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
    """Without the rows that share a text or a group with the rows that they are judged on."""
    for column, key in (("key", "in_test"), ("group", "group_held_out")):
        if column in rows and (leaked := rows[column].isin(set(later[column]))).any():
            if earlier := next((stored for stored in notes if stored["key"] == key), None):
                earlier["count"] += int(leaked.sum())
            else:
                notes.append(note(key, count=int(leaked.sum())))
            rows = rows[~leaked]
    return rows


def _split(
    rows: pd.DataFrame, part: pd.Series, test: pd.DataFrame, labelled: Labelled, notes: list[Note]
) -> Split:
    validation = _apart_from(test, rows[part == "validation"], notes)
    pool = _apart_from(pd.concat([test, validation]), rows[part == "pool"], notes)
    if validation.empty:
        raise _too_few(rows)
    classes = _check_classes(pool, labelled.multilabel, "What is left to learn from")
    pool, validation, test = (part.filter(_COLUMNS) for part in (pool, validation, test))
    return Split(pool, validation, test, classes, notes)


def _too_few(rows: pd.DataFrame) -> InputError:
    return InputError(
        f"{len(rows):,} rows in {rows['label'].nunique():,} classes are too few to hold any "
        "out. Add distinct texts to each class, or check --label-column."
    )


def _compare_classes(split: Split, test: pd.DataFrame, notes: list[Note]) -> None:
    if test.empty:
        raise _too_few(split.pool)
    learnt, tested = split.classes.names, Classes.of(test["label"], split.classes.multilabel).names
    if set(tested).isdisjoint(learnt):
        raise InputError(
            f"No test label, such as {tested[0]!r}, is a training label, such as {learnt[0]!r}. "
            "Spell them alike in both files."
        )
    if unseen := sorted(set(tested) - set(learnt)):
        notes.append(note("unseen_labels", labels=unseen))
    if untested := sorted(set(learnt) - set(tested)):
        notes.append(note("untested", labels=untested))
