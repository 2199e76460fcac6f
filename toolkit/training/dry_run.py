"""Timing a training from a few of its steps, for `toolkit plan`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

import torch
from fastai.callback.core import Callback

STEPS = 6


@dataclass
class DryRun:
    # Of the last training. Trainings of equal length, such as two directions, add their times.
    steps: int = 0
    step_seconds: float = 0.0
    skipped_seconds: float = 0.0  # what the steps left out of every training would have taken

    def choose(self, steps: range) -> range:
        """Evenly spread, since frozen layers make the early ones cheaper."""
        return steps[:: -(-len(steps) // STEPS)]

    def record(self, seconds: list[float], steps: int) -> None:
        timed = seconds[1:] or seconds  # the first one also sets up the optimiser
        mean = sum(timed) / len(timed)
        self.steps, self.step_seconds = steps, mean + self.step_seconds * (steps == self.steps)
        self.skipped_seconds += mean * (steps - len(seconds))


CURRENT: ContextVar[DryRun | None] = ContextVar("dry_run", default=None)


@contextmanager
def dry_running() -> Iterator[DryRun]:
    """Models trained inside are worthless."""
    token = CURRENT.set(dry_run := DryRun())
    try:
        yield dry_run
    finally:
        CURRENT.reset(token)


class Stopwatch(Callback):
    def __init__(self, dry_run: DryRun, steps: int) -> None:
        self.dry_run, self.steps = dry_run, steps
        self.seconds: list[float] = []

    def before_batch(self) -> None:
        self.started = time.perf_counter()

    def after_batch(self) -> None:
        if self.learn.runtime.device.type == "cuda":
            torch.cuda.synchronize()
        self.seconds.append(time.perf_counter() - self.started)

    def after_fit(self) -> None:
        self.dry_run.record(self.seconds, self.steps)
