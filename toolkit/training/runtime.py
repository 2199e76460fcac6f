"""Where the arithmetic runs, and in which precision."""

import os
import platform
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch

from toolkit import progress
from toolkit.errors import InputError
from toolkit.memory import keep_freed_memory

_DEVICE_FILES = Path("/dev")
_warn_once = cache(progress.warn)


@dataclass(frozen=True)
class Runtime:
    device: torch.device
    bf16: bool
    fp16: bool = False  # on GPUs from before bf16; training then scales its loss

    def autocast(self, *, cached: bool = True) -> torch.autocast:
        """Its casts of the weights must not be `cached` across an optimiser's step."""
        half = torch.float16 if self.fp16 else torch.bfloat16
        return torch.autocast(
            self.device.type, half, enabled=self.bf16 or self.fp16, cache_enabled=cached
        )

    @property
    def precision(self) -> str:
        return "bf16" if self.bf16 else "fp16" if self.fp16 else "fp32"

    @property
    def description(self) -> str:
        if self.device.type == "cuda":
            return f"{torch.cuda.get_device_name(self.device)}, {self.precision}"
        return f"CPU ({platform.machine()}, {torch.get_num_threads()} threads), {self.precision}"


def select_runtime(device: str | Runtime = "auto") -> Runtime:
    """The GPU if there is one; bf16 only where it is native, since emulating it is slow."""
    if isinstance(device, Runtime):
        return device
    if device not in ("auto", "cpu", "cuda"):
        raise InputError(f"--device cannot be {device!r}. Choose auto, cpu or cuda.")
    keep_freed_memory()
    if device != "cpu":
        if problem := _card_problem():
            if device == "cuda":
                raise InputError(problem)
            _warn_once(f"{problem} Until then, the work runs on the CPU.")
        elif torch.cuda.is_available():
            bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
            return Runtime(torch.device("cuda"), bf16, fp16=not bf16)
        elif device == "cuda":
            raise InputError("--device cuda needs a GPU, and torch finds none. Use --device cpu.")
    # oneDNN's own check also accepts plain AVX-512, where bf16 is emulated.
    native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    return Runtime(torch.device("cpu"), native and torch.backends.mkldnn.is_available())


def _card_problem() -> str | None:
    """Why a GPU that this machine has cannot be used, and the remedy."""
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    # torch warns at length of what the messages below say.
    with warnings.catch_warnings(action="ignore"):
        if not torch.cuda.is_available():
            if hidden or not any(_DEVICE_FILES.glob("nvidia[0-9]*")):
                return None
            if not torch.version.cuda:
                return "There is a GPU, but this torch is for CPUs only. Install a CUDA build."
            return (
                f"There is a GPU, but its driver cannot run CUDA {torch.version.cuda}. Update the "
                "driver (CUDA 13 needs 580 or later), or install torch's cu126 build."
            )
        try:
            # A card is counted even where torch has no code for it, or another process holds it.
            torch.ones(1, device="cuda").add(1).item()
        except RuntimeError as error:
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            remedy = (
                "Install a build of torch for this card: cu126 for a V100 or an older one."
                if "no kernel image" in reason
                else "Look for other processes on it with nvidia-smi, and check the driver."
            )
            return f"The GPU cannot be used ({reason}). {remedy}"
    return None


def lstm_precision(inputs: torch.Tensor) -> AbstractContextManager[object]:
    """Autocast would hand cuDNN's LSTM fp16, whose gradients underflow without scaling."""
    return torch.autocast("cuda", enabled=False) if inputs.is_cuda else nullcontext()
