"""How good a shipped model is, and how sure it may be, from rows that trial models did not see."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolkit import progress
from toolkit.analysis.estimate import Point, level_of
from toolkit.analysis.scores import score_labels
from toolkit.arrays import Integers, Scores
from toolkit.data.labels import Classes
from toolkit.data.sides import clusters_of
from toolkit.data.split import FEWEST_TEST_ROWS
from toolkit.errors import InputError
from toolkit.memory import free_memory
from toolkit.methods.calibration import calibration_error, fit_temperature
from toolkit.methods.protocol import Method
from toolkit.options import Recipe
from toolkit.runtime.classifier import Scorer
from toolkit.runtime.decisions import confidence_of
from toolkit.shipping.record import HeldOut
from toolkit.sweep.cell import finite_scores, fit_rows
from toolkit.sweep.inputs import Frames, Inputs, split_inputs
from toolkit.sweep.variants import build_method


@dataclass(frozen=True)
class Trial:
    """One model's scores for rows that it has not learnt from."""

    classes: Classes
    n_train: int
    rows: pd.DataFrame
    scores: Scores

    @property
    def labels(self) -> pd.Series:
        return self.rows["label"]

    @classmethod
    def of(cls, scorer: Scorer, classes: Classes, n_train: int, rows: pd.DataFrame) -> Self:
        return cls(classes, n_train, rows, finite_scores(scorer, rows["text"]))


def folded_if_few(recipe: Recipe, frames: Frames, inputs: Inputs) -> Inputs | None:
    """Folds for a small data set, or None to use one split."""
    if len(inputs.split.validation) >= 2 * FEWEST_TEST_ROWS or inputs.labelled.test is not None:
        return None
    with suppress(InputError):  # there are too few rows to spare a test set as well
        if (folded := split_inputs(recipe, frames, inputs.labelled)).folds[1:]:
            return folded
    return None


def fold_trials(method: Method, recipe: Recipe, folded: Inputs, seed: int) -> list[Trial]:
    size, trials = recipe.sizes[0], []
    progress.say(
        f"Scoring {method.model} on held-out rows, with {len(folded.folds)} trial model(s)"
    )
    for number, fold in enumerate(folded.folds):
        own = build_method(recipe, recipe.methods[0], folded, number, earlier_model=method.model)
        own.prepare()
        pool = pd.concat([fold.split.pool, fold.split.validation], ignore_index=True)
        rows = replace(fold.draws, pool=pool)(size, seed)
        classes = Classes.of(rows["label"], fold.split.classes.multilabel)
        balanced = fold.draws.is_balanced(size, recipe.variant(recipe.methods[0]).balance)
        fitted = fit_rows(own, rows, classes, seed, balanced=balanced)
        trials.append(Trial.of(fitted, classes, len(rows), fold.split.test))
        large = fitted.metadata["steps"] > 0
        del own, fitted
        if large:
            free_memory()
    return trials


def calibrate(trials: Sequence[Trial]) -> float:
    """One temperature for all. A class that a trial has never seen cannot speak for it."""
    names = pd.Index(sorted({name for trial in trials for name in trial.classes.names}))
    classes = Classes(list(names), trials[0].classes.multilabel)
    scores, labels = [], []
    for trial in trials:
        own = trial.classes.numbered(trial.labels)
        known = own.reshape(len(own), -1).min(1) >= 0
        wide = np.full((len(own), len(names)), trial.scores.min())
        wide[:, names.get_indexer(trial.classes.names)] = trial.scores
        scores.append(wide[known])
        labels.append(classes.numbered(trial.labels[known]))
    return fit_temperature(np.concatenate(scores), np.concatenate(labels))


def clusters_in(trials: Sequence[Trial]) -> Integers:
    return clusters_of(pd.concat(trial.rows for trial in trials))


def measure(
    trials: Sequence[Trial], confidence: Scores, right: NDArray[np.bool_], *, test: bool
) -> HeldOut:
    """Each score with its 95% interval, over the trials' rows together."""
    labels = np.concatenate([trial.labels.to_numpy(object) for trial in trials])
    predicted = np.concatenate([trial.classes.predicted(trial.scores) for trial in trials])
    n_train = round(sum(trial.n_train for trial in trials) / len(trials))
    levels, clusters = {}, clusters_in(trials)
    for metric in ("accuracy", "macro_f1", "micro_f1"):
        scored = score_labels(labels, predicted, trials[0].classes.multilabel, metric)
        levels[metric] = level_of(Point(n_train, n_train, {0: scored.clustered(clusters)}))
    return HeldOut(
        n_train=n_train,
        rows=len(labels),
        folds=len(trials),
        test=test,
        scores={metric: level.value for metric, level in levels.items()},
        intervals={metric: (level.low, level.high) for metric, level in levels.items()},
        calibration_error=calibration_error(confidence, right),
    )


def outcomes(trials: Sequence[Trial], temperature: float) -> tuple[Scores, NDArray[np.bool_]]:
    """Each row's confidence, and whether its prediction is right."""
    confidence = np.concatenate(
        [confidence_of(t.scores / temperature, t.classes.multilabel) for t in trials]
    )
    right = [
        trial.classes.predicted(trial.scores) == trial.labels.to_numpy(object) for trial in trials
    ]
    return confidence, np.concatenate(right)
