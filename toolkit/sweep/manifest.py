"""run.json: what a run rests on, and the check that keeps two experiments out of one folder."""

import platform
from collections.abc import Mapping
from importlib.metadata import version
from typing import Any

from toolkit.errors import InputError
from toolkit.methods.protocol import Method
from toolkit.sweep.folder import MANIFEST, Run
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.recipe import Recipe

_PACKAGES = ("toolkit", "torch", "fastai", "transformers", "sentencepiece", "scikit-learn")
_HASHED = {
    "data": "other --data",
    "test": "another --test",
    "split": "another split",
    "unlabeled": "other --unlabeled text",
}


def earlier_methods(run: Run, recipe: Recipe, inputs: Inputs) -> dict[str, Any]:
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
    run: Run, earlier: Mapping[str, Any], methods: Mapping[str, Method]
) -> dict[str, Any]:
    records = dict(earlier)
    for name, method in methods.items():
        record = {key: getattr(method, key) for key in ("model", "source", "fingerprint", "notes")}
        recorded = records.setdefault(name, record)
        if recorded["model"] != method.model:
            raise _refusal(run, f"{recorded['model']} as {name}, not {method.model}")
        if recorded["fingerprint"] != method.fingerprint:
            raise _refusal(run, f"other weights or settings for {name}")
    return records


def describe_inputs(recipe: Recipe, inputs: Inputs) -> dict[str, Any]:
    counts = {part: rows["label"].value_counts() for part, rows in inputs.split.parts.items()}
    labels = sorted({label for part in counts.values() for label in part.index})
    return {
        "recipe": recipe.model_dump(),
        "hashes": inputs.hashes,
        "classes": {
            label: {part: int(count.get(label, 0)) for part, count in counts.items()}
            for label in labels
        },
        "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
    }


def _refusal(run: Run, difference: str) -> InputError:
    return InputError(
        f"{run.folder} holds results made with {difference}. "
        "Repeat the earlier settings, or choose another --out."
    )
