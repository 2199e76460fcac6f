"""The sheet of a workbook that holds the data."""

import zipfile
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from toolkit.data.cells import Names, Row, as_text, known_names, names_in, text_key
from toolkit.data.files import File
from toolkit.data.sheet_archives import Merge, check_archive
from toolkit.errors import InputError
from toolkit.words import Note, note


def read_sheet(file: File, wanted: Sequence[Names], notes: list[Note]) -> Iterator[Row]:
    """From xlsx, xls or ods."""
    try:
        merges = check_archive(file) if file.start(2) == b"PK" else None
        file.content.seek(0)
        book = CalamineWorkbook.from_filelike(file.content)
        if file.sheet is None:
            name = _choose(book, wanted, file.name, notes)
        elif (name := file.sheet) not in book.sheet_names:
            raise InputError(f"{file.name} has no sheet {name!r}. Choose from {book.sheet_names}.")
        sheet = book.get_sheet_by_name(name, load_merged_cells=merges is None)
        return _rows(sheet, sheet.merged_cell_ranges if merges is None else merges[name])
    except (CalamineError, zipfile.BadZipFile, ParseError) as error:
        raise InputError(
            f"{file.name} does not open as a workbook ({error}). Save it as xlsx or CSV, "
            "without a password."
        ) from error


def _rows(sheet: CalamineSheet, merges: Sequence[Merge] = ()) -> Iterator[Row]:
    """A merged cell stands in each row that it spans."""
    cells: Any = sheet.to_python(preserve_errors=True)
    top, left = sheet.start or (0, 0)
    for (first, column), (last, _) in merges:
        if first >= top and 0 <= (place := column - left) < sheet.width:
            for row in cells[first - top + 1 : last - top + 1]:
                row[place] = cells[first - top][place]
    return ((number, list(map(_value, row))) for number, row in enumerate(cells, top + 1))


def _value(cell: Any) -> Any:
    """A workbook has no integers, and an empty cell comes as an empty text."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    return cell.value if isinstance(cell, CellError) else None if cell == "" else cell


def _choose(book: CalamineWorkbook, wanted: Sequence[Names], file: str, notes: list[Note]) -> str:
    """The only sheet with the named columns, or with customary ones, or with a table at all."""
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if len(names) == 1:
        return names[0]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    tops = {sheet.name: [cells for _, cells in islice(_rows(sheet), 20)] for sheet in sheets}
    given = {text_key(name) for one in wanted for name in names_in(one)}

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
