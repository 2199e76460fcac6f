"""TF-IDF under a linear model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .decisions import Floats
from .grams import MIXER, Finder, blocks, text_hashes

Places = NDArray[np.integer]


class KeyIndex:
    """A hash table by array operations, several times quicker than a binary search."""

    def __init__(self, keys: NDArray[np.uint64]) -> None:
        self.keys, bits = keys, max(1, 4 * len(keys)).bit_length()
        self.shift, self.slots = np.uint64(64 - bits), np.full(1 << bits, -1, np.int32)
        waiting, slots = np.arange(len(keys)), self._first_slots(keys)
        while len(waiting):
            free = self.slots[slots] < 0
            self.slots[slots[free]] = waiting[free]
            lost = self.slots[slots] != waiting
            waiting, slots = waiting[lost], (slots[lost] + 1) % len(self.slots)

    def _first_slots(self, keys: NDArray[np.uint64]) -> Places:
        return np.asarray(((keys * MIXER) >> self.shift).view(np.int64))

    def places(self, keys: NDArray[np.uint64]) -> Places:
        """-1 for a key that it does not have."""
        slots = self._first_slots(keys)
        found = self.slots[slots]
        wrong = np.flatnonzero((found >= 0) & (self.keys[found] != keys))
        while len(wrong):
            slots[wrong] = (slots[wrong] + 1) % len(self.slots)
            found[wrong] = places = self.slots[slots[wrong]]
            wrong = wrong[(places >= 0) & (self.keys[places] != keys[wrong])]
        return np.asarray(found)


def counted(rows: Places, columns: Places, texts: int) -> tuple[Places, Places, Places]:
    """The three arrays of a CSR matrix: the counts, their columns, and where each row starts."""
    keys, counts = np.unique(rows.astype(np.int64) << 32 | columns, return_counts=True)
    return counts, keys & 0xFFFFFFFF, np.searchsorted(keys, np.arange(texts + 1) << 32)


def unit_rows(values: Floats, starts: Places) -> Floats:
    rows = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    values /= np.sqrt(np.bincount(rows, np.square(values, dtype=float)))[rows]
    return values


def tf_idf(
    texts: Sequence[str], find: Finder, index: KeyIndex, idf: Floats
) -> tuple[Floats, Places, Places]:
    """Sublinear, with rows of unit length and in the precision of `idf`. As for a CSR matrix."""
    rows, keys = find(texts)
    columns = index.places(keys)
    counts, columns, starts = counted(rows[columns >= 0], columns[columns >= 0], len(texts))
    return unit_rows((1 + np.log(counts.astype(idf.dtype))) * idf[columns], starts), columns, starts


@dataclass
class LinearScorer:
    find: Finder
    index: KeyIndex
    idf: Floats
    weights: Floats  # (n-grams, classes); one column for two classes
    bias: Any = 0
    # Texts that it has pseudo-labelled, with scores from weights that have not learnt from them.
    out_of_fold: tuple[KeyIndex, Floats] | None = None

    def scores(self, texts: Sequence[str]) -> Floats:
        scores = np.concatenate([self._margins(block) for block in blocks(texts)]) + self.bias
        if self.out_of_fold:
            rows = self.out_of_fold[0].places(text_hashes(texts))
            scores[rows >= 0] = self.out_of_fold[1][rows[rows >= 0]]
        return np.asarray(np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores)

    def _margins(self, texts: Sequence[str]) -> Floats:
        values, columns, starts = tf_idf(texts, self.find, self.index, self.idf)
        margins = np.zeros((len(texts), self.weights.shape[1]), self.weights.dtype)
        filled = np.flatnonzero(np.diff(starts))
        for first in range(0, margins.shape[1] if len(filled) else 0, 32):  # to bound the memory
            terms = self.weights[columns, first : first + 32] * values[:, None]
            margins[filled, first : first + 32] = np.add.reduceat(terms, starts[filled])
        return margins
