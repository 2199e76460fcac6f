"""What the language model learns in stages 1 and 2.

Next-token prediction teaches word meaning slowly, so each word also predicts the words around
it and each state the words ahead. All three use a sampled softmax, whose cost does not grow
with the vocabulary.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from fastai.text.models.awdlstm import RNNDropout
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.ulmfit.distillation import distillation_loss
from toolkit.ulmfit.language_model import LanguageModel
from toolkit.ulmfit.tokenizer import START

NEXT_NEGATIVES = 1024
CONTEXT_NEGATIVES = 384
COMMON_SHARE = 2e-4  # pieces more frequent than this count for less as context
AR_ALPHA, TAR_BETA = 2.0, 1.0  # the AWD-LSTM's penalties on activations and their changes
DISTILLATION_WEIGHT = 10.0


@dataclass(frozen=True)
class Context:
    reach: int = 12  # places on either side
    weight: float = 1.0  # against the next token's loss


class Reading(NamedTuple):
    ids: Tensor  # (batch, window)
    vectors: Tensor  # (batch, window, embedding), as are the states
    states: Tensor
    dropped_states: Tensor
    distillation: Tensor | float  # its loss


class Objective(nn.Module):
    """Reads successive windows of a stream, carrying the state from each to the next."""

    next_noise: Tensor
    context_noise: Tensor
    informative: Tensor

    def __init__(
        self,
        model: LanguageModel,
        counts: Tensor,
        context: Context,
        *,
        batch_size: int,
        dropout: float,
    ) -> None:
        super().__init__()
        self.model, self.context = model, context
        model.encoder.set_dropout(dropout)
        self.output_dropout = RNNDropout(0.4 * dropout)
        # Buffers, so that a checkpoint holds the carried state too.
        self.carried_layers = len(blank := model.encoder.blank_state(batch_size))
        for layer, pair in enumerate(blank):
            self.register_buffer(f"carried_{layer}", torch.stack(pair))

        share = counts / counts.sum()
        smoothed = (counts + 0.1) ** 0.75
        informative = (COMMON_SHARE / share).sqrt().clamp(max=1)
        self.register_buffer("next_noise", smoothed / smoothed.sum())
        self.register_buffer("context_noise", share * informative)
        self.register_buffer("informative", informative)

    def forward(self, ids: Tensor, rows: Tensor, *spans: Tensor) -> Reading:
        """ids: (batch, window); rows: (batch,), which says whose state each row goes on from."""
        encoder = self.model.encoder
        carried = [self.get_buffer(f"carried_{layer}") for layer in range(self.carried_layers)]
        vectors = encoder.embed(ids)
        state = [(pair[0][:, rows], pair[1][:, rows]) for pair in carried]
        states, after = encoder.read(encoder.drop_words(ids, vectors), state)
        for buffer, pair in zip(carried, after, strict=True):
            buffer.index_copy_(2, rows, torch.stack(pair).float())
        distillation = distillation_loss(encoder, state, *spans) if spans else 0.0
        return Reading(ids, vectors, states, self.output_dropout(states), distillation)

    def loss(self, reading: Reading, targets: Tensor) -> Tensor:
        next_negatives = torch.multinomial(self.next_noise, NEXT_NEGATIVES, replacement=True)
        context_negatives = torch.multinomial(
            self.context_noise, CONTEXT_NEGATIVES, replacement=True
        )
        # One lookup, because each lookup costs a gradient as large as the table.
        ids = [targets.flatten(), next_negatives, context_negatives]
        vectors = self.model.encoder.embed(torch.cat(ids)).split([len(part) for part in ids])

        states = reading.dropped_states.flatten(0, 1)
        bias = self.model.next_bias - self.next_noise.log()
        right = (states * vectors[0]).sum(-1) + bias.gather(0, ids[0])
        wrong = F.linear(states, vectors[1], bias.gather(0, next_negatives))
        loss = _sampled_cross_entropy(right[:, None], wrong).mean()

        loss = loss + AR_ALPHA * states.float().square().mean()
        loss = loss + TAR_BETA * reading.states.float().diff(dim=1).square().mean()
        if self.context.weight:
            loss = loss + self.context.weight * self._context_loss(reading, vectors[2])
        return loss + DISTILLATION_WEIGHT * reading.distillation

    def _context_loss(self, reading: Reading, context_negatives: Tensor) -> Tensor:
        ids, vectors = reading.ids, reading.vectors
        places = torch.arange(ids.shape[1], device=ids.device)
        ahead_by = places - places[:, None]
        text = (ids == START).cumsum(1)
        weight = self.informative[ids] * (ids != START)
        near = (
            (ahead_by.abs() <= self.context.reach)
            & (text[:, :, None] == text[:, None, :])
            & (ids[:, :, None] != ids[:, None, :])
        ) * weight[:, None, :]

        def predict(queries: Tensor, pairs: Tensor) -> Tensor:
            losses = _sampled_cross_entropy(
                queries @ vectors.mT, F.linear(queries, context_negatives)
            )
            return (losses * pairs).sum() / pairs.sum().clamp(min=1e-6)

        around = predict(vectors @ self.model.word_to_context, near * weight[:, :, None])
        ahead = predict(reading.dropped_states @ self.model.state_to_context, near * (ahead_by > 0))
        return around + ahead / 2


def _sampled_cross_entropy(right: Tensor, wrong: Tensor) -> Tensor:
    """The cross-entropy of each right score in a softmax with its row's wrong ones."""
    return F.softplus(wrong.float().logsumexp(-1, keepdim=True) - right.float())
