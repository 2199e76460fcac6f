"""A BiLSTM over frozen fastText vectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch

from toolkit.arrays import Scores
from toolkit.methods import Spec
from toolkit.methods.bilstm import Recurrent
from toolkit.methods.identity import Identity
from toolkit.methods.neural import NeuralScorer
from toolkit.methods.protocol import Device, Examples, Fitted, Outline, Setup
from toolkit.methods.word_vectors import WordVectors
from toolkit.runtime.classifier import Scorer
from toolkit.storage import read_json, write_json
from toolkit.training.runtime import Runtime, select_runtime
from toolkit.training.tokens import Tokens
from toolkit.words import note
from toolkit.zoo import vectors
from toolkit.zoo.bilstm import LONGEST, BiLstm

_TEXTS_AT_ONCE = 5000
# Skip-gram learns from a word's neighbours. Texts with fewer words than this are read by letter.
_LEAST_WORDS = 2
_READING = "reading.json"


class _Lexicon:
    """The words of some texts, with their vectors. fastText has one for any word."""

    pad_id, longest = 0, LONGEST
    unknown_ids: Sequence[int] = ()

    def __init__(self, model: Any, texts: Sequence[str], by_letter: bool) -> None:
        self.by_letter = by_letter
        words = dict.fromkeys(chain.from_iterable(map(self._words, texts)))
        self.ids = {word: number for number, word in enumerate(words)}
        self.table = torch.from_numpy(vectors.table_of(model, words))

    def __len__(self) -> int:
        return len(self.ids)

    def encode(self, texts: Sequence[str]) -> Tokens:
        return Tokens.from_lists([[self.ids[word] for word in self._words(t)] for t in texts])

    encode_variously = encode

    def _words(self, text: str) -> list[str]:
        return vectors.words_of(" ".join(text) if self.by_letter else text)[:LONGEST]


@dataclass
class _Scorer:
    network: BiLstm
    model: Any
    runtime: Runtime
    by_letter: bool

    def scores(self, texts: Sequence[str]) -> Scores:
        blocks = [texts[n : n + _TEXTS_AT_ONCE] for n in range(0, len(texts), _TEXTS_AT_ONCE)]
        return np.concatenate([self._scores(block) for block in blocks])

    def _scores(self, texts: Sequence[str]) -> Scores:
        lexicon = _Lexicon(self.model, texts, self.by_letter)
        self.network.table.weight = torch.nn.Parameter(lexicon.table, requires_grad=False)
        return NeuralScorer(self.network, lexicon, self.runtime).scores(texts)

    def save(self, folder: Path, _: object) -> None:
        # The table is that of the last texts scored, which have no place in a model.
        self.network.table.weight = torch.nn.Parameter(torch.zeros(1, self.model.get_dimension()))
        self.network.save(folder)
        vectors.save(self.model, folder)
        write_json(folder / _READING, {"by_letter": self.by_letter})


class OverFastText(Recurrent):
    def __init__(self, spec: Spec, setup: Setup) -> None:
        words = sum(len(vectors.words_of(text)) for text in setup.sample)
        by_letter = not setup.vectors and words < _LEAST_WORDS * len(setup.sample)
        self.vectors = WordVectors(setup, by_letter=by_letter)
        super().__init__(spec, setup, self.vectors.weights)
        self.preparation = self.vectors.preparation
        if setup.regularization.subword_sampling:
            self.notes.append(note("no_subword_sampling", model=self.model))

    @property
    def identity(self) -> Identity:
        found = super().identity
        found.settings |= {"by_letter": True} if self.vectors.by_letter else {}
        return found

    def prepare(self, folder: Path | None = None) -> Path | None:
        return self.vectors.prepare(folder)

    def outline(self, classes: int) -> Outline:
        return Outline(BiLstm(torch.empty(0, vectors.WIDTH), classes).parameters_by_part())

    def fit(self, examples: Examples, seed: int) -> Fitted:
        model = self.vectors.for_cell(examples.texts, seed)
        lexicon = _Lexicon(model, examples.texts, self.vectors.by_letter)
        fitted = self.fit_over(lexicon.table, lexicon, lambda _: None, examples, seed)
        scorer = _Scorer(fitted.scorer.network, model, self.setup.runtime, lexicon.by_letter)  # type: ignore[attr-defined]
        fitted.metadata["n_unlabeled"] = self.vectors.texts_read
        fitted.metadata["model_bytes"] += vectors.size_of(model) - lexicon.table.nbytes
        return replace(fitted, scorer=scorer, save=scorer.save)


create = OverFastText


def load(folder: Path, device: Device) -> Scorer:
    by_letter = (folder / _READING).exists() and read_json(folder / _READING)["by_letter"]
    model = vectors.open_vectors(folder / vectors.FILE)
    return _Scorer(BiLstm.load(folder), model, select_runtime(device), by_letter)
