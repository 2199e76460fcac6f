"""A table's texts and labels, in memory and within the limits."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from toolkit.data import limits
from toolkit.data.added_columns import BEFORE, DOUBT, SELECTION, SHEET_COLUMNS
from toolkit.data.cells import Row, as_text, hint_for, is_number, text_key
from toolkit.data.columns import Column, Wanted, choose_columns, is_sheet, present_in
from toolkit.data.files import File
from toolkit.data.label_cells import Label, flagged, is_flag, label_in
from toolkit.data.spreadsheet import revived
from toolkit.data.table import Source, Table, open_table
from toolkit.errors import InputError
from toolkit.runtime.text import ERROR_CELLS, well_formed
from toolkit.words import Note, note

OURS = {"selection": SELECTION, "before": BEFORE}  # the columns of our sheets that are read back
_TOTALS = ("합계", "총계", "소계", "계", "total", "grandtotal", "sum")


@dataclass(frozen=True)
class Columns:
    source: str
    rows: pd.DataFrame  # a column a role, indexed by the rows' numbers in the source
    names: dict[str, list[str]]  # of each role's columns in the source
    notes: list[Note]
    label_types: set[type]  # of its cells in the source; none in delimited text, which has no types
    optional_label: bool
    audited: bool  # it is a sheet from `audit`, whose labels correct those of other files

    def at(self, place: int) -> str:
        return f"{self.rows.index.name} {place} of {self.source}"


def read_columns(
    source: Source | File,
    wanted: Wanted,
    usual: Wanted | None = None,
    *,
    optional_label: bool = False,
    classes: Collection[str] = (),
    if_present: Mapping[str, str] | None = None,
    in_sheets: Wanted | None = None,
) -> Columns:
    """`if_present` names further columns by role, which are read if the header has them.

    `in_sheets` has the names that replace `wanted` positions in a sheet, whose layout is its own.
    """
    hints = [hint_for(name, (usual or {}).get(role)) for role, name in wanted.items()]
    numbers: list[int] = []
    types: set[type] = set()
    picked: dict[str, list[Any]] = defaultdict(list, {role: [] for role in [*wanted, *OURS]})
    with open_table(source, hints, unlabelled=optional_label) as opened:
        sample, table = opened.peek()
        wanted = {**wanted, **present_in(table, sample, if_present or {})}
        wanted |= in_sheets if in_sheets and is_sheet(table) else {}
        chosen = choose_columns(
            table, sample, wanted, usual, optional_label=optional_label, classes=classes
        )
        ours = {role: _our_column(table, name) for role, name in OURS.items()}
        characters, labels = 0, chosen.get("label", [])
        own_sheet = not SHEET_COLUMNS.isdisjoint(table.header)
        for block in table.blocks:
            numbers += [number for number, _ in block]
            if table.typed:
                types |= {type(column.of(cells)) for column in labels for _, cells in block}
            for role, columns in (chosen | ours).items():
                values = (labels_of if role == "label" else texts_of)(table, block, columns)
                if own_sheet and not table.typed:
                    values = list(map(revived, values))
                picked[role] += values
                characters += sum(map(len, values))
            if len(numbers) > limits.MOST_ROWS:
                raise limits.too_many_rows(table.name)
            if characters > limits.MOST_BYTES:
                raise limits.too_large(table.name)

    index = pd.Index(numbers, name=table.unit)
    rows = pd.DataFrame({role: pd.Series(v or "", index, object) for role, v in picked.items()})
    names = _names_of(chosen)
    return Columns(
        table.name,
        _tidied(rows, names, table),
        names,
        table.notes,
        types,
        optional_label,
        DOUBT in table.header or any(picked["before"]),
    )


def column_names(source: Source | File, wanted: Wanted) -> dict[str, list[str]]:
    """The names of each role's columns, from the first rows alone. Labels may be missing."""
    hints = [hint_for(name, None) for name in wanted.values()]
    with open_table(source, hints, unlabelled=True) as opened:
        sample, table = opened.peek()
        return _names_of(choose_columns(table, sample, wanted, optional_label=True))


def _names_of(chosen: Mapping[str, Sequence[Column]]) -> dict[str, list[str]]:
    return {role: [column.name for column in columns] for role, columns in chosen.items()}


def _our_column(table: Table, name: str) -> list[Column]:
    if name in table.header:
        return [Column(name, table.header.index(name))]
    exported = "data" in table.header and table.typed  # by Label Studio
    return [Column(name, table.header.index("data"), (name,))] if exported else []


