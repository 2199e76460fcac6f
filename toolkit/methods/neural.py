"""What the methods that train a torch model share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from torch import nn

from toolkit.arrays import Scores
from toolkit.data.labels import class_counts, gini
from toolkit.methods.protocol import Examples, Setup
from toolkit.training.batching import class_scores
from toolkit.training.runtime import Runtime
from toolkit.training.supervised import SupervisedTask
from toolkit.training.tokens import Tokenizing, Tokens
from toolkit.words import Note, note

_MOST_PLAIN_GINI = 0.3


@lru_cache(maxsize=6)
def _remembered(tokenizer: Tokenizing, texts: tuple[str, ...]) -> Tokens:
    return tokenizer.encode(texts)


def task_of(
    examples: Examples, tokenizer: Tokenizing, steps: int, setup: Setup, seed: int
) -> SupervisedTask:
    encode = (
        tokenizer.encode_variously if setup.regularization.subword_sampling else tokenizer.encode
    )
    tokens, labels = encode(examples.texts), examples.labels
    tokens = tokens.head(setup.max_tokens) if setup.max_tokens else tokens
    regularization = setup.regularization
    uneven = labels.ndim == 2 and gini(class_counts(labels)) > _MOST_PLAIN_GINI
    if examples.balanced and uneven and regularization.balance == "plain":
        # Logit adjustment is for one label a row.
        regularization = replace(regularization, balance="sab")
    return SupervisedTask(
        tokens, labels, steps, setup.runtime, seed, regularization, examples.ran_short
    )


def sampling_notes(tokenizer: Tokenizing, setup: Setup, model: str) -> list[Note]:
    lacking = setup.regularization.subword_sampling and len(tokenizer.encode_variously(["a"])) == 1
    return [note("no_subword_sampling", model=model)] if lacking else []


@dataclass
class NeuralScorer:
    network: nn.Module
    tokenizer: Tokenizing
    runtime: Runtime
    remember: bool = False  # in a sweep every cell scores the same texts
    prefix: str = ""  # that the model expects before each text

    def scores(self, texts: Sequence[str]) -> Scores:
        tokenizer, texts = self.tokenizer, [self.prefix + text for text in texts]
        tokens = _remembered(tokenizer, tuple(texts)) if self.remember else tokenizer.encode(texts)
        return class_scores(
            self.network,
            tokens,
            pad_id=tokenizer.pad_id,
            runtime=self.runtime,
            longest=tokenizer.longest,
        )


def reading_of(task: SupervisedTask, longest: int | None, *limits: int | None) -> dict[str, Any]:
    """For the report. Prediction reads the `longest` text, and training keeps to the limits too."""
    limit = min(filter(None, [longest, *limits]))
    cut = float((task.tokens.lengths >= limit).mean())
    return {"reading": {"training": limit, "cut": cut, "prediction": longest}}


def metadata_of(network: nn.Module, steps: int, n_unlabeled: int = 0) -> dict[str, float]:
    size = sum(weight.nbytes for weight in network.parameters())
    return {"steps": steps, "n_unlabeled": n_unlabeled, "model_bytes": size}
