"""One file a method, named after it, with `create(setup)` and `load(folder, runtime)`."""

from collections.abc import Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from toolkit.errors import InputError

if TYPE_CHECKING:
    from pathlib import Path

    from toolkit.methods.protocol import Method, Scorer, Setup
    from toolkit.training.runtime import Runtime

# Cheapest first, which is the order they run in, with the folklore on labels needed per class.
RULES_OF_THUMB: dict[str, tuple[int, int] | None] = {
    "tfidf": (200, 1000),
    "tfidf-logreg": (200, 1000),
    "fasttext": (500, 2000),
    "bilstm": (500, 1000),
    "bilstm-fasttext": (400, 800),
    "bilstm-encoder": (300, 500),
    "ulmfit-paper": None,
    "ulmfit": None,
    "ulmfit-plus": None,
    "setfit": None,
    "baseline": (200, 500),
}
METHODS = tuple(RULES_OF_THUMB)
OWN_TRAINING = ("tfidf", "tfidf-logreg", "fasttext", "setfit")  # by their libraries, not our loop


def check_method(name: str, variants: Sequence[str] = ()) -> str:
    if name not in (known := [*METHODS, *variants]):
        raise InputError(f"There is no method {name!r}. Choose from {', '.join(known)}.")
    return name


def cheapest_first(methods: Mapping[str, str]) -> list[str]:
    """The names of methods and variants, given the method of each. Variants follow theirs."""
    return sorted(methods, key=lambda name: (METHODS.index(methods[name]), name != methods[name]))


def create_method(name: str, setup: "Setup") -> "Method":
    method: Method = _module(name).create(setup)
    return method


def load_scorer(name: str, folder: "Path", runtime: "Runtime") -> "Scorer":
    scorer: Scorer = _module(name).load(folder, runtime)
    return scorer


def _module(name: str) -> ModuleType:
    return import_module(f"{__name__}.{check_method(name).replace('-', '_')}")
