"""The one split into pool, validation and test, or one for each fold."""

from contextlib import suppress
from dataclasses import dataclass

import pandas as pd

from toolkit.data.added_columns import SELECTION
from toolkit.data.cells import text_key
from toolkit.data.labelled import Labelled
from toolkit.data.labels import Classes, parts_of, rarest
from toolkit.data.parts import NEVER_TESTED, assign, assign_folds
from toolkit.data.sides import HELD_OUT_SHARE, with_near_copy, with_sides
from toolkit.errors import InputError
from toolkit.words import Note, note

FOLDS, FEWEST_TEST_ROWS = 5, 150  # with fewer test rows than this, there are so many folds
OVERLAP_NOTES = ("in_test", "group_held_out", "near_copy_held_out")  # of rows that are left out
_COLUMNS = ["text", "label", "place", "group"]


@dataclass(frozen=True)
class Split:
    """Each part has the rows' ids as its index, and `text`, `label`, any `place` and `group`."""

    pool: pd.DataFrame
    validation: pd.DataFrame
    test: pd.DataFrame
    classes: Classes  # those of the pool
    notes: list[Note]
    blank: list[str]  # the texts with no label that lie on the pool's side

    @property
    def parts(self) -> dict[str, pd.DataFrame]:
        return {"pool": self.pool, "validation": self.validation, "test": self.test}


def make_splits(
    labelled: Labelled, folds: int | None = None, *, with_test: bool = True
) -> list[Split]:
    """One split, or one for each fold. Without a test set, only validation rows are held out."""
    if (folds or 1) > 1 and (labelled.test is not None or "time" in labelled.rows):
        raise InputError("--folds tests on every row. Leave out --test and --time-column.")

    def classes_tested(splits: list[Split]) -> int:
        held_out = pd.concat(split.test if with_test else split.validation for split in splits)
        return len(Classes.of(held_out["label"], labelled.multilabel))

    guarded = None
    with suppress(InputError):
        guarded = _splits(labelled, folds, with_test, near=True)
        if "group" in labelled.rows or 2 * classes_tested(guarded) >= len(guarded[0].classes):
            return guarded
    # Most classes are one group of near-copies each, or else the data has a fault to be named.
    splits = _splits(labelled, folds, with_test, near=False)
    if guarded and 2 * classes_tested(guarded) >= classes_tested(splits):
        return guarded  # the untested classes are merely rare
    if labelled.rows["text"].nunique() > 2 * labelled.rows["label"].nunique():
        splits[0].notes.append(note("near_copies_leak"))
    return splits


def _splits(labelled: Labelled, folds: int | None, with_test: bool, near: bool) -> list[Split]:
    (sided, test), notes = with_sides(labelled, near=near), list(labelled.notes)
    rows, blank = sided[sided["label"] != ""], sided[sided["label"] == ""]
    if test is not None:
        rows = _apart_from(test, rows, notes)
        if rows.empty:
            raise InputError("Every row of --data is also in --test. Give a separate test set.")
    rows = _stratified(rows, labelled.multilabel, notes)
    if chosen := int((~rows["scorable"]).sum()):
        if chosen == len(rows):
            raise _too_few(rows)
        notes.append(note("chosen_rows", count=chosen))
    own_test = test is None and "time" not in rows
    if own_test and (copies := int((rows.groupby("copies")["key"].transform("nunique") > 1).sum())):
        notes.append(note("near_copies", count=copies))

    held_out_share = 1 if chosen else HELD_OUT_SHARE
    few = rows["scorable"].sum() * held_out_share / 2 < FEWEST_TEST_ROWS
    if folds is None and own_test and with_test and few:
        with suppress(InputError):
            return _folds(rows, blank, FOLDS, labelled, [*notes, note("few_rows", folds=FOLDS)])
    if folds and folds > 1:
        return _folds(rows, blank, folds, labelled, notes)

    first = None if test is not None else "test" if with_test else "validation"
    part = assign(rows, [first, "validation" if first != "validation" else None])
    for name, key in {"spare": "test_full", "late": "late_chosen_rows"}.items():
        if left_out := int((part == name).sum()):
            notes.append(note(key, count=left_out))
    tested = rows[part == "test"] if test is None else test
    split = _split(rows, blank, part, tested, labelled, notes)
    if "time" in rows and any(stored["key"] == "blank_rows" for stored in notes):
        notes.append(note("early_blank_rows", count=len(split.blank)))
    if with_test:
        if split.test.empty:
            raise _too_few(rows)
        _compare_classes(split, split.test, notes)
        if not own_test and (count := with_near_copy(tested, rows.loc[split.pool.index])):
            notes.append(note("test_near_copies", count=count, rows=len(tested)))
    return [split]


