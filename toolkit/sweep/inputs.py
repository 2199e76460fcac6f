"""A recipe's data, read, split and fingerprinted before anything is trained or written."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from toolkit.data.demo import load_demo
from toolkit.data.labelled import load_labelled
from toolkit.data.split import Split, make_split
from toolkit.data.unlabeled import unlabeled_texts
from toolkit.errors import InputError
from toolkit.storage import digest
from toolkit.sweep.recipe import Recipe
from toolkit.words import Note


@dataclass(frozen=True)
class Inputs:
    name: str  # short, and different for different data
    split: Split
    unlabeled: list[str] | None
    hashes: dict[str, str]
    notes: list[Note]
    text_column: str


def load_inputs(
    recipe: Recipe, frames: Mapping[str, pd.DataFrame], *, with_test: bool = True
) -> Inputs:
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
    split = make_split(labelled, with_test=with_test)
    notes, column = list(split.notes), labelled.text_column
    unlabeled = unlabeled_texts(frames.get("unlabeled", recipe.unlabeled), split, column, notes)

    hashes = {
        "data": _digest_rows(labelled.rows),
        "test": _digest_rows(split.test),
        "split": digest(_digest_rows(split.pool), _digest_rows(split.validation)),
        "unlabeled": digest(unlabeled),
    }
    stem = Path(recipe.data or "").name.partition(".")[0]
    name = "demo" if data is None else f"{stem}-{digest(hashes['data'], hashes['test'])[:6]}"
    return Inputs(name, split, unlabeled, hashes, notes, column)


def _digest_rows(rows: pd.DataFrame) -> str:
    return digest(rows["text"].tolist(), rows["label"].tolist())
