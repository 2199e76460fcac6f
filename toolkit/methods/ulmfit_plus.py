"""ULMFiT joined by a linear model over n-grams, which also learns from pseudo-labelled text."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from toolkit.data.labels import Classes
from toolkit.methods import ulmfit
from toolkit.methods.protocol import Classifier, Examples, Method, Outline, Scorer, Scores, Setup
from toolkit.ngrams.features import within
from toolkit.ngrams.linear import Blend, Linear, SelfTraining
from toolkit.storage import digest
from toolkit.training.runtime import Runtime

BLEND = Blend()


@dataclass
class _Blended:
    network: Scorer
    linear: Linear

    def scores(self, texts: Sequence[str]) -> Scores:
        return self.network.scores(texts) + self.linear.scores(texts)


@dataclass
class _Fitted(_Blended):
    network: Classifier
    facts: dict[str, float]
    training: SelfTraining

    def details(self, held_out: Sequence[str]) -> dict[str, Any]:
        return self.network.details(held_out)

    def save(self, folder: Path, classes: Classes) -> None:
        self.network.save(folder, classes)
        self.training.for_shipping().save(folder)


class UlmfitPlus:
    def __init__(self, setup: Setup) -> None:
        self.unlabeled, self.ulmfit = setup.unlabeled or [], ulmfit.create(setup)
        self.model = self.ulmfit.model.replace("ULMFiT", "ULMFiT+", 1)
        self.source, self.notes = self.ulmfit.source, self.ulmfit.notes
        self.files, self.preparation = self.ulmfit.files, self.ulmfit.preparation
        self.fingerprint = digest(self.ulmfit.fingerprint, asdict(BLEND))

    def prepare(self, folder: Path | None = None) -> Path | None:
        return self.ulmfit.prepare(folder)

    def steps(self, rows: int, classes: int) -> int:
        return self.ulmfit.steps(rows, classes)

    def outline(self, classes: int) -> Outline:
        return self.ulmfit.outline(classes)

    def fit(self, examples: Examples, seed: int) -> Classifier:
        network, others = self.ulmfit.fit(examples, seed), self._others(examples, seed)
        logits = network.scores(others).astype(np.float32)
        training = SelfTraining(
            examples.texts, examples.labels, others, logits, BLEND, equal_priors=examples.ran_short
        )
        linear = training.linear
        read = max(network.facts["n_unlabeled"], len(others))
        facts = network.facts | {"n_unlabeled": read, "n_pseudo_labeled": len(others)}
        facts["model_bytes"] += sum(array.nbytes for array in linear.arrays().values())
        return _Fitted(network, linear, facts, training)

    def _others(self, examples: Examples, seed: int) -> list[str]:
        """A sample of the unlabelled texts that this cell has no label for."""
        labelled = set(examples.texts)
        order = np.random.default_rng(seed).permutation(len(self.unlabeled))
        shuffled = (self.unlabeled[row] for row in order[: BLEND.most_texts + len(labelled)])
        others = [text for text in shuffled if text not in labelled][: BLEND.most_texts]
        return others[: within(others, BLEND.most_characters)]


def create(setup: Setup) -> Method:
    return UlmfitPlus(setup)


def load(folder: Path, runtime: Runtime) -> Scorer:
    return _Blended(ulmfit.load(folder, runtime), Linear.load(folder))
