"""The n-gram model that joins the network, taught by the labels and by both of them together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, softmax

from toolkit.arrays import Integers
from toolkit.ngrams.features import Vocabulary
from toolkit.ngrams.ridge import Matrix, ridge
from toolkit.runtime.grams import letter_grams, text_hashes
from toolkit.runtime.linear import LinearScorer

_FOLDS = 8


@dataclass(frozen=True)
class Blend:
    # Each pair is for the model that knows the labels alone, then for the self-trained one.
    penalties: tuple[float, float] = (0.5, 1.0)
    weights: tuple[float, float] = (3.0, 6.0)  # of its scores, against the network's logits
    sharpening: float = 3.0  # of the pseudo-labels
    solver_steps: int = 15
    most_texts: int = 20_000  # to pseudo-label
    most_characters: int = 1_000_000


class SelfTraining:
    """`others` have no labels, and `logits` are the network's for them."""

    def __init__(
        self,
        texts: Sequence[str],
        labels: Integers,
        others: Sequence[str],
        logits: Matrix,
        blend: Blend,
        *,
        equal_priors: bool | NDArray[np.bool_] = False,  # for all classes, or for each
    ) -> None:
        self.others, self.blend = others, blend
        vocabulary = Vocabulary.learn([*texts, *others])
        self.features = vocabulary.features([*texts, *others])
        multilabel = labels.ndim == 2
        marks = (labels if multilabel else np.eye(labels.max() + 1)[labels]).astype(np.float32)
        # With several labels a score is read against 0, so it may only add to a class's usual odds.
        usual = marks.mean(0) if multilabel else np.float32(1 / marks.shape[1])
        self.targets = marks - np.where(equal_priors, marks.mean(0), usual)
        weights = self._solve(np.arange(len(texts)), stage=0)
        if others:
            sharp = blend.sharpening * (logits + self.features[len(texts) :] @ weights)
            guesses = expit(sharp) if multilabel else softmax(sharp, axis=1)
            self.targets = np.concatenate([self.targets, guesses - usual])
            weights = self._solve(np.arange(len(self.targets)), stage=1)
        self.linear = LinearScorer(letter_grams, vocabulary.index, vocabulary.idf, weights)

    def _solve(self, rows: Integers, stage: int) -> Matrix:
        penalty, steps = self.blend.penalties[stage], self.blend.solver_steps
        weights = ridge(self.features[rows], self.targets[rows], penalty, steps)
        return np.float32(self.blend.weights[stage]) * weights

    def arrays(self) -> dict[str, NDArray[Any]]:
        linear = self.linear
        weights = np.ascontiguousarray(linear.weights)
        return {"grams": linear.index.keys, "idf": linear.idf, "weights": weights}

    def out_of_fold(self) -> dict[str, NDArray[Any]]:
        """A sweep never scores a text that was pseudo-labelled, but a user may well do so.

        Having fitted its own guess, the model would be far too sure of such a text.
        """
        if not self.others:
            return {}
        hashes, first = text_hashes(self.others), len(self.targets) - len(self.others)
        folds = np.concatenate([np.full(first, -1), (hashes % _FOLDS).astype(int)])
        scores = np.zeros_like(self.targets)
        for fold in range(_FOLDS):
            weights = self._solve(np.flatnonzero(folds != fold), stage=1)
            scores[folds == fold] = self.features[folds == fold] @ weights
        distinct, rows = np.unique(hashes, return_index=True)
        return {"texts": distinct, "scores": scores[first:][rows]}
