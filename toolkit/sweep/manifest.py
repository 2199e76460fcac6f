"""run.json: what a run rests on, and the check that keeps two experiments out of one folder."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolkit.data.labels import each_label
from toolkit.errors import InputError
from toolkit.storage import digest
from toolkit.sweep.folder import MANIFEST, RunFolder
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.recipe import Recipe
from toolkit.words import Note

if TYPE_CHECKING:
    from toolkit.methods.protocol import Method

_PACKAGES = ("toolkit", "torch", "fastai", "transformers", "sentencepiece", "scikit-learn")
_HASHED = {
    "data": "other --data",
    "split": "other --folds, --time-column, --group-column or --labels",
    "test": "another --test",
    "pool": "another split",
    "draws": "other --draws",
    "unlabeled": "other --unlabeled text",
}


def earlier_methods(run: RunFolder, recipe: Recipe, inputs: Inputs) -> dict[str, Any]:
    """The records of the methods that have results here, which must be for these inputs."""
    if not (run.folder / MANIFEST).exists():
        return {}
    manifest, finished = run.manifest, {cell.method for cell in run.finished_cells()}
    if not finished:
        return {}
    for name, difference in _HASHED.items():
        if manifest["hashes"][name] != inputs.hashes[name]:
            raise _refusal(run, difference)
    if (epochs := manifest["recipe"]["epochs"]) != recipe.epochs:
        raise _refusal(run, f"--epochs {epochs}" if epochs else "no --epochs")
    return {name: record for name, record in manifest["methods"].items() if name in finished}


def method_records(
    run: RunFolder, recipe: Recipe, earlier: Mapping[str, Any], methods: "Mapping[str, Method]"
) -> dict[str, Any]:
    records = dict(earlier)
    for name, method in methods.items():
        record = {key: getattr(method, key) for key in ("model", "source", "fingerprint", "notes")}
        recorded = records.setdefault(name, {"method": recipe.variant(name).method} | record)
        if recorded["model"] != method.model:
            raise _refusal(run, f"{recorded['model']} as {name}, not {method.model}")
        if recorded["fingerprint"] != method.fingerprint:
            raise _refusal(run, f"other weights or settings for {name}")
        records[name] = recorded | {"asked": _asked(recipe, name)}
    # Tables and charts know a curve by its model alone.
    for name, record in records.items():
        if (first := next(n for n in records if records[n]["model"] == record["model"])) != name:
            raise InputError(f"{first} and {name} are both {record['model']}. Leave one out.")
    return records


def asked_alike(earlier: Mapping[str, Any], recipe: Recipe, name: str) -> bool:
    """Whether the method's weights are named as before, and their files have not been touched."""
    return name in earlier and earlier[name].get("asked") == _asked(recipe, name)


def _asked(recipe: Recipe, name: str) -> str:
    variant = recipe.variant(name)
    paths = [Path(given) for given in (variant.lm, variant.baseline, variant.vectors) if given]
    files = sorted(file for path in paths for file in (path, *path.glob("*.*")) if file.is_file())
    return digest(
        variant.model_dump(), [(path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    )


def is_current(run: RunFolder, record: Mapping[str, Any]) -> bool:
    """Whether run.json says this already, and the files made from the cells are up to date."""
    stored = run.manifest
    if any(stored.get(key) != value for key, value in record.items() if key != "versions"):
        return False
    made = [run.report, run.folder / "results.csv"]
    sources = [run.folder / name for name in (MANIFEST, "cells", "predictions", "split/test.csv")]
    if not all(path.exists() for path in [*made, *sources]):
        return False
    return min(p.stat().st_mtime_ns for p in made) >= max(p.stat().st_mtime_ns for p in sources)


def warnings_of(record: Mapping[str, Any]) -> list[Note]:
    """What is missing from the comparison, or is not what was asked for."""
    notes = [*record["missing"], *(n for m in record["methods"].values() for n in m["notes"])]
    return [stored for number, stored in enumerate(notes) if stored not in notes[:number]]


def describe_inputs(recipe: Recipe, inputs: Inputs) -> dict[str, Any]:
    multiple, parts = inputs.split.classes.multiple, inputs.split.parts | {"test": inputs.tested}
    counts = {
        name: each_label(rows["label"], multiple).value_counts() for name, rows in parts.items()
    }
    labels = sorted({label for part in counts.values() for label in part.index})
    return {
        "recipe": recipe.model_dump(),
        "hashes": inputs.hashes,
        "multiple": multiple,
        "equal_priors": inputs.folds[0].draws.equal_priors,
        "test_unit": inputs.labelled.test_unit,
        "rows": {name: len(rows) for name, rows in parts.items()},
        "classes": {
            label: {part: int(count.get(label, 0)) for part, count in counts.items()}
            for label in labels
        },
        "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
    }


def _refusal(run: RunFolder, difference: str) -> InputError:
    return InputError(
        f"{run.folder} holds results made with {difference}. "
        "Repeat the earlier settings, or choose another --out."
    )
