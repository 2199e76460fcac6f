"""ULMFiT joined by a linear model over n-grams, which also learns from pseudo-labelled text."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from toolkit.arrays import Scores
from toolkit.data.labels import Classes
from toolkit.methods import Spec, ulmfit
from toolkit.methods.protocol import (
    Device,
    Examples,
    Fitted,
    Method,
    Scorer,
    Setup,
)
from toolkit.ngrams.features import within
from toolkit.ngrams.linear import Blend, Linear, SelfTraining
from toolkit.ulmfit.stages import Stages

BLEND = Blend()


@dataclass
class _Blended:
    network: Scorer
    linear: Linear

    def scores(self, texts: Sequence[str]) -> Scores:
        return self.network.scores(texts) + self.linear.scores(texts)


class UlmfitPlus(ulmfit.Ulmfit):
    def fit(self, examples: Examples, seed: int) -> Fitted:
        network, others = super().fit(examples, seed), self._others(examples, seed)
        logits = network.scores(others).astype(np.float32)
        training = SelfTraining(
            examples.texts, examples.labels, others, logits, BLEND, equal_priors=examples.ran_short
        )

        def save(folder: Path, classes: Classes) -> None:
            network.save(folder, classes)
            training.for_shipping().save(folder)

        read = max(network.metadata["n_unlabeled"], len(others))
        metadata = network.metadata | {"n_unlabeled": read, "n_pseudo_labeled": len(others)}
        metadata["model_bytes"] += sum(array.nbytes for array in training.linear.arrays().values())
        return Fitted(_Blended(network, training.linear), save, metadata, network.details)

    def _others(self, examples: Examples, seed: int) -> list[str]:
        """A sample of the unlabelled texts that this cell has no label for."""
        labelled, unlabeled = set(examples.texts), self.setup.unlabeled or []
        order = np.random.default_rng(seed).permutation(len(unlabeled))
        shuffled = (unlabeled[row] for row in order[: BLEND.most_texts + len(labelled)])
        others = [text for text in shuffled if text not in labelled][: BLEND.most_texts]
        return others[: within(others, BLEND.most_characters)]


def create(spec: Spec, setup: Setup) -> Method:
    return UlmfitPlus(spec, setup, Stages())


def load(folder: Path, device: Device) -> Scorer:
    return _Blended(ulmfit.load(folder, device), Linear.load(folder))
