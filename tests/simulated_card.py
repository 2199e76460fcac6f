"""A CUDA card simulated on the CPU, so that the GPU path runs wherever the tests do.

The arithmetic is the CPU's. A tensor counts as on the card if its storage has a tag, and whatever
is computed from such a tensor gets one too. The simulation refuses what CUDA would: operands on
two devices, NumPy views of the card's memory, and LSTM calls that cuDNN does not take. It knows
nothing of real kernels, memory or speed; tests/test_gpu.py covers those.
"""

from contextlib import contextmanager
from functools import wraps
from types import SimpleNamespace

import pytest
import torch
from accelerate.state import AcceleratorState
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves
from transformers.utils import import_utils

CARD = torch.device("cuda", 0)
# These take tensors from two devices, or only look at them.
_ANY_DEVICE = {"copy_", "backward", "untyped_storage", "__set__", "_parse_to"}
_ANY_DEVICE |= {"_has_compatible_shallow_copy_type"}


def is_on_card(tensor):
    return hasattr(tensor.untyped_storage(), "on_card")


def _tensors(*trees):
    return [leaf for leaf in tree_leaves(trees) if torch.is_tensor(leaf) and not leaf.is_meta]


def _tagged(result):
    for tensor in _tensors(result):
        tensor.untyped_storage().on_card = True
    return result


def _names_card(device):
    return device is not None and torch.device(device).type == "cuda"


class Card(TorchFunctionMode):
    operations = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = getattr(function, "__name__", ""), dict(kwargs or {})
        if name == "__get__":
            return self._attribute(function.__self__.__name__, args[0], function(*args))
        if name == "pin_memory":
            return args[0]
        if name in _ANY_DEVICE:
            return function(*args, **kwargs)
        if name in ("to", "cpu", "cuda") and not args[0].is_meta:
            return self._moved(*args, *[name] * (name != "to"), **kwargs)

        operands = _tensors(args, kwargs)
        if on_card := any(map(is_on_card, operands)):
            self.operations += 1
            self._check(name, args, operands)
        if kwargs.get("device") is not None and (on_card := _names_card(kwargs["device"])):
            kwargs["device"] = "cpu"
        result = function(*args, **kwargs)
        return _tagged(result) if on_card else result

    def _attribute(self, name, tensor, value):
        pretended = {"device": CARD, "is_cuda": True, "is_cpu": False}
        if name not in (*pretended, "grad") or tensor.is_meta or not is_on_card(tensor):
            return value
        return _tagged(value) if name == "grad" else pretended[name]

    def _moved(self, tensor, *args, copy=False, **kwargs):
        if args and torch.is_tensor(args[0]):
            args = CARD if is_on_card(args[0]) else "cpu", args[0].dtype
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        to_card = is_on_card(tensor) if device is None else _names_card(device)
        moved = tensor.to(dtype or tensor.dtype, copy=copy or to_card != is_on_card(tensor))
        return _tagged(moved) if to_card else moved

    def _check(self, name, args, operands):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a tensor on the card to NumPy")
        if name in ("__getitem__", "__setitem__") and is_on_card(args[0]):
            operands = _tensors(args[2:])  # indices may come from the CPU
        if any(tensor.ndim and not is_on_card(tensor) for tensor in operands):
            places = ["card" if is_on_card(tensor) else "CPU" for tensor in operands]
            raise RuntimeError(f"{name} found tensors on two devices: {places}")
        if name == "lstm":
            inputs, state, weights, _, _, _, training = args[:7]
            assert len({tensor.dtype for tensor in (inputs, *state, *weights)}) == 1
            assert all(tensor.is_contiguous() for tensor in state)
            assert training or not torch.is_grad_enabled(), "cuDNN has no backward in eval mode"


def _on_the_cpu(function):
    """For code that picks its kernels by the device."""

    @wraps(function)
    def plain(*args, **kwargs):
        with torch._C.DisableTorchFunction():
            return _tagged(function(*args, **kwargs))

    return plain


@contextmanager
def simulated_card(*, bf16):
    autocast, scaler = torch.autocast.__init__, torch.amp.GradScaler
    answers = {
        "is_available": True,
        "device_count": 2,
        "current_device": 0,
        "is_bf16_supported": bf16,
        "get_device_name": "Simulated card",
        "get_device_capability": (8, 0) if bf16 else (7, 5),
        "is_current_stream_capturing": False,
        **dict.fromkeys(["_lazy_init", "synchronize", "set_device", "manual_seed_all"]),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name, answer in answers.items():
            patch.setattr(torch.cuda, name, lambda *_, answer=answer, **__: answer)
        patch.setattr(
            torch.autocast,
            "__init__",
            lambda self, device_type, *args, **kwargs: autocast(self, "cpu", *args, **kwargs),
        )
        patch.setattr(torch.amp, "GradScaler", lambda _="", **kwargs: scaler("cpu", **kwargs))
        stream = SimpleNamespace(is_capturing=lambda: False)
        patch.setattr(torch.accelerator, "current_stream", lambda *_: stream)
        patch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cuda"))
        patch.setattr(torch.nn.RNNBase, "flatten_parameters", lambda _: None)
        for home, name in [
            (scaler, "scale"),
            (scaler, "unscale_"),
            (scaler, "update"),
            (torch.optim.AdamW, "step"),
            (torch.nn.utils, "clip_grad_norm_"),
        ]:
            patch.setattr(home, name, _on_the_cpu(getattr(home, name)))
        _forget_devices()
        try:
            with Card() as card:
                yield card
        finally:
            _forget_devices()


def _forget_devices():
    """transformers and accelerate remember what they have found."""
    import_utils.is_torch_cuda_available.cache_clear()
    AcceleratorState._reset_state(reset_partial_state=True)
