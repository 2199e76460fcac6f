"""ULMFiT joined by a linear model over n-grams, which also learns from pseudo-labelled text."""

from pathlib import Path

import numpy as np
from safetensors import numpy

from toolkit.data.labels import Classes, class_counts, strays
from toolkit.methods import Spec, ulmfit
from toolkit.methods.protocol import Device, Examples, Fitted, Method, Setup
from toolkit.ngrams.features import within
from toolkit.ngrams.linear import Blend, SelfTraining
from toolkit.runtime.classifier import LETTERS, Scorer, Sum, open_linear
from toolkit.storage import write_bytes
from toolkit.ulmfit.stages import Stages

BLEND = Blend()


class UlmfitPlus(ulmfit.Ulmfit):
    def fit(self, examples: Examples, seed: int) -> Fitted:
        return self.extend(super().fit(examples, seed), examples, seed)

    def extend(self, base: Fitted, examples: Examples, seed: int) -> Fitted:
        network, others = base, self._others(examples, seed)
        logits = network.scores(others).astype(np.float32)
        equal = examples.ran_short & ~strays(class_counts(examples.labels))
        training = SelfTraining(
            examples.texts, examples.labels, others, logits, BLEND, equal_priors=equal
        )

        def save(folder: Path, classes: Classes) -> None:
            network.save(folder, classes)
            write_bytes(folder / LETTERS, numpy.save(training.arrays() | training.out_of_fold()))

        read = max(network.metadata["n_unlabeled"], len(others))
        metadata = network.metadata | {"n_unlabeled": read, "n_pseudo_labeled": len(others)}
        metadata["model_bytes"] += sum(array.nbytes for array in training.arrays().values())
        return Fitted(Sum([network, training.linear]), save, metadata, network.details)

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
    return Sum([ulmfit.load(folder, device), *open_linear(folder)])
