"""A recipe's data, read, split and fingerprinted before anything is trained or written."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from toolkit.data.columns import Source, read_unlabeled, text_key
from toolkit.data.demo import load_demo
from toolkit.data.labelled import load_labelled
from toolkit.data.split import Split, make_split
from toolkit.errors import InputError
from toolkit.storage import digest
from toolkit.sweep.recipe import Recipe


@dataclass(frozen=True)
class Inputs:
    name: str  # short, and different for different data
    split: Split
    unlabeled: list[str] | None
    hashes: dict[str, str]
    notes: list[str]


def composed(texts: Iterable[str]) -> list[str]:
    """Texts as methods get them: Hangul that macOS has decomposed is put together again."""
    return [unicodedata.normalize("NFC", text).strip() for text in texts]


def load_inputs(recipe: Recipe, frames: Mapping[str, pd.DataFrame]) -> Inputs:
    """`frames` holds whichever of data, test and unlabeled came as DataFrames."""
    data, test = frames.get("data", recipe.data), frames.get("test", recipe.test)
    if data is not None:
        labelled = load_labelled(
            data, test, text_column=recipe.text_column, label_column=recipe.label_column
        )
    elif test is None:
        labelled = load_demo()
    else:
        raise InputError("--test needs --data. Name the file to learn from as well.")
    split = make_split(labelled)
    notes = list(split.notes)

    source = frames.get("unlabeled", recipe.unlabeled)
    unlabeled: list[str] | None
    if "unlabeled" in frames or recipe.unlabeled not in ("pool", "none"):
        unlabeled = _outside_text(source, recipe.text_column, split, notes)
    else:
        unlabeled = composed(split.pool["text"]) if recipe.unlabeled == "pool" else None

    hashes = {
        "data": _digest_rows(labelled.rows),
        "test": _digest_rows(split.test),
        "split": digest(_digest_rows(split.pool), _digest_rows(split.validation)),
        "unlabeled": digest(unlabeled),
    }
    stem = Path(recipe.data or "").name.partition(".")[0]
    name = "demo" if data is None else f"{stem}-{digest(hashes['data'], hashes['test'])[:6]}"
    return Inputs(name, split, unlabeled, hashes, notes)


def _outside_text(source: Source, text_column: str, split: Split, notes: list[str]) -> list[str]:
    texts = read_unlabeled(source, text_column)
    held_out = {
        text_key(form)
        for text in (*split.validation["text"], *split.test["text"])
        for form in (text, *text.splitlines())
    } - {""}

    def is_held_out(line: str) -> bool:
        # A line may be a row of a table with no header: the text, and a field before or after it.
        forms = [line, *line.split("\t"), *(line.partition(mark)[2] for mark in ",;|")]
        forms += [line.rpartition(mark)[0] for mark in ",;|"]
        return any(text_key(form) in held_out for form in forms if form)

    kept = [text for text in texts if not is_held_out(text)]
    if not kept:
        raise InputError("--unlabeled has no text outside validation and test. Use pool or none.")
    if dropped := len(texts) - len(kept):
        notes.append(f"Unlabelled texts left out for being in validation or test: {dropped:,}.")
    return composed(kept)


def _digest_rows(rows: pd.DataFrame) -> str:
    return digest(rows["text"].tolist(), rows["label"].tolist())
