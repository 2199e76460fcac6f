"""What the methods that train a torch model share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from torch import nn

from toolkit.methods.protocol import Scores
from toolkit.training.batching import class_scores
from toolkit.training.runtime import Runtime
from toolkit.training.tokens import Tokens

Encode = Callable[[Sequence[str]], Tokens]


def remembering(encode: Encode) -> Encode:
    """Every cell scores the same texts, so they are tokenised once."""
    remembered = lru_cache(maxsize=4)(encode)
    return lambda texts: remembered(tuple(texts))


@dataclass
class NeuralScorer:
    network: nn.Module
    encode: Encode
    pad_id: int
    runtime: Runtime
    longest: int | None = None

    def scores(self, texts: Sequence[str]) -> Scores:
        tokens = self.encode(texts)
        return class_scores(
            self.network, tokens, pad_id=self.pad_id, runtime=self.runtime, longest=self.longest
        )


@dataclass
class NeuralClassifier:
    scorer: NeuralScorer
    steps: int
    n_unlabeled: int
    details: Callable[..., dict[str, Any]]
    save: Callable[..., None]

    @property
    def facts(self) -> dict[str, int]:
        size = sum(weight.nbytes for weight in self.scorer.network.parameters())
        return {"steps": self.steps, "n_unlabeled": self.n_unlabeled, "model_bytes": size}

    def scores(self, texts: Sequence[str]) -> Scores:
        return self.scorer.scores(texts)
