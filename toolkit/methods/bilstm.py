"""A BiLSTM from random weights, over pieces learnt from the cell's own rows."""

from collections.abc import Callable
from pathlib import Path

import torch

from toolkit.methods import Spec
from toolkit.methods.neural import NeuralScorer, metadata_of, reading_of, task_of
from toolkit.methods.protocol import Device, Examples, Fitted, Method, Outline, Setup, Weights
from toolkit.runtime.classifier import Scorer
from toolkit.storage import write_bytes
from toolkit.training.runtime import select_runtime
from toolkit.training.tokens import Tokenizing
from toolkit.ulmfit.tokenizer import Tokenizer
from toolkit.zoo.bilstm import LONGEST, BiLstm, Settings

MOST_PIECES, WIDTH = 8000, 128


class Recurrent(Method):
    """What the three BiLSTM methods share."""

    def __init__(self, spec: Spec, setup: Setup, weights: Weights | None = None) -> None:
        super().__init__(spec, setup, Settings(), weights)

    def steps(self, rows: int, classes: int) -> int:
        return int(self.settings.steps(rows, self.setup.epochs))

    def outline(self, classes: int) -> Outline:
        return Outline(BiLstm(torch.empty(MOST_PIECES, WIDTH), classes).parameters_by_part())

    def fit(self, examples: Examples, seed: int) -> Fitted:
        pieces = Tokenizer.train(examples.texts, MOST_PIECES)
        # Small embeddings, so that a few steps outweigh the random values.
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
        task = task_of(examples, tokenizer, steps, self.setup, seed)
        trained = network.learn(task, self.settings, tokenizer.pad_id)

        def save(folder: Path, _: object) -> None:
            network.save(folder)
            save_tokenizer(folder)

        scorer = NeuralScorer(network, tokenizer, self.setup.runtime)
        reading = reading_of(task, LONGEST, self.setup.max_tokens)
        return Fitted(scorer, save, metadata_of(network, trained.steps), lambda _: reading)


create = Recurrent


def load(folder: Path, device: Device) -> Scorer:
    tokenizer = Tokenizer((folder / Tokenizer.FILE).read_bytes())
    return NeuralScorer(BiLstm.load(folder), tokenizer, select_runtime(device))
