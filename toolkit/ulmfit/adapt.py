"""Stage 2: the general language model learns the task's text, without labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from toolkit.training.loop import Adam, fit
from toolkit.training.runtime import Runtime
from toolkit.training.schedule import Schedule
from toolkit.ulmfit.language_model import LanguageModel
from toolkit.ulmfit.objective import Context, Objective
from toolkit.ulmfit.spelling import shared_spelling
from toolkit.ulmfit.stream import Stream


@dataclass(frozen=True)
class Adaptation:
    passes: int = 6
    most_tokens: int = 3_000_000  # so that a huge pool does not stall a sweep
    peak: float = 1e-2
    layer_decay: float = 2.6
    betas: tuple[float, float] = (0.8, 0.99)
    least_lanes: int = 16
    window: int = 48
    dropout: float = 0.3
    # What a short text is about, or how it feels, shows in all of its words.
    context: Context = field(default_factory=lambda: Context(reach=48, weight=2.0))
    spelling: float = 0.5


def adapt(
    general: LanguageModel, texts: Sequence[str], settings: Adaptation, runtime: Runtime, seed: int
) -> LanguageModel:
    """A copy of `general`, trained on. Its facts say how many texts and tokens it read."""
    model = general.copy()
    tokens = model.tokenizer.encode(texts)
    if len(tokens.ids) > settings.most_tokens:
        order = np.random.default_rng(seed).permutation(len(texts))
        enough = np.searchsorted(np.cumsum(tokens.lengths[order]), settings.most_tokens) + 1
        tokens = model.tokenizer.encode([texts[row] for row in order[:enough]])

    # Little text gets small batches, or it would get hardly any steps.
    lanes = min(64, max(settings.least_lanes, len(tokens.ids) // 4096))
    stream = Stream(tokens, lanes=lanes, window=settings.window, seed=seed)
    counts = tokens.counts(model.shape.vocabulary)
    objective = Objective(
        model, counts, settings.context, lanes=stream.lanes, dropout=settings.dropout
    )
    budget = math.ceil(settings.most_tokens / stream.tokens_per_step)
    steps = min(settings.passes * stream.steps_per_pass, budget)
    with shared_spelling(model.encoder, model.tokenizer, settings.spelling):
        trace = fit(
            objective,
            stream.batch_at,
            objective.loss,
            groups=model.layer_groups(),
            schedule=Schedule(steps, settings.peak, settings.layer_decay),
            adam=Adam(settings.betas, weight_decay=0.03),
            runtime=runtime,
            seed=seed,
            description="Stage 2",
        )
    if not model.table.isfinite().all():  # and must not reach the cache
        raise FloatingPointError("stage 2 diverged")
    model.facts = {"texts_read": len(tokens), "tokens_seen": steps * stream.tokens_per_step}
    model.facts["rates"] = trace
    return model
