"""Stage 3: a classifier from the task's language model and a few labels."""

from dataclasses import dataclass
from functools import partial

import torch
from torch.nn import functional as F

from toolkit.training.batching import LabelledBatches, steps_per_epoch
from toolkit.training.embedding_rows import only_rows_in_use
from toolkit.training.loop import Adam, fit
from toolkit.training.runtime import Runtime
from toolkit.training.schedule import Schedule
from toolkit.training.tokens import Integers, Tokens
from toolkit.ulmfit.classifier import TextClassifier
from toolkit.ulmfit.language_model import LanguageModel
from toolkit.ulmfit.tokenizer import PAD


@dataclass(frozen=True)
class FineTuning:
    least_epochs: int = 6
    least_steps: int = 150
    batch_size: int = 32
    peak: float = 5e-3
    layer_decay: float = 1.3  # the paper's 2.6 leaves the embeddings too slow to learn key words
    thawing: float = 0.3  # the share of the steps after which every group trains
    dropout: float = 0.4
    head_dropout: float = 0.3
    hidden: int = 128
    label_smoothing: float = 0.1

    def steps(self, rows: int, epochs: int | None) -> int:
        epoch = steps_per_epoch(rows, self.batch_size)
        return epochs * epoch if epochs else max(self.least_epochs * epoch, self.least_steps)


def fine_tune(
    language_model: LanguageModel,
    tokens: Tokens,
    labels: Integers,
    settings: FineTuning,
    *,
    steps: int,
    runtime: Runtime,
    seed: int,
) -> TextClassifier:
    encoder = language_model.copy().encoder
    encoder.set_dropout(settings.dropout)
    torch.manual_seed(seed)
    model = TextClassifier(
        encoder, int(labels.max()) + 1, hidden=settings.hidden, dropout=settings.head_dropout
    )
    with only_rows_in_use(encoder.encoder, tokens, PAD) as renumbered:
        batches = LabelledBatches(
            renumbered, labels, batch_size=settings.batch_size, pad_id=PAD, seed=seed
        )
        groups = model.layer_groups()
        thaw_every = max(1, int(steps * settings.thawing / (len(groups) - 1)))
        fit(
            model,
            batches.batch_at,
            partial(F.cross_entropy, label_smoothing=settings.label_smoothing),
            groups=groups,
            schedule=Schedule(steps, settings.peak, settings.layer_decay, thaw_every=thaw_every),
            adam=Adam(betas=(0.7, 0.99)),
            runtime=runtime,
            seed=seed,
            description="Stage 3",
        )
    return model
