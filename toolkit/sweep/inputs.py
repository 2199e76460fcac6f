"""A recipe's data, read, split and fingerprinted before anything is trained or written."""

import glob
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import pandas as pd

from toolkit.data.demo import load_demo
from toolkit.data.draws import Draws, distinct_sizes
from toolkit.data.label_column import LabelOptions
from toolkit.data.labelled import Labelled, load_labelled
from toolkit.data.sizes import LEAST_SIZES, LEAST_SPAN, LEAST_STEP, Size
from toolkit.data.split import Split, make_splits
from toolkit.data.unlabeled import Unlabeled
from toolkit.errors import InputError
from toolkit.options import Recipe
from toolkit.storage import digest
from toolkit.sweep.folder import RECORD, RunFolder
from toolkit.sweep.record import RunRecord
from toolkit.sweep.stored_split import digest_rows, hashes_of, stored_splits
from toolkit.words import Note, note


@dataclass(frozen=True)
class Fold:
    """All that one cell may see. A run without --folds has one."""

    split: Split
    draws: Draws
    unlabeled: list[str] | None

    def drawing(self, kind: str) -> Draws:
        """An active draw has as many rows as a proportional one."""
        same = self.draws.proportional == (proportional := kind != "balanced")
        return self.draws if same else replace(self.draws, proportional=proportional)


