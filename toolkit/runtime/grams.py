"""The n-grams of texts, each as a 64-bit key."""

import unicodedata
from collections.abc import Callable, Iterator, Sequence
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray

Occurrences = tuple[NDArray[np.int32], NDArray[np.uint64]]  # the row and the key of every n-gram
Finder = Callable[[Sequence[str]], Occurrences]

BITS = 21  # for a code point plus 1, as 0 stands for no character
SHIFTS = (2 * BITS, BITS, 0)
SHORTEST, LONGEST = 2, 6
MOST_CHARACTERS = 2000  # of a text, for its letters
MIXER = np.uint64(0x9E3779B97F4A7C15)
_BLOCK_CHARACTERS = 100_000


def code_points(texts: Sequence[str]) -> tuple[NDArray[np.int32], NDArray[np.uint32]]:
    """The row and the number of every character."""
    rows = np.repeat(np.arange(len(texts), dtype=np.int32), [len(text) for text in texts])
    return rows, np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32)


def blocks(texts: Sequence[str]) -> Iterator[Sequence[str]]:
    """So that memory does not grow with the number of texts."""
    numbers = np.fromiter(map(len, texts), np.int64).cumsum() // _BLOCK_CHARACTERS
    for rows in np.split(np.arange(len(texts)), np.flatnonzero(np.diff(numbers)) + 1):
        yield texts[rows[0] : rows[-1] + 1]


def character_grams(texts: Sequence[str]) -> Occurrences:
    """One to three characters within words. Three fit in one key, so nothing is hashed."""
    # Each word gets a space on both sides, so two spaces in a row part words, and texts too.
    words = (text.lower().split() for text in texts)
    rows, codes = code_points([f" {'  '.join(text)} " if text else "" for text in words])
    space = codes == ord(" ")
    pairs = ~(space[:-1] & space[1:])
    triples = pairs[:-1] & pairs[1:]
    first, second, third = ((codes + 1).astype(np.uint64) << shift for shift in SHIFTS)
    two = first[:-1] | second[1:]
    return (
        np.concatenate([rows, rows[:-1][pairs], rows[:-2][triples]]),
        np.concatenate([first, two[pairs], (two[:-1] | third[2:])[triples]]),
    )


def character_keys(names: Sequence[str]) -> NDArray[np.uint64]:
    rows, codes = code_points(names)
    starts = np.searchsorted(rows, np.arange(len(names)))
    shifts = np.array(SHIFTS, np.uint64)[np.arange(len(rows)) - starts[rows]]
    return np.asarray(np.add.reduceat((codes + 1) << shifts, starts))


def letters(text: str) -> str:
    words = unicodedata.normalize("NFD", text[:MOST_CHARACTERS].lower()).split()
    return f"\x02{' '.join(words)}\x03"


def letter_grams(texts: Sequence[str]) -> Occurrences:
    """Two to six letters, with Hangul taken apart. Each stands as a hash."""
    row_at, codes = code_points([letters(text) for text in texts])
    running, rows, hashes = np.ones(len(codes) + 1, np.uint64), [], []
    for length in range(1, LONGEST + 1):
        running = (running[:-1] ^ codes[length - 1 :]) * MIXER
        running ^= running >> np.uint64(32)
        if length >= SHORTEST:
            first = row_at[: len(running)]
            whole = first == row_at[length - 1 :]
            rows.append(first[whole])
            hashes.append(running[whole])
    return np.concatenate(rows), np.concatenate(hashes)


def text_hashes(texts: Sequence[str]) -> NDArray[np.uint64]:
    hashes = (blake2b(letters(text).encode(errors="replace"), digest_size=8) for text in texts)
    return np.frombuffer(b"".join(one.digest() for one in hashes), "<u8")
