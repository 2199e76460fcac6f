"""Batches of texts of like length, for training and for prediction."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from toolkit.arrays import Integers
from toolkit.training.runtime import Runtime
from toolkit.training.tokens import Tokens

_LENGTH_JITTER = 0.1
_PREDICTION_TOKENS = {"cpu": 512, "cuda": 8192}
_RECURRENT_ROWS, _RECURRENT_TOKENS = 8, 32_768
_LONGEST_TOGETHER = 4096


def steps_per_epoch(rows: int, batch_size: int) -> int:
    return math.ceil(rows / batch_size)


def training_steps(
    rows: int, batch_size: int, epochs: int | None, least_epochs: int, least_steps: int
) -> int:
    """Exactly `epochs` if they are given, and else enough for both floors."""
    epoch = steps_per_epoch(rows, batch_size)
    return epochs * epoch if epochs else max(least_epochs * epoch, least_steps)


def of_like_length(
    lengths: Integers, batches: int, rng: np.random.Generator, spread: float = _LENGTH_JITTER
) -> list[Integers]:
    """Sizes are evened out, so batch norm never meets a lone last row."""
    # The jitter gives each row new neighbours every epoch, for a little padding.
    jitter = rng.uniform(1 - spread, 1 + spread, len(lengths))
    parts = np.array_split(np.argsort(lengths * jitter), batches)
    return [parts[number] for number in rng.permutation(batches)]


class Epochs:
    """Every row once an epoch."""

    def __init__(self, lengths: Integers, batch_size: int, seed: int) -> None:
        self.lengths, self.seed = lengths, seed
        self.per_epoch = steps_per_epoch(len(lengths), batch_size)
        self._epoch = -1

    def rows_at(self, step: int) -> Integers:
        epoch, index = divmod(step, self.per_epoch)
        if epoch != self._epoch:
            rng = np.random.default_rng([self.seed, epoch])
            self._epoch, self._batches = epoch, of_like_length(self.lengths, self.per_epoch, rng)
        return self._batches[index]


@torch.no_grad()
def class_scores(
    model: nn.Module,
    tokens: Tokens,
    *,
    pad_id: int,
    runtime: Runtime,
    longest: int | None = None,
    batch_tokens: int | None = None,
) -> NDArray[np.float32]:
    """`model(ids, lengths)` for each text, in order."""
    model.to(runtime.device).eval()
    scores, budget = None, batch_tokens or _PREDICTION_TOKENS[runtime.device.type]
    with runtime.autocast():
        for rows, height, width in _fixed_shapes(model, tokens.lengths, longest, budget):
            batch = tokens.padded(np.resize(rows, height), pad_id, width)
            output = model(*(tensor.to(runtime.device) for tensor in batch))
            # One array, since small results kept between large activations fragment the heap.
            if scores is None:
                scores = torch.empty(len(tokens), output.shape[1], device=runtime.device)
            scores[torch.from_numpy(rows)] = output[: len(rows)].float()
    return np.empty((0, 0), np.float32) if scores is None else scores.cpu().numpy()


def _fixed_shapes(
    model: nn.Module, lengths: Integers, longest: int | None, budget: int
) -> Iterator[tuple[Integers, int, int]]:
    """Each batch's rows, and the height and the width that it is padded to.

    Rounding depends on a batch's shape. So a text's length alone sets the shape that it is read
    in, and no text can move the prediction for another.
    """
    grain = 2 ** np.maximum(0, np.log2(lengths).astype(int) - 3)
    widths = (-(-lengths // grain) * grain).clip(1, longest)
    # A model that reads in chunks meets one shape at any length, so long texts share batches.
    # They are marked with a width of 0.
    if chunk := getattr(model, "chunk", 0):
        widths[(chunk < lengths) & (lengths <= _LONGEST_TOGETHER)] = 0
    recurrent = any(isinstance(part, nn.LSTM) for part in model.modules())
    for width in np.unique(widths):
        rows, at_once = np.flatnonzero(widths == width), width or chunk
        height = budget // at_once
        if recurrent:  # an LSTM reloads its weights for each token, so small batches are slow
            height = max(2 * height, min(_RECURRENT_ROWS, _RECURRENT_TOKENS // at_once))
        height = max(1, height)
        rows = rows if width else rows[np.argsort(lengths[rows], kind="stable")]
        for part in np.split(rows, range(height, len(rows), height)):
            yield part, height, width or math.ceil(lengths[part].max() / chunk) * chunk
