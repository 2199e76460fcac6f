"""One method at one size and seed."""

import time
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, f1_score

from toolkit.data.draws import draw
from toolkit.data.labelled import composed
from toolkit.data.split import Split
from toolkit.methods.protocol import Classifier, Examples, Method, Scorer, Scores
from toolkit.sweep.folder import Cell, Outcome

_TRAINING_ROWS_SCORED = 500


def fit_rows(method: Method, rows: pd.DataFrame, classes: pd.Index, seed: int) -> Classifier:
    return method.fit(Examples(composed(rows["text"]), classes.get_indexer(rows["label"])), seed)


def finite_scores(scorer: Scorer, texts: Any) -> Scores:
    scores = scorer.scores(composed(texts))
    if not np.isfinite(scores).all():
        raise FloatingPointError("training diverged, and the scores are not finite")
    return scores


def run_cell(cell: Cell, method: Method, split: Split) -> Outcome:
    classes, drawn = pd.Index(split.classes), draw(split.pool, cell.size, cell.seed)
    started = time.perf_counter()
    classifier = fit_rows(method, drawn, classes, cell.seed)
    trained = time.perf_counter()
    scores = finite_scores(classifier, [*split.validation["text"], *split.test["text"]])
    finished = time.perf_counter()

    names, held_out = classes.to_numpy(), len(split.validation)
    validation, test = np.split(names[scores.argmax(1)], [held_out])
    learnt = drawn.sample(min(len(drawn), _TRAINING_ROWS_SCORED), random_state=0)
    recalled = names[finite_scores(classifier, learnt["text"]).argmax(1)]
    result = {
        "n_train": len(drawn),
        **metrics(split.test["label"], test),
        "seconds": round(finished - started, 3),
        "train_seconds": round(trained - started, 3),
        "texts_per_second": round(len(scores) / (finished - trained), 1),
        **metrics(split.validation["label"], validation, prefix="validation_"),
        **metrics(learnt["label"], recalled, prefix="train_"),
        **classifier.facts,
    }
    best_two = np.partition(scores[held_out:], -2, axis=1)[:, -2:].astype(float)
    predictions = pd.DataFrame({"prediction": test, "margin": np.diff(best_two)[:, 0].round(2)})
    shuffled = split.validation["text"].sample(frac=1, random_state=0)
    return Outcome(result, predictions, classifier.details(composed(shuffled)))


def metrics(labels: pd.Series, predicted: Any, prefix: str = "") -> dict[str, float]:
    # Over the classes that have rows. scikit-learn's default adds any other that gets predicted,
    # so one stray prediction would change the denominator and cost up to a third of the score.
    truth, present = labels.to_numpy(object), labels.unique().tolist()
    macro_f1 = f1_score(truth, predicted, labels=present, average="macro", zero_division=0)
    return {f"{prefix}accuracy": accuracy_score(truth, predicted), f"{prefix}macro_f1": macro_f1}
