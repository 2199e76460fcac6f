"""A BiLSTM over the baseline's frozen input embeddings."""

from pathlib import Path

from toolkit.encoders.folder import true_name
from toolkit.encoders.loading import load_config, quietly
from toolkit.encoders.tokenizer import open_tokenizer
from toolkit.methods import Spec
from toolkit.methods.baseline import open_encoder
from toolkit.methods.bilstm import Recurrent
from toolkit.methods.neural import NeuralScorer, sampling_notes
from toolkit.methods.protocol import Device, Examples, Fitted, Outline, Setup, Weights
from toolkit.runtime.classifier import Scorer
from toolkit.storage import write_bytes
from toolkit.training.runtime import select_runtime
from toolkit.zoo.bilstm import BiLstm


class OverEncoder(Recurrent):
    def __init__(self, spec: Spec, setup: Setup) -> None:
        encoder, name, notes = open_encoder(setup)
        weights = Weights(true_name(name), name, encoder.files, repairs=encoder.tokenizer.repairs)
        super().__init__(spec, setup, weights)
        self.encoder = encoder
        self.notes = [*notes, *sampling_notes(encoder.tokenizer, setup, self.model)]
        self.table = encoder.trained().network.get_input_embeddings().weight.detach()

    def outline(self, classes: int) -> Outline:
        return Outline(BiLstm(self.table, classes).parameters_by_part(), self.encoder.tokenizer)

    def fit(self, examples: Examples, seed: int) -> Fitted:
        return self.fit_over(self.table, self.encoder.tokenizer, self._save_pieces, examples, seed)

    def _save_pieces(self, folder: Path) -> None:
        self.encoder.tokenizer.save(folder)
        write_bytes(folder / "config.json", (self.encoder.folder / "config.json").read_bytes())


create = OverEncoder


def load(folder: Path, device: Device) -> Scorer:
    with quietly():
        return NeuralScorer(
            BiLstm.load(folder), open_tokenizer(folder, load_config(folder)), select_runtime(device)
        )
