"""Text without labels, kept clear of the rows that are scored."""

from collections.abc import Iterable, Sequence

from toolkit.data.cells import Names, text_key
from toolkit.data.reading import read_columns
from toolkit.data.split import Split
from toolkit.data.table import Source
from toolkit.errors import InputError
from toolkit.runtime.text import composed
from toolkit.words import Note, note


def unlabeled_texts(
    source: Source, splits: Sequence[Split], text_column: Names, notes: list[Note]
) -> list[list[str] | None]:
    """For each split: None for "none", or else its rows with no label and the pool or a file."""
    if isinstance(source, str) and source in ("pool", "none"):
        return [composed([*s.pool["text"], *s.blank]) if source == "pool" else None for s in splits]
    read = read_columns(source, {"text": None}, {"text": text_column})
    texts = composed(read.rows["text"])
    kept = [_without([*split.validation["text"], *split.test["text"]], texts) for split in splits]
    if not all(kept):
        raise InputError("--unlabeled has no text outside validation and test. Use pool or none.")
    notes += [n | {"file": "unlabeled"} for n in read.notes if n["key"] != "empty_rows"]
    if dropped := len(texts) - len(kept[0]):
        notes.append(note("unlabeled_held_out", count=dropped))
    return [[*own, *composed(split.blank)] for own, split in zip(kept, splits, strict=True)]


def _without(held_out: Iterable[str], texts: Iterable[str]) -> list[str]:
    keys = {text_key(form) for text in held_out for form in (text, *text.splitlines())} - {""}

    def is_held_out(line: str) -> bool:
        # A line may be a row of a table with no header: the text, and a field before or after it.
        forms = [line, *line.split("\t"), *(line.partition(mark)[2] for mark in ",;|")]
        forms += [line.rpartition(mark)[0] for mark in ",;|"]
        return any(text_key(form) in keys for form in set(forms) if form)

    return [text for text in texts if not is_held_out(text)]
