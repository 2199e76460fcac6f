"""Texts and labels out of a file or a DataFrame."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from toolkit.data.corpus import read_lines
from toolkit.data.table import fields_of, read_table
from toolkit.errors import InputError

Source: TypeAlias = str | Path | pd.DataFrame


def text_key(text: str) -> str:
    """The same for texts that differ only in spacing, letter case or Unicode form."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def name_of(source: Source) -> str:
    return "the DataFrame" if isinstance(source, pd.DataFrame) else str(source)


def read_columns(source: Source, **columns: str) -> pd.DataFrame:
    """The named columns as strings, under their roles: `read_columns(file, text="제목")`."""
    table = source if isinstance(source, pd.DataFrame) else read_table(Path(source))
    if len(set(map(text_key, columns.values()))) < len(columns):
        raise InputError("--text-column and --label-column name the same column. Change one.")
    names = [str(name) for name in table.columns]
    picked = {}
    for role, wanted in columns.items():
        places = [place for place, name in enumerate(names) if name == wanted] or [
            place for place, name in enumerate(names) if text_key(name) == text_key(wanted)
        ]
        if len(places) != 1:
            listed = ", ".join(repr(name[:40]) for name in names[:20])
            raise InputError(
                f"There is {'more than one' if places else 'no'} column {wanted!r} in "
                f"{name_of(source)}, which has {listed}. Start with the header, "
                f"and choose with --{role}-column."
            )
        picked[role] = [_as_text(value) for value in table.iloc[:, places[0]]]
    return pd.DataFrame(picked, index=table.index, dtype=object)


def read_unlabeled(source: Source, text_column: str) -> Sequence[str]:
    """The text column of a table, or the lines of plain text."""
    if not isinstance(source, pd.DataFrame):
        path = Path(source)
        suffixes = {suffix.lower() for suffix in path.suffixes}
        # Read as lines, its records would slip past the check for held-out text, labels and all.
        if suffixes & {".json", ".jsonl", ".ndjson"}:
            raise InputError(f"{path} is JSON. Save its texts as CSV, or one to a line.")
        if not suffixes & {".csv", ".tsv"}:
            lines = list(read_lines([path]))
            if not lines or text_key(text_column) not in map(text_key, fields_of(lines[0])):
                return lines
    return [text for text in read_columns(source, text=text_column)["text"] if text.strip()]


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if not pd.api.types.is_scalar(value):
        raise InputError(
            f"A cell holds a {type(value).__name__}. Give one text and one label a row."
        )
    if pd.isna(value):
        return ""
    # One gap turns a DataFrame's integer labels into floats.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