def _folds(
    rows: pd.DataFrame, blank: pd.DataFrame, folds: int, labelled: Labelled, notes: list[Note]
) -> list[Split]:
    """Each row is tested in one of them. The first has the notes."""
    fold, splits = assign_folds(rows, folds), []
    for number in range(folds):
        part = assign(rest := rows[fold != number], [None, "validation"])
        splits.append(
            _split(rest, blank, part, rows[fold == number], labelled, [] if number else notes)
        )
    _compare_classes(splits[0], rows[fold != NEVER_TESTED], notes)
    return splits


def outside_test(labelled: Labelled) -> pd.DataFrame:
    """All the rows that a model may learn from if it is to be scored on the user's test set."""
    rows = labelled.rows
    if labelled.test is not None:
        keyed = (part.assign(key=part["text"].map(text_key)) for part in (labelled.test, rows))
        rows = _apart_from(next(keyed), next(keyed), [])
    return rows.filter(_COLUMNS)


def conflicting_texts(rows: pd.DataFrame) -> int:
    return int((rows.groupby("key", sort=False)["label"].nunique() > 1).sum())


def undisputed(rows: pd.DataFrame) -> pd.DataFrame:
    """Files that agree on a text count once, so those that disagree must not count twice."""
    if "disputed" not in rows:
        return rows
    disputed = rows["disputed"].astype(bool)
    return rows[~(disputed & rows["key"].isin(rows["key"][~disputed]))]


def _stratified(rows: pd.DataFrame, multilabel: bool, notes: list[Note]) -> pd.DataFrame:
    if conflicts := conflicting_texts(rows):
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
    reasons = {"key": "in_test", "group": "group_held_out"}
    if "group" in rows and "time" not in rows:  # near-copies may lie in different groups
        reasons["copies"] = "near_copy_held_out"
    for column, key in reasons.items():
        if (
            column in rows
            and column in later
            and (leaked := rows[column].isin(later[column])).any()
        ):
            if earlier := next((stored for stored in notes if stored["key"] == key), None):
                earlier["count"] += int(leaked.sum())
            else:
                notes.append(note(key, count=int(leaked.sum())))
            rows = rows[~leaked]
    return rows


def _split(
    rows: pd.DataFrame,
    blank: pd.DataFrame,
    part: pd.Series,
    test: pd.DataFrame,
    labelled: Labelled,
    notes: list[Note],
) -> Split:
    validation = _apart_from(test, rows[part == "validation"], notes)
    pool = _apart_from(validation, _apart_from(test, rows[part == "pool"], notes), notes)
    if validation.empty:
        raise _too_few(rows)
    classes = _check_classes(pool, labelled.multilabel, "The training set")
    if "time" in rows:
        blank = blank[blank["time"] < validation["time"].min()]
    else:
        scored = [*validation["unit"], *test.get("unit", ())]
        blank = blank[(blank["lot"] >= HELD_OUT_SHARE) & ~blank["unit"].isin(scored)]
    blank = _apart_from(validation, _apart_from(test, blank, []), [])
    validation, test = undisputed(validation), undisputed(test)
    pool, validation, test = (part.filter(_COLUMNS) for part in (pool, validation, test))
    return Split(pool, validation, test, classes, notes, blank["text"].tolist())


def _too_few(rows: pd.DataFrame) -> InputError:
    if not rows["scorable"].all():
        grouped = (
            " If they all have labels, they were drawn without this --group-column. Label a round "
            "from `toolkit suggest` with that option."
        )
        return InputError(
            f"Too few of the labelled rows were drawn at random ({rows['scorable'].sum():,}), and "
            "rows that a model chose are never scored. Also label the rows that are marked "
            f"'random' in the column {SELECTION}.{grouped * ('group' in rows)}"
        )
    if "group" in rows:
        return InputError(
            f"{rows['group'].nunique():,} groups are too few to hold some out and keep each class "
            "in the pool. Check --group-column."
        )
    return InputError(
        f"{len(rows):,} rows in {rows['label'].nunique():,} classes are too few to hold any "
        "out. Add distinct texts to each class, or check --label-column."
    )


def _compare_classes(split: Split, test: pd.DataFrame, notes: list[Note]) -> None:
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
