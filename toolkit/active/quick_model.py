"""Ridge regression over frozen features, which refits in a fraction of a second."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from toolkit.active.features import Features
from toolkit.arrays import Integers
from toolkit.data.labels import as_marks, by_row
from toolkit.ngrams.ridge import Matrix, ridge

PENALTY, SOLVER_STEPS = 1.0, 20


@dataclass(frozen=True)
class QuickModel:
    features: Features
    weights: Matrix
    bias: Matrix

    @classmethod
    def fit(cls, features: Features, rows: Integers, labels: Integers, classes: int) -> Self:
        """Every class weighs the same. One that no row has is never predicted."""
        marks = as_marks(labels, classes).astype(np.float32)
        counts = marks.sum(0)
        weight = by_row(1 / counts.clip(1), labels)
        root = np.sqrt(weight / weight.mean()).astype(np.float32)
        usual = np.average(marks, axis=0, weights=weight).astype(np.float32)
        scaled = (sparse.diags(root) @ features.of(rows)).tocsr()
        weights = ridge(scaled, root[:, None] * (marks - usual), PENALTY, SOLVER_STEPS)
        # With several labels a score is read against 0, and shrinkage makes 0.5 too high a bar.
        return cls(features, weights, np.where(counts > 0, usual - 0.35, -1).astype(np.float32))

    def scores(self, rows: Integers) -> Matrix:
        vectors, grams = self.features.vectors[rows], self.features.grams[rows]
        width = vectors.shape[1]
        return np.asarray(vectors @ self.weights[:width] + grams @ self.weights[width:] + self.bias)


def out_of_fold(
    features: Features,
    rows: Integers,
    labels: Integers,
    classes: int,
    folds: Integers,
    learnt: np.ndarray | None = None,
) -> Matrix:
    """Each row's scores from a model that has not seen its fold. Fold -1 is not scored.

    Only the rows marked as `learnt` are trained on.
    """
    scores = np.zeros((len(rows), classes), np.float32)
    for fold in np.unique(folds[folds >= 0]):
        if (kept := (folds != fold) & (True if learnt is None else learnt)).any():
            model = QuickModel.fit(features, rows[kept], labels[kept], classes)
            scores[folds == fold] = model.scores(rows[folds == fold])
    return scores
