"""One file a method, named after it, with `create(setup)` and `load(folder, runtime)`."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from toolkit.errors import InputError

if TYPE_CHECKING:
    from pathlib import Path

    from toolkit.methods.protocol import Method, Scorer, Setup
    from toolkit.training.runtime import Runtime

# Cheapest first, which is the order they run in.
METHODS = ("tfidf", "ulmfit-paper", "ulmfit", "ulmfit-plus", "baseline")


def check_method(name: str) -> str:
    if name not in METHODS:
        raise InputError(f"There is no method {name!r}. Choose from {', '.join(METHODS)}.")
    return name


def create_method(name: str, setup: "Setup") -> "Method":
    method: Method = _module(name).create(setup)
    return method


def load_scorer(name: str, folder: "Path", runtime: "Runtime") -> "Scorer":
    scorer: Scorer = _module(name).load(folder, runtime)
    return scorer


def _module(name: str) -> ModuleType:
    return import_module(f"{__name__}.{check_method(name).replace('-', '_')}")
