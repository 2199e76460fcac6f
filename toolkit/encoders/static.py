"""A static sentence encoder in model2vec's layout: a table with a vector for each token."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file
from tokenizers import Tokenizer

from toolkit.storage import read_json


def is_static(folder: Path) -> bool:
    config = folder / "config.json"
    return config.is_file() and read_json(config).get("model_type") == "model2vec"


def summed_vectors(folder: Path, texts: Sequence[str]) -> NDArray[np.float32]:
    """They are not normalised, as their length says how much the tokens matter."""
    table = load_file(folder / "model.safetensors")["embeddings"]
    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_padding()
    encoded = tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)
    return np.stack([table[text.ids].sum(0, np.float32) for text in encoded])
