"""The cheap reference: TF-IDF of one to three characters under a linear SVM."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.svm import LinearSVC

from toolkit.methods.protocol import Classifier, Examples, Method, Scores, Setup
from toolkit.storage import digest

_FEATURES = {"analyzer": "char_wb", "ngram_range": (1, 3), "sublinear_tf": True}


@dataclass
class _Fitted:
    pipeline: Pipeline
    facts: dict[str, int] = field(default_factory=lambda: {"steps": 0, "n_unlabeled": 0})

    def scores(self, texts: Sequence[str]) -> Scores:
        margins: Scores = self.pipeline.decision_function(texts)
        return np.column_stack([-margins, margins]) if margins.ndim == 1 else margins


@dataclass
class TfIdf:
    model: str = "TF-IDF + SVM"
    source: str = "no pretrained weights"
    fingerprint: str = digest(_FEATURES)
    notes: list[str] = field(default_factory=list)

    def prepare(self) -> None:
        """Its vocabulary and weights come from the cell's rows alone."""

    def fit(self, examples: Examples, seed: int) -> Classifier:
        pipeline = make_pipeline(TfidfVectorizer(**_FEATURES), LinearSVC(random_state=seed))
        return _Fitted(pipeline.fit(examples.texts, examples.labels))


def create(setup: Setup) -> Method:
    return TfIdf()
