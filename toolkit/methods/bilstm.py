"""A BiLSTM from random weights, over pieces learnt from the cell's own rows."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import torch

from toolkit.methods.neural import NeuralScorer, facts_of, lesson_of
from toolkit.methods.protocol import (
    Classifier,
    Examples,
    Fitted,
    Method,
    Outline,
    Plain,
    Scorer,
    Setup,
)
from toolkit.methods.settings import configured
from toolkit.storage import digest, write_bytes
from toolkit.training.runtime import Runtime
from toolkit.training.tokens import Tokenizing
from toolkit.ulmfit.tokenizer import Tokenizer
from toolkit.zoo.bilstm import BiLstm, Settings

MOST_PIECES, WIDTH = 8000, 128


class Recurrent(Plain):
    """What the three BiLSTM methods share."""

    def __init__(self, setup: Setup, model: str = "BiLSTM", origin: object = None) -> None:
        self.setup, self.settings = setup, configured(Settings(), setup.settings)
        super().__init__(model, digest(origin, asdict(self.settings)))

    def steps(self, rows: int, classes: int) -> int:
        return self.settings.steps(rows, self.setup.epochs)

    def outline(self, classes: int) -> Outline:
        return Outline(BiLstm(torch.empty(MOST_PIECES, WIDTH), classes).parameters_by_part())

    def fit(self, examples: Examples, seed: int) -> Classifier:
        pieces = Tokenizer.train(examples.texts, MOST_PIECES)
        # Short, so that the few steps can outweigh chance.
        table = 0.02 * torch.randn(len(pieces), WIDTH, generator=torch.manual_seed(seed))

        def save_pieces(folder: Path) -> None:
            write_bytes(folder / pieces.FILE, pieces.serialized)

        return self.fit_over(table, pieces, save_pieces, examples, seed, frozen=False)

    def fit_over(
        self,
        table: torch.Tensor,
        tokenizer: Tokenizing,
        save_tokenizer: Callable[[Path], None],
        examples: Examples,
        seed: int,
        *,
        frozen: bool = True,
    ) -> Fitted:
        torch.manual_seed(seed)
        network = BiLstm(table, examples.classes, frozen=frozen)
        steps = self.steps(len(examples.texts), examples.classes)
        lesson = lesson_of(examples, tokenizer, steps, self.setup, seed)
        trained = network.learn(lesson, self.settings, tokenizer.pad_id)

        def save(folder: Path, _: object) -> None:
            network.save(folder)
            save_tokenizer(folder)

        scorer = NeuralScorer(network, tokenizer, self.setup.runtime)
        return Fitted(scorer, save, facts_of(network, trained.steps))


def create(setup: Setup) -> Method:
    return Recurrent(setup)


def load(folder: Path, runtime: Runtime) -> Scorer:
    tokenizer = Tokenizer((folder / Tokenizer.FILE).read_bytes())
    return NeuralScorer(BiLstm.load(folder), tokenizer, runtime)
