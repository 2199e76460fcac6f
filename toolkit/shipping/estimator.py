"""ULMFiT as a scikit-learn estimator."""

from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from toolkit import progress
from toolkit.arrays import Scores
from toolkit.data.cells import as_text
from toolkit.data.labels import Classes
from toolkit.errors import InputError
from toolkit.methods import create_method, load_scorer
from toolkit.methods.protocol import Examples, Setup
from toolkit.runtime.classifier import Scorer
from toolkit.runtime.text import composed
from toolkit.sweep.cell import finite_scores
from toolkit.words import english


class UlmfitClassifier(ClassifierMixin, BaseEstimator):
    """X is a sequence of texts. Stage 2 reads `unlabeled`, or else the texts given to `fit`.

    `method` may also be "ulmfit-plus" or "ulmfit-paper".
    """

    def __init__(
        self,
        method: str = "ulmfit",
        *,
        unlabeled: Sequence[str] | None = None,
        lm: str | Path | None = None,
        epochs: int | None = None,
        device: str = "auto",
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.method, self.unlabeled, self.lm = method, unlabeled, lm
        self.epochs, self.device, self.random_state = epochs, device, random_state

    def fit(self, X: Any, y: Any) -> Self:
        texts, y = _texts(X), column_or_1d(y)
        check_consistent_length(texts, y)
        if pd.isna(y).any():
            raise InputError("Some labels in y are missing. Give those texts as `unlabeled`.")
        check_classification_targets(y)
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise InputError("y has only one class. Add another.")
        unlabeled = None if self.unlabeled is None else _texts(self.unlabeled) or None
        lm = None if self.lm is None else str(self.lm)
        setup = Setup(self.device, unlabeled, lm, epochs=self.epochs, sample=texts)
        method = create_method(self.method, setup)
        for stored in method.notes:
            progress.warn(english.note(stored))
        method.prepare()
        classifier = method.fit(Examples(texts, labels), _seed(self.random_state))
        # As files, so that the estimator pickles and holds nothing of the training.
        with TemporaryDirectory() as folder:
            classifier.save(Path(folder), Classes([str(label) for label in classes]))
            self.files_ = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
        self.classes_ = classes
        self._scorer: Scorer | None = None
        return self

    def predict(self, X: Any) -> Any:
        best = self._scores(X).argmax(1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Scores:
        """The softmax as it is. `toolkit.train` and CalibratedClassifierCV calibrate it."""
        return np.asarray(softmax(self._scores(X).astype(float), axis=1))

    def _scores(self, X: Any) -> Scores:
        check_is_fitted(self)
        if self._scorer is None:
            with TemporaryDirectory() as folder:
                for name, content in self.files_.items():
                    Path(folder, name).write_bytes(content)
                self._scorer = load_scorer(self.method, Path(folder), self.device)
        texts = _texts(X)
        return finite_scores(self._scorer, texts) if texts else np.empty((0, len(self.classes_)))

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_scorer": None}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string, tags.input_tags.two_d_array = True, False
        return tags


def _seed(state: Any) -> int:
    if isinstance(state, np.random.RandomState):
        return int(state.randint(2**31))
    if state is not None and not (isinstance(state, Integral) and 0 <= int(state) < 2**32):
        raise InputError(
            f"random_state cannot be {state!r}. Give a number from 0 or a RandomState."
        )
    return int(state or 0)


def _texts(X: Any) -> list[str]:
    array = np.asarray(X, dtype=object)
    if array.ndim == 0 or array.size != len(array):
        raise InputError("X must be a sequence of texts, or a table with one column of them.")
    return composed(map(as_text, array.ravel()))
