"""Some of the user's rows, under their own columns and a few of ours, as a file to work in."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from toolkit.data import output
from toolkit.data.columns import BEFORE, DOUBT, PROBLEM, choose_columns
from toolkit.data.spreadsheet import revived, write_rows
from toolkit.data.table import Source, open_table
from toolkit.labelling.project import Project
from toolkit.shipping.model import exact_column
from toolkit.storage import write_text

_CLASSES = "classes"  # the hidden sheet behind the drop-down list


def users_rows(project: Project, sources: Sequence[Source], rows: pd.DataFrame) -> pd.DataFrame:
    """As they stand in the files. A column that lies inside another also gets one of its own."""
    labelled, found = project.labelled, dict[tuple[int, int], dict[str, Any]]()
    for file, places in rows.groupby("file")["place"].agg(set).items():
        hints = [labelled.text_column, labelled.label_column]
        with open_table(sources[file], hints, unlabelled=labelled.optional_label[file]) as opened:
            sample, table = opened.peek()
            names = _distinct_names(table.header)
            inner = (
                choose_columns(table, sample, {"text": None}, {"text": labelled.text_column})
                if any("." in name for name in labelled.text_column)
                else {"text": []}
            )
            for place, cells in (
                row for block in table.blocks for row in block if row[0] in places
            ):
                own = dict(zip(names, cells if table.typed else map(revived, cells), strict=True))
                found[file, place] = own | {
                    one.name: one.of(cells) for one in inner["text"] if one.path
                }
    records = [found[key] for key in zip(rows["file"], rows["place"], strict=True)]
    for record, file, text in zip(records, rows["file"], rows["text"], strict=True):
        # The sheet is read back by one name for its texts, whatever each file calls them.
        if (own_names := labelled.text_columns[file]) != labelled.text_column:
            for name in own_names:
                record.pop(name, None)
            record[labelled.text_column[0]] = text
    # Without those of an earlier audit, which would make the new sheet count as one.
    columns = dict.fromkeys(n for one in records for n in one if n not in (BEFORE, DOUBT, PROBLEM))
    return pd.DataFrame(
        {name: exact_column([one.get(name) for one in records]) for name in columns}
    )


def _distinct_names(header: Sequence[str]) -> list[str]:
    names = pd.Series([name or str(place) for place, name in enumerate(header, 1)])
    repeats = names.groupby(names).cumcount()
    return [f"{name}_{n + 1}" if n else name for name, n in zip(names, repeats, strict=True)]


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
        wide, typed = name in project.labelled.text_column, name in label_columns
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
