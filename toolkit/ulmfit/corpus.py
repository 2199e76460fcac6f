"""Stage 1's corpus as a tokenizer and token ids on disk, so that any size fits in memory."""

import math
import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from toolkit import progress
from toolkit.arrays import Integers
from toolkit.data.corpus import check_corpus, read_lines
from toolkit.errors import InputError
from toolkit.storage import atomic, write_bytes
from toolkit.training.tokens import Tokens
from toolkit.ulmfit.language_model import PIECES
from toolkit.ulmfit.tokenizer import Tokenizer

TOKENIZER_CHARACTERS = 12_000_000  # the size of the sample that the tokenizer learns from
MOST_HELD_OUT_LINES = 2000
_BLOCK_CHARACTERS, _SAMPLED_CHARACTERS = 2_000_000, 100_000  # at once
_DAMAGED = (OSError, RuntimeError, ValueError, SafetensorError)
_IDS, _INDEX = "tokens.int32", "index.safetensors"


@dataclass(frozen=True)
class Lines:
    lengths: Integers
    held_out: NDArray[np.bool_]

    @classmethod
    def of(cls, paths: Sequence[Path]) -> Self:
        """The last fiftieth of the distinct lines is held out, and so is every repeat of those."""
        check_corpus(paths)
        pairs = ((len(line), hash(line)) for line in read_lines(paths))
        lengths, hashes = np.fromiter(pairs, np.dtype((np.int64, 2))).T
        if (distinct := len(np.unique(hashes))) < 2:
            raise InputError(
                "The corpus has fewer than two lines that differ. Give it a paragraph a line."
            )
        last = pd.unique(hashes[::-1][:MOST_HELD_OUT_LINES])[: math.ceil(distinct / 50)]
        return cls(lengths, np.isin(hashes, last))


def prepare_corpus(paths: Sequence[Path], lines: Lines, work: Path, vocab: int, seed: int) -> None:
    """Write into `work` whatever an earlier attempt has not left whole."""
    with suppress(*_DAMAGED):
        _, training, _ = open_corpus(work)
        if len(training.ids) == training.lengths.sum():
            return
    kept, held_out = lines.lengths[~lines.held_out], dict[str, None]()

    def to_train_on() -> Iterator[str]:
        for line, is_held_out in zip(read_lines(paths), lines.held_out, strict=True):
            if is_held_out:
                held_out[line] = None
            else:
                yield line

    try:
        tokenizer = Tokenizer((work / PIECES).read_bytes())
    except _DAMAGED:
        progress.say(f"Learning up to {vocab:,} pieces from {len(kept):,} lines")
        share, rng = TOKENIZER_CHARACTERS / kept.sum(), random.Random(seed)
        parts = (
            line[start : start + _SAMPLED_CHARACTERS]
            for line in to_train_on()
            for start in range(0, len(line), _SAMPLED_CHARACTERS)
        )
        tokenizer = Tokenizer.train((part for part in parts if rng.random() < share), vocab)
        write_bytes(work / PIECES, tokenizer.serialized)

    lengths = []
    with (
        atomic(work / _IDS) as scratch,
        scratch.open("wb") as file,
        progress.track("Tokenising", len(kept)) as advance,
    ):
        for block in _blocks(rest := to_train_on(), kept):
            encoded = tokenizer.encode(block)
            file.write(encoded.ids.tobytes())
            lengths.append(encoded.lengths)
            advance(len(block))
    next(rest, None)  # it reads on to the corpus's end, through the held-out lines
    encoded = tokenizer.encode(list(held_out))
    index = {"held_out_ids": encoded.ids, "held_out_lengths": encoded.lengths}
    write_bytes(work / _INDEX, save(index | {"lengths": np.concatenate(lengths)}))


def open_corpus(work: Path) -> tuple[Tokenizer, Tokens, Tokens]:
    """The tokenizer, the tokens to train on and the held-out ones."""
    index = load_file(work / _INDEX)
    return (
        Tokenizer((work / PIECES).read_bytes()),
        Tokens(np.memmap(work / _IDS, np.int32, mode="r"), index["lengths"]),
        Tokens(index["held_out_ids"], index["held_out_lengths"]),
    )


def _blocks(lines: Iterator[str], lengths: Integers) -> Iterator[list[str]]:
    _, counts = np.unique(lengths.cumsum() // _BLOCK_CHARACTERS, return_counts=True)
    return (list(islice(lines, count)) for count in counts)
