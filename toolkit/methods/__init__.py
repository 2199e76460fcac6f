"""The list of methods. Each has a file of its name, with `create` and `load`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from toolkit.errors import InputError

if TYPE_CHECKING:
    from pathlib import Path

    from toolkit.methods.protocol import Device, Method, Setup
    from toolkit.runtime.classifier import Scorer

OUR_LOOP = (
    "epochs",
    "max_tokens",
    "regularization",
)  # the options of a method that `train_classifier` trains


@dataclass(frozen=True)
class Spec:
    name: str
    display: str  # in tables and charts, before the name of a model from the hub
    revision: int = 1  # goes up whenever the same weights and settings would predict otherwise
    rule_of_thumb: tuple[int, int] | None = None  # folklore, in labels per class
    options: tuple[str, ...] = ()  # those of a recipe's that it takes
    torch: bool = True
    exports: tuple[str, ...] = ()  # its formats. With `wheel`, it also predicts without torch
    extends: str | None = None  # the method whose classifier it trains first, and then adds to
    frozen: bool = False  # its cells share a network's outputs, so they should share a process


_WHEEL, _BOTH = ("wheel",), ("wheel", "onnx")
# Cheapest first, which is the order they run in.
_SPECS = [
    Spec("tfidf", "TF-IDF + SVM", 1, (200, 1000), torch=False, exports=_WHEEL),
    Spec("tfidf-logreg", "TF-IDF + logistic", 1, (200, 1000), torch=False, exports=_WHEEL),
    Spec("fasttext", "fastText", 1, (500, 2000), ("vectors",), torch=False),
    Spec("embeddings", "Embeddings", 1, None, ("encoder",), exports=_BOTH, frozen=True),
    Spec("bilstm", "BiLSTM", 1, (500, 1000), OUR_LOOP),
    Spec("bilstm-fasttext", "BiLSTM on fastText", 1, (400, 800), ("vectors", *OUR_LOOP)),
    Spec("bilstm-encoder", "BiLSTM", 1, (300, 500), ("baseline", *OUR_LOOP)),
    Spec("ulmfit-paper", "ULMFiT (paper)", 1, None, ("lm", *OUR_LOOP), exports=_BOTH),
    Spec("ulmfit", "ULMFiT", 1, None, ("lm", *OUR_LOOP), exports=_BOTH),
    Spec("ulmfit-plus", "ULMFiT+", 1, None, ("lm", *OUR_LOOP), exports=_WHEEL, extends="ulmfit"),
    Spec("setfit", "SetFit", 1),
    Spec("baseline", "", 1, (200, 500), ("baseline", *OUR_LOOP), exports=_BOTH),
]
METHODS = {spec.name: spec for spec in _SPECS}
BEST = "ulmfit-plus"  # in docs/benchmarks.md
ESTIMATOR = Spec("estimator", "", torch=False)  # the user's own, which only a variant can be
NO_WEIGHTS = "no pretrained weights"
IN_MEMORY = "given in Python"  # in place of its import path


def spec_of(name: str) -> Spec:
    """A run folder may hold a method that this toolkit does not have."""
    return METHODS.get(name, ESTIMATOR if name == ESTIMATOR.name else Spec(name, name))


def check_method(name: str, variants: Sequence[str] = ()) -> str:
    if name not in (known := [*METHODS, *variants]):
        raise InputError(f"There is no method {name!r}. Choose from {', '.join(known)}.")
    return name


def cheapest_first(methods: Mapping[str, str]) -> list[str]:
    """The names of methods and variants, given the method of each. Variants follow theirs."""
    order = [*(spec.name for spec in _SPECS), *methods.values()]
    order.insert(order.index("fasttext"), ESTIMATOR.name)
    return sorted(methods, key=lambda name: (order.index(methods[name]), name != methods[name]))


def create_method(name: str, setup: "Setup") -> "Method":
    method: Method = _module(name).create(spec_of(name), setup)
    return method


def load_scorer(name: str, folder: "Path", device: "Device") -> "Scorer":
    scorer: Scorer = _module(name).load(folder, device)
    return scorer


def _module(name: str) -> ModuleType:
    known = name if name == ESTIMATOR.name else check_method(name)
    return import_module(f"{__name__}.{known.replace('-', '_')}")
