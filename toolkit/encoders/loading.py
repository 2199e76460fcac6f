"""Loading a transformers model: quietly, whole, and without running code from its folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from transformers import AutoConfig
from transformers.utils import logging

from toolkit.errors import InputError

# transformers would otherwise fetch kernels from the hub on a GPU, and run them.
NO_KERNELS = {"use_kernels": False}


def load_config(folder: Path) -> Any:
    return AutoConfig.from_pretrained(folder, trust_remote_code=False)


def load_network(kind: Any, folder: Path, **options: Any) -> Any:
    """`kind` is one of the auto classes. Only its head may be missing from the folder."""
    with quietly():
        network, loaded = kind.from_pretrained(
            folder,
            dtype=torch.float32,
            ignore_mismatched_sizes=True,
            output_loading_info=True,
            trust_remote_code=False,
            weights_only=True,
            **NO_KERNELS,
            **options,
        )
    # transformers fills whatever it did not find with random numbers, and only logs it.
    random = {*loaded["missing_keys"], *(key for key, *_ in loaded["mismatched_keys"])}
    body = "" if network.base_model is network else f"{network.base_model_prefix}."
    if lost := sorted(key for key in random if key.startswith(body) and "pooler" not in key):
        raise InputError(f"its weights do not hold {lost[0]}")
    return network


@contextmanager
def loading(name: str, role: str) -> Iterator[None]:
    try:
        with quietly():
            yield
    # Each of the libraries under transformers has errors of its own for a damaged file.
    except Exception as error:
        reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
        raise InputError(f"{name} does not load as {role}: {reason}.") from error


@contextmanager
def quietly() -> Iterator[None]:
    """Without the bar and the report that transformers prints on every load."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
