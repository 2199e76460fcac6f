"""toolkit train: one cell, on all the labels, saved."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from toolkit import progress
from toolkit.data.labels import Classes, class_counts
from toolkit.data.split import outside_test
from toolkit.errors import InputError
from toolkit.memory import free_memory
from toolkit.methods.protocol import Fitted, Method, Unavailable
from toolkit.options import Recipe
from toolkit.shipping.card import model_card
from toolkit.shipping.record import CARD, RECORD, ClassifierRecord
from toolkit.shipping.trials import Trial, calibrate, cross_validate, measure
from toolkit.storage import (
    claim_folder,
    digest,
    digest_files,
    files_under,
    read_json,
    write_json,
    write_text,
)
from toolkit.sweep.cell import fit_rows, has_learnt
from toolkit.sweep.inputs import Inputs, load_inputs
from toolkit.sweep.variants import build_method
from toolkit.words import english, note

MARKER = "training.json"


def train_into(folder: Path, recipe: Recipe, frames: Mapping[str, pd.DataFrame], seed: int) -> None:
    """The recipe has one method and one size. A folder that holds this very model is left be."""
    inputs = load_inputs(recipe, frames, with_test=recipe.test is not None)
    name, notes = recipe.methods[0], list(inputs.notes)
    with claim_folder(folder, MARKER, "inputs"):
        try:
            method = build_method(recipe, name, inputs)
        except Unavailable as reason:
            raise InputError(english.note(reason.note)) from reason
        identity = method.identity.model_dump(exclude={"weights"})
        key = digest(inputs.hashes, identity, recipe.variant(name).balance, recipe.sizes, seed)
        if _files_in(folder) and read_json(folder / MARKER)["inputs"] != key:
            raise InputError(f"{folder} holds another model. Delete it, or choose another --out.")
        if (folder / RECORD).exists():
            progress.say(f"{folder} holds this model already.")
            return
        for stored in (notes := [*method.notes, *notes]):
            progress.warn(english.note(stored))
        write_json(folder / MARKER, {"inputs": key})

        method.prepare()
        classifier, classes, metadata = _fit_and_calibrate(method, recipe, frames, inputs, seed)
        if not metadata.pop("learnt"):
            notes.insert(0, note("not_learnt"))
            progress.warn(english.note(notes[0]))
        classifier.save(folder, classes)
        files = [path for path in _files_in(folder) if path.name != CARD]
        record = ClassifierRecord(
            identity=method.identity,
            model=method.model,
            source=Path(method.source).name if Path(method.source).exists() else method.source,
            classes=list(classes.names),
            multilabel=classes.multilabel,
            text_column=list(inputs.labelled.text_column),
            label_column=list(inputs.labelled.label_column),
            label_type=inputs.labelled.label_type,
            seed=seed,
            **metadata,
            metadata=classifier.metadata,
            notes=notes,
            versions={name: version(name) for name in ("toolkit", "torch", "transformers")},
            files={path.relative_to(folder).as_posix(): digest_files(path) for path in files},
        )
        write_text(folder / CARD, model_card(record))
        write_json(folder / RECORD, record.model_dump())


def _files_in(folder: Path) -> list[Path]:
    return [path for path in files_under(folder) if path.name != MARKER]


def _fit_and_calibrate(
    method: Method, recipe: Recipe, frames: Mapping[str, pd.DataFrame], inputs: Inputs, seed: int
) -> tuple[Fitted, Classes, dict[str, Any]]:
    """Confidence is calibrated on rows held out of trial models, since the final one has none."""
    labelled, size, draws = inputs.labelled, recipe.sizes[0], inputs.folds[0].draws
    allowed, balanced = (
        outside_test(labelled),
        draws.is_balanced(size, recipe.variant(recipe.methods[0]).balance),
    )
    rows, classes = (
        replace(draws, pool=allowed)(size, seed),
        Classes.of(allowed["label"], labelled.multilabel),
    )
    classifier = None
    if not (trials := cross_validate(method, recipe, frames, inputs, seed)):
        split, trial_rows = inputs.split, draws(size, seed)
        progress.say(
            f"Training {method.model} on {len(trial_rows):,} rows, "
            f"to test on {len(split.validation):,}"
        )
        classifier = fit_rows(method, trial_rows, split.classes, seed, balanced=balanced)
        trials = [Trial.of(classifier, split.classes, len(trial_rows), split.validation)]
        if len(rows) > len(trial_rows):
            classifier = None
        else:
            rows, classes = trial_rows, split.classes
    if classifier is None:
        free_memory()
        progress.say(f"Training {method.model} on all {len(rows):,} rows")
        classifier = fit_rows(method, rows, classes, seed, balanced=balanced)

    temperature = calibrate(trials)
    if labelled.test is not None:
        trials = [Trial.of(classifier, classes, len(rows), inputs.split.test)]
    counts = class_counts(classes.numbered(rows["label"])).tolist()
    metadata = {"n_train": len(rows), "class_rows": counts, "temperature": temperature}
    metadata["held_out"] = measure(trials, temperature, test=labelled.test is not None)
    return classifier, classes, metadata | {"learnt": has_learnt(classifier, rows, classes)}
