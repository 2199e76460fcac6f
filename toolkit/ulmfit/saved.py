"""A trained classifier's files."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from torch import nn

from toolkit.storage import read_json, write_bytes, write_json
from toolkit.training.tokens import Tokenizing
from toolkit.training.weights import load_weights, save_weights
from toolkit.ulmfit.classifier import Head, Pooling, TextClassifier, TwoWay
from toolkit.ulmfit.encoder import Shape
from toolkit.ulmfit.language_model import load_tokenizer, new_encoder
from toolkit.ulmfit.tokenizer import Tokenizer
from toolkit.ulmfit.words import Words

_SETTINGS, _WEIGHTS = "network.json", "network.safetensors"


def save_classifier(
    folder: Path, network: nn.Module, tokenizer: Tokenizer | Words, shape: Shape
) -> None:
    save_network(folder, network, shape=asdict(shape), two_way=isinstance(network, TwoWay))
    write_bytes(folder / tokenizer.FILE, tokenizer.serialized)


def save_network(folder: Path, network: nn.Module, **settings: Any) -> None:
    top = next(module for module in network.modules() if isinstance(module, Pooling))
    write_json(
        folder / _SETTINGS, {**settings, "head": asdict(top.settings), "classes": top.classes}
    )
    save_weights(network, folder / _WEIGHTS)


def load_classifier(folder: Path) -> tuple[nn.Module, Tokenizing]:
    settings = read_json(folder / _SETTINGS)
    top = settings["classes"], Head(**settings["head"])
    network: nn.Module
    tokenizer: Tokenizing
    if "shape" in settings:
        ways = [
            TextClassifier(new_encoder(Shape(**settings["shape"])), *top)
            for _ in range(1 + settings.get("two_way", False))
        ]
        network, tokenizer = TwoWay(*ways) if ways[1:] else ways[0], load_tokenizer(folder)
    else:
        from toolkit.ulmfit.hub_classifier import blank_classifier  # slow to import

        network, tokenizer = blank_classifier(folder, *top)
    load_weights(network, folder / _WEIGHTS)
    return network.eval(), tokenizer
