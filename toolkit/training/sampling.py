"""Batches that favour rare classes, or uncertain rows as well."""

import math

import numpy as np
import torch
from fastai.callback.core import Callback
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from toolkit.arrays import Integers
from toolkit.data.labels import by_row, class_counts, gini
from toolkit.training.batching import Epochs, of_like_length
from toolkit.training.losses import Loss, cross_entropies

Probabilities = NDArray[np.floating]

_WIDE_JITTER = 0.6  # or the copies of a rare row, all of one length, would fill one batch
ROUNDS = 20  # in a training; the probabilities hold for one round
HISTORY = 5  # predictions that a row's uncertainty rests on
HIGHEST_PRESSURE = 100.0
QUICK_FALL = 0.9  # warm-up lasts while a round's loss is below this share of the one before


class Oversampler(Callback):
    """Draws every class equally often."""

    def __init__(self, epochs: Epochs, labels: Integers, steps: int) -> None:
        self.epochs, self.steps, self.round = epochs, steps, math.ceil(steps / ROUNDS)
        inverse_frequency = by_row(1 / class_counts(labels).clip(1), labels)
        self.by_inverse_frequency: Probabilities = inverse_frequency / inverse_frequency.sum()
        self.drawn: list[Integers] | None = None
        self.drawn_round = -1

    def probabilities(self, step: int) -> Probabilities | None:
        """For the round that holds this step. None leaves it to the ordinary epochs."""
        return self.by_inverse_frequency

    def rows_at(self, step: int) -> Integers:
        number, place = divmod(step, self.round)
        if number != self.drawn_round:
            self.drawn_round, self.drawn = number, None
            if (probabilities := self.probabilities(step)) is not None:
                rng = np.random.default_rng([self.epochs.seed, step])
                lengths = self.epochs.lengths
                count = self.round * math.ceil(len(lengths) / self.epochs.per_epoch)
                rows = rng.choice(len(lengths), count, p=probabilities)
                batches = of_like_length(lengths[rows], self.round, rng, _WIDE_JITTER)
                self.drawn = [rows[batch] for batch in batches]
        return self.epochs.rows_at(step) if self.drawn is None else self.drawn[place]


class SelfAdaptive(Oversampler):
    """The extended SAB of Choi, Oh and Cha (2024), from its published description."""

    order = -1  # before a callback that reads the batch again

    def __init__(self, epochs: Epochs, labels: Integers, steps: int, loss: Loss) -> None:
        super().__init__(epochs, labels, steps)
        self.truth, counts = loss.labels, class_counts(labels)
        self.inequality = gini(counts)
        self.belief = torch.zeros(len(labels), len(counts), device=self.truth.device)
        self.visits = torch.zeros(len(labels), 1, device=self.truth.device)
        self.round_loss, self.earlier_loss = torch.zeros((), device=self.truth.device), math.inf
        self.first_entropy: float | None = None  # when the warm-up ended

    def after_backward(self) -> None:
        logits, rows = self.learn.pred.detach().float(), self.learn.yb[0]
        shares = logits.softmax(1) if self.truth.ndim == 1 else F.normalize(logits.sigmoid(), p=1)
        # A row that was drawn twice is averaged, so that both copies write the same value.
        copies = (rows[:, None] == rows).float()
        shares = copies @ shares / copies.sum(1, keepdim=True)
        self.visits[rows] = (self.visits[rows] + 1).clamp(max=HISTORY)
        self.belief[rows] = self.belief[rows].lerp(shares, 1 / self.visits[rows])
        self.round_loss += (
            self.learn.share * cross_entropies(logits, self.truth[rows]).sum(1).mean()
        )

    def uncertainty(self) -> Tensor:
        """The entropy of each row's recent predictions without the right ones, over ln K."""
        classes = self.belief.shape[1]
        right = F.one_hot(self.truth, classes) if self.truth.ndim == 1 else self.truth
        entropy: Tensor = (torch.special.entr(self.belief) * (1 - right)).sum(1)
        return entropy / math.log(classes)

    def probabilities(self, step: int) -> Probabilities | None:
        loss = self.round_loss.item()
        settled = loss > QUICK_FALL * self.earlier_loss or 2 * step >= self.steps
        self.earlier_loss = loss or math.inf
        self.round_loss.zero_()
        seen = self.visits[:, 0].cpu().numpy() > 0  # none yet, in a dry run of late steps
        if not seen.any() or (self.first_entropy is None and not settled):
            return None
        uncertainty = self.uncertainty().double().cpu().numpy() + 1e-12
        self.first_entropy = self.first_entropy or uncertainty[seen].mean()
        pressure = HIGHEST_PRESSURE ** min(1, uncertainty[seen].mean() / self.first_entropy)
        by_doubt = pressure ** (np.where(seen, uncertainty / uncertainty.max(), 1) - 1)
        # A product, so that within a rare class too it is the uncertain rows that come back.
        mixed = by_doubt * self.by_inverse_frequency**self.inequality
        return np.asarray(mixed / mixed.sum())
