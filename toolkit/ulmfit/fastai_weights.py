"""A folder with fastai's AWD-LSTM weights (.pth) and vocabulary (.pkl), as a language model."""

import pickle
from pathlib import Path
from typing import NoReturn

import torch

from toolkit.errors import InputError
from toolkit.ulmfit.encoder import Shape
from toolkit.ulmfit.language_model import LanguageModel
from toolkit.ulmfit.words import Words


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it asks for {module}.{name}")


def fastai_files(folder: Path) -> list[Path]:
    return [*sorted(folder.glob("*.pth")), *sorted(folder.glob("*.pkl"))]


def load_fastai(folder: Path) -> LanguageModel:
    """Both files are pickles, so they are read as plain data and nothing else."""
    try:
        weights_file, words_file = fastai_files(folder)
        with words_file.open("rb") as file:
            words = _PlainData(file).load()
        weights = torch.load(weights_file, map_location="cpu", weights_only=True)
        weights = weights.get("model", weights)
        if list(words[:3]) != ["xxunk", "xxpad", "xxbos"]:
            raise ValueError("the vocabulary is not fastai's")
        layers = sum(name.endswith("weight_hh_l0_raw") for name in weights)
        hidden = weights["0.rnns.0.weight_hh_l0_raw"].shape[1]
        shape = Shape(len(words), weights["0.encoder.weight"].shape[1], hidden, layers)
        model = LanguageModel(Words.of(words), shape)
        for name, weight in model.encoder.named_parameters():
            weight.detach().copy_(weights[f"0.{name}"])
        model.next_bias.detach().copy_(weights.get("1.decoder.bias", model.next_bias))
    # A pickle can hold anything, and fail in as many ways.
    except Exception as error:
        raise InputError(
            f"{folder} does not hold one of fastai's language models, as a .pth file of weights "
            f"and a .pkl list of words ({type(error).__name__}). Check --lm."
        ) from error
    return model.eval()
