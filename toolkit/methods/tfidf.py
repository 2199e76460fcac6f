"""The cheap reference: TF-IDF of one to three characters under a linear SVM."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from toolkit.methods.protocol import Classifier, Examples, Method, Scorer, Scores, Setup
from toolkit.storage import digest, read_json, write_bytes, write_json
from toolkit.training.runtime import Runtime
from toolkit.words import Note

_FEATURES = {"analyzer": "char_wb", "ngram_range": (1, 3), "sublinear_tf": True}
_GRAMS, _WEIGHTS = "ngrams.json", "linear.safetensors"


@dataclass
class _Fitted:
    vectorizer: TfidfVectorizer
    weights: Scores
    bias: Scores

    @property
    def facts(self) -> dict[str, int]:
        size = self.weights.nbytes + self.vectorizer.idf_.nbytes
        return {"steps": 0, "n_unlabeled": 0, "model_bytes": size}

    def scores(self, texts: Sequence[str]) -> Scores:
        margins: Scores = self.vectorizer.transform(texts) @ self.weights + self.bias
        return np.hstack([-margins, margins]) if margins.shape[1] == 1 else margins

    def details(self, held_out: Sequence[str]) -> dict[str, Any]:
        return {}

    def save(self, folder: Path, classes: Sequence[str]) -> None:
        write_json(folder / _GRAMS, self.vectorizer.get_feature_names_out().tolist())
        arrays = {"idf": self.vectorizer.idf_, "weights": self.weights, "bias": self.bias}
        write_bytes(folder / _WEIGHTS, save(arrays))


@dataclass
class TfIdf:
    model: str = "TF-IDF + SVM"
    source: str = "no pretrained weights"
    files: list[Path] = field(default_factory=list)
    fingerprint: str = digest(_FEATURES)
    preparation: str | None = None
    notes: list[Note] = field(default_factory=list)

    def prepare(self) -> None:
        """Its vocabulary and weights come from the cell's rows alone."""

    def fit(self, examples: Examples, seed: int) -> Classifier:
        vectorizer = TfidfVectorizer(**_FEATURES)
        features = vectorizer.fit_transform(examples.texts)
        svm = LinearSVC(random_state=seed).fit(features, examples.labels)
        return _Fitted(vectorizer, np.ascontiguousarray(svm.coef_.T), svm.intercept_.copy())


def create(setup: Setup) -> Method:
    return TfIdf()


def load(folder: Path, runtime: Runtime) -> Scorer:
    arrays = load_file(folder / _WEIGHTS)
    vectorizer = TfidfVectorizer(vocabulary=read_json(folder / _GRAMS), **_FEATURES)
    vectorizer.idf_ = arrays["idf"]
    return _Fitted(vectorizer, arrays["weights"], arrays["bias"])