@dataclass(frozen=True)
class Inputs:
    labelled: Labelled
    folds: list[Fold]
    hashes: dict[str, str]
    notes: list[Note]

    @property
    def split(self) -> Split:
        return self.folds[0].split

    def with_equal_priors(self, equal: Any) -> "Inputs":
        folds = [replace(f, draws=replace(f.draws, equal_priors=equal)) for f in self.folds]
        return replace(self, folds=folds)

    def folded(self, recipe: Recipe) -> Recipe:
        """With the number of folds that there are, whether or not they were asked for."""
        return recipe.model_copy(update={"folds": len(self.folds)} if self.folds[1:] else {})

    def with_enough_sizes(self, recipe: Recipe, run: RunFolder | None = None) -> Recipe:
        """A small pool is used up by the usual sizes, so smaller ones are added to make a curve."""
        rows, classes = self.folds[0].draws.rows, len(self.split.classes)
        earlier, most = _record_if_begun(run), rows(recipe.sizes[-1])
        begun = earlier.recipe.sizes if earlier else ()
        sizes = [s for s in recipe.sizes if s in begun or not most / LEAST_STEP < rows(s) < most]
        while len(self.distinct(sizes, recipe.draws)) < min(LEAST_SIZES, len(recipe.sizes)) or (
            len(recipe.sizes) >= LEAST_SIZES and rows(sizes[-1]) < LEAST_SPAN * rows(sizes[0])
        ):
            if (smaller := rows(sizes[0]) // (2 * classes)) < 2:
                break
            sizes.insert(0, smaller)
        if earlier:  # it goes on as it began
            sizes = [size for size in sizes if size in (*recipe.sizes, *begun)]
        return recipe.model_copy(update={"sizes": sizes})

    def fold_number(self, seed: int) -> int:
        return seed % len(self.folds)

    def fold_of(self, seed: int) -> Fold:
        return self.folds[self.fold_number(seed)]

    def distinct(self, sizes: Iterable[Size], kind: str, begun: Iterable[Size] = ()) -> list[Size]:
        return distinct_sizes([fold.drawing(kind) for fold in self.folds], sizes, begun)

    def sizes_by_method(
        self, recipe: Recipe, begun: Collection[tuple[Size, str]] = ()
    ) -> dict[str, list[Size]]:
        """`begun` has the sizes that a run has cells for, each with its kind of draw."""
        by_kind = {
            kind: self.distinct(recipe.sizes, kind, [size for size, own in begun if own == kind])
            for kind in set(map(recipe.draws_of, recipe.methods))
        }
        return {name: by_kind[recipe.draws_of(name)] for name in recipe.methods}

    def notes_for(self, recipe: Recipe, sizes: Mapping[str, list[Size]]) -> list[Note]:
        """Those on the data, and on what the sweep will draw from it."""
        notes, fold = list(self.notes), self.folds[0]
        if repeats := [str(s) for s in recipe.sizes if not any(s in one for one in sizes.values())]:
            notes.append(note("sizes_skipped", sizes=repeats))
        for name in (name for name in sizes if recipe.variant(name).estimator):
            draws, size = fold.drawing(recipe.draws_of(name)), sizes[name][-1]
            uneven = not draws.multilabel and draws.quotas(size).nunique() > 1
            if uneven and draws.is_balanced(size, recipe.variant(name).balance):
                notes.append(note("own_priors", name=name))
        return notes

    def joined(self, part: str) -> pd.DataFrame:
        """That part of every fold, in turn."""
        parts = [fold.split.parts[part] for fold in self.folds]
        return pd.concat(p.assign(fold=n) for n, p in enumerate(parts)) if parts[1:] else parts[0]

    @property
    def tested(self) -> pd.DataFrame:
        return self.joined("test")


Frames = Mapping[
    str, Any
]  # data, test and unlabeled as a caller gave them, which may be DataFrames


def _record_if_begun(run: RunFolder | None) -> RunRecord | None:
    return run.record if run and (run.folder / RECORD).exists() and run.finished_cells() else None


def load_inputs(recipe: Recipe, frames: Frames, *, with_test: bool = True) -> Inputs:
    return split_inputs(recipe, frames, read_data(recipe, frames), with_test=with_test)


def read_data(recipe: Recipe, frames: Frames, *, needs_labels: bool = True) -> Labelled:
    data, test = frames.get("data", recipe.data), frames.get("test", recipe.test)
    if data is not None:
        options = {f"{role}_column" for role in ("text", "label", "time", "group")}
        given = recipe.model_dump(include=options | {field.name for field in fields(LabelOptions)})
        return load_labelled(data, test, needs_labels=needs_labels, **given)
    for name in ("test", "folds", "time_column", "group_column"):
        if getattr(recipe, name) not in (None, 1):
            raise InputError(
                f"--{name.replace('_', '-')} needs --data. Name the file to learn from as well."
            )
    return load_demo()


def split_inputs(
    recipe: Recipe,
    frames: Frames,
    labelled: Labelled,
    run: RunFolder | None = None,
    *,
    with_test: bool = True,
) -> Inputs:
    """A `run` that has results for the same data keeps its split."""
    earlier = _record_if_begun(run)
    splits = None
    if run and earlier and recipe.folds in (None, earlier.recipe.folds or 1):
        splits = stored_splits(run, labelled) if earlier.stored_split else None
    splits = splits or make_splits(labelled, recipe.folds, with_test=with_test)
    source = frames.get("unlabeled", recipe.unlabeled)
    unlabeled = Unlabeled.read(source, labelled.text_column, labelled.split_columns)
    begun = unlabeled.apart_from(splits) if earlier else None
    if earlier and begun and digest(begun[0]) == earlier.hashes["unlabeled"]:
        texts, notes = begun  # a run goes on with the texts that it began with
    else:
        texts, notes = unlabeled.apart_from(splits, labelled.rows)
    folds = [
        Fold(split, Draws(split.pool, labelled.multilabel, recipe.draws != "balanced"), own)
        for split, own in zip(splits, texts, strict=True)
    ]
    kind = labelled.multilabel, len(folds) if folds[1:] else None
    hashes = {
        "data": digest_rows(labelled.rows),
        "split": digest(*kind, recipe.time_column, recipe.group_column),
        **hashes_of(splits),
        "draws": recipe.draws,
        "unlabeled": digest(texts),
    }
    return Inputs(labelled, folds, hashes, [*splits[0].notes, *notes])


def default_folder(recipe: Recipe, labelled: Labelled) -> Path:
    """Under runs/, and different for different data."""
    if not recipe.data:
        return Path("runs", f"{recipe.name}-demo")
    start = f"{recipe.name}-{Path(recipe.data[0]).name.partition('.')[0]}"
    data, test = digest_rows(labelled.rows), labelled.test
    for folder in sorted(Path("runs").glob(f"{glob.escape(start)}-*")):
        with suppress(InputError):  # older names came from the split, which has changed since
            old = RunFolder(folder).record
            same = (
                old.hashes["test"] == digest_rows(test) if test is not None else not old.recipe.test
            )
            options = ("folds", "time_column", "group_column")
            alike = all(getattr(old.recipe, name) == getattr(recipe, name) for name in options)
            if old.stored_split and old.hashes["data"] == data and same and alike:
                return folder
    split = recipe.folds, recipe.time_column, recipe.group_column, labelled.blank["text"].tolist()
    return Path(
        "runs", f"{start}-{digest(data, test is not None and digest_rows(test), split)[:6]}"
    )
