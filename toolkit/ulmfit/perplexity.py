"""Held-out perplexity under the full softmax."""

import math

import torch
from torch.nn import functional as F

from toolkit.training.runtime import Runtime
from toolkit.training.tokens import Tokens
from toolkit.ulmfit.language_model import LanguageModel
from toolkit.ulmfit.stream import Stream


@torch.no_grad()
def perplexity(model: LanguageModel, tokens: Tokens, runtime: Runtime) -> float:
    """Per piece, over the texts joined in a fixed order, with the end of each text as a piece."""
    model.to(runtime.device).eval()
    stream = Stream(tokens, batch_size=16, window=32, seed=0)
    state = model.encoder.blank_state(stream.batch_size)
    # Made up front: small results kept between the large score matrices fragment the heap.
    losses = torch.empty(
        stream.batch_size, stream.steps_per_pass, stream.window, device=runtime.device
    )
    with runtime.autocast():
        for step in range(stream.steps_per_pass):
            ids, _, targets = (part.to(runtime.device) for part in stream.batch_at(step))
            states, state = model.encoder.read(F.embedding(ids, model.table), state)
            scores = F.linear(states.flatten(0, 1), model.table, model.next_bias)
            loss = F.cross_entropy(scores, targets.flatten(), reduction="none")
            losses[:, step] = loss.view_as(ids)
    # The last row runs on into the start of the ring, which the first has already scored.
    return math.exp(losses.flatten()[: len(tokens.ids)].mean().item())
