"""A classifier's loss, for one label a row or several."""

import torch
from torch import Tensor
from torch.nn import functional as F

from toolkit.arrays import Integers
from toolkit.data.labels import by_row, class_counts, log_priors
from toolkit.training.regularization import Balance

FOCAL_GAMMA = 2.0  # Lin et al., 2017
CLASS_BALANCE_BETA = 0.999  # Cui et al., 2019


def as_tensor(labels: Integers) -> Tensor:
    return torch.tensor(labels, dtype=torch.long if labels.ndim == 1 else torch.float)


class Loss:
    """Takes the logits and the numbers of their rows."""

    def __init__(
        self, labels: Integers, balance: Balance, smoothing: float, device: torch.device
    ) -> None:
        self.multilabel, self.smoothing = labels.ndim == 2, smoothing
        self.labels = as_tensor(labels).to(device)
        self.focal, self.weights = balance in ("focal", "class-balanced"), None
        self.log_priors: Tensor | None = None
        if balance == "class-balanced":
            weights = by_row(1 / (1 - CLASS_BALANCE_BETA ** class_counts(labels).clip(1)), labels)
            self.weights = torch.from_numpy(weights / weights.mean()).to(device, torch.float)

    def discount_priors(self, labels: Integers) -> None:
        """Logit adjustment (Menon et al., 2021): the loss adds them, so the model need not."""
        self.log_priors = torch.from_numpy(log_priors(labels)).to(self.labels.device, torch.float)

    def __call__(self, logits: Tensor, rows: Tensor) -> Tensor:
        logits, labels = logits.float(), self.labels[rows]
        logits = logits if self.log_priors is None else logits + self.log_priors
        if not (self.focal or self.multilabel):
            return F.cross_entropy(logits, labels, label_smoothing=self.smoothing)
        losses = cross_entropies(logits, labels)
        if self.focal:
            losses = losses * (1 - (-losses).exp()) ** FOCAL_GAMMA
        losses = losses.sum(1)
        return (losses if self.weights is None else losses * self.weights[rows]).mean()


def cross_entropies(logits: Tensor, labels: Tensor) -> Tensor:
    """The cross-entropy of each decision: a column for one label a row, or one for each class."""
    if labels.ndim == 1:
        return F.cross_entropy(logits, labels, reduction="none")[:, None]
    return F.binary_cross_entropy_with_logits(logits, labels, reduction="none")
