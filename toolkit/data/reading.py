"""A table's texts and labels, in memory and within the limits."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from toolkit.data import limits
from toolkit.data.cells import Row, as_text
from toolkit.data.columns import Wanted, choose_columns
from toolkit.data.labels import SEPARATOR
from toolkit.data.table import Source, Table, open_table
from toolkit.system import well_formed
from toolkit.words import Note, note

_LISTS = (list, tuple, np.ndarray)


@dataclass(frozen=True)
class Columns:
    source: str
    rows: pd.DataFrame  # a column a role, indexed by the rows' numbers in the source
    names: dict[str, str]  # of each role's column in the source
    notes: list[Note]
    label_types: set[type]  # of its cells in the source; none in delimited text, which has no types


def read_columns(source: Source, wanted: Wanted, usual: Wanted | None = None) -> Columns:
    hints = [name or (usual or {}).get(role) for role, name in wanted.items()]
    numbers: list[int] = []
    types: set[type] = set()
    picked: dict[str, list[str]] = {role: [] for role in wanted}
    with open_table(source, hints) as opened:
        sample, table = opened.peek()
        places, characters = choose_columns(table, sample, wanted, usual), 0
        for block in table.blocks:
            if "label" in places and table.typed:
                types |= {type(cells[places["label"]]) for _, cells in block}
            numbers += [number for number, _ in block]
            for role, place in places.items():
                picked[role] += (texts := column_of(table, block, place, lists=role == "label"))
                characters += sum(map(len, texts))
            if len(numbers) > limits.MOST_ROWS:
                raise limits.too_many_rows(table.name)
            if characters > limits.MOST_BYTES:
                raise limits.too_large(table.name)

    names = {role: table.header[place] for role, place in places.items()}
    rows = pd.DataFrame(picked, index=pd.Index(numbers, name=table.unit), dtype=object)
    blank = pd.concat([rows[role].map(str.strip) == "" for role in rows], axis=1).all(axis=1)
    # Files that were joined end to end bring their headers along.
    repeated = (rows == pd.Series(names)[rows.columns]).all(axis=1) & (len(names) > 1)
    for key, left_out in (("empty_rows", blank), ("repeated_header", repeated)):
        if left_out.any():
            table.notes.append(note(key, count=int(left_out.sum())))
    return Columns(table.name, rows[~(blank | repeated)], names, table.notes, types)


def column_of(table: Table, block: Sequence[Row], place: int, *, lists: bool = False) -> list[str]:
    """With `lists`, a cell may hold a list of labels."""
    texts = [
        SEPARATOR.join(map(as_text, cell)) if lists and isinstance(cell, _LISTS) else as_text(cell)
        for cell in (cells[place] for _, cells in block)
    ]
    for (number, _), text in zip(block, texts, strict=True):
        if len(text) > limits.LONGEST_TEXT:
            raise limits.too_long(f"{table.unit} {number:,} of {table.name}")
    return list(map(well_formed, texts))
