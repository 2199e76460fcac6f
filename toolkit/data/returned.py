"""The rows of a sheet from `suggest` or `audit`, matched with the texts that they came from."""

import re
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from toolkit.data.cells import text_key
from toolkit.data.reading import Columns
from toolkit.words import Note, note

# The apostrophe that keeps a text from being a formula, and what a workbook has to escape.
_ALTERED = re.compile(r"^'+|_x00[01][0-9a-f]_|[\x00-\x1f]")


def with_original_texts(
    rows: pd.DataFrame, files: Sequence[Columns], notes: list[Note]
) -> pd.DataFrame:
    """A text that a spreadsheet has altered gets its first form back. The index is unique."""
    returned = rows["offered"] | rows["audited"]
    if returned.all() or not returned.any():
        return rows
    keys = rows["text"].map(text_key)
    if not (unmatched := returned & ~keys.isin(set(keys[~returned]))).any():
        return rows
    bare = keys.map(lambda key: _ALTERED.sub("", key))
    originals = bare[unmatched].map(rows["text"][~returned].groupby(bare[~returned]).first())
    for number, count in rows["file"][originals.index[originals.isna()]].value_counts().items():
        # A sheet that matches nothing is for other data, and an audit has a note of its own.
        if not files[number].audited and 2 * count < len(files[number].rows):
            notes.append(note("edited_texts", name=Path(files[number].source).name, count=count))
    return rows.assign(text=originals.dropna().combine_first(rows["text"]).astype(object))
