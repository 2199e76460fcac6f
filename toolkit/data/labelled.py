"""Labelled rows fit for an experiment, with a note for everything that was changed or left out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from toolkit.data import limits
from toolkit.data.cells import Names, text_key
from toolkit.data.corrections import corrected
from toolkit.data.label_column import LabelOptions, as_classes, class_names
from toolkit.data.label_source import read_files
from toolkit.data.labels import each_label, renamed, type_of
from toolkit.data.reading import OURS, Columns, read_columns
from toolkit.data.returned import with_original_texts
from toolkit.data.table import Source
from toolkit.data.times import as_times
from toolkit.errors import InputError
from toolkit.runtime.decisions import SEPARATOR
from toolkit.runtime.text import is_blank
from toolkit.words import Note, note

CHOSEN = "chosen"  # in the column of `suggest` that says how a row was selected


class Layout(NamedTuple):
    """How one of the files was read."""

    text_column: Sequence[str]
    label_column: Sequence[str]
    optional_label: bool  # whether it could do without that column
    audited: bool


@dataclass(frozen=True)
class Labelled:
    # By each row's id: its text and label, its `file` and `place`, whether a sheet has `offered`
    # it, a model has `chosen` it or a later file `disputed` it, and perhaps a time and a group.
    rows: pd.DataFrame
    test: pd.DataFrame | None = None
    notes: list[Note] = field(default_factory=list)
    text_column: Sequence[str] = ("text",)
    multilabel: bool = False  # a label is then its classes in order, between commas
    label_column: Sequence[str] = ("label",)
    label_type: str = "str"
    test_unit: str | None = None  # what the test rows' `place` counts: lines, rows or records
    layouts: Sequence[Layout] = ()
    blank: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["text"])
    )  # no label yet
    split_columns: Mapping[str, str] = field(default_factory=dict)  # of any group and time


def load_labelled(
    data: Source | list[Source],
    test: Source | None = None,
    *,
    text_column: Names,
    label_column: Names,
    time_column: str | None = None,
    group_column: str | None = None,
    needs_labels: bool = True,
    **label_options: str,
) -> Labelled:
    wanted: dict[str, Names] = {"text": text_column, "label": label_column}
    wanted |= {"group": group_column} if group_column else {}
    timed = wanted | ({"time": time_column} if time_column else {})
    sources = data if isinstance(data, list) else [data]
    files = read_files(sources, timed, needs_labels)
    notes = [
        stored | ({"file": f"data {Path(file.source).name}"} if files[1:] else {})
        for file in files
        for stored in file.notes
    ]
    names = {role: one for file in reversed(files) for role, one in file.names.items()}
    rows = pd.concat((_numbered(file, n, notes) for n, file in enumerate(files)), ignore_index=True)
    tables = [rows := with_original_texts(rows, files, notes)]
    if test is not None:
        read_test = read_columns(test, wanted, names)
        notes += [stored | {"file": "test"} for stored in read_test.notes]
        tables.append(read_test.rows.assign(place=read_test.rows.index))

    cells = pd.concat([table["label"] for table in tables], ignore_index=True)
    options = LabelOptions(**label_options)
    in_sheets = rows.index[rows["offered"] | rows["audited"]]
    labels, multilabel = as_classes(cells, options, notes, in_sheets)
    labels = _merged(labels, len(rows), multilabel, names, notes)
    test_labels = labels[len(rows) :]
    rows = _tidy(rows.assign(label=labels[: len(rows)].to_numpy()), "data")
    for number, file in enumerate(files):
        rows = corrected(rows, number, file.source, notes) if file.audited and files[1:] else rows
    used = {*rows["label"].unique(), *test_labels.unique()} - {""}
    if multilabel and options.labels == "auto" and SEPARATOR not in "".join(used):
        multilabel = False  # an audit has corrected the only cells with several labels
        notes.remove(note("multiple_labels"))
    tested = None
    if test is not None:
        tested = _scorable(tables[1].assign(label=test_labels.to_numpy()), read_test.source)
        tested = _tidy(tested, "test")
    rows, blank = _filled_in(rows.drop(columns=["before", "audited"]), notes)
    if rows.empty and (needs_labels or blank.empty):
        raise InputError(
            f"No row of {files[0].source} has both a text and a label. Add some; "
            "`toolkit suggest` picks the first rows to label."
        )
    if time_column:
        dated = pd.concat([rows, blank[blank["time"].map(str.strip) != ""]])
        times = as_times(
            dated["time"], lambda row: files[dated["file"][row]].at(dated["place"][row])
        )
        rows, blank = (
            part.join(times.rename("time"), how="inner")
            for part in (rows.drop(columns="time"), blank.drop(columns="time"))
        )

    textual = multilabel or any(str in file.label_types for file in files)
    return Labelled(
        rows,
        tested,
        notes,
        names["text"],
        multilabel,
        names.get("label", ()),
        "str" if textual else type_of(used),
        tables[1].index.name if tables[1:] else None if files[1:] else files[0].rows.index.name,
        [
            Layout(f.names["text"], f.names.get("label", ()), f.optional_label, f.audited)
            for f in files
        ],
        blank,
        {role: names[role][0] for role in ("group", "time") if role in names},
    )


def _numbered(file: Columns, number: int, notes: list[Note]) -> pd.DataFrame:
    rows = file.rows.assign(file=number, place=file.rows.index, audited=file.audited)
    selection = rows.pop("selection")
    rows["chosen"], rows["offered"] = selection == CHOSEN, selection != ""
    if (blank := rows["text"].map(is_blank).astype(bool)).any():
        notes.append(note("no_text", count=int(blank.sum())))
    return rows[~blank]


def _tidy(rows: pd.DataFrame, name: str) -> pd.DataFrame:
    rows = rows.reset_index(drop=True)
    if "group" in rows:  # a row without a group is in one by itself
        keys = rows["group"].map(text_key)
        rows["group"] = keys.where(keys != "", f"{name} " + rows["text"])
    return rows


def _merged(
    labels: pd.Series, learnt: int, multilabel: bool, names: dict[str, list[str]], notes: list[Note]
) -> pd.Series:
    """Each class in one spelling. The test set's come last, so they never name a class to learn."""
    given = each_label(labels[labels != ""], multilabel)
    counts = given[given.index < learnt].value_counts(sort=False)
    classes = class_names(
        [*counts.sort_values(ascending=False, kind="stable").index, *given.unique()]
    )
    if (count := len(set(classes.values()))) > limits.MOST_CLASSES:
        raise InputError(
            f"The column {names['label'][0]!r} has {count:,} different labels, over the limit of "
            f"{limits.MOST_CLASSES:,}. Check --label-column, or merge rare classes."
        )
    if merged := [f"{old!r} → {new!r}" for old, new in classes.items() if old != new]:
        notes.append(note("merged_labels", labels=merged))
    return renamed(labels, classes, multilabel)


