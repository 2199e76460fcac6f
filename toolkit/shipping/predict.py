"""toolkit predict: any table, a block at a time, with two more columns."""

import csv
import io
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd

from toolkit import progress
from toolkit.data.columns import choose_columns
from toolkit.data.files import STANDARD_INPUT, split_sheet
from toolkit.data.reading import column_of
from toolkit.data.spreadsheet import new_workbook, write_rows
from toolkit.data.table import Source, open_table
from toolkit.errors import InputError
from toolkit.shipping.model import Model
from toolkit.storage import atomic
from toolkit.words import english

ADDED = ("prediction", "confidence")
Rows = Iterator[list[Any]]


@contextmanager
def predicted_rows(model: Model, source: Source, text_column: str | None) -> Iterator[Rows]:
    """The header, then each row. A row with no text gets no prediction."""
    usual = model.record["text_column"]
    with open_table(source, [text_column or usual], limited=False) as opened:
        sample, table = opened.peek()
        place = choose_columns(table, sample, {"text": text_column}, {"text": usual})["text"]

        def rows() -> Rows:
            for block in table.blocks:
                texts = column_of(table, block, place)
                answers = model.predict(filter(str.strip, texts)).round(4).itertuples(index=False)
                for (_, cells), text in zip(block, texts, strict=True):
                    yield [*cells, *(next(answers) if text.strip() else (None, None))]

        yield chain([[*_apart(table.header), *ADDED]], rows())
        for stored in table.notes:
            progress.warn(english.note(stored))


def _apart(names: Iterable[Any]) -> list[Any]:
    return [f"input_{name}" if name in ADDED else name for name in names]


def as_frame(rows: Rows, source: Source) -> pd.DataFrame:
    header = next(rows)
    frame = pd.DataFrame(rows, columns=header)
    if not isinstance(source, pd.DataFrame):
        return frame
    # The caller's own index and types.
    kept = source.set_axis(_apart(source.columns), axis=1)
    return kept.assign(**{name: frame[name].to_numpy() for name in ADDED})


def check_target(out: str, source: Source) -> None:
    if out == STANDARD_INPUT:
        return
    if Path(out).suffix.lower() not in (".csv", ".tsv", ".xlsx") or Path(out).is_dir():
        raise InputError(f"--out cannot be {out!r}. Name a .csv, .tsv or .xlsx file.")
    path = None if isinstance(source, pd.DataFrame) else Path(split_sheet(str(source))[0])
    if path and path.expanduser().resolve() == Path(out).resolve():
        raise InputError(f"--out would replace the input, {out}. Choose another name.")


def write(rows: Rows, out: str) -> None:
    flat = ([_flat(cell) for cell in row] for row in rows)
    if out == STANDARD_INPUT:
        sys.stdout.flush()
        return _write_delimited(flat, sys.stdout.buffer, ",")
    with atomic(Path(out)) as scratch:
        if (suffix := Path(out).suffix.lower()) == ".xlsx":
            with new_workbook(scratch) as book:
                write_rows(book.add_worksheet(), flat, whole=True)
        else:
            with scratch.open("wb") as file:
                _write_delimited(flat, file, "\t" if suffix == ".tsv" else ",")


def _flat(cell: Any) -> Any:
    if isinstance(cell, list | dict):
        return json.dumps(cell, ensure_ascii=False, default=str)
    return None if pd.api.types.is_scalar(cell) and pd.isna(cell) else cell


def _write_delimited(rows: Iterable[Sequence[Any]], file: IO[bytes], separator: str) -> None:
    text = io.TextIOWrapper(file, "utf-8", "replace", newline="")
    try:
        csv.writer(text, delimiter=separator).writerows(rows)
    finally:
        text.detach()
