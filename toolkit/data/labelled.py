"""Labelled rows fit for an experiment, with a note for everything that was changed or left out."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, field

import pandas as pd

from toolkit.data.columns import Source, name_of, read_columns
from toolkit.errors import InputError


@dataclass(frozen=True)
class Labelled:
    rows: pd.DataFrame  # text, label
    test: pd.DataFrame | None = None
    notes: list[str] = field(default_factory=list)


def load_labelled(
    data: Source, test: Source | None = None, *, text_column: str, label_column: str
) -> Labelled:
    rows = read_columns(data, text=text_column, label=label_column)
    notes = []
    for column in ("text", "label"):
        blank = rows[column].map(str.strip) == ""
        if blank.any():
            notes.append(f"Rows left out for having no {column}: {blank.sum():,}.")
        rows = rows[~blank]
    if rows.empty:
        raise InputError(f"No row of {name_of(data)} has both a text and a label. Add some.")

    test_rows = None if test is None else _read_test(test, text_column, label_column)
    spellings = list(
        rows["label"].value_counts(sort=False).sort_values(ascending=False, kind="stable").index
    )
    # Test spellings come last, so that they never name a class that the models learn.
    classes = _class_names(spellings + ([] if test_rows is None else list(test_rows["label"])))
    if merged := [f"{old!r} as {new!r}" for old, new in classes.items() if old != new]:
        notes.append(f"Labels read as another spelling: {listing(merged)}.")

    def with_classes(frame: pd.DataFrame) -> pd.DataFrame:
        return frame.assign(label=frame["label"].map(classes)).reset_index(drop=True)

    return Labelled(
        with_classes(rows), None if test_rows is None else with_classes(test_rows), notes
    )


def listing(items: Iterable[str], most: int = 8) -> str:
    items = list(items)
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if items[most:] else "")


def _read_test(test: Source, text_column: str, label_column: str) -> pd.DataFrame:
    rows = read_columns(test, text=text_column, label=label_column)
    if rows.empty:
        raise InputError(f"There are no rows in {name_of(test)}. Add some, or leave out --test.")
    unlabelled = rows.index[rows["label"].map(str.strip) == ""]
    if len(unlabelled):
        raise InputError(
            f"There is no label in {rows.index.name or 'row'} {unlabelled[0]} of {name_of(test)}. "
            "Every test row is scored, so label it or remove it."
        )
    return rows


def _class_names(spellings: Iterable[str]) -> dict[str, str]:
    """Spellings that differ in outer spaces, case or composition take the first one's name."""
    first: dict[str, str] = {}
    names = {}
    for spelling in spellings:
        name = unicodedata.normalize("NFC", spelling).strip()
        names[spelling] = first.setdefault(name.casefold(), name)
    return names
