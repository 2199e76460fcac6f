"""Files for a spreadsheet, in which text stays text: never a formula, a number or a link."""

import math
from collections.abc import Iterable
from datetime import date, datetime, time, timedelta
from numbers import Integral, Real
from pathlib import Path
from typing import IO, Any

import numpy as np

from toolkit.data.cells import is_number
from toolkit.errors import InputError
from toolkit.runtime.text import well_formed

MOST_ROWS, LONGEST_CELL = 1_048_576, 32_767
_TIME_FORMATS = {  # a datetime is a date too, so it comes first
    datetime: "yyyy-mm-dd hh:mm:ss",
    date: "yyyy-mm-dd",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


def new_workbook(target: Path | IO[bytes]) -> Any:
    from xlsxwriter import Workbook  # reading a file need not wait for it

    return Workbook(target, {"constant_memory": True})


def write_rows(
    book: Any, sheet: Any, rows: Iterable[Iterable[Any]], *, whole: bool = False
) -> None:
    """With `whole`, a text that a cell cannot hold is an error. Otherwise it is cut."""
    formats = {kind: book.add_format({"num_format": code}) for kind, code in _TIME_FORMATS.items()}
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if row >= MOST_ROWS or (whole and isinstance(cell, str) and len(cell) > LONGEST_CELL):
                raise InputError(f"Row {row + 1:,} does not fit in a workbook. Write a CSV file.")
            if cell is None or (isinstance(cell, float) and math.isnan(cell)):
                continue
            if isinstance(cell, bool | np.bool_):
                sheet.write_boolean(row, column, bool(cell))
            elif _fits_as_number(cell):
                sheet.write_number(row, column, cell)
            elif _fits_as_time(cell):
                shown = next(formats[kind] for kind in formats if isinstance(cell, kind))
                sheet.write_datetime(row, column, cell, shown)
            elif (text := well_formed(str(cell))).startswith("<r>") and text.endswith("</r>"):
                # XlsxWriter would take this for its own markup, and write it unescaped.
                sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:LONGEST_CELL])
            elif text:
                sheet.write_string(row, column, text)


def _fits_as_number(cell: Any) -> bool:
    if isinstance(cell, Integral):  # a spreadsheet keeps 15 digits, and would round a long id
        return len(str(cell).strip("-0")) <= 15 and len(str(cell)) < 300
    return isinstance(cell, Real) and math.isfinite(cell)


def _fits_as_time(cell: Any) -> bool:
    """A spreadsheet knows no time zones, and no year before 1900."""
    timely = isinstance(cell, tuple(_TIME_FORMATS))
    return timely and not getattr(cell, "tzinfo", None) and getattr(cell, "year", 1900) >= 1900


def inert(cell: Any) -> Any:
    """For a CSV file: behind an apostrophe, if a spreadsheet would run it as a formula."""
    runs = isinstance(cell, str) and len(cell) > 1 and cell.lstrip().startswith(tuple("=+-@"))
    return f"'{cell}" if runs and not is_number(cell) else cell


def revived(cell: Any) -> Any:
    """The cell as it was before `inert`."""
    return cell[1:] if isinstance(cell, str) and inert(cell[1:]) == cell != "" else cell
