"""An encoder's files on this machine."""

from pathlib import Path

from toolkit.errors import InputError

KOBERT = "skt/kobert-base-v1"
_SMALL_FILES = ["*.json", "*.txt", "*.model"]
_WEIGHTS = ["model*.safetensors", "pytorch_model*.bin"]  # in order of preference
_MODULE_WEIGHTS = "[0-9]_*/model.safetensors"  # such as a sentence encoder's Dense layer


def could_be_on_hub(name: str) -> bool:
    return name.count("/") <= 1 and not name.startswith((".", "/", "~"))


def model_folder(name: str, *, nested: bool = False) -> Path:
    """The folder `name`, or the hub's model of that name, without any code."""
    if Path(name).is_dir():
        return Path(name)
    if not could_be_on_hub(name):
        raise InputError(f"There is no folder {name}.")
    from toolkit import hub  # slow to import

    for weights in _WEIGHTS:
        files = [*_SMALL_FILES, _MODULE_WEIGHTS, weights]
        folder = hub.download(name, files, nested=nested, enough=_WEIGHTS)
        if any(folder.glob(weights)):
            return folder
    raise InputError(f"{name} has no PyTorch weights on the hub.")


def model_files(folder: Path) -> list[Path]:
    """Those that loading reads."""
    weights = next(filter(None, (list(folder.glob(pattern)) for pattern in _WEIGHTS)), [])
    return sorted([*weights, *(path for pattern in _SMALL_FILES for path in folder.glob(pattern))])


def sentence_encoder_files(folder: Path) -> list[Path]:
    """With those of its pooling and other modules."""
    return [*model_files(folder), *sorted(folder.glob("[0-9]_*/*.*"))]


def true_name(name: str) -> str:
    """What tables and charts call a pretrained model."""
    if Path(name).exists():
        return Path(name).absolute().name
    return "KoBERT" if name == KOBERT else name.rpartition("/")[2]
