"""The n-gram model that joins the network, taught by the labels and by both of them together."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors.numpy import load_file, save
from scipy.special import expit, softmax

from toolkit.ngrams.features import Vocabulary
from toolkit.ngrams.ridge import Matrix, ridge
from toolkit.storage import write_bytes
from toolkit.training.tokens import Integers

_FILE = "ngrams.safetensors"


@dataclass(frozen=True)
class Blend:
    # Each pair is for the model that knows the labels alone, then for the self-trained one.
    penalties: tuple[float, float] = (0.5, 1.0)
    weights: tuple[float, float] = (3.0, 6.0)  # of its scores, against the network's logits
    sharpening: float = 3.0  # of the pseudo-labels
    solver_steps: int = 15
    most_texts: int = 20_000  # to pseudo-label
    most_characters: int = 1_000_000


@dataclass(frozen=True)
class Linear:
    vocabulary: Vocabulary
    weights: Matrix

    def scores(self, texts: Sequence[str]) -> Matrix:
        """To be added to the network's logits."""
        scores: Matrix = self.vocabulary.features(texts) @ self.weights
        return scores

    def arrays(self) -> dict[str, NDArray[Any]]:
        grams, weights = self.vocabulary.grams.to_numpy(), np.ascontiguousarray(self.weights)
        return {"grams": grams, "idf": self.vocabulary.idf, "weights": weights}

    def save(self, folder: Path) -> None:
        write_bytes(folder / _FILE, save(self.arrays()))

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = load_file(folder / _FILE)
        return cls(Vocabulary(pd.Index(arrays["grams"]), arrays["idf"]), arrays["weights"])


def fit_linear(
    texts: Sequence[str], labels: Integers, others: Sequence[str], logits: Matrix, blend: Blend
) -> Linear:
    """`others` have no labels, and `logits` are the network's for them."""
    vocabulary = Vocabulary.learn([*texts, *others])
    features = vocabulary.features([*texts, *others])
    several = labels.ndim == 2
    targets = (labels if several else np.eye(labels.max() + 1)[labels]).astype(np.float32)
    # With several labels a score is read against 0, so it may only add to a class's usual odds.
    usual = targets.mean(0) if several else np.float32(1 / targets.shape[1])

    def solve(targets: Matrix, stage: int) -> Matrix:
        centred = targets - usual
        rows, penalty = features[: len(targets)], blend.penalties[stage]
        return np.float32(blend.weights[stage]) * ridge(rows, centred, penalty, blend.solver_steps)

    weights = solve(targets, 0)
    if others:
        sharp = blend.sharpening * (logits + features[len(texts) :] @ weights)
        guesses = expit(sharp) if several else softmax(sharp, axis=1)
        weights = solve(np.concatenate([targets, guesses]), 1)
    return Linear(vocabulary, weights)
