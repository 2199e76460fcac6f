"""Stage 1's corpus as a tokenizer and token ids on disk, so that any size fits in memory."""

import math
import random
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save

from toolkit import progress
from toolkit.arrays import Integers
from toolkit.data.corpus import read_lines
from toolkit.storage import atomic, write_bytes
from toolkit.training.tokens import Tokens
from toolkit.ulmfit.language_model import PIECES
from toolkit.ulmfit.tokenizer import Tokenizer

TOKENIZER_CHARACTERS = 12_000_000  # the size of the sample that the tokenizer learns from
MOST_HELD_OUT_LINES = 2000
_BLOCK_CHARACTERS = 2_000_000
_IDS, _INDEX = "tokens.int32", "index.safetensors"


def prepare_corpus(
    paths: Sequence[Path], line_lengths: Integers, work: Path, vocab: int, seed: int
) -> None:
    """Write into `work` whatever an earlier attempt has not. The last lines are held out."""
    kept = len(line_lengths) - min(MOST_HELD_OUT_LINES, math.ceil(len(line_lengths) / 50))
    if not (work / PIECES).exists():
        progress.say(f"Learning up to {vocab:,} pieces from {kept:,} lines")
        share, rng = TOKENIZER_CHARACTERS / line_lengths[:kept].sum(), random.Random(seed)
        sample = (line for line in islice(read_lines(paths), kept) if rng.random() < share)
        write_bytes(work / PIECES, Tokenizer.train(sample, vocab).serialized)
    if (work / _INDEX).exists():
        return

    tokenizer, lines, lengths = Tokenizer((work / PIECES).read_bytes()), read_lines(paths), []
    with (
        atomic(work / _IDS) as scratch,
        scratch.open("wb") as file,
        progress.track("Tokenising", kept) as advance,
    ):
        for block in _blocks(lines, line_lengths[:kept]):
            encoded = tokenizer.encode(block)
            file.write(encoded.ids.tobytes())
            lengths.append(encoded.lengths)
            advance(len(block))
    held_out = tokenizer.encode(list(lines))
    index = {"held_out_ids": held_out.ids, "held_out_lengths": held_out.lengths}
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
