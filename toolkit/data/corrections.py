"""The corrections in a sheet from `audit`, applied to the rows of the other files."""

from pathlib import Path

import pandas as pd

from toolkit.data.added_columns import BEFORE
from toolkit.data.cells import text_key
from toolkit.data.label_column import class_key
from toolkit.data.labels import parts_of
from toolkit.errors import InputError
from toolkit.runtime.decisions import SEPARATOR
from toolkit.words import Note, note


def corrected(rows: pd.DataFrame, sheet: int, source: str, notes: list[Note]) -> pd.DataFrame:
    """`sheet` is its number among the files. Its rows stay only where they correct nothing.

    A correction replaces just the label that the audit showed, so later work elsewhere is kept.
    """
    keys, labels = rows["text"].map(text_key), rows["label"].map(_label_key)
    own, shown = rows["file"] == sheet, rows["before"].map(_label_key)
    # A later audit has seen this one's result, and has its turn afterwards.
    others = ~own & (labels != "") & ~(rows["audited"] & (rows["file"] > sheet))

    # Without `label_before`, the other files tell what was shown. If they disagree, the sheet wins.
    theirs = labels[others].groupby(keys[others])
    disputed = keys.isin(keys[own & (shown == "")]) & (keys.map(theirs.nunique()) > 1)
    shown = shown.where(shown != "", keys.map(theirs.first()).fillna(""))
    overruled, own, others = others & disputed, own & ~disputed, others & ~disputed

    now, before = keys + "\0" + labels, keys + "\0" + shown
    changed = own & (labels != shown)
    spelt = rows["label"][~own].groupby(labels[~own]).first()
    given = now.map(
        labels.map(spelt).fillna(rows["label"])[changed].groupby(before[changed]).last()
    )
    # A label that was cleared may be given again in a later round.
    replaced = others & given.notna() & ((given != "") | (rows["file"] < sheet))

    cleared = replaced & (given == "")
    if 2 * cleared.sum() > others.sum():
        raise InputError(
            f"The label column of {source} is missing or mostly empty, which would erase "
            f"{cleared.sum():,} labels. Give every row its label: where the old one is right, copy "
            f"it from the column {BEFORE}."
        )

    settled = ~changed | before.isin(now[replaced]) | now.isin(now[others])
    spent = own & keys.isin(keys[others]) & settled
    counts = {
        "corrections": replaced & ~cleared,
        "cleared": cleared,
        "unmatched_corrections": changed & ~spent & spent.any(),
    }
    for key, marked in counts.items():
        if marked.any():
            notes.append(note(key, name=Path(source).name, count=int(marked.sum())))
    return rows.assign(label=rows["label"].mask(replaced, given))[~(spent | overruled)]


def _label_key(label: str) -> str:
    return SEPARATOR.join(sorted(map(class_key, parts_of(label))))
