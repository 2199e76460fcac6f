"""The corrections in a sheet from `audit`, applied to the rows of the other files."""

from pathlib import Path

import pandas as pd

from toolkit.data.cells import text_key
from toolkit.words import Note, note


def corrected(rows: pd.DataFrame, sheet: int, source: str, notes: list[Note]) -> pd.DataFrame:
    """`sheet` is its number among the files. Its rows stay only where no other file labels them.

    A correction replaces just the label that the audit showed, so later work elsewhere is kept.
    """
    keys, own = rows["text"].map(text_key), rows["file"] == sheet
    # A later audit has seen this one's result, and has its turn afterwards.
    others = ~own & (rows["label"] != "") & ~(rows["audited"] & (rows["file"] > sheet))
    labels = rows["label"].map(text_key)
    # Where that column has been deleted, it is taken to have shown what the other files say.
    shown = rows["before"].map(text_key)
    shown = shown.where(shown != "", keys.map(labels[others].groupby(keys).first()))
    changed = own & (labels != shown)
    new = dict(
        zip(zip(keys[changed], shown[changed], strict=True), rows["label"][changed], strict=True)
    )

    given = pd.Series(
        [new.get(pair) for pair in zip(keys, labels, strict=True)], rows.index, object
    )
    # A label that was cleared may be given again in a later round.
    replaced = others & given.notna() & ((given != "") | (rows["file"] < sheet))
    name, matched = Path(source).name, own & keys.isin(set(keys[others]))
    if replaced.any():
        notes.append(note("corrections", name=name, count=int(replaced.sum())))
    if matched.any() and (lost := changed & ~matched & (rows["label"] != "")).any():
        notes.append(note("unmatched_corrections", name=name, count=int(lost.sum())))
    return rows.assign(label=rows["label"].mask(replaced, given))[~matched]
