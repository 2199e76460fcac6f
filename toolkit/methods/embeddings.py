"""A frozen sentence encoder under logistic regression."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import nn

from toolkit.arrays import Scores
from toolkit.encoders.folder import true_name
from toolkit.encoders.sentences import Normalize, SentenceEncoder
from toolkit.encoders.tokenizer import check_legible
from toolkit.errors import InputError
from toolkit.methods import Spec
from toolkit.methods.linear import LinearHead
from toolkit.methods.neural import NeuralScorer, metadata_of
from toolkit.methods.protocol import (
    Device,
    Examples,
    Fitted,
    Method,
    Outline,
    Setup,
    Unavailable,
    Weights,
)
from toolkit.runtime.classifier import Scorer
from toolkit.storage import read_json, write_bytes, write_json
from toolkit.training.runtime import select_runtime
from toolkit.training.weights import parameters_by_part
from toolkit.words import note

DEFAULT = "sentence-transformers/paraphrase-multilingual-mpnet-base-v2"
_BODY, _PROMPT = "encoder", "prompt.json"
# By the encoder and its precision, for one at a time. The folds of a sweep share them too.
_VECTORS: dict[tuple[str, str], dict[str, Scores]] = {}


@dataclass(frozen=True)
class Settings:
    c: float = 10.0  # scikit-learn's C, for vectors of unit length


class Embeddings(Method):
    def __init__(self, spec: Spec, setup: Setup) -> None:
        name = setup.encoder or DEFAULT
        try:
            self.encoder = SentenceEncoder(str(setup.received or name), known_as=name)
            check_legible(self.encoder.tokenizer, setup.sample, true_name(name))
        except InputError as error:
            if not (setup.encoder or setup.received):
                raise Unavailable(note("no_encoder", reason=str(error))) from error
            raise InputError(
                f"{error} Check --encoder: a hub model's name, or a folder."
            ) from error
        self.encoder.network.top.append(Normalize())
        super().__init__(
            spec, setup, Settings(), Weights(true_name(name), name, self.encoder.files)
        )

    def outline(self, classes: int) -> Outline:
        network = self.encoder.network
        parts = parameters_by_part(network, network.body.get_input_embeddings(), network)
        return Outline(
            parts | {"head": classes * (self.vectors(["a"]).shape[1] + 1)}, self.encoder.tokenizer
        )

    def vectors(self, texts: Sequence[str]) -> Scores:
        assert self.weights
        if (key := (self.weights.hash, self.hardware)) not in _VECTORS:
            _VECTORS.clear()
        known = _VECTORS.setdefault(key, {})
        if new := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(new, self.encoder.vectors(new, self.setup.runtime), strict=True))
        return np.stack([known[text] for text in texts])

    def fit(self, examples: Examples, seed: int) -> Fitted:
        estimator = LogisticRegression(C=self.settings.c, max_iter=1000)
        head, encoder = (
            LinearHead.of(estimator, self.vectors(examples.texts), examples),
            self.encoder,
        )

        def save(folder: Path, _: object) -> None:
            for file in encoder.files:
                write_bytes(folder / _BODY / file.relative_to(encoder.folder), file.read_bytes())
            encoder.tokenizer.save(folder)
            write_json(folder / _PROMPT, encoder.prefix)
            head.save(folder)

        return Fitted(_Scorer(self, head), save, metadata_of(encoder.network, 0))


@dataclass
class _Scorer:
    method: Embeddings
    head: LinearHead

    def scores(self, texts: Sequence[str]) -> Scores:
        return self.head.scores(self.method.vectors(texts))


create = Embeddings


def load(folder: Path, device: Device) -> Scorer:
    encoder, head = SentenceEncoder(str(folder / _BODY)), LinearHead.load(folder)
    bias = head.scores(np.zeros((1, len(head.weights))))
    weights = head.scores(np.eye(len(head.weights))) - bias
    layer = nn.Linear(*weights.shape)
    layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias[0])})
    encoder.network.top.extend([Normalize(), layer])
    prefix = read_json(folder / _PROMPT)
    return NeuralScorer(encoder.network, encoder.tokenizer, select_runtime(device), prefix=prefix)
