"""The one training loop: fastai's Learner over a fused AdamW."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from fastai.callback.core import Callback, TrainEvalCallback
from fastai.data.core import DataLoaders
from fastai.learner import Learner
from fastai.optimizer import OptimWrapper
from torch import Tensor, nn

from toolkit import progress
from toolkit.training.runtime import Runtime
from toolkit.training.schedule import FollowSchedule, Schedule

Batch = tuple[Tensor, ...]  # the model's inputs, then the target
LayerGroups = Sequence[Sequence[nn.Parameter]]


@dataclass(frozen=True)
class Adam:
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    clip: float = 1.0

    def over(self, groups: LayerGroups) -> torch.optim.AdamW:
        return torch.optim.AdamW(
            [{"params": list(group)} for group in groups],
            betas=self.betas,
            weight_decay=self.weight_decay,
            fused=True,
        )


def fit(
    model: nn.Module,
    batch_at: Callable[[int], Batch],
    loss: Callable[[Any, Tensor], Tensor],
    *,
    groups: LayerGroups,
    schedule: Schedule,
    adam: Adam,
    runtime: Runtime,
    seed: int,
    description: str,
    first_step: int = 0,
    callbacks: Sequence[Callback] = (),
) -> None:
    """Train `model` on `batch_at(step)` for each step of the schedule from `first_step` on."""
    model.to(runtime.device)
    steps = _Steps(batch_at, range(first_step, schedule.steps), seed)
    with progress.track(description, len(steps)) as advance:
        learner = Learner(
            DataLoaders(steps, _Steps(batch_at, range(0), seed), device=runtime.device),
            _InPrecision(model, runtime),
            loss_func=runtime.autocast()(loss),
            opt_func=lambda groups, lr: OptimWrapper(opt=adam.over(groups)),
            splitter=lambda _: groups,
            train_bn=False,
            default_cbs=False,
            cbs=[
                TrainEvalCallback(),
                FollowSchedule(schedule, first_step),
                _EachStep(adam.clip, advance),
                *callbacks,
            ],
        )
        learner.fit(1)
    model.eval()


@dataclass
class _Steps:
    """A loader whose batches and dropout depend on the step alone, so a run can resume at any."""

    batch_at: Callable[[int], Batch]
    steps: range
    seed: int

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Batch]:
        for step in self.steps:
            torch.manual_seed(int(np.random.SeedSequence([self.seed, step]).generate_state(1)[0]))
            yield self.batch_at(step)

    def to(self, device: torch.device) -> None:
        """DataLoaders calls this; the Learner moves each batch itself."""


class _InPrecision(nn.Module):
    """fastai's own mixed precision is for CUDA only."""

    def __init__(self, model: nn.Module, runtime: Runtime) -> None:
        super().__init__()
        self.inner, self.runtime = model, runtime

    def forward(self, *inputs: Tensor) -> Any:
        with self.runtime.autocast():
            return self.inner(*inputs)


class _EachStep(Callback):
    def __init__(self, clip: float, advance: Callable[[float], None]) -> None:
        self.clip, self.advance = clip, advance

    def before_step(self) -> None:
        weights = [weight for group in self.learn.opt.param_lists for weight in group]
        nn.utils.clip_grad_norm_(weights, self.clip, foreach=True)

    def after_batch(self) -> None:
        self.advance(1)
