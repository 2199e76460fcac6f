"""Fitting any classifier of token ids to its labels, under the user's regularization."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from fastai.callback.core import Callback
from torch import nn

from toolkit.arrays import Integers
from toolkit.data.labels import class_counts
from toolkit.training.augment import augmented, random_windows
from toolkit.training.batching import Epochs, class_scores
from toolkit.training.embedding_rows import only_rows_in_use
from toolkit.training.loop import Adam, Batch, LayerGroups, fit
from toolkit.training.losses import Loss, as_tensor, cross_entropies
from toolkit.training.regularization import NO_REGULARIZATION, Regularization
from toolkit.training.runtime import Runtime
from toolkit.training.sampling import Oversampler, SelfAdaptive
from toolkit.training.schedule import Schedule, Trace
from toolkit.training.stopping import EarlyStopping, rows_to_hold_out
from toolkit.training.tokens import Tokens


@dataclass(frozen=True)
class SupervisedTask:
    """What one classifier learns from, and under which conditions."""

    tokens: Tokens  # the texts; for subword sampling, then all of them again in other pieces
    labels: Integers
    steps: int
    runtime: Runtime
    seed: int
    regularization: Regularization = NO_REGULARIZATION
    equal_priors: bool = False  # predict as if every class had as many rows

    @property
    def classes(self) -> int:
        return len(class_counts(self.labels))


class Trained(NamedTuple):
    steps: int
    rates: Trace


def train_classifier(
    model: nn.Module,
    task: SupervisedTask,
    *,
    table: nn.Embedding | None,
    pad_id: int,
    groups: Callable[[], LayerGroups],
    schedule: Schedule,
    batch_size: int,
    description: str,
    betas: tuple[float, float] = Adam.betas,
    smoothing: float = 0.0,
    window: int | None = None,
    callbacks: Sequence[Callback] = (),
) -> Trained:
    """`table` is the embedding that trains, if one does. It is cut down before `groups` runs.

    With a `window`, each step reads only so many tokens of a text.
    """
    regularization, runtime, labels = task.regularization, task.runtime, task.labels
    held_out = rows_to_hold_out(labels, task.seed) if regularization.patience else np.arange(0)
    kept = np.setdiff1d(np.arange(len(labels)), held_out)
    loss = Loss(labels[kept], regularization.balance, smoothing, runtime.device)
    if task.equal_priors and regularization.balance == "plain":
        loss.discount_priors(labels[kept])
    epochs = Epochs(task.tokens.lengths[kept].clip(1, window), batch_size, task.seed)
    sampler: Oversampler | None = None
    if regularization.balance == "oversample":
        sampler = Oversampler(epochs, labels[kept], task.steps)
    elif regularization.balance == "sab":
        sampler = SelfAdaptive(epochs, labels[kept], task.steps, loss)

    cut = only_rows_in_use(table, task.tokens, pad_id) if table else nullcontext(task.tokens)
    with cut as tokens:

        def batch_at(step: int) -> Batch:
            rows = (sampler or epochs).rows_at(step)
            texts = augmented(tokens, kept[rows], len(labels), regularization, [task.seed, step])
            texts = random_windows(texts, window, [step, task.seed]) if window else texts
            return *texts.padded(np.arange(len(rows)), pad_id), torch.from_numpy(rows)

        def held_out_loss() -> float:
            texts, longest = tokens.take(held_out), int(tokens.lengths.max())
            texts = texts.head(window) if window else texts
            logits = class_scores(model, texts, pad_id=pad_id, runtime=runtime, longest=longest)
            return (
                cross_entropies(torch.from_numpy(logits), as_tensor(labels[held_out])).mean().item()
            )

        stopping = EarlyStopping(held_out_loss, regularization.patience, task.steps)
        rates = fit(
            model,
            batch_at,
            loss,
            groups=groups(),
            schedule=schedule,
            adam=Adam(betas, regularization.weight_decay, l1=regularization.l1),
            runtime=runtime,
            seed=task.seed,
            description=description,
            callbacks=[*callbacks, *[sampler] * bool(sampler), *[stopping] * bool(len(held_out))],
            steps_ahead=sampler.round if sampler else None,
        )
    return Trained(stopping.steps_taken or task.steps, rates)
