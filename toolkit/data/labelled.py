"""Labelled rows fit for an experiment, with a note for everything that was changed or left out."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from toolkit.data import limits
from toolkit.data.cells import text_key
from toolkit.data.labels import SEPARATOR, each_label, looks_multilabel, parts_of, type_of
from toolkit.data.reading import Columns, read_columns
from toolkit.data.table import Source
from toolkit.data.times import as_times
from toolkit.errors import InputError
from toolkit.system import well_formed
from toolkit.words import Note, note

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"))


@dataclass(frozen=True)
class Labelled:
    # By each row's id: its text, label and place in the user's file, and perhaps time and group.
    rows: pd.DataFrame
    test: pd.DataFrame | None = None
    notes: list[Note] = field(default_factory=list)
    text_column: str = "text"
    multilabel: bool = False  # a label is then its classes in order, between commas
    label_column: str = "label"
    label_type: str = "str"
    test_unit: str | None = None  # what the test rows' `place` counts: lines, rows or records


def load_labelled(
    data: Source,
    test: Source | None = None,
    *,
    text_column: str | None,
    label_column: str | None,
    time_column: str | None = None,
    group_column: str | None = None,
    labels: str = "auto",
) -> Labelled:
    wanted = {"text": text_column, "label": label_column}
    wanted |= {"group": group_column} if group_column else {}
    read = read_columns(data, wanted | ({"time": time_column} if time_column else {}))
    rows, notes = read.rows, read.notes
    for column in ("text", "label"):
        blank = rows[column].map(str.strip) == ""
        if blank.any():
            notes.append(note(f"no_{column}", count=int(blank.sum())))
        rows = rows[~blank]
    if rows.empty:
        raise InputError(f"No row of {read.source} has both a text and a label. Add some.")

    if time_column:
        rows = rows.assign(time=as_times(rows["time"], read.source))
    multilabel = labels == "multiple" or (labels == "auto" and looks_multilabel(rows["label"]))
    if multilabel:
        notes.append(note("multiple_labels"))

    test_rows = None
    if test is not None:
        test_rows = _scorable(read_test := read_columns(test, wanted, read.names))
        notes += [stored | {"file": "test"} for stored in read_test.notes]
    counts = each_label(rows["label"], multilabel).value_counts(sort=False)
    spellings = list(counts.sort_values(ascending=False, kind="stable").index)
    # Test spellings come last, so that they never name a class that the models learn.
    spellings += [] if test_rows is None else list(each_label(test_rows["label"], multilabel))
    classes = _class_names(spellings)
    if (count := len(set(classes.values()))) > limits.MOST_CLASSES:
        raise InputError(
            f"The column {read.names['label']!r} has {count:,} different labels, over the limit of "
            f"{limits.MOST_CLASSES:,}. Check --label-column, or merge rare classes."
        )
    if merged := [f"{old!r} → {new!r}" for old, new in classes.items() if old != new]:
        notes.append(note("merged_labels", labels=merged))

    def spelt(label: str) -> str:
        return SEPARATOR.join(sorted({classes[part] for part in parts_of(label)}))

    def tidy(frame: pd.DataFrame, name: str) -> pd.DataFrame:
        frame = frame.assign(label=frame["label"].map(spelt if multilabel else classes))
        if group_column:  # a row without a group is in one by itself
            keys = frame["group"].map(text_key)
            frame["group"] = keys.where(keys != "", f"{name} " + frame.index.astype(str))
        return frame.assign(place=frame.index).reset_index(drop=True)

    tested = None if test_rows is None else tidy(test_rows, "test")
    names, unit = read.names, (rows if test_rows is None else test_rows).index.name
    kind = "str" if multilabel or str in read.label_types else type_of(classes.values())
    return Labelled(
        tidy(rows, "data"), tested, notes, names["text"], multilabel, names["label"], kind, unit
    )


def composed(texts: Iterable[str]) -> list[str]:
    """Texts as methods get them: Hangul that macOS has decomposed is put together again."""
    return [unicodedata.normalize("NFC", well_formed(text)).strip() for text in texts]


def _scorable(test: Columns) -> pd.DataFrame:
    rows = test.rows
    if rows.empty:
        raise InputError(f"There are no rows in {test.source}. Add some, or leave out --test.")
    unlabelled = rows.index[rows["label"].map(str.strip) == ""]
    if len(unlabelled):
        raise InputError(
            f"There is no label in {rows.index.name} {unlabelled[0]} of {test.source}. "
            "Every test row is scored, so label it or remove it."
        )
    return rows


def _class_names(spellings: Iterable[str]) -> dict[str, str]:
    """Spellings that differ in outer spaces, case or composition take the first one's name."""
    first: dict[str, str] = {}
    names = {}
    for spelling in dict.fromkeys(spellings):
        name = unicodedata.normalize("NFC", spelling).translate(_INVISIBLE).strip() or spelling
        names[spelling] = first.setdefault(name.casefold(), name)
    return names
