"""Texts as parallel streams of tokens, cut into windows for truncated backpropagation."""

import math

import numpy as np
import torch
from torch import Tensor

from toolkit.training.tokens import Tokens
from toolkit.training.world import SINGLE_PROCESS, World


class Stream:
    """Each pass shuffles the texts, joins them in a ring and reads it from several points."""

    def __init__(
        self,
        tokens: Tokens,
        *,
        batch_size: int,
        window: int,
        seed: int,
        world: World = SINGLE_PROCESS,
    ) -> None:
        """Each process has `batch_size` rows of its own."""
        self.tokens, self.window, self.seed = tokens, window, seed
        self.batch_size = min(batch_size, math.ceil(len(tokens.ids) / window / world.size))
        self._own_rows = np.arange(self.batch_size) + world.rank * self.batch_size
        self.tokens_per_step = world.size * self.batch_size * window
        self.steps_per_pass = math.ceil(len(tokens.ids) / self.tokens_per_step)
        self._shuffle(0)

    def _shuffle(self, number: int) -> None:
        order = np.random.default_rng([self.seed, number]).permutation(len(self.tokens))
        self._pass = number
        self._ends = np.cumsum(self.tokens.lengths[order])
        self._shifts = (self.tokens.starts + self.tokens.lengths)[order] - self._ends

    def batch_at(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        """The inputs, the number of each row, and the token that follows each input."""
        number, step = divmod(step, self.steps_per_pass)
        if number != self._pass:
            self._shuffle(number)
        starts = (self._own_rows * self.steps_per_pass + step) * self.window
        places = (starts[:, None] + np.arange(self.window + 1)) % len(self.tokens.ids)
        texts = np.searchsorted(self._ends, places, side="right")
        ids = torch.from_numpy(self.tokens.ids[places + self._shifts[texts]].astype(np.int64))
        return ids[:, :-1], torch.arange(self.batch_size), ids[:, 1:]