def _tidied(rows: pd.DataFrame, names: dict[str, list[str]], table: Table) -> pd.DataFrame:
    """Without error cells, empty rows, totals, and the repeated headers of joined files."""
    for role in names:
        if (errors := rows[role].isin(ERROR_CELLS)).any():
            places = [f"{rows[role][n]} in {table.unit} {n:,}" for n in rows.index[errors][:9]]
            table.notes.append(
                note("error_cells", name=names[role][0], count=int(errors.sum()), places=places[:8])
            )
            rows[role] = rows[role].mask(errors, "")
    blank = np.ones(len(rows), bool)
    for role in names:
        blank[blank] = [not _written(cell) for cell in rows[role][blank].tolist()]
    repeated = pd.Series(False, rows.index)
    if len(keys := {role: text_key("".join(one)) for role, one in names.items()}) > 1:
        short = rows[rows["text"].map(len) <= 2 * max(map(len, keys.values())) + 8]
        for number, row in short[short["text"].map(text_key).isin(set(keys.values()))].iterrows():
            found = {role: text_key("".join(row[role])) for role in keys}
            if found != keys and set(found.values()) == set(keys.values()):
                raise InputError(
                    f"In {table.unit} {number:,} of {table.name} the header comes again, in "
                    "another order. Save the parts as files, and give --data for each."
                )
            repeated[number] = found == keys
    totals = _totals(rows) if "label" in names else pd.Series(False, rows.index)
    for key, left_out in (("empty_rows", blank), ("repeated_header", repeated), ("totals", totals)):
        if left_out.any():
            table.notes.append(note(key, count=int(left_out.sum())))
    return rows[~(blank | repeated | totals)]


def _totals(rows: pd.DataFrame) -> pd.Series:
    """Counts under a table: a number for a label among words, beside a class, a sum or "total"."""
    labels = {label for label in set(rows["label"]) if isinstance(label, str) and label}
    counts = {label for label in labels if is_number(label.replace(",", "_"))}
    numeric, names = rows["label"].isin(counts), {*map(text_key, labels - counts), *_TOTALS}
    fitting = (
        text_key(text) in names or is_number(text.replace(",", "_"))
        for text in rows["text"][numeric]
    )
    return numeric & (2 * numeric.sum() < (rows["label"] != "").sum() and all(fitting))


def _written(cell: Label) -> str:
    return (cell if isinstance(cell, str) else "".join(cell)).strip()


def texts_of(table: Table, block: Sequence[Row], columns: Sequence[Column]) -> list[str]:
    """Several columns, such as a title and a body, are joined as lines."""
    parts = [_converted(table, block, column, _text_in) for column in columns]
    texts = (
        parts[0]
        if len(parts) == 1
        else ["\n".join(filter(None, p)) for p in zip(*parts, strict=True)]
    )
    for (number, _), text in zip(block, texts, strict=False):
        if len(text) > limits.LONGEST_TEXT:
            raise limits.too_long(f"{table.unit} {number:,} of {table.name}")
    return list(map(well_formed, texts))


def labels_of(table: Table, block: Sequence[Row], columns: Sequence[Column]) -> list[Label]:
    """Several columns hold a flag for each class, or else a label each."""
    parts = [_converted(table, block, column, _label_in) for column in columns]
    if len(columns) == 1:
        if table.unit == "line" and not table.typed:
            _check_tails(table, block, columns[0])
        return parts[0]
    names = [column.last_name for column in columns]

    def joined(cells: tuple[Label, ...]) -> Label:
        if all(isinstance(cell, str) and is_flag(cell) for cell in cells):
            return flagged(dict(zip(names, cells, strict=True)))
        return label_in(
            [part for cell in cells for part in ([cell] if isinstance(cell, str) else cell)]
        )

    return list(map(joined, zip(*parts, strict=True)))


def _text_in(cell: Any) -> str:
    if isinstance(cell, dict) and cell:
        raise InputError(f"has the fields {', '.join(map(str, list(cell)[:9]))}")
    if isinstance(cell, bytes):
        raise InputError("holds bytes, and not UTF-8 text")
    if not isinstance(cell, str) and not pd.api.types.is_scalar(cell):
        raise InputError(f"holds a {type(cell).__name__}")
    return as_text(cell)


def _label_in(cell: Any) -> Label:
    found = label_in(cell)
    return well_formed(found) if isinstance(found, str) else tuple(map(well_formed, found))


def _converted(
    table: Table, block: Sequence[Row], column: Column, convert: Callable[[Any], Any]
) -> list[Any]:
    values = []
    for number, cells in block:
        try:
            values.append(convert(column.of(cells)))
        except InputError as error:
            raise InputError(
                f"In {table.unit} {number:,} of {table.name}, the column {column.name!r} {error}. "
                f"Name another column, or one part of this one, as in {column.name}.FIELD."
            ) from None
    return values


def _check_tails(table: Table, block: Sequence[Row], column: Column) -> None:
    """A separator in a text that has no quotes pushes the text's tail into the label's place."""
    counts = Counter(cells[column.place] for _, cells in block)
    classes = {label for label, count in counts.items() if count > 1 and label.strip()}
    pushed = [row for row in block if classes.intersection(row[1][column.place + 1 :][:2])]
    spaced = [row for row in block if row[1][column.place].startswith(" ")]
    for rows in (pushed, spaced):
        for number, cells in rows if 4 * len(rows) < len(block) else ():
            label = cells[column.place]
            if is_number(label) and all(map(is_number, classes)):  # a rare grade among others
                continue
            if label.strip() and counts[label] == 1 and label.strip() not in classes:
                raise InputError(
                    f"Line {number:,} of {table.name} has {label[:40]!r} for a label, which looks "
                    "like the end of its text. Put quotes around the text."
                )
