"""The stages on a LanguageModel: ours, fastai's, or one of ours for each direction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from toolkit.training.runtime import Runtime
from toolkit.training.supervised import SupervisedTask
from toolkit.training.tokens import Tokenizing
from toolkit.training.weights import distance, parameters_by_part
from toolkit.ulmfit.adapt import adapt
from toolkit.ulmfit.classifier import Head, TextClassifier, TwoWay
from toolkit.ulmfit.finetune import fine_tune
from toolkit.ulmfit.language_model import CONFIG, WEIGHTS, LanguageModel
from toolkit.ulmfit.perplexity import perplexity
from toolkit.ulmfit.saved import save_classifier
from toolkit.ulmfit.stages import Stages, Tuned
from toolkit.ulmfit.words import Words

_BACKWARD = "backward"
_DECODER_RATE = 0.2  # of an LSTM's


@dataclass(eq=False)
class OwnBackbone:
    models: list[LanguageModel]  # the forward one, and perhaps a backward one
    files: list[Path] = field(default_factory=list)

    @classmethod
    def load(cls, folder: Path) -> Self:
        models = [LanguageModel.load(folder)]
        if models[0].metadata.get(_BACKWARD):
            models.append(LanguageModel.load(folder / _BACKWARD))
        return cls(models, [folder / name for name in (CONFIG, WEIGHTS, models[0].tokenizer.FILE)])

    def save(self, folder: Path) -> None:
        for model in self.models[1:]:
            model.save(folder / _BACKWARD)
            self.metadata[_BACKWARD] = True
        self.models[0].save(folder)

    @property
    def tokenizer(self) -> Tokenizing:
        return self.models[0].tokenizer

    @property
    def metadata(self) -> dict[str, Any]:
        return self.models[0].metadata

    def check(self, texts: Sequence[str], name: str) -> Sequence[str]:
        return ()  # it reads bytes, or else takes the task's own words

    def suited(self, stages: Stages) -> Stages:
        lstm = self.models[0].shape.architecture == "lstm"
        return stages if lstm else stages.slowed(_DECODER_RATE)

    def adapt(self, texts: Sequence[str], stages: Stages, runtime: Runtime, seed: int) -> Self:
        general = self.models[0]
        if isinstance(general.tokenizer, Words):
            general = general.with_words(Words.train(texts))
        if not stages.pretrained:
            torch.manual_seed(seed)
            general = LanguageModel(general.tokenizer, general.shape)
        return type(self)(
            [
                adapt(general, texts, stages.stage_2, runtime, seed, backward=backward)
                for backward in (False, True)[: 1 + stages.backward]
            ]
        )

    def fine_tune(self, task: SupervisedTask, stages: Stages) -> Tuned:
        networks, moved = [], 0.0
        for backward, model in enumerate(self.models):
            tokens = task.tokens.reversed() if backward else task.tokens
            network, trained = fine_tune(model, replace(task, tokens=tokens), stages.stage_3)
            networks.append(network)
            moved = math.hypot(moved, distance(model.encoder, network.encoder))
        return Tuned(TwoWay(*networks) if networks[1:] else network, trained, moved)

    def pooled(self, texts: Sequence[str], runtime: Runtime) -> NDArray[np.float32]:
        network = TextClassifier(self.models[0].encoder, 1, Head())
        return network.headless(self.tokenizer, self.tokenizer.encode(texts), runtime)

    def perplexity(self, texts: Sequence[str], runtime: Runtime, pieces: Tokenizing) -> float:
        model = self.models[0].with_words(pieces) if isinstance(pieces, Words) else self.models[0]
        return perplexity(model, model.tokenizer.encode(texts), runtime)

    def parameters_by_part(self, classes: int, stages: Stages) -> dict[str, int]:
        encoder = self.models[0].encoder
        whole = TextClassifier(encoder, classes, stages.stage_3.head)
        parts = parameters_by_part(whole, encoder.encoder, encoder)
        return {name: count * (1 + stages.backward) for name, count in parts.items()}

    def save_classifier(self, folder: Path, network: nn.Module) -> None:
        save_classifier(folder, network, self.models[0].tokenizer, self.models[0].shape)