def _filled_in(rows: pd.DataFrame, notes: list[Note]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows with a label, and the texts that have none in any row."""
    known = rows["label"] != ""
    if known.all() and not rows["file"].any():
        return rows, rows[:0]
    keys = rows["text"].map(text_key)
    rows = rows.assign(**{n: keys.isin(set(keys[rows[n]])) for n in ("chosen", "offered")})
    # A sheet that was pasted into the whole file, and is given as well, counts once. But the same
    # text at another time or in another group is another row.
    occasions = [rows[name].mask(rows["offered"], "") for name in ("time", "group") if name in rows]
    again = rows["file"] != rows.groupby([keys, "label", *occasions])["file"].transform("min")
    if repeated := int((known & again).sum()):
        notes.append(note("repeated_rows", count=repeated))
    last_with_any_label = rows["file"].where(known).groupby(keys).transform("max")
    rows["disputed"] = rows.groupby([keys, "label"])["file"].transform("max") < last_with_any_label
    blank = rows[~keys.isin(set(keys[known])) & ~again]
    if len(blank):
        notes.append(note("blank_rows", count=len(blank)))
    return rows[known & ~again], blank


def _scorable(rows: pd.DataFrame, source: str) -> pd.DataFrame:
    if rows.empty:
        raise InputError(f"There are no rows in {source}. Add some, or leave out --test.")
    if len(unlabelled := rows.index[rows["label"] == ""]):
        raise InputError(
            f"There is no label in {rows.index.name} {unlabelled[0]} of {source}. "
            "Every test row is scored, so label it or remove it."
        )
    return rows.drop(columns=list(OURS))
