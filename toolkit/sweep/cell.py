"""One method at one size and seed."""

import time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, f1_score

from toolkit.data.split import Split
from toolkit.methods.protocol import Examples, Method
from toolkit.sweep.folder import Cell
from toolkit.sweep.inputs import composed


def run_cell(
    cell: Cell, method: Method, drawn: pd.DataFrame, split: Split
) -> tuple[dict[str, Any], pd.DataFrame]:
    """The cell's row of results.csv, and the test set with its predictions."""
    classes = pd.Index(split.classes)
    started = time.perf_counter()
    examples = Examples(composed(drawn["text"]), classes.get_indexer(drawn["label"]))
    classifier = method.fit(examples, cell.seed)
    trained = time.perf_counter()
    scores = classifier.scores(composed([*split.validation["text"], *split.test["text"]]))
    if not np.isfinite(scores).all():
        raise FloatingPointError(f"{cell.name} diverged: its scores are not finite")
    validation, test = np.split(classes.to_numpy()[scores.argmax(1)], [len(split.validation)])
    finished = time.perf_counter()

    result = {
        "method": cell.method,
        "model": method.model,
        "size": cell.size,
        "seed": cell.seed,
        "n_train": len(drawn),
        **_metrics(split.test["label"], test),
        "seconds": round(finished - started, 3),
        "train_seconds": round(trained - started, 3),
        **_metrics(split.validation["label"], validation, prefix="validation_"),
        **classifier.facts,
    }
    return result, split.test.assign(prediction=test)


def _metrics(labels: pd.Series, predicted: Any, prefix: str = "") -> dict[str, float]:
    # Over the classes that have rows. scikit-learn's default adds any other that gets predicted,
    # so one stray prediction would change the denominator and cost up to a third of the score.
    macro_f1 = f1_score(labels, predicted, labels=labels.unique(), average="macro", zero_division=0)
    return {
        f"{prefix}accuracy": accuracy_score(labels, predicted),
        f"{prefix}macro_f1": macro_f1,
    }
