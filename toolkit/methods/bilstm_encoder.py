"""A BiLSTM over the baseline's frozen input embeddings."""

from pathlib import Path

from toolkit.encoders.folder import true_name
from toolkit.encoders.loading import load_config, quietly
from toolkit.encoders.tokenizer import open_tokenizer
from toolkit.methods.baseline import open_encoder
from toolkit.methods.bilstm import Recurrent
from toolkit.methods.neural import NeuralScorer, sampling_notes
from toolkit.methods.protocol import Classifier, Examples, Method, Outline, Scorer, Setup
from toolkit.storage import digest_files, write_bytes
from toolkit.training.runtime import Runtime
from toolkit.zoo.bilstm import BiLstm


class OverEncoder(Recurrent):
    def __init__(self, setup: Setup) -> None:
        encoder, name, notes = open_encoder(setup)
        origin = digest_files(*encoder.files) + "".join(encoder.tokenizer.repairs)
        super().__init__(setup, f"BiLSTM on {true_name(name)}", origin)
        self.source, self.files, self.notes, self.encoder = name, encoder.files, notes, encoder
        self.notes += sampling_notes(encoder.tokenizer, setup, self.model)
        self.table = encoder.trained().network.get_input_embeddings().weight.detach()

    def outline(self, classes: int) -> Outline:
        return Outline(BiLstm(self.table, classes).parameters_by_part(), self.encoder.tokenizer)

    def fit(self, examples: Examples, seed: int) -> Classifier:
        return self.fit_over(self.table, self.encoder.tokenizer, self._save_pieces, examples, seed)

    def _save_pieces(self, folder: Path) -> None:
        self.encoder.tokenizer.save(folder)
        write_bytes(folder / "config.json", (self.encoder.folder / "config.json").read_bytes())


def create(setup: Setup) -> Method:
    return OverEncoder(setup)


def load(folder: Path, runtime: Runtime) -> Scorer:
    with quietly():
        return NeuralScorer(
            BiLstm.load(folder), open_tokenizer(folder, load_config(folder)), runtime
        )
