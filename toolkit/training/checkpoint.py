"""Checkpoints from which training goes on as if it had never stopped."""

import time
from pathlib import Path

from fastai.callback.core import Callback
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from toolkit.storage import atomic

SECONDS_BETWEEN_CHECKPOINTS = 120.0


class Checkpoint(Callback):
    """Keeps a module's parameters and buffers, and the optimiser's state, in one file."""

    def __init__(self, file: Path, trained: nn.Module) -> None:
        self.file, self.trained = file, trained
        self.saved_at = time.monotonic()
        self.first_step = 0
        if file.exists():
            with safe_open(file, "pt") as saved:
                self.first_step = int(saved.metadata()["step"])

    def _weights(self) -> dict[str, Tensor]:
        named = [*self.trained.named_parameters(), *self.trained.named_buffers()]
        return {f"model/{name}": tensor.detach() for name, tensor in named}

    def before_fit(self) -> None:
        if not self.first_step:
            return
        saved = load_file(self.file)
        for name, tensor in self._weights().items():
            tensor.copy_(saved.pop(name))
        state = self.learn.opt.state_dict()
        for name, tensor in saved.items():
            _, index, key = name.split("/")
            state["state"].setdefault(int(index), {})[key] = tensor
        self.learn.opt.load_state_dict(state)

    def after_batch(self) -> None:
        if time.monotonic() - self.saved_at < SECONDS_BETWEEN_CHECKPOINTS:
            return
        tensors = self._weights()
        for index, moments in self.learn.opt.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{key}": value for key, value in moments.items()}
        with atomic(self.file) as scratch:
            step = self.first_step + self.learn.iter + 1
            save_file(tensors, scratch, metadata={"step": str(step)})
        self.saved_at = time.monotonic()
