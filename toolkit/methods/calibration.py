"""Temperature scaling (Guo et al., 2017), so that 0.9 is right nine times in ten."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax

from toolkit.arrays import Integers, Scores

_BINS = 10


def fit_temperature(scores: Scores, labels: Integers) -> float:
    if labels.ndim == 2:  # each class is a choice between no and yes
        scores, labels = np.stack([np.zeros(scores.size), scores.ravel()], 1), labels.ravel()
    from scipy.optimize import minimize_scalar  # slow to import

    rows, classes = scores.shape
    # Platt's targets: rows that are all right are evidence of few errors, not of none.
    targets = np.full(scores.shape, 1 / (rows + 2) / (classes - 1))
    targets[np.arange(rows), labels] = (rows + 1) / (rows + 2)

    def loss(log_temperature: float) -> float:
        return float(-(targets * log_softmax(scores / np.exp(log_temperature), axis=1)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-7, 7), method="bounded").x))


def fit_power(confidence: Scores, right: NDArray[np.bool_]) -> float:
    """The power of the confidence whose mean is the share of right predictions.

    With several labels, the confidence is a product over classes that are not in fact independent.
    """
    from scipy.optimize import minimize_scalar

    accuracy = (right.sum() + 1) / (len(right) + 2)

    def gap(log_power: float) -> float:
        return float(abs(np.mean(confidence ** np.exp(log_power)) - accuracy))

    return float(np.exp(minimize_scalar(gap, bounds=(-3, 3), method="bounded").x))


def calibration_error(confidence: Scores, right: NDArray[np.bool_]) -> float:
    """The mean gap between confidence and accuracy, over ten bins of confidence."""
    bins = (confidence * _BINS).astype(int).clip(max=_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))
