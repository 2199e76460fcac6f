"""Text without labels, kept clear of the rows that are scored."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from toolkit.data.cells import Names, text_key
from toolkit.data.reading import Columns, read_columns
from toolkit.data.sides import near_copy_groups
from toolkit.data.split import Split
from toolkit.data.table import Source
from toolkit.data.times import as_times
from toolkit.errors import InputError
from toolkit.runtime.text import composed
from toolkit.words import Note, note

_TEXTS_AT_ONCE = 50_000  # which bounds the memory of the search for near-copies


@dataclass(frozen=True)
class Unlabeled:
    source: Columns | str  # a file, or else "pool" or "none"

    @classmethod
    def read(
        cls, source: Source, text_column: Names, others: Mapping[str, str] | None = None
    ) -> Self:
        """`others` names the columns of the group and the time, which a file need not have."""
        if isinstance(source, str) and source in ("pool", "none"):
            return cls(source)
        return cls(read_columns(source, {"text": None}, {"text": text_column}, if_present=others))

    def apart_from(
        self, splits: Sequence[Split], labelled: pd.DataFrame | None = None
    ) -> tuple[list[list[str] | None], list[Note]]:
        """For each split: None for "none", or else its rows with no label and the pool or a file.

        Given the `labelled` rows, a file loses all that the split would keep from the pool. Older
        runs removed only the scored texts themselves.
        """
        if isinstance(file := self.source, str):
            pools = ([*split.pool["text"], *split.blank] for split in splits)
            return [composed(pool) if file == "pool" else None for pool in pools], []
        texts = pd.Series(composed(file.rows["text"]), file.rows.index, object)
        scored = [pd.concat([split.validation, split.test]) for split in splits]
        own = [texts] * len(splits)
        if labelled is not None:
            related = _related(file, scored, splits[0], labelled)
            own = [texts[~marked] for marked in related]
        kept = [_without(rows["text"], one) for rows, one in zip(scored, own, strict=True)]
        if not all(kept):
            raise InputError(
                "--unlabeled has no text outside validation and test. Use pool or none."
            )
        notes = [n | {"file": "unlabeled"} for n in file.notes if n["key"] != "empty_rows"]
        if dropped := len(texts) - len(kept[0]):
            notes.append(note("unlabeled_held_out", count=dropped))
        known = set(texts) if labelled is not None else set()
        blank = ([text for text in composed(split.blank) if text not in known] for split in splits)
        return [[*one, *more] for one, more in zip(kept, blank, strict=True)], notes


def _related(
    file: Columns, scored: Sequence[pd.DataFrame], first: Split, labelled: pd.DataFrame
) -> np.ndarray:
    """For each split, the file's rows that share a group, a period or nearly a text with it."""
    rows, near = file.rows, all(stored["key"] != "near_copies_leak" for stored in first.notes)
    keys = [part["text"].map(text_key) for part in scored]
    related = np.zeros((len(scored), len(rows)), bool)
    for start in range(0, len(rows), _TEXTS_AT_ONCE):
        block = slice(start, start + _TEXTS_AT_ONCE)
        parts = [rows["text"].iloc[block].map(text_key), *keys]
        copies = near_copy_groups(pd.concat(parts), near)
        own, *theirs = np.split(copies, np.cumsum(list(map(len, parts)))[:-1])
        related[:, block] = [np.isin(own, one) for one in theirs]
    if "group" in rows:
        groups = rows["group"].map(text_key)
        for marked, part in zip(related, scored, strict=True):
            marked |= groups.isin(part.get("group", ())).to_numpy()
    if "time" in rows and len(dated := rows["time"][rows["time"].map(str.strip) != ""]):
        times, start = as_times(dated, file.at), labelled["time"][first.validation.index].min()
        try:
            related[0] |= rows.index.isin(dated.index[(times >= start).to_numpy()])
        except TypeError:
            raise InputError(
                f"The times in {file.source} are not of the same kind as those in --data. "
                "Write them alike in both files."
            ) from None
        if (times >= start).sum() == len(rows):
            raise InputError(
                f"All the texts in {file.source} are from the period that is held out, or later. "
                "Give earlier ones, or remove its time column to read them all the same."
            )
    return related


def _without(held_out: Iterable[str], texts: Iterable[str]) -> list[str]:
    keys = {text_key(form) for text in held_out for form in (text, *text.splitlines())} - {""}

    def is_held_out(line: str) -> bool:
        # A line may be a row of a table with no header: the text, and a field before or after it.
        forms = [line, *line.split("\t"), *(line.partition(mark)[2] for mark in ",;|")]
        forms += [line.rpartition(mark)[0] for mark in ",;|"]
        return any(text_key(form) in keys for form in set(forms) if form)

    return [text for text in texts if not is_held_out(text)]
