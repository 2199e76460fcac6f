"""What the labels have bought so far, judged on rows that no model has chosen."""

import math
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from toolkit.active.quick_model import QuickModel, out_of_fold
from toolkit.analysis.advice import DIMINISHING
from toolkit.analysis.estimate import Estimate, Point, combine, difference, level_of
from toolkit.analysis.scores import score_labels
from toolkit.data.labels import class_counts, strays
from toolkit.data.near_copies import mixed
from toolkit.data.split import undisputed
from toolkit.labelling.project import Project
from toolkit.ngrams.ridge import Matrix
from toolkit.report import numbers
from toolkit.runtime.decisions import chosen
from toolkit.words import english

FEWEST_SCORED, FEWEST_TO_STOP, ROWS_A_CLASS_FOR_F1 = 10, 30, 10
WORTHWHILE = 0.015  # a gain in accuracy or macro-F1, for twice the labels
_FOLDS, _HALVES, _TEXTS_COMPARED = 5, 3, 5000


@dataclass(frozen=True)
class Progress:
    labels: int
    scored: int  # the random rows behind the estimates
    accuracy: Estimate
    macro_f1: Estimate | None  # only with enough rows of each class
    last_round: int
    last_gain: Estimate | None
    next_round: int
    next_gain: Estimate | None
    enough: bool  # more labels will not pay
    sampled: bool  # random rows stand for the last round

    def sentences(self) -> list[str]:
        level, gain = partial(numbers.level, english), partial(numbers.gain, english)
        f1 = f" Its macro-F1 is {level(self.macro_f1)}." if self.macro_f1 else ""
        lines = [
            f"With {self.labels:,} labels, a quick model's accuracy is {level(self.accuracy)}, on "
            f"{self.scored:,} rows that were drawn at random.{f1}"
        ]
        if self.last_gain:
            earlier, added = self.labels - self.last_round, gain(self.last_gain)
            lines.append(
                f"Going from a random {earlier:,} of these labels to all of them adds {added}."
                if self.sampled
                else f"Going from {earlier:,} to {self.labels:,} labels added {added}."
            )
        if self.next_gain:
            lines.append(f"The next {self.next_round:,} should add {gain(self.next_gain)}.")
        if self.enough:
            lines.append(
                "More labels will not help: twice as many would add less than "
                f"{100 * WORTHWHILE:g} points."
            )
        return lines


def scorable(project: Project) -> np.ndarray:
    known = project.known
    fair = undisputed(known[known["held_out"] & ~known["chosen"].astype(bool)])
    return np.asarray(known.index.isin(fair.index))


def held_out_scores(project: Project, learnt: np.ndarray | None = None) -> Matrix:
    """For the scorable rows, each from a model that has learnt from neither it nor its group."""
    known, scored = project.known, scorable(project)
    folds = np.where(
        known["held_out"], (_FOLDS * mixed(known["unit"].to_numpy(), 2)).astype(int), -1
    )
    labels, classes = project.classes.numbered(known["label"]), len(project.classes)
    scores = out_of_fold(project.features, known["row"].to_numpy(), labels, classes, folds, learnt)
    return np.asarray(scores[scored])


def measure(project: Project, count: int) -> Progress | None:
    known, classes = project.known, project.classes
    if len(classes) < 2 or (scored := scorable(project)).sum() < FEWEST_SCORED:
        return None

    units = known["unit"][scored].to_numpy()

    def point(subsets: list[np.ndarray], metric: str = "accuracy") -> Point:
        predictions = (classes.predicted(held_out_scores(project, kept)) for kept in subsets)
        scores = [
            score_labels(known["label"][scored], one, classes.multilabel, metric).clustered(units)
            for one in predictions
        ]
        rows = int(subsets[0].sum())
        return Point(rows, rows, dict(enumerate(scores * (_HALVES // len(scores)))))

    everything, rng = np.ones(len(known), bool), np.random.default_rng(0)
    halves = [rng.permutation(len(known)) % 2 == 0 for _ in range(_HALVES)]
    rounds = [n for n in known["file"].unique() if not project.labelled.layouts[n].audited]
    before = (known["file"] != max(rounds, default=-1)).to_numpy()
    if sampled := before.all() or not before.any():  # the files do not show their rounds
        before = rng.permutation(len(known)) >= min(count, len(known) // 2)
    now, half = point([everything]), point(halves)
    accuracy, weight = level_of(now), DIMINISHING * math.log2(1 + count / len(known))
    by_class = pd.Series(known["label"][scored]).value_counts().reindex(classes.names, fill_value=0)
    f1 = not classes.multilabel and by_class.min() >= ROWS_A_CLASS_FOR_F1
    macro = point([everything], "macro_f1") if f1 else None
    # A score gains no more than the predictions change, which can be measured without labels.
    changed, changed_by_class = (DIMINISHING * share for share in _changed(project, halves[0]))
    if macro:
        changed_by_class = min(changed_by_class, _most_gain(macro, point(halves, "macro_f1")))
    most = max(min(changed, _most_gain(now, half)), changed_by_class)
    return Progress(
        len(known),
        int(scored.sum()),
        accuracy,
        level_of(macro) if macro else None,
        int((~before).sum()),
        difference(now, point([before])),
        count,
        _within_reach(combine([(weight, now), (-weight, half)]), accuracy),
        bool(scored.sum() >= FEWEST_TO_STOP and most < WORTHWHILE),
        bool(sampled),
    )


def _most_gain(now: Point, half: Point) -> float:
    """The upper end of what twice the labels should add."""
    doubling = combine([(DIMINISHING, now), (-DIMINISHING, half)])
    return doubling.high if doubling else 1.0


def _within_reach(gain: Estimate | None, accuracy: Estimate) -> Estimate | None:
    """No gain takes the accuracy above 100%."""
    return gain and replace(
        gain,
        value=min(gain.value, 1 - accuracy.value),
        low=min(gain.low, 1 - accuracy.high),
        high=min(gain.high, 1 - accuracy.low),
    )


def _changed(project: Project, half: np.ndarray) -> tuple[float, float]:
    """The share of predictions that change from half of the labels to all.

    It is taken over all texts, and then as the mean over the classes, which lets rare ones count.
    """
    rows, classes = project.known["row"].to_numpy(), project.classes
    labels, texts = classes.numbered(project.known["label"]), np.arange(len(project.features))
    texts = texts[:: -(-len(texts) // _TEXTS_COMPARED)]
    models = (
        QuickModel.fit(project.features, rows[k], labels[k], len(classes)) for k in (half, ...)
    )
    first, second = (chosen(model.scores(texts), classes.multilabel) for model in models)
    moved = first != second
    by_class = moved.sum(0) / (first.sum(0) + second.sum(0)).clip(1)  # 1 less their F1
    learnable = ~strays(class_counts(labels))
    return float(moved.any(1).mean()), float(by_class[learnable].mean())
