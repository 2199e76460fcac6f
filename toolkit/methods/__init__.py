"""One file a method, named after it, with a function `create(setup) -> Method`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolkit.methods.protocol import Method, Setup

# Cheapest first, which is the order they run in.
METHODS = ("tfidf", "ulmfit-paper", "ulmfit", "ulmfit-plus", "baseline")


def create_method(name: str, setup: "Setup") -> "Method":
    method: Method = import_module(f"{__name__}.{name.replace('-', '_')}").create(setup)
    return method
