"""fastText's own classifier, started from word vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from toolkit.arrays import Scores
from toolkit.data.labels import log_priors
from toolkit.methods import Spec
from toolkit.methods.linear import LinearHead
from toolkit.methods.protocol import Device, Examples, Fitted, Method, Setup
from toolkit.methods.word_vectors import WordVectors
from toolkit.runtime.classifier import Scorer
from toolkit.zoo import vectors

_MOST_KNOWN_WORDS = 100_000
_NEVER = -30.0  # the score of a class that no row has


@dataclass(frozen=True)
class Settings:
    rate: float = 0.5
    epochs: int = 25
    longest_gram: int = 3  # in letters


@dataclass
class _Scorer:
    """The library's own logits, of which `predict` would give only rounded probabilities."""

    model: Any
    head: LinearHead

    def scores(self, texts: Sequence[str]) -> Scores:
        lines = (" ".join(vectors.words_of(text)) for text in texts)
        return self.head.scores(np.stack([self.model.get_sentence_vector(line) for line in lines]))

    def save(self, folder: Path, _: object) -> None:
        vectors.save(self.model, folder)
        self.head.save(folder)


class FastText(Method):
    def __init__(self, spec: Spec, setup: Setup) -> None:
        self.vectors = WordVectors(setup)
        super().__init__(spec, setup, Settings(), self.vectors.weights)
        self.preparation = self.vectors.preparation

    def prepare(self, folder: Path | None = None) -> Path | None:
        return self.vectors.prepare(folder)

    def fit(self, examples: Examples, seed: int) -> Fitted:
        start = self.vectors.for_cell(examples.texts, seed)
        settings, labels = self.settings, examples.labels
        words = [vectors.words_of(text) for text in examples.texts]
        marks = [np.flatnonzero(row) for row in labels] if labels.ndim == 2 else labels[:, None]
        lines = [
            " ".join([*(f"{vectors.LABEL}{number}" for number in numbers), *text])
            for numbers, text in zip(marks, words, strict=True)
        ]
        known = chain(start.get_words(on_unicode_error="ignore")[:_MOST_KNOWN_WORDS], *words)
        options = {
            "lr": settings.rate,
            "epoch": settings.epochs,
            "seed": seed,
            "minn": 1,
            "maxn": settings.longest_gram,
            "loss": "ova" if labels.ndim == 2 else "softmax",
        }
        with TemporaryDirectory() as folder:
            vectors.train_classifier(
                lines, start, known, file := Path(folder, vectors.FILE), options
            )
            model = vectors.open_vectors(file)

        classes = examples.classes
        head = LinearHead(np.zeros((model.get_dimension(), classes)), np.full(classes, _NEVER))
        seen = [int(label.removeprefix(vectors.LABEL)) for label in model.get_labels()]
        head.weights[:, seen], head.bias[seen] = model.get_output_matrix().T, 0
        if examples.ran_short:
            head.bias -= log_priors(labels)
        scorer, metadata = (
            _Scorer(model, head),
            {"steps": 0.0, "model_bytes": vectors.size_of(model)},
        )
        return Fitted(scorer, scorer.save, metadata | {"n_unlabeled": self.vectors.texts_read})


create = FastText


def load(folder: Path, device: Device) -> Scorer:
    return _Scorer(vectors.open_vectors(folder / vectors.FILE), LinearHead.load(folder))
