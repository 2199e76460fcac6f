"""The cheap reference: TF-IDF of one to three characters under a linear SVM."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file
from sklearn.svm import LinearSVC

from toolkit.data.labels import Classes
from toolkit.methods.linear import FILE, LinearHead
from toolkit.methods.protocol import (
    Classifier,
    Examples,
    Fitted,
    Method,
    Plain,
    Scorer,
    Scores,
    Setup,
)
from toolkit.methods.settings import configured
from toolkit.ngrams.characters import CharacterGrams
from toolkit.storage import digest, read_json, write_json
from toolkit.training.runtime import Runtime

# For the fingerprint: the same features in the words of scikit-learn's TfidfVectorizer.
_FEATURES = {"analyzer": "char_wb", "ngram_range": (1, 3), "sublinear_tf": True}
_GRAMS = "ngrams.json"


@dataclass(frozen=True)
class Settings:
    c: float = 1.0  # scikit-learn's C


@dataclass
class _Scorer:
    grams: CharacterGrams
    head: LinearHead

    def scores(self, texts: Sequence[str]) -> Scores:
        return self.head.scores(self.grams.features(texts))

    def save(self, folder: Path, classes: Classes) -> None:
        write_json(folder / _GRAMS, self.grams.names())
        self.head.save(folder, idf=self.grams.idf)


class TfIdf(Plain):
    """Its vocabulary and weights come from the cell's rows alone."""

    def __init__(self, model: str, estimator: Any, settings: Settings) -> None:
        super().__init__(model, digest(_FEATURES, model, asdict(settings)))
        self.estimator, self.settings = estimator, settings

    def fit(self, examples: Examples, seed: int) -> Classifier:
        grams = CharacterGrams.learn(examples.texts)
        estimator = self.estimator(C=self.settings.c, random_state=seed)
        head = LinearHead.of(estimator, grams.features(examples.texts), examples)
        scorer, size = _Scorer(grams, head), head.weights.nbytes + grams.idf.nbytes
        return Fitted(scorer, scorer.save, {"steps": 0, "n_unlabeled": 0, "model_bytes": size})


def create(setup: Setup) -> Method:
    return TfIdf("TF-IDF + SVM", LinearSVC, configured(Settings(), setup.settings))


def load(folder: Path, runtime: Runtime) -> Scorer:
    grams = CharacterGrams.named(read_json(folder / _GRAMS), load_file(folder / FILE)["idf"])
    return _Scorer(grams, LinearHead.load(folder))
