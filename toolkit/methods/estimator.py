"""Any scikit-learn estimator that takes texts. It is cloned for each cell, and never saved."""

import inspect
import pickle
import pkgutil
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from toolkit.arrays import Scores
from toolkit.errors import FailedToTrain, InputError
from toolkit.methods import IN_MEMORY, Spec
from toolkit.methods.description import described
from toolkit.methods.identity import Identity
from toolkit.methods.protocol import Examples, Fitted, Method, Setup

_CERTAIN, _LEAST = 10.0, 1e-9


@dataclass(frozen=True)
class Settings:
    """Its parameters are its settings."""


@dataclass
class _Scorer:
    fitted: Any
    classes: int
    multilabel: bool

    def scores(self, texts: Sequence[str]) -> Scores:
        """The prediction is always the estimator's own. Its scores say how sure that is."""
        given = self.fitted.predict(list(texts))
        given = given.toarray() if sparse.issparse(given) else np.asarray(given)
        marks = given > 0 if self.multilabel else given[:, None] == np.arange(self.classes)
        if not (self.multilabel or marks.any(1).all()):
            raise FailedToTrain(
                f"The estimator predicted {given[~marks.any(1)][0]}, which is no class. Its labels "
                f"are the numbers 0 to {self.classes - 1}, for the classes in sorted order."
            )
        logits = self._logits(list(texts))
        if logits is None:
            return np.where(marks, _CERTAIN, -_CERTAIN)
        if self.multilabel:
            return np.asarray(np.where(marks, 1, -1) * np.abs(logits).clip(_LEAST))
        return np.where(marks, logits.max(1, keepdims=True) + 1e-6, logits)

    def _logits(self, texts: list[str]) -> Scores | None:
        if hasattr(self.fitted, "predict_proba"):
            shares = self.fitted.predict_proba(texts)
            if isinstance(shares, list):  # a table for each class
                shares = np.stack([table[:, -1] for table in shares], 1)
            shares = np.asarray(shares, float).clip(_LEAST, 1 - _LEAST)
            return np.asarray(np.log(shares / (1 - shares) if self.multilabel else shares))
        if hasattr(self.fitted, "decision_function"):
            margins = np.asarray(self.fitted.decision_function(texts), float)
            margins = np.stack([-margins, margins], 1) if margins.ndim == 1 else margins
            if margins.shape[1] == self.classes:  # and not one for each pair of them
                return margins
        return None


class Estimator(Method):
    def __init__(self, spec: Spec, setup: Setup) -> None:
        super().__init__(spec, setup, Settings())
        given = _imported(setup.estimator) if isinstance(setup.estimator, str) else setup.estimator
        if not all(hasattr(given, name) for name in ("fit", "predict", "get_params")):
            raise InputError(f"{type(given).__name__} is not a scikit-learn classifier. Give one.")
        self.estimator = clone(given)

    @property
    def identity(self) -> Identity:
        parts = self.estimator.get_params().items()
        # The single parameters come first by name, so that a refusal can point to one.
        parameters = {name: value for name, value in parts if not hasattr(value, "get_params")}
        parameters = {n: v for n, v in parameters.items() if n != "steps"} | {
            "~whole": self.estimator
        }
        settings = {name: described(value) for name, value in parameters.items()}
        return super().identity.model_copy(update={"settings": settings})

    def fit(self, examples: Examples, seed: int) -> Fitted:
        estimator = clone(self.estimator)
        unseeded = [name for name, value in estimator.get_params().items() if value is None]
        estimator.set_params(**{name: seed for name in unseeded if name.endswith("random_state")})
        estimator.fit(list(examples.texts), examples.labels)
        scorer = _Scorer(estimator, examples.classes, examples.labels.ndim == 2)
        size = 0
        with suppress(Exception):  # not everything can be pickled, and the size is only a note
            size = len(pickle.dumps(estimator))
        return Fitted(scorer, lambda *_: None, {"steps": 0, "n_unlabeled": 0, "model_bytes": size})


def _imported(path: str) -> Any:
    """The object, or what a function or class of that name returns."""
    if path == IN_MEMORY:
        raise InputError("This estimator was given in Python. Give it again there.")
    sys.path.append(here := str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(path)
        return found() if inspect.isclass(found) or inspect.isfunction(found) else found
    except Exception as error:  # the user's module can fail in any way
        raise InputError(
            f"Cannot load the estimator {path} ({type(error).__name__}: {error}). "
            "Write module:name, for a module that is installed or in the current folder."
        ) from error
    finally:
        sys.path.remove(here)


create = Estimator
