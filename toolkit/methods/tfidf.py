"""The cheap reference: TF-IDF of one to three characters under a linear SVM."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sklearn.svm import LinearSVC

from toolkit.methods import Spec
from toolkit.methods.linear import LinearHead
from toolkit.methods.protocol import Device, Examples, Fitted, Method, Setup
from toolkit.ngrams.characters import CharacterGrams
from toolkit.runtime.classifier import CHARACTERS, Scorer, open_linear
from toolkit.runtime.grams import character_grams
from toolkit.runtime.linear import LinearScorer
from toolkit.storage import write_json


@dataclass(frozen=True)
class Settings:
    c: float = 1.0  # scikit-learn's C


class TfIdf(Method):
    """Its vocabulary and weights come from the cell's rows alone."""

    def __init__(self, spec: Spec, setup: Setup, estimator: Any, defaults: Settings) -> None:
        super().__init__(spec, setup, defaults)
        self.estimator = estimator

    def fit(self, examples: Examples, seed: int) -> Fitted:
        grams = CharacterGrams.learn(examples.texts)
        estimator = self.estimator(C=self.settings.c, random_state=seed)
        head = LinearHead.of(estimator, grams.features(examples.texts), examples)

        def save(folder: Path, _: object) -> None:
            write_json(folder / CHARACTERS, grams.names())
            head.save(folder, idf=grams.idf)

        scorer = LinearScorer(character_grams, grams.index, grams.idf, head.weights, head.bias)
        size = head.weights.nbytes + grams.idf.nbytes
        return Fitted(scorer, save, {"steps": 0, "n_unlabeled": 0, "model_bytes": size})


def create(spec: Spec, setup: Setup) -> Method:
    return TfIdf(spec, setup, LinearSVC, Settings())


def load(folder: Path, device: Device) -> Scorer:
    return open_linear(folder)[0]
