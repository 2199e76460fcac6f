"""Groups of texts that are near-copies: templates, quoted replies, paraphrases, augmented rows.

Texts are compared by the cosine of their pairs and triples of characters, weighted by IDF. MinHash
proposes the pairs to compare, so the time grows about linearly with the number of texts.
"""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from toolkit.arrays import Integers
from toolkit.ngrams.counting import smoothed_idf
from toolkit.runtime.grams import blocks, code_points
from toolkit.runtime.linear import unit_rows

# A group that outgrows its limit is a chain of similar texts, and is cut at the next threshold.
THRESHOLDS = (0.4, 0.5, 0.6, 0.7, 0.85)
# Short texts reach those with one word in common, so they need many n-grams or a high cosine.
_LEAST_SHARED, _SHORT_COSINE = 14, 0.8
_LONGEST = 600  # characters of a text that are compared
_MARKS = re.compile(r"[\W_]+")
_COMMON_SHARE, _COMMON_TEXTS = 0.05, 30  # an n-gram in more texts than both says nothing
_HASHES, _OFFSETS = 16, (1, 2, 3)
_PAIRS_AT_ONCE = 20_000
_ROW_BITS, _SPREAD = 24, 0x2545F491
_MOST_THREADS = 4  # each holds an array as large as all the texts' n-grams

Part = TypeVar("Part")
Result = TypeVar("Result")


def mixed(keys: NDArray[np.uint64], salt: int) -> NDArray[np.float64]:
    """A number between 0 and 1 for each key, by SplitMix64's finaliser."""
    bits = keys + np.uint64(0x9E3779B97F4A7C15 * (salt + 1) % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ bits >> np.uint64(shift)) * np.uint64(factor)
    return np.asarray(((bits ^ bits >> np.uint64(31)) >> np.uint64(11)) / 2.0**53 + 2.0**-54)


def groups_of(texts: Sequence[str]) -> Integers:
    """A number for each text's group. It does not depend on their order, if they are sorted."""
    first, second, cosines = similar_pairs(texts)
    largest = max(min(30, len(texts) // 8), len(texts) // 50, 2)
    groups = np.zeros(len(texts), np.int64)
    loose = np.ones(len(texts), bool)
    for level, threshold in enumerate(THRESHOLDS):
        kept = loose[first] & (cosines >= threshold)
        graph = sparse.coo_array((cosines[kept], (first[kept], second[kept])), (len(texts),) * 2)
        _, found = connected_components(graph, directed=False)
        groups[loose] = level * len(texts) + found[loose]
        loose &= np.bincount(found)[found] > largest
    return groups


def similar_pairs(texts: Sequence[str]) -> tuple[Integers, Integers, NDArray[np.float32]]:
    """Not every such pair, but enough of them to connect each group."""
    features, grams, idf = _features(texts)
    rows = np.flatnonzero(np.diff(features.indptr))

    def signature(number: int) -> Integers:
        # An n-gram is the least of its text in proportion to its weight.
        ranks = np.empty(len(grams), np.int32)
        ranks[np.argsort(-np.log(mixed(grams, number)) / idf**2)] = np.arange(len(grams))
        return np.minimum.reduceat(ranks[features.indices], features.indptr[rows]).astype(np.int64)

    def neighbours(band: tuple[int, int]) -> Integers:
        number, offset = band
        bands = signatures[number] * _SPREAD + signatures[(number + offset) % _HASHES]
        ordered = np.sort(bands << _ROW_BITS | rows)
        alike, own = np.diff(ordered >> _ROW_BITS) == 0, ordered & (1 << _ROW_BITS) - 1
        return np.asarray(own[:-1][alike] << 32 | own[1:][alike])

    def cosines_of(pairs: Integers) -> NDArray[np.float32]:
        shared = features[pairs >> 32].multiply(features[pairs & 0xFFFFFFFF])
        cosine = shared.sum(1).A1
        telling = (shared.getnnz(1) >= _LEAST_SHARED) | (cosine >= _SHORT_COSINE)
        return np.asarray(cosine * telling, np.float32)

    signatures = _in_threads(signature, range(_HASHES))
    pairs = _distinct(np.concatenate(_in_threads(neighbours, product(range(_HASHES), _OFFSETS))))
    parts = np.split(pairs, range(_PAIRS_AT_ONCE, len(pairs), _PAIRS_AT_ONCE))
    cosines = np.concatenate(_in_threads(cosines_of, parts))
    near = cosines >= THRESHOLDS[0]
    return pairs[near] >> 32, pairs[near] & 0xFFFFFFFF, cosines[near]


def _grams_in(texts: Sequence[str]) -> tuple[NDArray[np.uint64], Integers]:
    """Each text's distinct n-grams, and how many it has. A text's ends count as characters."""
    bare = [f"\0{_MARKS.sub('', text) or text[:9]}\0" for text in texts]
    rows, codes = code_points(bare)
    wide = codes.astype(np.uint64)
    pairs = wide[:-1] << np.uint64(21) | wide[1:]
    triples = (pairs[:-1] + np.uint64(1)) << np.uint64(21) | wide[2:] | np.uint64(1 << 63)
    whole = np.concatenate([rows[:-1] == rows[1:], rows[:-2] == rows[2:]])
    columns, grams = pd.factorize(np.concatenate([pairs, triples])[whole])
    owners = np.concatenate([rows[:-1], rows[:-2]])[whole].astype(np.int64)
    distinct = _distinct(owners << 32 | columns)
    return grams[distinct & 0xFFFFFFFF], np.bincount(distinct >> 32, minlength=len(texts))


def _features(
    texts: Sequence[str],
) -> tuple[sparse.csr_matrix, NDArray[np.uint64], NDArray[np.floating]]:
    """Rows of unit length, and each column's n-gram and IDF."""
    found = _in_threads(_grams_in, blocks([text[:_LONGEST] for text in texts]))
    keys, counts = zip(*found, strict=True)
    columns, grams = pd.factorize(np.concatenate(keys))
    frequency = np.bincount(columns)
    idf = smoothed_idf(frequency, len(texts)).astype(np.float32)
    telling = frequency <= max(_COMMON_TEXTS, _COMMON_SHARE * len(texts))
    starts = np.concatenate([[0], np.concatenate(counts).cumsum()])
    matrix = sparse.csr_matrix(
        ((idf * telling)[columns], columns, starts), (len(texts), len(grams))
    )
    matrix.eliminate_zeros()
    matrix.sort_indices()
    unit_rows(matrix.data, matrix.indptr)
    return matrix, grams, idf


def _distinct(keys: Integers) -> Integers:
    """Several times quicker than `np.unique`, which hashes."""
    keys = np.sort(keys)
    return np.asarray(keys[np.diff(keys, prepend=-1) != 0])


def _in_threads(work: Callable[[Part], Result], parts: Iterable[Part]) -> list[Result]:
    """NumPy, SciPy and pandas release the GIL for the work on each part."""
    with ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1)) as threads:
        return list(threads.map(work, parts))
