"""The n-gram model that joins the network, taught by the labels and by both of them together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from hashlib import blake2b
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors.numpy import load_file, save
from scipy.special import expit, softmax

from toolkit.arrays import Integers
from toolkit.ngrams.features import Vocabulary, letters
from toolkit.ngrams.ridge import Matrix, ridge
from toolkit.storage import write_bytes

_FILE = "ngrams.safetensors"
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


@dataclass(frozen=True)
class Linear:
    vocabulary: Vocabulary
    weights: Matrix
    # By their hashes, the scores of pseudo-labelled texts from weights that have not learnt from
    # them. Having fitted its own guess, the model would be far too sure of such a text.
    out_of_fold: pd.DataFrame | None = None

    def scores(self, texts: Sequence[str]) -> Matrix:
        """To be added to the network's logits."""
        scores: Matrix = self.vocabulary.features(texts) @ self.weights
        if self.out_of_fold is not None:
            rows = self.out_of_fold.index.get_indexer(_hashes(texts))
            scores[rows >= 0] = self.out_of_fold.to_numpy()[rows[rows >= 0]]
        return scores

    def arrays(self) -> dict[str, NDArray[Any]]:
        grams, weights = self.vocabulary.grams.to_numpy(), np.ascontiguousarray(self.weights)
        arrays = {"grams": grams, "idf": self.vocabulary.idf, "weights": weights}
        if (known := self.out_of_fold) is not None:
            arrays |= {"texts": known.index.to_numpy(), "scores": np.ascontiguousarray(known)}
        return arrays

    def save(self, folder: Path) -> None:
        write_bytes(folder / _FILE, save(self.arrays()))

    @classmethod
    def load(cls, folder: Path) -> Self:
        arrays = load_file(folder / _FILE)
        known = pd.DataFrame(arrays["scores"], arrays["texts"]) if "texts" in arrays else None
        return cls(Vocabulary(pd.Index(arrays["grams"]), arrays["idf"]), arrays["weights"], known)


def _hashes(texts: Sequence[str]) -> NDArray[np.uint64]:
    hashes = (blake2b(letters(text).encode(errors="replace"), digest_size=8) for text in texts)
    return np.frombuffer(b"".join(one.digest() for one in hashes), "<u8")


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
        equal_priors: bool = False,
    ) -> None:
        self.others, self.blend = others, blend
        vocabulary = Vocabulary.learn([*texts, *others])
        self.features = vocabulary.features([*texts, *others])
        multilabel = labels.ndim == 2
        marks = (labels if multilabel else np.eye(labels.max() + 1)[labels]).astype(np.float32)
        # With several labels a score is read against 0, so it may only add to a class's usual odds.
        usual = marks.mean(0) if multilabel else np.float32(1 / marks.shape[1])
        self.targets = marks - (marks.mean(0) if equal_priors else usual)
        weights = self._solve(np.arange(len(texts)), stage=0)
        if others:
            sharp = blend.sharpening * (logits + self.features[len(texts) :] @ weights)
            guesses = expit(sharp) if multilabel else softmax(sharp, axis=1)
            self.targets = np.concatenate([self.targets, guesses - usual])
            weights = self._solve(np.arange(len(self.targets)), stage=1)
        self.linear = Linear(vocabulary, weights)

    def _solve(self, rows: Integers, stage: int) -> Matrix:
        penalty, steps = self.blend.penalties[stage], self.blend.solver_steps
        weights = ridge(self.features[rows], self.targets[rows], penalty, steps)
        return np.float32(self.blend.weights[stage]) * weights

    def for_shipping(self) -> Linear:
        """A sweep never scores a text that was pseudo-labelled, but a user may well do so."""
        if not self.others:
            return self.linear
        hashes, first = _hashes(self.others), len(self.targets) - len(self.others)
        folds = np.concatenate([np.full(first, -1), (hashes % _FOLDS).astype(int)])
        scores = np.zeros_like(self.targets)
        for fold in range(_FOLDS):
            weights = self._solve(np.flatnonzero(folds != fold), stage=1)
            scores[folds == fold] = self.features[folds == fold] @ weights
        known = pd.DataFrame(scores[first:], hashes)
        return replace(self.linear, out_of_fold=known[~known.index.duplicated()])
