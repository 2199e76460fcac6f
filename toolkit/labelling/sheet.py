"""Some of the user's rows, under their own columns and a few of ours, as a file to work in."""

import json
from collections.abc import Container, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from toolkit.data import output
from toolkit.data.added_columns import BEFORE, DOUBT, PROBLEM
from toolkit.data.cells import distinct_names
from toolkit.data.columns import choose_columns
from toolkit.data.frames import exact_column
from toolkit.data.labelled import Layout
from toolkit.data.spreadsheet import revived, write_rows
from toolkit.data.table import Source, open_table
from toolkit.labelling.project import Project
from toolkit.storage import write_text

_CLASSES = "classes"  # the hidden sheet behind the drop-down list
_TASK, _ANSWERS = "data", "annotations"  # Label Studio's names for a row and for its labels


def sheet_columns(project: Project) -> tuple[Sequence[str], Sequence[str]]:
    """A sheet has one set of names for its texts and labels, whatever each file calls them."""
    labelled, given = project.labelled, project.recipe
    texts = labelled.text_column if given.text_column else _as_in_the_task(labelled.text_column)
    labels = labelled.label_column if list(labelled.label_column) != [_ANSWERS] else ()
    return texts, labels or given.label_column or ["label"]


def users_rows(project: Project, sources: Sequence[Source], rows: pd.DataFrame) -> pd.DataFrame:
    """As they stand in the files, apart from the names of their texts and labels."""
    (texts, labels), found = sheet_columns(project), dict[tuple[int, int], dict[str, Any]]()
    for file, own in rows.groupby("file"):
        layout, text_at = project.labelled.layouts[file], own.set_index("place")["text"].to_dict()
        own_names = {
            *layout.text_column,
            *_as_in_the_task(layout.text_column),
            *layout.label_column,
        }
        # The columns of an earlier audit would make the new sheet count as one.
        dropped = (own_names - {*texts, *labels}) | {BEFORE, DOUBT, PROBLEM}
        for place, record in _records(sources[file], layout, text_at):
            if "text" not in texts and record.get("text") == text_at[place]:
                del record["text"]  # the copy that a task for Label Studio was given
            if layout.text_column != texts:
                record[texts[0]] = text_at[place]
            found[file, place] = {name: record[name] for name in record if name not in dropped}
    records = [found[key] for key in zip(rows["file"], rows["place"], strict=True)]
    columns = dict.fromkeys(name for one in records for name in one)
    return pd.DataFrame(
        {name: exact_column([one.get(name) for one in records]) for name in columns}
    )


def _records(
    source: Source, layout: Layout, places: Container[int]
) -> Iterator[tuple[int, dict[str, Any]]]:
    """A text that lies inside another column also gets one of its own."""
    hints = [layout.text_column, layout.label_column]
    if isinstance(source, pd.DataFrame) and all(n and n not in source for n in source.index.names):
        source = source.reset_index()  # a named index holds the rows' ids
    with open_table(source, hints, unlabelled=layout.optional_label) as opened:
        sample, table = opened.peek()
        names = distinct_names(table.header)
        inner = (
            choose_columns(table, sample, {"text": None}, {"text": layout.text_column})["text"]
            if any("." in name for name in layout.text_column)
            else []
        )
        for place, cells in (row for block in table.blocks for row in block if row[0] in places):
            record = dict(zip(names, cells if table.typed else map(revived, cells), strict=True))
            if _ANSWERS in record and isinstance(task := record.get(_TASK), dict):
                record = task
            yield place, record | {one.name: one.of(cells) for one in inner if one.path}


def _as_in_the_task(names: Sequence[str]) -> list[str]:
    return [name.removeprefix(f"{_TASK}.") for name in names]


def write_sheet(
    frame: pd.DataFrame,
    out: str,
    project: Project,
    label_columns: Sequence[str],
    texts: Sequence[str],
) -> None:
    if Path(out).suffix.lower() == ".json":
        return _write_tasks(frame.drop(columns=list(label_columns)), out, texts)
    rows = iter([list(frame), *map(list, frame.astype(object).itertuples(index=False))])
    return output.write(rows, out, partial(_adorn, frame, project, label_columns))


def _adorn(
    frame: pd.DataFrame, project: Project, label_columns: Sequence[str], book: Any, sheet: Any
) -> None:
    sheet.freeze_panes(1, 0)
    sheet.set_row(0, None, book.add_format({"bold": True}))
    for place, name in enumerate(frame):
        wide, typed = name in sheet_columns(project)[0], name in label_columns
        # As text, or a spreadsheet would turn the label 1-2 into a date.
        style = {"text_wrap": wide, "valign": "top"} | ({"num_format": "@"} if typed else {})
        sheet.set_column(place, place, 70 if wide else 18, book.add_format(style))
    if len(label_columns) == 1 and (names := project.classes.names):
        write_rows(book, classes := book.add_worksheet(_CLASSES), ([name] for name in names))
        classes.hide()
        place = list(frame).index(label_columns[0])
        choices = {"validate": "list", "source": f"={_CLASSES}!$A$1:$A${len(names)}"}
        sheet.data_validation(1, place, len(frame), place, choices | {"show_error": False})


def _write_tasks(frame: pd.DataFrame, out: str, texts: Sequence[str]) -> None:
    """For Label Studio. The guess is no `prediction`, which it would fill in as the answer."""
    records = frame.astype(object).where(frame.notna(), "").to_dict("records")
    tasks = [{"data": {"text": text} | one} for text, one in zip(texts, records, strict=True)]
    with output.replacing(out) as scratch:
        write_text(scratch, json.dumps(tasks, ensure_ascii=False, indent=1, default=str))
