"""Stage 2, the paper's target task LM fine-tuning: the task's text, without its labels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from torch import Tensor, nn

from toolkit.training.loop import Adam, Batch, LayerGroups, fit
from toolkit.training.runtime import Runtime
from toolkit.training.schedule import Schedule, Trace
from toolkit.training.tokens import Tokenizing, Tokens
from toolkit.ulmfit.language_model import LanguageModel
from toolkit.ulmfit.objective import Context, Objective
from toolkit.ulmfit.spelling import shared_spelling
from toolkit.ulmfit.stream import Stream


@dataclass(frozen=True)
class Adaptation:
    passes: int = 6
    most_tokens: int = 3_000_000  # so that a huge pool does not stall a sweep
    peak: float = 1e-2
    layer_decay: float = 2.6  # discriminative fine-tuning
    betas: tuple[float, float] = (0.8, 0.99)
    least_batch_size: int = 16
    window: int = 48
    dropout: float = 0.3
    # What a short text is about, or how it feels, shows in all of its words.
    context: Context = field(default_factory=lambda: Context(reach=48, weight=2.0))
    spelling: float = 0.5
    slanted: bool = True  # or else a constant rate

    def affordable(self, tokenizer: Tokenizing, texts: Sequence[str], seed: int) -> Tokens:
        """The texts, or a random sample of them that fits the budget."""
        order = np.random.default_rng(seed).permutation(len(texts))
        # No piece has more than 16 characters, so the rest need not even be tokenised.
        ends = np.cumsum([len(texts[row]) for row in order])
        order = order[: np.searchsorted(ends, 16 * self.most_tokens) + 1]
        tokens = tokenizer.encode([texts[row] for row in order])
        if len(tokens.ids) <= self.most_tokens:
            return tokens.take(np.argsort(order))
        return tokens.take(
            np.arange(np.searchsorted(tokens.lengths.cumsum(), self.most_tokens) + 1)
        )

    def run(
        self,
        model: nn.Module,
        batch_at: Callable[[int], Batch],
        loss: Callable[[Any, Tensor], Tensor],
        groups: LayerGroups,
        steps: int,
        runtime: Runtime,
        seed: int,
    ) -> Trace:
        if not steps:
            return []
        trace = fit(
            model,
            batch_at,
            loss,
            groups=groups,
            schedule=Schedule(steps, self.peak, self.layer_decay, slanted=self.slanted),
            adam=Adam(self.betas, weight_decay=0.03),
            runtime=runtime,
            seed=seed,
            description="Stage 2",
        )
        if not all(group[0].isfinite().all() for group in groups):  # and must not reach the cache
            raise FloatingPointError("stage 2 diverged")
        return trace


def adapt(
    general: LanguageModel,
    texts: Sequence[str],
    settings: Adaptation,
    runtime: Runtime,
    seed: int,
    *,
    backward: bool = False,
) -> LanguageModel:
    """A copy of `general`, trained on. Its metadata says how many texts and tokens it read."""
    model = general.copy()
    tokens = settings.affordable(model.tokenizer, texts, seed)
    tokens = tokens.reversed() if backward else tokens

    # Little text gets small batches, or it would get hardly any steps.
    batch_size = min(64, max(settings.least_batch_size, len(tokens.ids) // 4096))
    stream = Stream(tokens, batch_size=batch_size, window=settings.window, seed=seed)
    counts = tokens.counts(model.shape.vocabulary)
    objective = Objective(
        model, counts, settings.context, batch_size=stream.batch_size, dropout=settings.dropout
    )
    budget = math.ceil(settings.most_tokens / stream.tokens_per_step)
    steps = min(settings.passes * stream.steps_per_pass, budget)
    with shared_spelling(model.encoder, model.tokenizer, settings.spelling):
        groups = model.layer_groups()
        trace = settings.run(
            objective, stream.batch_at, objective.loss, groups, steps, runtime, seed
        )
    model.metadata = {"texts_read": len(tokens) * bool(steps), "rates": trace}
    model.metadata["tokens_seen"] = steps * stream.tokens_per_step
    return model
