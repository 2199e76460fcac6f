"""A transformers model's own objective: the next token, or masked ones."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.encoders.shortcuts import attention_mask
from toolkit.training.loop import Batch
from toolkit.training.tokens import Tokens

MASKED_SHARE = 0.15
IGNORED = -100


def language_batch(
    texts: Tokens, pad_id: int, mask_id: int | None, rng: np.random.Generator
) -> Batch:
    """The ids, their lengths, the places to predict from, and the right tokens."""
    ids, lengths = texts.padded(np.arange(len(texts)), pad_id)
    places = torch.arange(ids.shape[1]).expand_as(ids)
    if mask_id is None:
        targets = ids.roll(-1, 1).masked_fill(places >= lengths[:, None] - 1, IGNORED)
        return ids, lengths, places, targets

    # BERT's recipe, between the markers: of the chosen, 80% are masked and 10% replaced.
    inner = (places > 0) & (places < lengths[:, None] - 1)
    counts = ((lengths - 2) * MASKED_SHARE).round().clamp(min=1).minimum(lengths - 2)
    order = torch.from_numpy(rng.random(ids.shape)) + ~inner
    places = order.argsort(1)[:, : max(1, math.ceil(MASKED_SHARE * ids.shape[1]))]
    chosen, right = torch.arange(places.shape[1]) < counts[:, None], ids.gather(1, places)
    action = torch.from_numpy(rng.random(places.shape))
    random_ids = torch.from_numpy(rng.choice(texts.ids, places.shape)).long()
    shown = torch.where(action < 0.8, mask_id, torch.where(action < 0.9, random_ids, right))
    ids = ids.scatter(1, places, shown.where(chosen, right))
    return ids, lengths, places, right.masked_fill(~chosen, IGNORED)


class TokenPredictor(nn.Module):
    """Scores the chosen places alone. With `rows`, it scores only those of the vocabulary."""

    def __init__(self, network: Any, rows: Tensor | slice, tied: bool) -> None:
        super().__init__()
        self.network, self.tied = network, tied
        output = network.get_output_embeddings()
        self.register_buffer("table", None if tied else output.weight.detach()[rows])
        self.register_buffer("bias", None if output.bias is None else output.bias.detach()[rows])

    def forward(self, ids: Tensor, lengths: Tensor, places: Tensor) -> Tensor:
        """ids: (batch, tokens); places: (batch, asked) -> logits: (batch, asked, vocabulary)."""
        seen = []

        def intercept(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
            seen.append(inputs[0])
            return inputs[0][:, :0]

        with self.network.get_output_embeddings().register_forward_pre_hook(intercept):
            self.network(input_ids=ids, attention_mask=attention_mask(self.network, ids, lengths))
        states = seen[0][torch.arange(len(ids), device=ids.device)[:, None], places]
        table: Any = self.network.get_input_embeddings().weight if self.tied else self.table
        return F.linear(states, table, self.bias)  # type: ignore[arg-type]


def token_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """The mean over the real targets, and 0 if there are none."""
    total = F.cross_entropy(logits.flatten(0, 1).float(), targets.flatten(), reduction="sum")
    return total / (targets != IGNORED).sum().clamp(min=1)
