"""The sheet of a workbook that holds the data."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from toolkit.data import limits
from toolkit.data.cells import Row, as_text, known_names, text_key
from toolkit.data.files import File
from toolkit.errors import InputError
from toolkit.words import Note, note

_CELL = re.compile(rb"""c\s[^<>]*?\br=["']([A-Z]+)(\d+)""")


def read_sheet(file: File, wanted: Sequence[str | None], notes: list[Note]) -> Iterator[Row]:
    try:
        _check_size(file)
        file.content.seek(0)
        book = CalamineWorkbook.from_filelike(file.content)
        if file.sheet is None:
            name = _choose(book, wanted, file.name, notes)
        elif (name := file.sheet) not in book.sheet_names:
            raise InputError(f"{file.name} has no sheet {name!r}. Choose from {book.sheet_names}.")
        return _rows(book, name)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{file.name} does not open as a workbook ({error}). Save it again as xlsx or CSV."
        ) from error


def _rows(book: CalamineWorkbook, name: str) -> Iterator[Row]:
    sheet = book.get_sheet_by_name(name, load_merged_cells=False)
    cells = sheet.to_python()
    first = sheet.start[0] + 1 if sheet.start else 1
    return ((number, list(map(_value, row))) for number, row in enumerate(cells, first))


def _value(cell: Any) -> Any:
    """A workbook has no integers, and an empty cell comes as an empty text."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return None if cell == "" else cell


def _choose(
    book: CalamineWorkbook, wanted: Sequence[str | None], file: str, notes: list[Note]
) -> str:
    """The only sheet with the named columns, or with customary ones, or with a table at all."""
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if len(names) == 1:
        return names[0]
    tops = {name: [cells for _, cells in islice(_rows(book, name), 20)] for name in names}
    given = {text_key(name) for name in wanted if name}

    def holding(keys: set[str], least: int) -> list[str]:
        def holds(cells: list[Any]) -> bool:
            return len(keys.intersection(text_key(as_text(cell)) for cell in cells)) >= least

        return [name for name, top in tops.items() if least and any(map(holds, top))]

    tables = [name for name, top in tops.items() if len(top) > 1 and len(top[0]) >= len(wanted)]
    fitting = holding(given, len(given)) or holding(known_names(wanted), len(wanted)) or tables
    if len(fitting) != 1:
        raise InputError(
            f"{file} has the sheets {', '.join(map(repr, fitting or book.sheet_names))}. "
            f'Name one, as in "{file}#{(fitting or book.sheet_names)[0]}".'
        )
    others = [name for name in names if name != fitting[0]]
    notes.append(note("sheet", sheet=fitting[0], others=others))
    return fitting[0]


def _check_size(file: File) -> None:
    """Before calamine, which ends the process when a sheet's rectangle does not fit in memory."""
    with zipfile.ZipFile(file.content) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.MOST_BYTES:
            raise limits.too_large(file.name)
        for name in (name for name in archive.namelist() if "worksheets/" in name):
            rows, letters, tail = 0, {b"A"}, b""
            with archive.open(name) as sheet:
                while piece := sheet.read(1 << 22):
                    cells = _CELL.findall(tail + piece)
                    rows = max(rows, max((int(row) for _, row in cells), default=0))
                    letters.update(column for column, _ in cells)
                    tail = piece[-200:]
            columns = max(
                sum((letter - 64) * 26**power for power, letter in enumerate(reversed(column)))
                for column in letters
            )
            if rows * columns > limits.MOST_SHEET_CELLS:
                raise InputError(
                    f"A sheet of {file.name} spans {rows:,} rows by {columns:,} columns, over the "
                    f"limit of {limits.MOST_SHEET_CELLS:,} cells. Save the data as CSV."
                )
