"""A trained classifier's files."""

from dataclasses import asdict
from pathlib import Path

from safetensors.torch import load_file, save
from torch import Tensor

from toolkit.storage import read_json, write_bytes, write_json
from toolkit.ulmfit.classifier import Head, TextClassifier
from toolkit.ulmfit.encoder import Encoder, Shape
from toolkit.ulmfit.language_model import PIECES, LanguageModel
from toolkit.ulmfit.tokenizer import Tokenizer

_SETTINGS, _WEIGHTS = "network.json", "network.safetensors"


def save_classifier(folder: Path, network: TextClassifier, origin: LanguageModel) -> None:
    settings = {"shape": asdict(origin.shape), "head": asdict(network.settings)}
    write_json(folder / _SETTINGS, settings | {"classes": network.classes})
    write_bytes(folder / _WEIGHTS, save(_tensors(network)))
    write_bytes(folder / PIECES, origin.tokenizer.serialized)


def load_classifier(folder: Path) -> tuple[TextClassifier, Tokenizer]:
    settings, stored = read_json(folder / _SETTINGS), load_file(folder / _WEIGHTS)
    encoder = Encoder(Shape(**settings["shape"]))
    network = TextClassifier(encoder, settings["classes"], Head(**settings["head"]))
    for name, tensor in _tensors(network).items():
        tensor.copy_(stored[name])
    return network.eval(), Tokenizer((folder / PIECES).read_bytes())


def _tensors(network: TextClassifier) -> dict[str, Tensor]:
    # The state dict would hold the table twice, under fastai's two names for it.
    named = [*network.named_parameters(), *network.named_buffers()]
    return {name: tensor.detach() for name, tensor in named}
