"""Pieces that share letters share what they learn.

A few hundred texts show only some of the pieces that matter. While the table trains, each row
also gets a sum of vectors for its letters, so 재밌다 moves 재밌네 too. The sums are added into
the table afterwards, which leaves a plain AWD-LSTM.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.arrays import Integers
from toolkit.ulmfit.encoder import Encoder
from toolkit.ulmfit.tokenizer import Tokenizer
from toolkit.ulmfit.words import Words

MOST_PARTS = 12  # all those of a piece of five letters
_NO_PART = 0


class Spelling(nn.Module):
    """`parts` has a row of part numbers for each piece. Only the parts of `rows` get a vector."""

    parts: Tensor
    weights: Tensor

    def __init__(self, parts: Integers, rows: Integers, width: int, scale: float) -> None:
        super().__init__()
        used = np.setdiff1d(parts[rows], [_NO_PART])
        present = parts != _NO_PART
        weights = scale * np.isin(parts, used) / np.sqrt(present.sum(1, keepdims=True).clip(1))
        # Zero-weight slots are spread over all vectors, as a GPU is slow on repeated indices.
        spread = np.arange(parts.size).reshape(parts.shape) % max(1, len(used))
        places = np.where(weights > 0, np.searchsorted(used, parts), spread)
        self.register_buffer("rows", torch.from_numpy(rows))
        self.register_buffer("parts", torch.from_numpy(places))
        self.register_buffer("weights", torch.from_numpy(weights).float())
        self.vectors = nn.Parameter(torch.zeros(max(1, len(used)), width))

    def forward(self, ids: Tensor) -> Tensor:
        """ids: any shape, counted within `rows` -> (..., embedding)."""
        return self.of(self.get_buffer("rows")[ids.flatten()]).view(*ids.shape, -1)

    def of(self, pieces: Tensor | slice) -> Tensor:
        return F.embedding_bag(
            self.parts[pieces], self.vectors, mode="sum", per_sample_weights=self.weights[pieces]
        )


@contextmanager
def shared_spelling(
    encoder: Encoder, tokenizer: Tokenizer | Words, scale: float, rows: Integers | None = None
) -> Iterator[None]:
    """Share while inside. `rows` are the pieces that the table is about to be cut down to."""
    if not scale:
        yield
        return
    rows = np.arange(len(tokenizer)) if rows is None else rows
    encoder.spelling = spelling = Spelling(parts_of(tokenizer), rows, encoder.emb_sz, scale)
    yield
    with torch.no_grad():
        encoder.encoder.weight += spelling.of(slice(None))
    encoder.spelling = None


@lru_cache(maxsize=2)
def parts_of(tokenizer: Tokenizer | Words) -> Integers:
    spelt = [_spell(piece) for piece in tokenizer.pieces()]
    counts = Counter(part for parts in spelt for part in parts)
    shared = (part for part, count in counts.items() if count > 1)
    numbers = {part: number for number, part in enumerate(shared, _NO_PART + 1)}
    table = np.full((len(spelt), MOST_PARTS), _NO_PART)
    for row, parts in zip(table, spelt, strict=True):
        known = [numbers[part] for part in parts if part in numbers][:MOST_PARTS]
        row[: len(known)] = known
    return table


def _spell(piece: str) -> list[str]:
    """Its start, its end, its letters and their pairs. Bytes and markers have no spelling."""
    word = piece.removeprefix("▁")
    if not word or (word[0], word[-1]) == ("<", ">"):
        return []
    start = piece[: len(piece) - len(word) + 1]
    pairs = (word[place : place + 2] for place in range(len(word) - 1))
    # No piece holds a space, so these marks cannot pass for letters.
    return list(dict.fromkeys([f" {start}", f"{word[-1]} ", *word, *pairs]))
