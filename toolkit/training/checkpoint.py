"""Checkpoints from which training goes on as if it had never stopped."""

import json
import time
from pathlib import Path

from fastai.callback.core import Callback
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from toolkit import progress
from toolkit.storage import write_bytes

SECONDS_BETWEEN_CHECKPOINTS = 120.0


class Checkpoint(Callback):
    """Keeps a module's parameters, each rank's buffers and the optimiser's state in one file."""

    def __init__(self, file: Path, trained: nn.Module) -> None:
        self.file, self.trained = file, trained
        self.saved_at = time.monotonic()
        self.first_step = 0
        try:
            with safe_open(file, "pt") as saved:
                self.first_step = int(saved.metadata()["step"])
                self.scaler_state = json.loads(saved.metadata().get("scaler", "{}"))
        except FileNotFoundError:
            pass
        except SafetensorError:
            progress.warn(f"{file} is damaged, so training starts again.")

    def _parameters(self) -> dict[str, Tensor]:
        return {f"model/{name}": p.detach() for name, p in self.trained.named_parameters()}

    def _buffers(self) -> dict[str, Tensor]:
        owner = f"model@{rank}" if (rank := self.learn.world.rank) else "model"
        return {f"{owner}/{name}": buffer for name, buffer in self.trained.named_buffers()}

    def before_fit(self) -> None:
        if not self.first_step:
            return
        saved = load_file(self.file)
        for name, tensor in (self._parameters() | self._buffers()).items():
            tensor.copy_(saved[name])
        state = self.learn.opt.state_dict()
        for name, tensor in saved.items():
            if name.startswith("optimizer/"):
                _, index, key = name.split("/")
                state["state"].setdefault(int(index), {})[key] = tensor
        self.learn.opt.load_state_dict(state)
        if self.scaler_state:
            self.learn.scaler.load_state_dict(self.scaler_state)

    def after_batch(self) -> None:
        world = self.learn.world
        if not world.any(time.monotonic() - self.saved_at >= SECONDS_BETWEEN_CHECKPOINTS):
            return
        tensors = self._parameters()
        for buffers in world.gather({name: b.cpu() for name, b in self._buffers().items()}):
            tensors |= buffers
        for index, moments in self.learn.opt.state_dict()["state"].items():
            tensors |= {f"optimizer/{index}/{key}": value for key, value in moments.items()}
        if world.is_main:
            step, scaler = self.first_step + self.learn.iter + 1, self.learn.scaler.state_dict()
            write_bytes(self.file, save(tensors, {"step": str(step), "scaler": json.dumps(scaler)}))
        self.saved_at = time.monotonic()
