"""The options against overfitting and imbalance, which every neural classifier shares."""

from dataclasses import dataclass
from typing import Literal

Balance = Literal["plain", "oversample", "focal", "class-balanced", "sab"]


@dataclass(frozen=True)
class Regularization:
    balance: Balance = "plain"
    patience: int = 0  # checks without a better held-out loss; 0 trains to the end
    weight_decay: float = 0.0
    l1: float = 0.0
    token_dropout: float = 0.0
    subword_sampling: float = 0.0  # the share of texts that are cut into other pieces


NO_REGULARIZATION = Regularization()
