"""Writing a workbook in which text stays text: never a formula, a number or a link."""

import math
from collections.abc import Iterable
from numbers import Real
from pathlib import Path
from typing import IO, Any

from xlsxwriter import Workbook

from toolkit.errors import InputError

MOST_ROWS, LONGEST_CELL = 1_048_576, 32_767


def new_workbook(target: Path | IO[bytes]) -> Any:
    return Workbook(target, {"constant_memory": True})


def write_rows(sheet: Any, rows: Iterable[Iterable[Any]], *, whole: bool = False) -> None:
    """With `whole`, a text that a cell cannot hold is an error. Otherwise it is cut."""
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if row >= MOST_ROWS or (whole and isinstance(cell, str) and len(cell) > LONGEST_CELL):
                raise InputError(f"Row {row + 1:,} does not fit in a workbook. Write a CSV file.")
            if isinstance(cell, Real) and not isinstance(cell, bool):
                if math.isfinite(cell):
                    sheet.write_number(row, column, cell)
            elif (text := str(cell)).startswith("<r>") and text.endswith("</r>"):
                # XlsxWriter would take this for its own markup, and write it unescaped.
                sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:LONGEST_CELL])
            elif cell is not None and text:
                sheet.write_string(row, column, text)
