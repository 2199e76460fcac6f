"""Stage 3, the paper's target task classifier fine-tuning."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from fastai.callback.core import Callback
from torch import nn

from toolkit.training.batching import steps_per_epoch, training_steps
from toolkit.training.embedding_rows import rows_in_use
from toolkit.training.schedule import Schedule
from toolkit.training.supervised import SupervisedTask, Trained, train_classifier
from toolkit.training.tokens import Tokenizing, Tokens
from toolkit.ulmfit.adversary import Adversary
from toolkit.ulmfit.classifier import LONGEST_IN_TRAINING, Head, HeadAlone, Pooling, TextClassifier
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
    encoder_rate: float = 1.0  # a further factor for every group but the head
    slanted: bool = True  # or else a constant rate
    frozen: bool = False  # only the head trains
    # Gradual unfreezing ends at this share of the steps. None thaws one group an epoch.
    thawing: float | None = 0.3
    dropout: float = 0.4
    label_smoothing: float = 0.1
    spelling: float = 6.0
    adversary: float = 0.04
    # Fewer rows than this cannot steer the encoder: its rates and the adversary shrink with them.
    enough_rows: int = 1000
    least_adversary: float = 0.0  # a weaker one is not worth a second pass over each batch
    # The encoder learns from so many tokens of a text at a time, and then a new head from whole
    # texts. 0 trains both together on whole texts.
    window: int = 0
    head: Head = field(default_factory=Head)

    def steps(self, rows: int, epochs: int | None) -> int:
        return training_steps(rows, self.batch_size, epochs, self.least_epochs, self.least_steps)

    def trust(self, rows: int) -> float:
        return min(1.0, rows / self.enough_rows)

    def schedule(self, rows: int, steps: int, groups: int) -> Schedule:
        epoch = steps_per_epoch(rows, self.batch_size)
        wait = steps * self.thawing / max(1, groups - 1) if self.thawing is not None else epoch
        rate = self.encoder_rate * self.trust(rows)
        return Schedule(
            steps,
            self.peak,
            self.layer_decay,
            slanted=self.slanted,
            thaw_every=steps if self.frozen else max(bool(wait), int(wait)),
            factors=(rate * self.embedding_rate, *[rate] * (groups - 2), 1.0)[-groups:],
        )

    def run(
        self,
        model: Pooling | HeadAlone,
        task: SupervisedTask,
        table: nn.Embedding | None,
        pad_id: int,
        *callbacks: Callback,
    ) -> Trained:
        return train_classifier(
            model,
            task,
            table=table,
            pad_id=pad_id,
            groups=model.layer_groups,
            schedule=self.schedule(len(task.labels), task.steps, len(model.layer_groups())),
            batch_size=self.batch_size,
            betas=(0.7, 0.99),
            smoothing=self.label_smoothing,
            window=self.window or None,
            description="Stage 3",
            callbacks=callbacks,
        )

    def refit_head(self, model: Pooling, tokenizer: Tokenizing, task: SupervisedTask) -> None:
        """After windows, since a whole text has higher maxima and steadier means than they do."""
        if not self.window:
            return
        rows = np.arange(len(task.labels))
        texts = task.tokens.take(rows).head(LONGEST_IN_TRAINING)
        features = model.headless(tokenizer, texts, task.runtime)
        torch.manual_seed(task.seed)
        alone = HeadAlone(features, task.classes, self.head)
        self.run(alone, replace(task, tokens=Tokens(rows, np.ones_like(rows))), None, 0)
        model.head = alone.head


def fine_tune(
    language_model: LanguageModel, task: SupervisedTask, settings: FineTuning
) -> tuple[TextClassifier, Trained]:
    encoder, tokenizer = language_model.copy().encoder, language_model.tokenizer
    encoder.set_dropout(settings.dropout)
    torch.manual_seed(task.seed)
    model = TextClassifier(encoder, task.classes, settings.head)
    strength = settings.adversary * settings.trust(len(task.labels))
    adversary = Adversary(model.perturbation, strength * (strength >= settings.least_adversary))
    with shared_spelling(encoder, tokenizer, settings.spelling, rows_in_use(task.tokens, PAD)):
        trained = settings.run(model, task, encoder.encoder, PAD, adversary)
    settings.refit_head(model, tokenizer, task)
    return model, trained
