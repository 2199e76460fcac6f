"""A linear head from scikit-learn, kept as two arrays."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from safetensors.numpy import load_file, save

from toolkit.arrays import Integers, Scores
from toolkit.data.labels import strays
from toolkit.methods.protocol import Examples
from toolkit.runtime.classifier import LINEAR
from toolkit.storage import write_bytes

_CERTAIN = 10.0
_FOLDS = 5
_ENOUGH_ROWS = 500  # of each class for an average, so that one fold of a large file will do


@dataclass
class LinearHead:
    weights: Scores
    bias: Scores

    @classmethod
    def fit(cls, estimator: Any, features: Any, labels: Integers) -> Self:
        if labels.ndim == 1:
            with warnings.catch_warnings():  # many classes with few rows are no mistake here
                warnings.filterwarnings("ignore", "The number of unique classes")
                estimator.fit(features, labels)
            return cls(np.ascontiguousarray(estimator.coef_.T), estimator.intercept_.copy())
        head = cls(np.zeros((features.shape[1], labels.shape[1])), _CERTAIN * (2.0 * labels[0] - 1))
        for column in np.flatnonzero(np.ptp(labels, axis=0)):  # not a class on all rows, or on none
            estimator.fit(features, labels[:, column])
            head.weights[:, column], head.bias[column] = estimator.coef_[0], estimator.intercept_[0]
        return head

    @classmethod
    def of(cls, estimator: Any, features: Any, examples: Examples) -> Self:
        """Where a class ran short, the bias moves until all classes score alike on average.

        Class weights would not do: a linear model fits its few rows whatever they weigh, and
        favours the larger classes only on new ones. So the averages are taken out of fold.
        """
        labels = examples.labels
        head = cls.fit(estimator, features, labels)
        if not examples.ran_short:
            return head
        counts, turn = np.bincount(labels), pd.Series(labels).groupby(labels).cumcount().to_numpy()
        stray = strays(counts)
        averaged = (counts > 1) & ~stray  # a class's only row always trains
        if averaged.sum() < 2:  # one class alone would be moved onto the boundary
            return head
        folds = np.where(averaged[labels], turn % _FOLDS, -1)
        if counts[~stray].min() >= _FOLDS * _ENOUGH_ROWS:
            folds[folds > 0] = -1
        scored, shift = np.bincount(labels[folds >= 0]), np.zeros_like(head.bias)
        for fold in np.unique(folds[folds >= 0]):
            trial = cls.fit(estimator, features[folds != fold], labels[folds != fold])
            margins = features[folds == fold] @ trial.weights + trial.bias
            shift += (1 / scored[labels[folds == fold]]) @ margins / averaged.sum()
        if stray.any():  # such a class keeps its distance from the others
            shift = np.where(stray, shift[~stray].mean(), shift)
        return cls(head.weights, head.bias - shift)

    def scores(self, features: Any) -> Scores:
        margins: Scores = features @ self.weights + self.bias
        return np.hstack([-margins, margins]) if margins.shape[1] == 1 else margins

    def save(self, folder: Path, **others: Scores) -> None:
        write_bytes(folder / LINEAR, save({"weights": self.weights, "bias": self.bias, **others}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = load_file(folder / LINEAR)
        return cls(arrays["weights"], arrays["bias"])
