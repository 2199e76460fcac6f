"""A model's files on this machine."""

from pathlib import Path

from huggingface_hub import snapshot_download
from huggingface_hub.utils.tqdm import disable_progress_bars

from toolkit import progress
from toolkit.errors import InputError

_SMALL_FILES = ["*.json", "*.txt", "*.model"]
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]  # in order of preference


def model_folder(name: str) -> Path:
    """The folder `name`, or the hub's model of that name, downloaded once and without any code."""
    if Path(name).is_dir():
        return Path(name)
    for weights in _WEIGHTS:
        wanted = [*_SMALL_FILES, weights]
        try:
            # The hub's own bars would draw over ours, and into logs.
            with disable_progress_bars(), progress.track(f"Fetching {name}", total=None):
                folder = Path(snapshot_download(name, allow_patterns=wanted, ignore_patterns="*/*"))
        # The hub's client raises its own errors, the system's and its HTTP library's.
        except Exception as error:
            raise InputError(
                f"{name} is not a folder, and the hub did not deliver it ({type(error).__name__})."
            ) from error
        if any(folder.glob(weights)):
            return folder
    raise InputError(f"{name} has no PyTorch weights on the hub.")
