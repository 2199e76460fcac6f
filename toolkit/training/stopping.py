"""Early stopping on rows that the cell holds out of its own labels."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
from fastai.callback.core import Callback, CancelFitException
from torch import Tensor

from toolkit.arrays import Integers
from toolkit.data.labels import by_row, class_counts
from toolkit.training.weights import tensors_of

HELD_OUT_EVERY = 7  # one row in so many of each class
CHECKS = 20  # in a training that runs to its end


def rows_to_hold_out(labels: Integers, seed: int) -> Integers:
    """Rows of each class that has two or more. Multi-label rows are grouped by label frequency."""
    order = np.random.default_rng(seed).permutation(len(labels))
    kinds = labels if labels.ndim == 1 else by_row(class_counts(labels), labels)
    turn = pd.Series(order).groupby(kinds[order]).cumcount().to_numpy()
    return np.asarray(np.sort(order[turn % HELD_OUT_EVERY == 1]))


class EarlyStopping(Callback):
    """Stops after `patience` checks without a lower loss, and goes back to the best weights."""

    order = 10

    def __init__(self, measure: Callable[[], float], patience: int, steps: int) -> None:
        self.measure, self.patience, self.every = measure, patience, math.ceil(steps / CHECKS)
        self.lowest, self.waited, self.steps_taken = math.inf, 0, 0
        self.best: dict[str, Tensor] = {}

    def after_batch(self) -> None:
        self.steps_taken += 1
        if self.steps_taken % self.every and self.steps_taken < self.learn.n_iter:
            return
        loss = self.measure()
        self.learn.model.train()
        if loss < self.lowest:
            self.lowest, self.waited = loss, 0
            self.best = {
                name: tensor.clone() for name, tensor in tensors_of(self.learn.model).items()
            }
        elif not self.learn.frozen_idx:  # a group that is yet to thaw may still help
            self.waited += 1
        if self.waited >= self.patience:
            raise CancelFitException

    def after_fit(self) -> None:
        for name, tensor in tensors_of(self.learn.model).items():
            tensor.copy_(self.best.pop(name, tensor))
