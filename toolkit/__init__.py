"""How many labelled examples per class does a text classifier need, and with which model?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from toolkit.errors import InputError

if TYPE_CHECKING:
    from toolkit.api import run_recipe
    from toolkit.sweep.folder import Run
    from toolkit.ulmfit.pretrain import pretrain

__all__ = ["InputError", "Run", "pretrain", "run_recipe"]

# Loaded on first use, so that `toolkit --help` waits for neither pandas nor torch.
_HOMES = {"run_recipe": "api", "Run": "sweep.folder", "pretrain": "ulmfit.pretrain"}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'toolkit' has no attribute {name!r}")
    return getattr(import_module(f"toolkit.{_HOMES[name]}"), name)
