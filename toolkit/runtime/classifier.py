"""A saved classifier, from raw text to labels. It can serve several threads at once."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from safetensors.numpy import load

from .decisions import TYPES, Floats, confidence_of, predicted, probabilities_of
from .grams import character_grams, character_keys, letter_grams
from .linear import KeyIndex, LinearScorer
from .text import ERROR_CELLS, composed, is_blank

GRAPH = "model.onnx"
CHARACTERS, LINEAR, LETTERS = "ngrams.json", "linear.safetensors", "ngrams.safetensors"
_TEXTS_AT_ONCE = 20_000


class Scorer(Protocol):
    def scores(self, texts: Sequence[str]) -> Floats: ...


@dataclass
class Sum:
    parts: Sequence[Scorer]

    def scores(self, texts: Sequence[str]) -> Floats:
        return np.asarray(sum(part.scores(texts) for part in self.parts))


def open_linear(folder: Path) -> list[Scorer]:
    """The folder's model over n-grams, if it has one."""
    if (folder / CHARACTERS).exists():
        arrays = load((folder / LINEAR).read_bytes())
        index = KeyIndex(character_keys(json.loads((folder / CHARACTERS).read_bytes())))
        return [
            LinearScorer(character_grams, index, arrays["idf"], arrays["weights"], arrays["bias"])
        ]
    if not (folder / LETTERS).exists():
        return []
    arrays = load((folder / LETTERS).read_bytes())
    known = (KeyIndex(arrays["texts"]), arrays["scores"]) if "texts" in arrays else None
    return [
        LinearScorer(
            letter_grams, KeyIndex(arrays["grams"]), arrays["idf"], arrays["weights"], 0, known
        )
    ]


def open_scorer(
    folder: Path, tokenizer: Mapping[str, Any] | None, graph: Path | None = None
) -> Scorer:
    """With a `tokenizer`, the model has a network."""
    if not tokenizer:
        return Sum(open_linear(folder))
    from .network import NetworkScorer, open_encode, open_session

    # First, as the graph is in memory twice while it loads.
    session = open_session(graph or folder / GRAPH)
    network = NetworkScorer(session, open_encode(folder, tokenizer), tokenizer["pad_id"])
    return Sum([network, *open_linear(folder)])


@dataclass
class Classifier:
    scorer: Scorer
    names: Sequence[str]
    multilabel: bool
    temperature: float
    label_type: str
    confidence_power: float

    @property
    def classes(self) -> list[Any]:
        return list(map(TYPES[self.label_type], self.names))

    def probabilities(self, texts: Iterable[str | None]) -> Floats:
        """Calibrated, with a row a text and a column for each of `classes`. NaN for no text."""
        return probabilities_of(self._logits(texts), self.multilabel)

    def predict(self, texts: Iterable[str | None]) -> list[tuple[Any, float]]:
        """A label and its confidence for each text; None and NaN where there is no text."""
        logits, typed = self._logits(texts), TYPES[self.label_type]
        labels = predicted(logits, self.names, self.multilabel)
        confidence = confidence_of(logits, self.multilabel) ** self.confidence_power
        pairs = zip(labels, confidence.tolist(), strict=True)
        return [(typed(label) if sure == sure else None, sure) for label, sure in pairs]

    def _logits(self, given: Iterable[str | None]) -> Floats:
        if isinstance(given, Mapping | bytes) or hasattr(given, "columns"):
            raise TypeError("Give a text, or a list of texts.")
        listed = [given] if isinstance(given, str) else given
        texts = composed("" if _is_missing(text) else str(text) for text in listed)
        rows = [
            row for row, text in enumerate(texts) if not (is_blank(text) or text in ERROR_CELLS)
        ]
        logits = np.full((len(texts), len(self.names)), np.nan)
        for start in range(0, len(rows), _TEXTS_AT_ONCE):
            part = rows[start : start + _TEXTS_AT_ONCE]
            logits[part] = self.scorer.scores([texts[row] for row in part])
        return np.asarray(logits / self.temperature)


def _is_missing(text: object) -> bool:
    """None, NaN or pandas' NA, which is neither equal nor unequal to itself."""
    return text is None or type(text).__name__ == "NAType" or text != text
