"""toolkit train: one cell, on all the labels, saved."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from toolkit import progress
from toolkit.data.labels import Classes, class_counts, gini
from toolkit.errors import InputError
from toolkit.methods import OWN_TRAINING
from toolkit.methods.protocol import Classifier, Method, Unavailable
from toolkit.shipping.calibration import calibration_error, confidence_of, fit_temperature
from toolkit.shipping.card import model_card
from toolkit.shipping.model import CARD, FORMAT, RECORD
from toolkit.storage import (
    claim_folder,
    digest,
    digest_files,
    files_under,
    read_json,
    write_json,
    write_text,
)
from toolkit.sweep.cell import finite_scores, fit_rows, metrics
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.recipe import Recipe
from toolkit.sweep.variants import build_method
from toolkit.training.runtime import free_memory, select_runtime
from toolkit.words import english, note

MARKER = "training.json"
MOST_PLAIN_GINI, REMEDY = 0.3, "sab"


def train_into(folder: Path, recipe: Recipe, inputs: Inputs, seed: int) -> None:
    """The recipe has one method and one size. A folder that holds this very model is left be."""
    runtime, name, notes = select_runtime(recipe.device), recipe.methods[0], list(inputs.notes)
    variant, fold = recipe.variant(name), inputs.folds[0]
    drawn = fold.split.classes.numbered(fold.draws(recipe.sizes[0], seed)["label"])
    inequality = gini(class_counts(drawn))
    if (
        variant.balance is None
        and variant.method not in OWN_TRAINING
        and inequality > MOST_PLAIN_GINI
    ):
        recipe = recipe.model_copy(update={"balance": REMEDY})
        notes.append(note("balanced_training", gini=inequality, balance=REMEDY))
    with claim_folder(folder, MARKER):
        try:
            method = build_method(recipe, name, inputs, runtime)
        except Unavailable as reason:
            raise InputError(english.note(reason.note)) from reason
        key = digest(inputs.hashes, method.fingerprint, recipe.sizes, seed)
        if _files_in(folder) and read_json(folder / MARKER) != {"inputs": key}:
            raise InputError(f"{folder} holds another model. Delete it, or choose another --out.")
        if (folder / RECORD).exists():
            progress.say(f"{folder} holds this model already.")
            return
        for stored in (notes := [*method.notes, *notes]):
            progress.warn(english.note(stored))
        write_json(folder / MARKER, {"inputs": key})

        method.prepare()
        classifier, classes, facts = _fit_and_calibrate(method, recipe, inputs, seed)
        classifier.save(folder, classes)
        record = {
            "format": FORMAT,
            "method": variant.method,
            "model": method.model,
            "source": Path(method.source).name if Path(method.source).exists() else method.source,
            "classes": classes.names,
            "multiple": classes.multiple,
            "text_column": inputs.text_column,
            "seed": seed,
            **facts,
            **classifier.facts,
            "notes": notes,
            "versions": {name: version(name) for name in ("toolkit", "torch", "transformers")},
            "files": {
                path.relative_to(folder).as_posix(): digest_files(path)
                for path in _files_in(folder)
                if path.name != CARD
            },
        }
        write_text(folder / CARD, model_card(record))
        write_json(folder / RECORD, record)


def _files_in(folder: Path) -> list[Path]:
    return [path for path in files_under(folder) if path.name != MARKER]


def _fit_and_calibrate(
    method: Method, recipe: Recipe, inputs: Inputs, seed: int
) -> tuple[Classifier, Classes, dict[str, Any]]:
    """Confidence is calibrated on rows held out of a trial model, since the final one has none."""
    split, size = inputs.split, recipe.sizes[0]
    classes, held_out, draws = split.classes, split.validation, inputs.folds[0].draws
    trial_rows = draws(size, seed)
    progress.say(
        f"Training {method.model} on {len(trial_rows):,} rows, to test on {len(held_out):,}"
    )
    classifier = fit_rows(method, trial_rows, classes, seed)
    scores = finite_scores(classifier, held_out["text"])
    labels = classes.numbered(held_out["label"])
    known = labels.reshape(len(labels), -1).min(1) >= 0  # the latest rows may bring a new class
    temperature = fit_temperature(scores[known], labels[known])
    predicted, confidence = classes.predicted(scores), confidence_of(scores / temperature, classes)
    trial = {
        "n_train": len(trial_rows),
        "rows": len(held_out),
        **metrics(held_out["label"], predicted, classes.multiple),
        "calibration_error": calibration_error(
            confidence, predicted == held_out["label"].to_numpy()
        ),
    }

    rows = replace(draws, pool=inputs.rows)(size, seed)
    if len(rows) > len(trial_rows):
        classes = Classes.of(inputs.rows["label"], classes.multiple)
        del classifier
        free_memory()
        progress.say(f"Training {method.model} on all {len(rows):,} rows")
        classifier = fit_rows(method, rows, classes, seed)
        finite_scores(classifier, held_out["text"][:8])
    else:
        rows = trial_rows
    counts = class_counts(classes.numbered(rows["label"])).tolist()
    facts = {"n_train": len(rows), "class_rows": counts, "temperature": temperature}
    return classifier, classes, facts | {"held_out": trial}
