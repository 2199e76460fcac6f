"""Texts as the quick model sees them: the language model's pooled states, and character n-grams."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from toolkit import progress
from toolkit.ngrams.characters import CharacterGrams
from toolkit.ngrams.ridge import Matrix

if TYPE_CHECKING:
    from toolkit.methods.ulmfit import Ulmfit

WIDTH = 192  # principal components of the pooled states
LONGEST = 500  # characters of a text
_TEXTS_AT_ONCE = 8000


def embedded(method: "Ulmfit", texts: Sequence[str]) -> Matrix:
    """(texts, WIDTH), in rows of unit length. The method has been prepared."""
    model, order = (
        method.adapted or method.general,
        np.random.default_rng(0).permutation(len(texts)),
    )
    vectors, axes = np.zeros((len(texts), WIDTH), np.float32), None
    with progress.track("Reading the texts", len(texts)) as advance:
        for rows in np.split(order, range(_TEXTS_AT_ONCE, len(texts), _TEXTS_AT_ONCE)):
            pooled = model.pooled([texts[row][:LONGEST] for row in rows], method.setup.runtime)
            if axes is None:
                mean = pooled.mean(0)
                axes = np.linalg.eigh((pooled - mean).T @ (pooled - mean))[1][:, : -WIDTH - 1 : -1]
            vectors[rows, : axes.shape[1]] = (pooled - mean) @ axes
            advance(len(rows))
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9))


class Features:
    def __init__(self, texts: Sequence[str], vectors: Matrix) -> None:
        cut = [text[:LONGEST] for text in texts]
        self.vectors, self.grams = (
            vectors,
            CharacterGrams.learn(cut).features(cut).astype(np.float32),
        )

    def __len__(self) -> int:
        return len(self.vectors)

    def of(self, rows: np.ndarray) -> sparse.csr_matrix:
        return sparse.hstack([sparse.csr_matrix(self.vectors[rows]), self.grams[rows]], "csr")
