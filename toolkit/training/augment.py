"""Changes to a text's tokens that leave its label as it is."""

from collections.abc import Sequence

import numpy as np
from sentencepiece import SentencePieceProcessor

from toolkit.arrays import Integers
from toolkit.training.regularization import Regularization
from toolkit.training.tokens import Tokens

OTHER_CUTS = 4
_LONGEST_TO_RECUT = 2000  # characters; the search grows faster than the text


def augmented(
    tokens: Tokens, rows: Integers, texts: int, regularization: Regularization, seed: Sequence[int]
) -> Tokens:
    """These rows, augmented. `tokens` has all the `texts`, and then their other segmentations."""
    rng = np.random.default_rng(seed)
    if regularization.subword_sampling and (cuts := len(tokens) // texts) > 1:
        recut = rng.random(len(rows)) < regularization.subword_sampling
        rows = rows + texts * recut * rng.integers(1, cuts, len(rows))
    return with_tokens_dropped(tokens.take(rows), regularization.token_dropout, rng)


def with_tokens_dropped(tokens: Tokens, share: float, rng: np.random.Generator) -> Tokens:
    """The first and the last stay, since models read their markers there."""
    if not share:
        return tokens
    kept = rng.random(len(tokens.ids)) >= share
    kept[tokens.starts] = kept[tokens.starts + tokens.lengths - 1] = True
    return Tokens(tokens.ids[kept], np.add.reduceat(kept, tokens.starts, dtype=np.int64))


def random_windows(tokens: Tokens, width: int, seed: Sequence[int]) -> Tokens:
    """Each text's start token and a random window. Its two ends are picked more often."""
    starts = np.random.default_rng(seed).integers(-width, tokens.lengths)
    starts = starts.clip(0, (tokens.lengths - width).clip(0)).repeat(tokens.lengths)
    kept = (tokens.places == 0) | ((starts < tokens.places) & (tokens.places < starts + width))
    return Tokens(tokens.ids[kept], tokens.lengths.clip(max=width))


def all_cuts(pieces: SentencePieceProcessor, texts: Sequence[str]) -> list[list[int]]:
    """Every text in its likeliest pieces, then every text in the next likeliest, and so on.

    SentencePiece's own sampling cannot be seeded twice in one process.
    """
    cuts = [
        (len(text) <= _LONGEST_TO_RECUT and pieces.nbest_encode_as_ids(text, OTHER_CUTS + 1))
        or [pieces.encode(text)]
        for text in texts
    ]
    return [found[rank % len(found)] for rank in range(OTHER_CUTS + 1) for found in cuts]
