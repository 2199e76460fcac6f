"""The processes that torchrun has started to train one model. Without torchrun, there is one."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

import torch
from torch import distributed, nn

from toolkit.errors import InputError
from toolkit.training.runtime import Runtime

_PATIENCE = timedelta(hours=12)  # the others wait while the first process tokenises the corpus


@dataclass(frozen=True)
class World:
    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def gather(self, value: Any) -> list[Any]:
        """Every process's value, by rank. It returns once all of them have called it."""
        values = [value] * self.size
        if self.size > 1:
            distributed.all_gather_object(values, value)
        return values

    def any(self, wish: bool) -> bool:
        # On the CPU, so that a GPU need not be waited for.
        votes = torch.tensor(int(wish))
        if self.size > 1:
            distributed.all_reduce(votes)
        return bool(votes)

    def average_gradients(self, weights: Sequence[nn.Parameter]) -> None:
        if self.size > 1:
            for gradient in (weight.grad for weight in weights if weight.grad is not None):
                distributed.all_reduce(gradient.div_(self.size))


SINGLE_PROCESS = World()


@contextmanager
def distributed_world(runtime: Runtime) -> Iterator[World]:
    if not distributed.is_torchelastic_launched():
        yield SINGLE_PROCESS
        return
    on_gpu = runtime.device.type == "cuda"
    if on_gpu:
        if (card := int(os.environ["LOCAL_RANK"])) >= torch.cuda.device_count():
            raise InputError("There are more processes than GPUs. Use --nproc-per-node gpu.")
        torch.cuda.set_device(card)
    distributed.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=_PATIENCE)
    try:
        yield World(distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
