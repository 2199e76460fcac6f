"""One method at one size and seed."""

import time
from typing import Any

import numpy as np
import pandas as pd

from toolkit.arrays import Scores
from toolkit.data.labels import Classes, as_marks, class_counts, margins_of
from toolkit.errors import FailedToTrain
from toolkit.methods.calibration import fit_temperature
from toolkit.methods.protocol import Examples, Fitted, Method
from toolkit.runtime.classifier import Scorer
from toolkit.runtime.decisions import confidence_of
from toolkit.runtime.text import composed
from toolkit.sweep.folder import Cell, Outcome
from toolkit.sweep.inputs import Fold
from toolkit.sweep.reuse import Reuse

TRAINING_ROWS_SCORED = 500
LEAST_INFORMEDNESS = 0.05


def fit_rows(
    method: Method,
    rows: pd.DataFrame,
    classes: Classes,
    seed: int,
    *,
    balanced: bool = False,
    reuse: Reuse | None = None,
) -> Fitted:
    texts, labels = composed(rows["text"]), classes.numbered(rows["label"])
    examples = Examples(texts, labels, balanced)
    return reuse.fit(method, examples, seed) if reuse else method.fit(examples, seed)


def finite_scores(scorer: Scorer, texts: Any) -> Scores:
    scores = scorer.scores(composed(texts))
    if not np.isfinite(scores).all():
        raise FloatingPointError("training diverged, and the scores are not finite")
    return scores


def run_cell(
    cell: Cell, method: Method, fold: Fold, drawn: pd.DataFrame, *, balanced: bool, reuse: Reuse
) -> Outcome:
    split = fold.split
    classes, multilabel = split.classes, split.classes.multilabel
    if not multilabel and len(classes := Classes.of(drawn["label"], False)) < 2:
        raise FailedToTrain("The chosen rows have only one class. Try a larger size.")
    started = time.perf_counter()
    classifier = fit_rows(method, drawn, classes, cell.seed, balanced=balanced, reuse=reuse)
    trained = time.perf_counter()
    scores = finite_scores(classifier, [*split.validation["text"], *split.test["text"]])
    finished = time.perf_counter()
    # A method's cost is what it would take on its own.
    training, scoring = (
        trained - started + reuse.saved_training,
        finished - trained + reuse.saved_scoring,
    )

    held_out = len(split.validation)
    validation, test = np.split(classes.predicted(scores), [held_out])
    learnt, recalled = _recall(classifier, drawn, classes)
    if _informedness(learnt["label"], recalled, classes) < LEAST_INFORMEDNESS:
        raise FailedToTrain(
            "The model did no better than chance on its own training rows, so it has no score. "
            "Check its settings, and look for equal texts with different labels."
        )
    result = {
        "n_train": len(drawn),
        **dict.fromkeys(("accuracy", "macro_f1")),  # the order of the columns is a contract
        "seconds": round(finished - started, 3),
        **metrics(split.test["label"], test, multilabel),
        "train_seconds": round(training, 3),
        "texts_per_second": round(len(scores) / scoring, 1),
        **metrics(split.validation["label"], validation, multilabel, prefix="validation_"),
        **metrics(learnt["label"], recalled, multilabel, prefix="train_"),
        **classifier.metadata,
    }
    margins = margins_of(scores[held_out:].astype(float), multilabel).round(2)
    predictions = pd.DataFrame({"prediction": test, "margin": margins})
    labels = classes.numbered(split.validation["label"])
    known = labels.reshape(held_out, -1).min(1) >= 0
    temperature = fit_temperature(scores[:held_out][known], labels[known]) if known.any() else 1
    predictions["confidence"] = confidence_of(scores[held_out:] / temperature, multilabel).round(4)
    shuffled = split.validation["text"].sample(frac=1, random_state=0)
    return Outcome(result, predictions, classifier.details(composed(shuffled)))


def has_learnt(scorer: Scorer, rows: pd.DataFrame, classes: Classes) -> bool:
    learnt, recalled = _recall(scorer, rows, classes)
    return _informedness(learnt["label"], recalled, classes) >= LEAST_INFORMEDNESS


def _recall(scorer: Scorer, rows: pd.DataFrame, classes: Classes) -> tuple[pd.DataFrame, Any]:
    """A sample of the training rows, and the predictions for them."""
    learnt = rows.sample(min(len(rows), TRAINING_ROWS_SCORED), random_state=0)
    return learnt, classes.predicted(finite_scores(scorer, learnt["text"]))


def _informedness(labels: pd.Series, predicted: Any, classes: Classes) -> float:
    """Recall less the false positive rate, over the classes: 0 for a guess, and 1 at best."""
    truth, given = (as_marks(classes.numbered(one), len(classes)) for one in (labels, predicted))
    told = truth.any(0) & ~truth.all(0)
    truth, given = truth[:, told], given[:, told]
    rates = given.mean(0, where=truth) - given.mean(0, where=~truth)
    return float(rates.mean()) if told.any() else 1.0


def metrics(
    labels: pd.Series, predicted: Any, multilabel: bool, prefix: str = ""
) -> dict[str, float]:
    classes = Classes.of(pd.Series([*labels.unique(), *set(predicted)]), multilabel)
    truth, given = classes.numbered(labels), classes.numbered(predicted)
    right = (truth == given).reshape(len(truth), -1).all(1)
    counted = (truth * given if multilabel else truth[right], truth, given)
    hits, actual, claimed = (class_counts(numbers, len(classes)) for numbers in counted)
    # Over the classes that have rows. scikit-learn's default adds any other that gets predicted,
    # so one stray prediction would change the denominator and cost up to a third of the score.
    present = actual > 0
    scores = {
        "accuracy": right.mean(),
        "macro_f1": np.mean(2 * hits[present] / (actual + claimed)[present]),
        "micro_f1": 2 * hits.sum() / (actual + claimed).sum(),
    }
    return {f"{prefix}{name}": float(score) for name, score in scores.items()}
