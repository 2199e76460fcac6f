"""Where a command writes its rows: a file for people to open, or standard output for programs."""

import csv
import io
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pandas as pd

from toolkit.cache import cache_entry
from toolkit.data.files import STANDARD_INPUT, split_sheet
from toolkit.data.spreadsheet import inert, new_workbook, write_rows
from toolkit.data.table import Source
from toolkit.errors import InputError
from toolkit.storage import atomic, digest, digest_files
from toolkit.system import expanded

Rows = Iterator[list[Any]]
SHEETS = (".csv", ".tsv", ".xlsx")


def check_target(out: str, *sources: Source, suffixes: Sequence[str] = SHEETS) -> None:
    if out == STANDARD_INPUT:
        return
    target = expanded(out)
    if target.suffix.lower() not in suffixes or target.is_dir():
        kinds = f"{', '.join(suffixes[:-1])} or {suffixes[-1]}"
        raise InputError(f"--out cannot be {out!r}. Name a {kinds} file.")
    paths = (Path(split_sheet(str(one))[0]) for one in sources if not isinstance(one, pd.DataFrame))
    if target.resolve() in (expanded(path).resolve() for path in paths):
        raise InputError(f"--out would replace the input, {out}. Choose another name.")
    _check_replaceable(target)


def _check_replaceable(target: Path) -> None:
    """Only our own output, and only if nobody has worked on it since."""
    if target.exists() and target.stat().st_size and not _receipt(target, target).exists():
        raise InputError(f"{target} exists, and may hold your work. Choose another --out.")


def _receipt(target: Path, content: Path) -> Path:
    """An empty file in the cache, which says that we wrote this content there."""
    return cache_entry("written", digest(str(target.resolve()))) / digest_files(content)


@contextmanager
def replacing(out: str) -> Iterator[Path]:
    """Yield a scratch path that becomes the file, which may then be replaced until it changes."""
    with atomic(target := expanded(out)) as scratch:
        yield scratch
        _check_replaceable(target)  # again, as the work can take long
        _receipt(target, scratch).touch()


def write(rows: Rows, out: str, adorn: Callable[[Any, Any], None] | None = None) -> None:
    """`adorn` gets a workbook and its sheet, before the rows are written."""
    flat = ([_flat(cell) for cell in row] for row in rows)
    if out == STANDARD_INPUT:
        sys.stdout.flush()
        return _write_delimited(flat, sys.stdout.buffer, ",", "utf-8")
    with replacing(out) as scratch:
        if (suffix := Path(out).suffix.lower()) == ".xlsx":
            with new_workbook(scratch) as book:
                sheet = book.add_worksheet()
                if adorn:
                    adorn(book, sheet)
                write_rows(book, sheet, flat, whole=True)
        else:
            with scratch.open("wb") as file:
                # Without the byte order mark, Excel takes the file for the locale's encoding.
                safe = (list(map(inert, row)) for row in flat)
                _write_delimited(safe, file, "\t" if suffix == ".tsv" else ",", "utf-8-sig")


def _flat(cell: Any) -> Any:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return None if pd.api.types.is_scalar(cell) and pd.isna(cell) else cell


def _write_delimited(
    rows: Iterable[Sequence[Any]], file: IO[bytes], separator: str, encoding: str
) -> None:
    text = io.TextIOWrapper(file, encoding, "replace", newline="")
    try:
        csv.writer(text, delimiter=separator).writerows(rows)
    finally:
        text.detach()
