"""What a run folder keeps of its inputs: the split, its counts and the libraries' versions."""

import platform
from importlib.metadata import version
from typing import Any

import pandas as pd

from toolkit.data.labels import each_label
from toolkit.data.split import outside_test
from toolkit.sweep.folder import GROUPS, ROW, RunFolder
from toolkit.sweep.inputs import Inputs

_OF_THE_DATA = ("test_unit", "text_column", "label_column", "label_type")
_PACKAGES = ("toolkit", "torch", "fastai", "transformers", "sentencepiece", "scikit-learn")


def described(inputs: Inputs) -> dict[str, Any]:
    multilabel, parts = (
        inputs.split.classes.multilabel,
        inputs.split.parts | {"test": inputs.tested},
    )
    counts = {
        name: each_label(rows["label"], multilabel).value_counts() for name, rows in parts.items()
    }
    labels = sorted({label for part in counts.values() for label in part.index})
    return {
        "hashes": inputs.hashes,
        "multilabel": multilabel,
        "equal_priors": inputs.folds[0].draws.equal_priors,
        **{name: getattr(inputs.labelled, name) for name in _OF_THE_DATA},
        "labels": len(inputs.labelled.rows),
        "rows": {name: len(rows) for name, rows in parts.items()},
        "classes": {
            label: {part: int(count.get(label, 0)) for part, count in counts.items()}
            for label in labels
        },
        "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
    }


def save_split(inputs: Inputs, run: RunFolder, source: str) -> None:
    for name in inputs.split.parts:
        run.save_table(f"split/{name}", inputs.joined(name).filter(["text", "label", "fold"]))
    # Without the pool's own texts, which stand first wherever they are read.
    skipped = [len(fold.split.pool) * (source == "pool") for fold in inputs.folds]
    more = [
        pd.DataFrame({"text": (fold.unlabeled or [])[skipped[n] :], "fold": n})
        for n, fold in enumerate(inputs.folds)
    ]
    if any(map(len, more)):
        run.save_table("split/unlabeled", pd.concat(more))
    if len(unused := _left_out(inputs)):
        run.save_table("split/unused", unused)
    else:
        (run.folder / "split" / "unused.csv").unlink(missing_ok=True)
    for part, name in GROUPS.items():
        if "group" in (rows := inputs.joined(part)):
            run.save_table(name, rows[ROW].assign(group=rows["group"].factorize()[0]))
    if "place" in (tested := inputs.tested):
        run.save_table("split/places", tested[["text", "label", "place"]])


def _left_out(inputs: Inputs) -> pd.DataFrame:
    """The labelled rows that are in no part of the first fold. A shipped model learns from them."""
    split, labelled = inputs.split, inputs.labelled
    used = pd.concat([split.pool, split.validation, *[split.test] * (labelled.test is None)])
    return outside_test(labelled).drop(used.index, errors="ignore")[ROW]
