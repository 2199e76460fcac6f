"""The one training loop: fastai's Learner over a fused AdamW."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from fastai.callback.core import Callback, TrainEvalCallback
from fastai.data.core import DataLoaders
from torch import Tensor, nn

from toolkit import progress
from toolkit.training.dry_run import CURRENT, Stopwatch
from toolkit.training.learner import Stepper
from toolkit.training.runtime import Runtime
from toolkit.training.schedule import FollowSchedule, Schedule, Trace
from toolkit.training.world import SINGLE_PROCESS, World

Batch = tuple[Tensor, ...]  # the model's inputs, then the target; each has a row an example
LayerGroups = Sequence[Sequence[nn.Parameter]]
_STEPS_AHEAD = {"cpu": 1, "cuda": 256}


@dataclass(frozen=True)
class Adam:
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0.0
    clip: float = 1.0
    l1: float = 0.0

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
    world: World = SINGLE_PROCESS,
    steps_ahead: int | None = None,
) -> Trace:
    """Train `model` on `batch_at(step)` for each step of the schedule from `first_step` on.

    Batches that depend on how training goes are asked for in blocks of `steps_ahead`.
    """
    model.to(runtime.device)
    planned = range(first_step, schedule.steps)
    if dry_run := CURRENT.get():
        callbacks = [*callbacks, Stopwatch(dry_run, len(planned))]
        planned = dry_run.choose(planned)
    ahead = steps_ahead or _STEPS_AHEAD[runtime.device.type]
    steps, none = (
        _Steps(batch_at, numbers, (seed, world.rank), runtime.device, ahead)
        for numbers in (planned, range(0))
    )
    follower = FollowSchedule(schedule, planned)
    with progress.track(description, len(steps)) as advance:
        learner = Stepper(
            DataLoaders(steps, none, device=runtime.device),
            model,
            loss_func=loss,
            opt_func=adam.over(groups),
            default_cbs=False,
            cbs=[
                TrainEvalCallback(),
                follower,
                Callback(after_batch=lambda _: advance(1)),
                *callbacks,
            ],
            runtime=runtime,
            world=world,
            clip=adam.clip,
            l1=adam.l1,
        )
        learner.fit(1)
    # Adam's state is twice the model's size, and a reference cycle would keep it alive.
    learner.opt.state.clear()
    model.eval()
    return follower.trace


@dataclass
class _Steps:
    """A loader whose batches and dropout depend on the step alone, so a run can resume at any."""

    batch_at: Callable[[int], Batch]
    steps: range
    seed_and_rank: tuple[int, int]
    device: torch.device
    ahead: int

    def __len__(self) -> int:
        return len(self.steps)

    def __iter__(self) -> Iterator[Batch]:
        seed, rank = self.seed_and_rank
        for start in range(0, len(self.steps), self.ahead):
            block = self.steps[start : start + self.ahead]
            for step, batch in zip(block, self._on_device(block), strict=True):
                state = np.random.SeedSequence([seed, step, rank]).generate_state(1)
                torch.manual_seed(int(state[0]))
                yield batch

    def _on_device(self, block: range) -> Iterator[Batch]:
        """A block of batches in one copy, since a copy makes the host wait for a GPU."""
        columns = []
        for column in zip(*map(self.batch_at, block), strict=True):
            joined = torch.cat([tensor.flatten() for tensor in column]).to(self.device)
            flat = joined.split([tensor.numel() for tensor in column])
            columns.append([part.view(old.shape) for part, old in zip(flat, column, strict=True)])
        return zip(*columns, strict=True)

    def to(self, device: torch.device) -> None:
        """DataLoaders calls this, and the batches are there already."""
