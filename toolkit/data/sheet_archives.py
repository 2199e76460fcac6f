"""What has to be known of an xlsx or ods file before calamine opens it."""

import re
import zipfile
from typing import IO
from xml.etree.ElementTree import Element, iterparse

from toolkit.data import limits
from toolkit.data.files import File
from toolkit.errors import InputError

Merge = tuple[tuple[int, int], tuple[int, int]]  # its first and last row and column, from 0
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_CELL = re.compile(rb"""c\s[^<>]*?\br=["']([A-Z]+)(\d+)""")


def check_archive(file: File) -> dict[str, list[Merge]] | None:
    """calamine ends the process when a sheet's rectangle does not fit in memory.

    For ods this returns each sheet's merged cells, which calamine does not read.
    """
    with zipfile.ZipFile(file.content) as archive:
        if sum(member.file_size for member in archive.infolist()) > limits.MOST_BYTES:
            raise limits.too_large(file.name)
        if "content.xml" in archive.namelist():
            with archive.open("content.xml") as content:
                return _ods_merges(content, file.name)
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
            _check_size(rows, columns, file.name)
    return None


def _ods_merges(content: IO[bytes], file: str) -> dict[str, list[Merge]]:
    sheets: dict[str, list[Merge]] = {}
    merges: list[Merge] = []
    row = width = 0
    for _, element in iterparse(content):
        if element.tag == f"{_TABLE}table":
            sheets[element.get(f"{_TABLE}name", "")], merges, row, width = merges, [], 0, 0
        elif element.tag == f"{_TABLE}table-row":
            column, end = 0, row + _count(element, "rows-repeated")
            for cell in element:
                if (span := _count(cell, "rows-spanned")) > 1:
                    merges.append(((row, column), (row + span - 1, column)))
                column += _count(cell, "columns-repeated")
                if len(cell) or any(key.endswith("value-type") for key in cell.attrib):
                    _check_size(end, width := max(width, column), file)
            row = end
            element.clear()
    return sheets


def _count(element: Element, name: str) -> int:
    given = element.get(f"{_TABLE}number-{name}", "1")
    return int(given[:18]) if given.isdecimal() else 1


def _check_size(rows: int, columns: int, file: str) -> None:
    if rows * columns > limits.MOST_SHEET_CELLS:
        raise InputError(
            f"A sheet of {file} spans {rows:,} rows by {columns:,} columns, over the "
            f"limit of {limits.MOST_SHEET_CELLS:,} cells. Save the data as CSV."
        )
