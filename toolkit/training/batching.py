"""Batches of texts of like length, for training and for prediction."""

import math

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from toolkit.training.loop import Batch
from toolkit.training.runtime import Runtime
from toolkit.training.tokens import Integers, Tokens

_LENGTH_JITTER = 0.1
_PREDICTION_TOKENS = {"cpu": 512, "cuda": 8192}


def steps_per_epoch(rows: int, batch_size: int) -> int:
    return math.ceil(rows / batch_size)


class LabelledBatches:
    """Every row once an epoch. Sizes are evened out, so batch norm never meets a lone last row."""

    def __init__(
        self, tokens: Tokens, labels: Integers, *, batch_size: int, pad_id: int, seed: int
    ) -> None:
        self.tokens, self.labels, self.pad_id, self.seed = tokens, labels, pad_id, seed
        self.per_epoch = steps_per_epoch(len(tokens), batch_size)
        self._shuffle(0)

    def _shuffle(self, epoch: int) -> None:
        chance = np.random.default_rng([self.seed, epoch])
        # The jitter gives each row new neighbours every epoch, for a little padding.
        jitter = chance.uniform(1 - _LENGTH_JITTER, 1 + _LENGTH_JITTER, len(self.tokens))
        batches = np.array_split(np.argsort(self.tokens.lengths * jitter), self.per_epoch)
        self._epoch, self._batches = epoch, [batches[i] for i in chance.permutation(len(batches))]

    def batch_at(self, step: int) -> Batch:
        epoch, index = divmod(step, self.per_epoch)
        if epoch != self._epoch:
            self._shuffle(epoch)
        rows = self._batches[index]
        return *self.tokens.padded(rows, self.pad_id), torch.from_numpy(self.labels[rows]).long()


@torch.no_grad()
def class_scores(
    model: nn.Module, tokens: Tokens, *, pad_id: int, runtime: Runtime, longest: int | None = None
) -> NDArray[np.float32]:
    """`model(ids, lengths)` for each text, in order.

    Rounding depends on a batch's shape. So a text's length alone sets that shape, and no text
    can move the prediction for another.
    """
    model.to(runtime.device).eval()
    grain = 2 ** np.maximum(0, np.log2(tokens.lengths).astype(int) - 3)
    widths = (-(-tokens.lengths // grain) * grain).clip(1, longest)
    scores = None
    with runtime.autocast():
        for width in np.unique(widths):
            rows = np.flatnonzero(widths == width)
            height = max(1, _PREDICTION_TOKENS[runtime.device.type] // width)
            for part in np.split(rows, range(height, len(rows), height)):
                batch = tokens.padded(np.resize(part, height), pad_id, width)
                output = model(*(tensor.to(runtime.device) for tensor in batch))
                # One array, since small results kept between large activations fragment the heap.
                if scores is None:
                    scores = torch.empty(len(tokens), output.shape[1], device=runtime.device)
                scores[torch.from_numpy(part)] = output[: len(part)].float()
    return np.empty((0, 0), np.float32) if scores is None else scores.cpu().numpy()
