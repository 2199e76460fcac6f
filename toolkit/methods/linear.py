"""A linear head from scikit-learn, kept as two arrays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from safetensors.numpy import load_file, save

from toolkit.methods.protocol import Scores
from toolkit.storage import write_bytes
from toolkit.training.tokens import Integers

FILE = "linear.safetensors"
_CERTAIN = 10.0


@dataclass
class LinearHead:
    weights: Scores
    bias: Scores

    @classmethod
    def fit(cls, estimator: Any, features: Any, labels: Integers) -> Self:
        if labels.ndim == 1:
            estimator.fit(features, labels)
            return cls(np.ascontiguousarray(estimator.coef_.T), estimator.intercept_.copy())
        head = cls(np.zeros((features.shape[1], labels.shape[1])), _CERTAIN * (2.0 * labels[0] - 1))
        for column in np.flatnonzero(np.ptp(labels, axis=0)):  # not a class on all rows, or on none
            estimator.fit(features, labels[:, column])
            head.weights[:, column], head.bias[column] = estimator.coef_[0], estimator.intercept_[0]
        return head

    def scores(self, features: Any) -> Scores:
        margins: Scores = features @ self.weights + self.bias
        return np.hstack([-margins, margins]) if margins.shape[1] == 1 else margins

    def save(self, folder: Path, **others: Scores) -> None:
        write_bytes(folder / FILE, save({"weights": self.weights, "bias": self.bias, **others}))

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = load_file(folder / FILE)
        return cls(arrays["weights"], arrays["bias"])
