"""An encoder's files on this machine."""

from pathlib import Path

from toolkit import hub
from toolkit.errors import InputError

_SMALL_FILES = ["*.json", "*.txt", "*.model"]
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]  # in order of preference


def model_folder(name: str) -> Path:
    """The folder `name`, or the hub's model of that name, without any code."""
    if Path(name).is_dir():
        return Path(name)
    for weights in _WEIGHTS:
        folder = hub.download(name, [*_SMALL_FILES, weights])
        if any(folder.glob(weights)):
            return folder
    raise InputError(f"{name} has no PyTorch weights on the hub.")


def model_files(folder: Path) -> list[Path]:
    """Those that loading reads."""
    weights = next(filter(None, (list(folder.glob(pattern)) for pattern in _WEIGHTS)), [])
    return sorted([*weights, *(path for pattern in _SMALL_FILES for path in folder.glob(pattern))])
