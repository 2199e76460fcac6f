"""toolkit train: one cell, on all the labels, saved."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from scipy.special import softmax

from toolkit import progress
from toolkit.data.draws import draw
from toolkit.errors import InputError
from toolkit.methods import create_method
from toolkit.methods.protocol import Classifier, Method, Setup, Unavailable
from toolkit.shipping.calibration import calibration_error, fit_temperature
from toolkit.shipping.card import model_card
from toolkit.shipping.model import CARD, FORMAT, RECORD
from toolkit.storage import claim_folder, digest, digest_files, read_json, write_json, write_text
from toolkit.sweep.cell import finite_scores, fit_rows, metrics
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.recipe import Recipe
from toolkit.training.runtime import free_memory, select_runtime
from toolkit.words import english

MARKER = "training.json"


def train_into(folder: Path, recipe: Recipe, inputs: Inputs, seed: int) -> None:
    """The recipe has one method and one size. A folder that holds this very model is left be."""
    runtime = select_runtime(recipe.device)
    setup = Setup(runtime, inputs.unlabeled, recipe.lm, recipe.baseline, recipe.epochs)
    with claim_folder(folder, MARKER):
        try:
            method = create_method(recipe.methods[0], setup)
        except Unavailable as reason:
            raise InputError(english.note(reason.note)) from reason
        key = digest(inputs.hashes, method.fingerprint, recipe.sizes, recipe.epochs, seed)
        if _files_in(folder) and read_json(folder / MARKER) != {"inputs": key}:
            raise InputError(f"{folder} holds another model. Delete it, or choose another --out.")
        if (folder / RECORD).exists():
            progress.say(f"{folder} holds this model already.")
            return
        for stored in [*method.notes, *inputs.notes]:
            progress.warn(english.note(stored))
        write_json(folder / MARKER, {"inputs": key})

        method.prepare()
        classifier, facts = _fit_and_calibrate(method, recipe, inputs, seed)
        classifier.save(folder, inputs.split.classes)
        record = {
            "format": FORMAT,
            "method": recipe.methods[0],
            "model": method.model,
            "source": Path(method.source).name if Path(method.source).exists() else method.source,
            "classes": inputs.split.classes,
            "text_column": inputs.text_column,
            "seed": seed,
            **facts,
            **classifier.facts,
            "notes": [*method.notes, *inputs.notes],
            "versions": {name: version(name) for name in ("toolkit", "torch", "transformers")},
            "files": {
                path.name: digest_files(path) for path in _files_in(folder) if path.name != CARD
            },
        }
        write_text(folder / CARD, model_card(record))
        write_json(folder / RECORD, record)


def _files_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.name != MARKER)


def _fit_and_calibrate(
    method: Method, recipe: Recipe, inputs: Inputs, seed: int
) -> tuple[Classifier, dict[str, Any]]:
    """Confidence is calibrated on rows held out of a trial model, since the final one has none."""
    split, size = inputs.split, recipe.sizes[0]
    classes, held_out = pd.Index(split.classes), split.validation
    trial_rows = draw(split.pool, size, seed)
    progress.say(
        f"Training {method.model} on {len(trial_rows):,} rows, to test on {len(held_out):,}"
    )
    classifier = fit_rows(method, trial_rows, classes, seed)
    scores, labels = (
        finite_scores(classifier, held_out["text"]),
        classes.get_indexer(held_out["label"]),
    )
    temperature = fit_temperature(scores, labels)
    trial = {
        "n_train": len(trial_rows),
        "rows": len(held_out),
        **metrics(held_out["label"], classes.to_numpy()[scores.argmax(1)]),
        "calibration_error": calibration_error(softmax(scores / temperature, axis=1), labels),
    }

    rows = draw(pd.concat([split.pool, held_out], ignore_index=True), size, seed)
    if len(rows) > len(trial_rows):
        del classifier
        free_memory()
        progress.say(f"Training {method.model} on all {len(rows):,} rows")
        classifier = fit_rows(method, rows, classes, seed)
        finite_scores(classifier, held_out["text"][:8])
    counts = rows["label"].value_counts().reindex(classes).tolist()
    facts = {"n_train": len(rows), "class_rows": counts, "temperature": temperature}
    return classifier, facts | {"held_out": trial}
