"""fastai's Learner, with a step that is the same on a CPU, a GPU and several."""

from itertools import count
from typing import Any

import torch
from fastai.learner import Learner
from torch import nn

from toolkit import progress
from toolkit.training.runtime import Runtime
from toolkit.training.world import World

_FEWEST_ROWS = 2  # in a part of a batch, for batch norm


class Stepper(Learner):
    """A batch that does not fit in memory is read in parts, whose gradients add up to its own."""

    def __init__(
        self, *args: Any, runtime: Runtime, world: World, clip: float, l1: float, **options: Any
    ) -> None:
        super().__init__(*args, **options)
        self.runtime, self.world, self.clip, self.l1 = runtime, world, clip, l1
        self.scaler = torch.amp.GradScaler(runtime.device.type, enabled=runtime.fp16)
        self.parts, self.share = 1, 1.0

    def add_gradients(self) -> None:
        """Add the gradients of `xb`. fastai's own mixed precision is for CUDA only."""
        with self.runtime.autocast():
            self.pred = self.model(*self.xb)
            loss = self.loss_func(self.pred, *self.yb)
        self.scaler.scale(loss * self.share).backward()

    def one_batch(self, i: int, b: tuple[torch.Tensor, ...]) -> None:
        self.iter = i
        self("before_batch")
        self._take_step(b)
        self("after_batch")

    def _take_step(self, batch: tuple[torch.Tensor, ...]) -> None:
        while not self._read_in_parts(batch):
            self.pred = None
            self.opt.zero_grad()
            torch.cuda.empty_cache()
            self.parts *= 2
            progress.warn(f"Out of memory. Going on with each batch in {self.parts} parts.")

        weights = [weight for group in self.opt.param_groups for weight in group["params"]]
        self.world.average_gradients(weights)
        self.scaler.unscale_(self.opt)
        for weight in weights if self.l1 else ():
            if weight.grad is not None and weight.ndim > 1:  # biases and norms go free
                weight.grad.add_(weight.detach().sign(), alpha=self.l1)
        nn.utils.clip_grad_norm_(weights, self.clip, foreach=True)
        self.scaler.step(self.opt)
        self.scaler.update()
        self.opt.zero_grad()

    def _read_in_parts(self, batch: tuple[torch.Tensor, ...]) -> bool:
        rows = len(batch[0])
        most_parts = max(1, rows // _FEWEST_ROWS)
        parts = (tensor.tensor_split(min(self.parts, most_parts)) for tensor in batch)
        seeds = count(torch.initial_seed())
        try:
            for *inputs, target in zip(*parts, strict=True):
                # Each part has a seed of its own, which a callback can go back to.
                torch.manual_seed(next(seeds))
                self.xb, self.yb, self.share = tuple(inputs), (target,), len(target) / rows
                self.add_gradients()
                self("after_backward")
        except torch.OutOfMemoryError:
            if self.parts >= most_parts:
                raise
            # The caller tries again, once the traceback has let go of the activations.
            return False
        return True
