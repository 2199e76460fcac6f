"""A recipe's data, read, split and fingerprinted before anything is trained or written."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from toolkit.data.demo import load_demo
from toolkit.data.draws import Draws, distinct_sizes
from toolkit.data.labelled import Labelled, load_labelled
from toolkit.data.sizes import Size
from toolkit.data.split import Split, make_folds, make_split
from toolkit.data.unlabeled import unlabeled_texts
from toolkit.errors import InputError
from toolkit.options import Recipe
from toolkit.storage import digest
from toolkit.words import Note


@dataclass(frozen=True)
class Fold:
    """All that one cell may see. A run without --folds has one."""

    split: Split
    draws: Draws
    unlabeled: list[str] | None


@dataclass(frozen=True)
class Inputs:
    name: str  # short, and different for different data
    labelled: Labelled
    folds: list[Fold]
    hashes: dict[str, str]
    notes: list[Note]

    @property
    def split(self) -> Split:
        return self.folds[0].split

    def with_equal_priors(self, equal: bool) -> "Inputs":
        folds = [replace(f, draws=replace(f.draws, equal_priors=equal)) for f in self.folds]
        return replace(self, folds=folds)

    def fold_number(self, seed: int) -> int:
        return seed % len(self.folds)

    def fold_of(self, seed: int) -> Fold:
        return self.folds[self.fold_number(seed)]

    def distinct(self, sizes: Iterable[Size], begun: Iterable[Size] = ()) -> list[Size]:
        return distinct_sizes([fold.draws for fold in self.folds], sizes, begun)

    def joined(self, part: str) -> pd.DataFrame:
        """That part of every fold, in turn."""
        parts = [fold.split.parts[part] for fold in self.folds]
        return pd.concat(p.assign(fold=n) for n, p in enumerate(parts)) if parts[1:] else parts[0]

    @property
    def tested(self) -> pd.DataFrame:
        return self.joined("test")


def load_inputs(
    recipe: Recipe, frames: Mapping[str, pd.DataFrame], *, with_test: bool = True
) -> Inputs:
    """`frames` holds whichever of data, test and unlabeled came as DataFrames."""
    labelled = _load(recipe, frames)
    if recipe.folds:
        splits = make_folds(labelled, recipe.folds)
    else:
        splits = [make_split(labelled, with_test=with_test)]
    notes, column = list(splits[0].notes), labelled.text_column
    texts = unlabeled_texts(frames.get("unlabeled", recipe.unlabeled), splits, column, notes)
    folds = [
        Fold(
            split, Draws(split.pool, labelled.multilabel, recipe.draws == "proportional"), unlabeled
        )
        for split, unlabeled in zip(splits, texts, strict=True)
    ]
    hashes = {
        "data": _digest_rows(labelled.rows),
        "split": digest(labelled.multilabel, recipe.folds, recipe.time_column, recipe.group_column),
        "test": _digest_rows(*(split.test for split in splits)),
        "pool": _digest_rows(
            *(part for split in splits for part in (split.pool, split.validation))
        ),
        "draws": recipe.draws,
        "unlabeled": digest(texts),
    }
    stem = Path(recipe.data or "").name.partition(".")[0]
    name = f"{stem}-{digest(hashes['data'], hashes['test'])[:6]}" if recipe.data else "demo"
    return Inputs(name, labelled, folds, hashes, notes)


def _load(recipe: Recipe, frames: Mapping[str, pd.DataFrame]) -> Labelled:
    data, test = frames.get("data", recipe.data), frames.get("test", recipe.test)
    if data is not None:
        options = {"labels", *(f"{role}_column" for role in ("text", "label", "time", "group"))}
        return load_labelled(data, test, **recipe.model_dump(include=options))
    for name in ("test", "folds", "time_column", "group_column"):
        if getattr(recipe, name):
            raise InputError(
                f"--{name.replace('_', '-')} needs --data. Name the file to learn from as well."
            )
    return load_demo()


def _digest_rows(*frames: pd.DataFrame) -> str:
    return digest(*(rows[column].tolist() for rows in frames for column in ("text", "label")))
