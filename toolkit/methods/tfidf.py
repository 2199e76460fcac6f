"""The cheap reference: TF-IDF of one to three characters under a linear SVM."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors.numpy import load_file
from sklearn.svm import LinearSVC

from toolkit.arrays import Scores
from toolkit.data.labels import Classes
from toolkit.methods import Spec
from toolkit.methods.linear import FILE, LinearHead
from toolkit.methods.protocol import Device, Examples, Fitted, Method, Scorer, Setup
from toolkit.ngrams.characters import CharacterGrams
from toolkit.storage import read_json, write_json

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


class TfIdf(Method):
    """Its vocabulary and weights come from the cell's rows alone."""

    def __init__(self, spec: Spec, setup: Setup, estimator: Any, defaults: Settings) -> None:
        super().__init__(spec, setup, defaults)
        self.estimator = estimator

    def fit(self, examples: Examples, seed: int) -> Fitted:
        grams = CharacterGrams.learn(examples.texts)
        estimator = self.estimator(C=self.settings.c, random_state=seed)
        head = LinearHead.of(estimator, grams.features(examples.texts), examples)
        scorer, size = _Scorer(grams, head), head.weights.nbytes + grams.idf.nbytes
        return Fitted(scorer, scorer.save, {"steps": 0, "n_unlabeled": 0, "model_bytes": size})


def create(spec: Spec, setup: Setup) -> Method:
    return TfIdf(spec, setup, LinearSVC, Settings())


def load(folder: Path, device: Device) -> Scorer:
    grams = CharacterGrams.named(read_json(folder / _GRAMS), load_file(folder / FILE)["idf"])
    return _Scorer(grams, LinearHead.load(folder))
