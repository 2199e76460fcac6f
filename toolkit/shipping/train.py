"""toolkit train: one cell, on all the labels, saved."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from toolkit import progress
from toolkit.analysis.automation import automation
from toolkit.data.labels import Classes, class_counts
from toolkit.data.split import OVERLAP_NOTES, outside_test
from toolkit.errors import InputError
from toolkit.memory import free_memory
from toolkit.methods.calibration import fit_power
from toolkit.methods.protocol import Fitted, Method, Unavailable
from toolkit.options import Recipe
from toolkit.runtime.classifier import GRAPH
from toolkit.runtime.text import composed
from toolkit.shipping.card import model_card
from toolkit.shipping.record import CARD, RECORD, ClassifierRecord, read_record
from toolkit.shipping.trials import Trial, calibrate, clusters_in, fold_trials, measure, outcomes
from toolkit.storage import (
    claim_folder,
    digest,
    digest_bytes,
    digest_files,
    files_under,
    keep_if_edited,
    read_json,
    write_json,
    write_text,
)
from toolkit.sweep.cell import fit_rows, has_learnt
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.record import MethodRecord
from toolkit.sweep.resuming import difference_from
from toolkit.sweep.variants import build_method
from toolkit.words import english, note

MARKER = "training.json"
_PROBED_TEXTS, _PROBED_CHARACTERS = 200, 200
# Without a test file, these rows are left out of the trial models alone.
_OF_TRIALS = (*OVERLAP_NOTES, "late_chosen_rows")
# These quote a file's first row, which may be a user's text and must not ship in the card.
_OF_HEADERS = ("header", "text_column")


def train_into(
    folder: Path,
    recipe: Recipe,
    inputs: Inputs,
    tested: Inputs | None,
    seed: int,
    measured: MethodRecord | None = None,
) -> None:
    """The recipe has one method and one size. A folder that holds this very model is left be.

    Trial models are scored on the test rows of `tested`, or else on the validation rows. The method
    has to be the one that a run has `measured`.
    """
    name, unrelated = recipe.methods[0], _OF_TRIALS if inputs.labelled.test is None else ()
    notes = [stored for stored in inputs.notes if stored["key"] not in ("untested", *unrelated)]
    if recipe.variant(name).estimator:
        raise InputError(f"{name} is an estimator of your own. Fit and save it with scikit-learn.")
    with claim_folder(folder, MARKER, "inputs"):
        try:
            method = build_method(recipe, name, inputs, earlier_model=measured and measured.model)
        except Unavailable as reason:
            raise InputError(english.note(reason.note)) from reason
        if measured and (difference := difference_from(measured, method)):
            raise InputError(
                f"{name} is no longer what the run has measured ({difference}). Run the recipe "
                "again with a new --out, or train with --data."
            )
        identity = method.identity.model_dump(exclude={"weights"})
        key = digest(inputs.hashes, identity, recipe.variant(name).balance, recipe.sizes, seed)
        if _files_in(folder) and read_json(folder / MARKER)["inputs"] != key:
            raise InputError(f"{folder} holds another model. Delete it, or choose another --out.")
        if (folder / RECORD).exists():
            progress.say(f"{folder} holds this model already.")
            saved = read_record(folder)
            if (current := saved.model_copy(update=_naming(recipe, inputs))) != saved:
                keep_if_edited(folder / CARD, digest_bytes(model_card(saved).encode()))
                _describe(folder, current)
            return
        for stored in (notes := [*method.notes, *notes]):
            progress.warn(english.note(stored))
        write_json(folder / MARKER, {"inputs": key})

        method.prepare()
        classifier, classes, metadata = _fit_and_calibrate(method, recipe, inputs, tested, seed)
        if not metadata.pop("learnt"):
            notes.insert(0, note("not_learnt"))
            progress.warn(english.note(notes[0]))
        if untested := metadata.pop("untested"):
            notes.append(note("untested", labels=untested))
            progress.warn(english.note(notes[-1]))
        classifier.save(folder, classes)
        tokenizer = None
        if method.spec.torch and method.spec.exports:
            from toolkit.shipping.graph import write_graph
            from toolkit.shipping.quantizing import quantize_if_close

            arguments = method.spec.name, folder, metadata["temperature"], classes.multilabel
            tokenizer = write_graph(*arguments, folder / GRAPH)
            # A graph that users can export keeps to ONNX's standard operators.
            if tokenizer and "file" in tokenizer and "onnx" not in method.spec.exports:
                quantize_if_close(folder, tokenizer, _probes(inputs), metadata["temperature"])
        files = [path for path in _files_in(folder) if path.name != CARD]
        record = ClassifierRecord(
            identity=method.identity,
            model=method.model,
            source=Path(method.source).name if Path(method.source).exists() else method.source,
            classes=list(classes.names),
            multilabel=classes.multilabel,
            **_naming(recipe, inputs),
            seed=seed,
            **metadata,
            metadata=classifier.metadata,
            notes=[stored for stored in notes if stored["key"] not in _OF_HEADERS],
            tokenizer=tokenizer,
            versions={name: version(name) for name in ("toolkit", "torch", "transformers")},
            files={path.relative_to(folder).as_posix(): digest_files(path) for path in files},
        )
        _describe(folder, record)


def _probes(inputs: Inputs) -> list[str]:
    texts = pd.concat([inputs.split.validation, inputs.split.pool])["text"][:_PROBED_TEXTS]
    return composed(text[:_PROBED_CHARACTERS] for text in texts)


def _naming(recipe: Recipe, inputs: Inputs) -> dict[str, Any]:
    """What can change about a model without any training."""
    columns = {n: list(getattr(inputs.labelled, n)) for n in ("text_column", "label_column")}
    return columns | {"label_type": inputs.labelled.label_type, "lang": recipe.lang}


def _describe(folder: Path, record: ClassifierRecord) -> None:
    write_text(folder / CARD, model_card(record))
    write_json(folder / RECORD, record.model_dump())


def _files_in(folder: Path) -> list[Path]:
    return [path for path in files_under(folder) if path.name != MARKER]


def _fit_and_calibrate(
    method: Method, recipe: Recipe, inputs: Inputs, tested: Inputs | None, seed: int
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
    if not (trials := tested and fold_trials(method, recipe, tested, seed)):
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
    power = fit_power(*outcomes(trials, temperature)) if classes.multilabel else 1.0
    if labelled.test is not None:
        trials = [Trial.of(classifier, classes, len(rows), inputs.split.test)]
    counts = class_counts(classes.numbered(rows["label"])).tolist()
    scored = Classes.of(pd.concat(trial.labels for trial in trials), classes.multilabel)
    confidence, right = outcomes(trials, temperature)
    confidence = confidence**power
    metadata: dict[str, Any] = {
        "n_train": len(rows),
        "class_rows": counts,
        "temperature": temperature,
        "confidence_power": power,
        "automation": automation(confidence, right, clusters_in(trials)),
        "held_out": measure(trials, confidence, right, test=labelled.test is not None),
        "untested": sorted({*classes.names} - {*scored.names}),
        "learnt": has_learnt(classifier, rows, classes),
    }
    return classifier, classes, metadata
