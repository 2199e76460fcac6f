"""How many labelled examples per class does a text classifier need, and with which model?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from toolkit.errors import CellsFailed, InputError

if TYPE_CHECKING:
    from toolkit.api import (
        audit,
        compare,
        example_data,
        export,
        plan,
        predict,
        pretrain,
        run_recipe,
        suggest,
        train,
        write_report,
    )
    from toolkit.run import Run
    from toolkit.shipping.estimator import UlmfitClassifier
    from toolkit.shipping.model import Model

__all__ = [
    "CellsFailed",
    "InputError",
    "Model",
    "Run",
    "UlmfitClassifier",
    "audit",
    "compare",
    "example_data",
    "export",
    "plan",
    "predict",
    "pretrain",
    "run_recipe",
    "suggest",
    "train",
    "write_report",
]

# Loaded on first use, so that `toolkit --help` waits for neither pandas nor torch.
_HOMES = {"Model": "shipping.model", "Run": "run", "UlmfitClassifier": "shipping.estimator"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'toolkit' has no attribute {name!r}")
    return getattr(import_module(f"toolkit.{_HOMES.get(name, 'api')}"), name)
