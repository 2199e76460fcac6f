"""Stage 3: a classifier from the task's language model and a few labels."""

from dataclasses import dataclass, field
from functools import partial

import torch
from torch.nn import functional as F

from toolkit.training.batching import LabelledBatches, steps_per_epoch
from toolkit.training.embedding_rows import only_rows_in_use, rows_in_use
from toolkit.training.loop import Adam, fit
from toolkit.training.runtime import Runtime
from toolkit.training.schedule import Schedule, Trace
from toolkit.training.tokens import Integers, Tokens
from toolkit.ulmfit.adversary import Adversary
from toolkit.ulmfit.classifier import Head, TextClassifier
from toolkit.ulmfit.language_model import LanguageModel
from toolkit.ulmfit.spelling import shared_spelling
from toolkit.ulmfit.tokenizer import PAD


@dataclass(frozen=True)
class FineTuning:
    least_epochs: int = 4
    least_steps: int = 200
    batch_size: int = 32
    peak: float = 5e-3
    layer_decay: float = 1.3  # the paper's 2.6 leaves the embeddings too slow to learn key words
    embedding_rate: float = 0.5  # a further factor, as spelling moves the embeddings too
    # The share of the steps after which every group trains. None thaws one group an epoch.
    thawing: float | None = 0.3
    dropout: float = 0.4
    label_smoothing: float = 0.1
    spelling: float = 6.0
    adversary: float = 0.04
    # Fewer rows than this cannot steer the encoder: its rates and the adversary shrink with them.
    enough_rows: int = 1000
    head: Head = field(default_factory=Head)

    def steps(self, rows: int, epochs: int | None) -> int:
        epoch = steps_per_epoch(rows, self.batch_size)
        return epochs * epoch if epochs else max(self.least_epochs * epoch, self.least_steps)

    def trust(self, rows: int) -> float:
        return min(1.0, rows / self.enough_rows)

    def schedule(self, rows: int, steps: int, groups: int) -> Schedule:
        epoch = steps_per_epoch(rows, self.batch_size)
        wait = steps * self.thawing / (groups - 1) if self.thawing is not None else epoch
        trust = self.trust(rows)
        return Schedule(
            steps,
            self.peak,
            self.layer_decay,
            thaw_every=max(1, int(wait)),
            factors=(trust * self.embedding_rate, *[trust] * (groups - 2), 1.0),
        )


def fine_tune(
    language_model: LanguageModel,
    tokens: Tokens,
    labels: Integers,
    settings: FineTuning,
    *,
    steps: int,
    runtime: Runtime,
    seed: int,
) -> tuple[TextClassifier, Trace]:
    encoder, tokenizer = language_model.copy().encoder, language_model.tokenizer
    encoder.set_dropout(settings.dropout)
    torch.manual_seed(seed)
    model = TextClassifier(encoder, int(labels.max()) + 1, settings.head)
    with (
        shared_spelling(encoder, tokenizer, settings.spelling, rows_in_use(tokens, PAD)),
        only_rows_in_use(encoder.encoder, tokens, PAD) as renumbered,
    ):
        batches = LabelledBatches(
            renumbered, labels, batch_size=settings.batch_size, pad_id=PAD, seed=seed
        )
        groups = model.layer_groups()
        trace = fit(
            model,
            batches.batch_at,
            partial(F.cross_entropy, label_smoothing=settings.label_smoothing),
            groups=groups,
            schedule=settings.schedule(len(tokens), steps, len(groups)),
            adam=Adam(betas=(0.7, 0.99)),
            runtime=runtime,
            seed=seed,
            description="Stage 3",
            callbacks=[Adversary(model.nudge, settings.adversary * settings.trust(len(tokens)))],
        )
    return model, trace
