"""Which rows to label next. The chooser sees no label of a row that it has not chosen."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from toolkit.active.features import Features
from toolkit.active.quick_model import QuickModel
from toolkit.arrays import Integers
from toolkit.data.labels import Classes, class_counts, margins_of
from toolkit.ngrams.ridge import Matrix

FIRST_ROUND, GROWTH = 40, 1 / 3  # of a simulated loop
DOUBTFUL_PER_PICK = 2  # the doubtful rows are clustered, so that a round does not repeat itself
EXPLORING = 0.1  # the share of a round that looks where no labelled row lies
_MOST_CLUSTERED, _MOST_CLUSTERS, _CLUSTERED_WIDTH = 10_000, 300, 64


@dataclass(frozen=True)
class Chooser:
    features: Features
    copies: Integers  # the same for near-copies
    multilabel: bool = False

    def choose(
        self,
        candidates: Integers,
        known: Integers,
        labels: Sequence[str],
        count: int,
        seed: int = 0,
    ) -> Integers:
        """Up to `count` candidates, no two of them near-copies. The `known` rows have `labels`."""
        if not len(candidates):
            return candidates
        rng = np.random.default_rng([seed, len(known)])
        fresh = candidates[~np.isin(self.copies[candidates], self.copies[known])]
        if len(np.unique(self.copies[fresh])) >= count:
            candidates = fresh
        candidates = rng.permutation(candidates)
        classes = Classes.of(pd.Series(labels, dtype=object), self.multilabel)
        if len(classes) < 2 or len(candidates) <= count:
            return self._covering(self._one_each(candidates), known, count, rng)

        numbers = classes.numbered(labels)
        scores = QuickModel.fit(self.features, known, numbers, len(classes)).scores(candidates)
        margins = margins_of(scores, self.multilabel)
        # Within each predicted class by doubt, and the classes with the fewest labels most often.
        guesses = scores.argmax(1)
        turns = pd.Series(margins).groupby(guesses).rank(method="first").to_numpy()
        sizes = np.bincount(guesses) / len(guesses)
        shares = sizes[guesses] / class_counts(numbers)[guesses]
        order = np.argsort(turns / shares, kind="stable")
        doubtful = self._one_each(candidates[order])

        exploiting = count - round(EXPLORING * count)
        picks = self._typical(doubtful[: DOUBTFUL_PER_PICK * exploiting], exploiting, rng)
        others = self._one_each(candidates[~np.isin(self.copies[candidates], self.copies[picks])])
        found = self._covering(others, np.concatenate([known, picks]), count - len(picks), rng)
        return rng.permutation(np.concatenate([picks, found]))

    def simulate(self, label_of: Callable[[int], str], count: int, seed: int) -> list[int]:
        """The first `count` rows of a loop, whose rounds do not depend on `count`."""
        known, labels, rows = np.arange(0), list[str](), np.arange(len(self.features))
        while len(known) < min(count, len(rows)):
            size = max(FIRST_ROUND, round(GROWTH * len(known)))
            picks = self.choose(np.setdiff1d(rows, known), known, labels, size, seed)
            known, labels = np.concatenate([known, picks]), [*labels, *map(label_of, picks)]
        return list(known[:count].tolist())

    def _one_each(self, rows: Integers) -> Integers:
        return np.asarray(rows[~pd.Series(self.copies[rows]).duplicated().to_numpy()])

    def _covering(
        self, rows: Integers, known: Integers, count: int, rng: np.random.Generator
    ) -> Integers:
        """Typical rows of the part of the data that lies farthest from the known ones."""
        rows, vectors = rows[: max(_MOST_CLUSTERED, count)], self.features.vectors
        if len(known) and count:
            nearest = (vectors[rows] @ vectors[known[-_MOST_CLUSTERED // 2 :]].T).max(1)
            rows = rows[np.argsort(nearest, kind="stable")[: max(count, len(rows) // 3)]]
        return self._typical(rows, count, rng)

    def _typical(self, rows: Integers, count: int, rng: np.random.Generator) -> Integers:
        """The rows nearest to the centres of k-means, with the clusters taking turns."""
        if not 0 < count < len(rows):
            return rows[:count]
        from sklearn.cluster import KMeans  # slow to import

        vectors: Matrix = self.features.vectors[rows, :_CLUSTERED_WIDTH]
        means = KMeans(min(count, _MOST_CLUSTERS), max_iter=15, random_state=rng.integers(2**31))
        with warnings.catch_warnings(action="ignore"):  # of fewer distinct rows than clusters
            clusters = means.fit_predict(vectors)
        distances = np.linalg.norm(vectors - means.cluster_centers_[clusters], axis=1)
        turns = pd.Series(distances).groupby(clusters).rank(method="first").to_numpy()
        return rows[np.lexsort([-np.bincount(clusters)[clusters], turns])[:count]]
