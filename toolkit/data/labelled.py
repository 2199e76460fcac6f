"""Labelled rows fit for an experiment, with a note for everything that was changed or left out."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from toolkit.data import limits
from toolkit.data.reading import Columns, read_columns
from toolkit.data.table import Source
from toolkit.errors import InputError
from toolkit.words import Note, note

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"))


@dataclass(frozen=True)
class Labelled:
    rows: pd.DataFrame  # text, label
    test: pd.DataFrame | None = None
    notes: list[Note] = field(default_factory=list)
    text_column: str = "text"


def load_labelled(
    data: Source, test: Source | None = None, *, text_column: str | None, label_column: str | None
) -> Labelled:
    wanted = {"text": text_column, "label": label_column}
    read = read_columns(data, wanted)
    rows, notes = read.rows, read.notes
    for column in ("text", "label"):
        blank = rows[column].map(str.strip) == ""
        if blank.any():
            notes.append(note(f"no_{column}", count=int(blank.sum())))
        rows = rows[~blank]
    if rows.empty:
        raise InputError(f"No row of {read.source} has both a text and a label. Add some.")

    test_rows = None
    if test is not None:
        test_rows = _scorable(read_test := read_columns(test, wanted, read.names))
        notes += [stored | {"file": "test"} for stored in read_test.notes]
    spellings = list(
        rows["label"].value_counts(sort=False).sort_values(ascending=False, kind="stable").index
    )
    # Test spellings come last, so that they never name a class that the models learn.
    classes = _class_names(spellings + ([] if test_rows is None else list(test_rows["label"])))
    if (count := len(set(classes.values()))) > limits.MOST_CLASSES:
        raise InputError(
            f"The column {read.names['label']!r} has {count:,} different labels, over the limit of "
            f"{limits.MOST_CLASSES:,}. Check --label-column, or merge rare classes."
        )
    if merged := [f"{old!r} → {new!r}" for old, new in classes.items() if old != new]:
        notes.append(note("merged_labels", labels=merged))

    def with_classes(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(label=frame["label"].map(classes)).reset_index(drop=True)

    tested = None if test_rows is None else with_classes(test_rows)
    return Labelled(with_classes(rows), tested, notes, read.names["text"])


def composed(texts: Iterable[str]) -> list[str]:
    """Texts as methods get them: Hangul that macOS has decomposed is put together again."""
    return [unicodedata.normalize("NFC", text).strip() for text in texts]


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
