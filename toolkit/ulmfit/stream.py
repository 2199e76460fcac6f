"""Texts as parallel streams of tokens, cut into windows for truncated backpropagation."""

import math

import numpy as np
import torch
from torch import Tensor

from toolkit.training.team import ALONE, Team
from toolkit.training.tokens import Tokens


class Stream:
    """Each pass shuffles the texts, joins them in a ring and reads it from `lanes` points."""

    def __init__(
        self, tokens: Tokens, *, lanes: int, window: int, seed: int, team: Team = ALONE
    ) -> None:
        """Each member of the team reads `lanes` lanes of its own."""
        self.tokens, self.window, self.seed = tokens, window, seed
        self.lanes = min(lanes, math.ceil(len(tokens.ids) / window / team.size))
        self._own_lanes = np.arange(self.lanes) + team.rank * self.lanes
        self.tokens_per_step = team.size * self.lanes * window
        self.steps_per_pass = math.ceil(len(tokens.ids) / self.tokens_per_step)
        self._shuffle(0)

    def _shuffle(self, number: int) -> None:
        order = np.random.default_rng([self.seed, number]).permutation(len(self.tokens))
        self._pass = number
        self._ends = np.cumsum(self.tokens.lengths[order])
        self._shifts = (self.tokens.starts + self.tokens.lengths)[order] - self._ends

    def batch_at(self, step: int) -> tuple[Tensor, Tensor, Tensor]:
        """The inputs, the lane of each row, and the token that follows each input."""
        number, step = divmod(step, self.steps_per_pass)
        if number != self._pass:
            self._shuffle(number)
        starts = (self._own_lanes * self.steps_per_pass + step) * self.window
        places = (starts[:, None] + np.arange(self.window + 1)) % len(self.tokens.ids)
        texts = np.searchsorted(self._ends, places, side="right")
        ids = torch.from_numpy(self.tokens.ids[places + self._shifts[texts]].astype(np.int64))
        return ids[:, :-1], torch.arange(self.lanes), ids[:, 1:]
