"""From a classifier's logits to labels and confidence."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating]
SEPARATOR = ","  # between a row's labels
TYPES: dict[str, Callable[[str], Any]] = {
    "int": int,
    "bool": "True".__eq__,
    "float": float,
    "str": str,
}


def chosen(logits: Floats, multilabel: bool) -> NDArray[np.bool_]:
    """The best class of each row. With several labels, also every class that scores over 0."""
    marks = logits > 0 if multilabel else np.zeros(logits.shape, bool)
    marks[np.arange(len(logits)), logits.argmax(1)] = True
    return marks


def predicted(logits: Floats, classes: Sequence[str], multilabel: bool) -> NDArray[np.object_]:
    names = np.array(classes, object)
    if not multilabel:
        return np.asarray(names[logits.argmax(1)])
    return np.array([SEPARATOR.join(names[marks]) for marks in chosen(logits, True)], object)


def probabilities_of(logits: Floats, multilabel: bool) -> Floats:
    logits = logits.astype(float)
    if multilabel:
        return np.asarray((1 + np.tanh(logits / 2)) / 2)
    odds = np.exp(logits - logits.max(1, keepdims=True))
    return np.asarray(odds / odds.sum(1, keepdims=True))


def confidence_of(logits: Floats, multilabel: bool) -> Floats:
    """The chance that the prediction is right: with several labels, in every class at once."""
    shares = probabilities_of(logits, multilabel)
    if not multilabel:
        return np.asarray(shares.max(1))
    return np.asarray(np.where(chosen(logits, True), shares, 1 - shares).prod(1))
