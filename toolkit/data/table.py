"""A delimited text file as a table of strings, indexed by line number."""

import csv
import io
import re
from pathlib import Path

import pandas as pd
from charset_normalizer import from_bytes
from xopen import xopen

from toolkit.data.corpus import reading
from toolkit.errors import InputError

_SEPARATORS = ",\t;|"


def read_table(path: Path) -> pd.DataFrame:
    """The first line that holds anything is the header. Nothing is converted: `NA` is a text."""
    with reading(path), xopen(path, "rb", threads=0) as file:
        content = file.read()
    # Users' text is often noisy, so no decoding is turned down for looking messy.
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp949"], threshold=10).best()
    if match is None:
        raise InputError(f"{path} is not UTF-8, UTF-16 or CP949 text. Save it as CSV in UTF-8.")
    rows = _parse(str(match).removeprefix("\ufeff"), path)
    if not rows:
        raise InputError(f"{path} is empty. It needs a header and rows of text and label.")

    header = [name.strip() for name in rows.pop(min(rows))]
    for line, row in rows.items():
        if any(field.strip() for field in row[len(header) :]):
            raise InputError(
                f"Line {line} of {path} has {len(row)} fields, but the header has {len(header)}. "
                "Start the file with its header, and put quotes around texts that hold a separator."
            )
    padded = [(row + [""] * len(header))[: len(header)] for row in rows.values()]
    return pd.DataFrame(padded, columns=header, index=pd.Index(rows, name="line"), dtype=object)


def fields_of(line: str) -> list[str]:
    """The line cut at everything that could be a separator."""
    return [field.strip('" ') for field in re.split(f"[{_SEPARATORS}]", line)]


def _parse(text: str, path: Path) -> dict[int, list[str]]:
    first_line = text.lstrip("\r\n ").partition("\n")[0].partition("\r")[0]
    separator = max(_SEPARATORS, key=first_line.count)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    # Strict, because a lenient reader lets a stray quote swallow the lines after it.
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
    rows, line = {}, 1
    try:
        for row in reader:
            if any(field.strip() for field in row):
                rows[line] = row
            line = reader.line_num + 1
    except csv.Error as error:
        raise _stray_quote(line, path) from error
    if swallowing := _swallowing_line(rows, separator):
        raise _stray_quote(swallowing, path)
    return rows


def _swallowing_line(rows: dict[int, list[str]], separator: str) -> int | None:
    """Two stray quotes can pair up. They leave a text whose every line would be a labelled row."""
    spanning = {line: row for line, row in rows.items() if any("\n" in field for field in row)}
    if not spanning:
        return None
    seen = {cell for row in rows.values() for cell in enumerate(row) if cell[1].strip()}
    for line, row in spanning.items():
        parts = [part.split(separator) for part in separator.join(row).splitlines()]
        if all(len(part) == len(row) and seen.intersection(enumerate(part)) for part in parts):
            return line
    return None


def _stray_quote(line: int, path: Path) -> InputError:
    return InputError(
        f"Line {line} of {path} has a stray quote. "
        'Put the whole text in quotes and double each quote inside it ("").'
    )
