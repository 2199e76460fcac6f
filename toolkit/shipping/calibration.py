"""Temperature scaling (Guo et al., 2017), so that 0.9 is right nine times in ten."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax, softmax

from toolkit.arrays import Integers, Scores
from toolkit.data.labels import Classes

_BINS = 10


def fit_temperature(scores: Scores, labels: Integers) -> float:
    if labels.ndim == 2:  # each class is a choice between no and yes
        scores, labels = np.stack([np.zeros(scores.size), scores.ravel()], 1), labels.ravel()
    rows, classes = scores.shape
    # Platt's targets: rows that are all right are evidence of few errors, not of none.
    targets = np.full(scores.shape, 1 / (rows + 2) / (classes - 1))
    targets[np.arange(rows), labels] = (rows + 1) / (rows + 2)

    def loss(log_temperature: float) -> float:
        return float(-(targets * log_softmax(scores / np.exp(log_temperature), axis=1)).sum())

    return float(np.exp(minimize_scalar(loss, bounds=(-7, 7), method="bounded").x))


def probabilities_of(logits: Scores, classes: Classes) -> Scores:
    logits = logits.astype(float)
    return np.asarray(expit(logits) if classes.multilabel else softmax(logits, axis=1))


def confidence_of(logits: Scores, classes: Classes) -> Scores:
    """The chance that the prediction is right: with several labels, in every class at once."""
    shares = probabilities_of(logits, classes)
    if not classes.multilabel:
        return np.asarray(shares.max(1))
    return np.asarray(np.where(classes.chosen(logits), shares, 1 - shares).prod(1))


def calibration_error(confidence: Scores, right: NDArray[np.bool_]) -> float:
    """The mean gap between confidence and accuracy, over ten bins of confidence."""
    bins = (confidence * _BINS).astype(int).clip(max=_BINS - 1)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(right))
