"""A frozen sentence encoder, with the pooling, layers and prompt that its own files declare."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F
from transformers import AutoModel

from toolkit.encoders.folder import model_folder, sentence_encoder_files
from toolkit.encoders.loading import load_config, load_network, loading
from toolkit.encoders.shortcuts import attention_mask
from toolkit.encoders.tokenizer import open_tokenizer
from toolkit.errors import InputError
from toolkit.storage import read_json
from toolkit.training.batching import class_scores
from toolkit.training.runtime import Runtime

# In the order in which sentence-transformers joins them, by their older names in its config.
_POOLINGS = {
    "cls_token": "cls",
    "max_tokens": "max",
    "mean_tokens": "mean",
    "lasttoken": "lasttoken",
}
_ACTIVATIONS = {"Tanh": nn.Tanh, "Identity": nn.Identity, "ReLU": nn.ReLU, "GELU": nn.GELU}


class Normalize(nn.Module):
    def forward(self, vectors: Tensor) -> Tensor:
        """(batch, width) -> the same, in rows of unit length."""
        return F.normalize(vectors.float())


class SentenceNetwork(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.body, self.modes, self.top = load_network(AutoModel, folder), ["mean"], nn.Sequential()
        self.skipped = 0  # the tokens at the start that pooling leaves out
        self.skips_prompt = False
        for module in _config(folder / "modules.json", [])[1:]:
            kind, own = module["type"].rpartition(".")[2], folder / module["path"]
            config = _config(own / "config.json", {}) if module["path"] else {}
            if kind == "Pooling":
                self.modes, self.skips_prompt = (
                    _modes(config),
                    not config.get("include_prompt", True),
                )
            elif kind == "Dense":
                dense = nn.Linear(config["in_features"], config["out_features"], config["bias"])
                weights = load_file(own / "model.safetensors").items()
                dense.load_state_dict({name.removeprefix("linear."): w for name, w in weights})
                self.top.extend(
                    [dense, _ACTIVATIONS[config["activation_function"].rpartition(".")[2]]()]
                )
            elif kind == "Normalize":
                self.top.append(Normalize())
            else:
                raise InputError(f"it has a module of the kind {kind}")

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """ids: (batch, tokens); lengths: (batch,) -> (batch, width)."""
        mask = attention_mask(self.body, ids, lengths)
        states: Tensor = self.body(input_ids=ids, attention_mask=mask).last_hidden_state.float()
        places = torch.arange(ids.shape[1], device=ids.device)
        real = ((places >= self.skipped) & (places < lengths[:, None]))[..., None]
        pooled = {
            "cls": lambda: states[:, self.skipped],
            "max": lambda: states.masked_fill(~real, -torch.inf).amax(1),
            "mean": lambda: (states * real).sum(1) / real.sum(1).clamp(min=1),
            "lasttoken": lambda: (states * (places == lengths[:, None] - 1)[..., None]).sum(1),
        }
        vectors: Tensor = self.top(torch.cat([pooled[mode]() for mode in self.modes], 1))
        return vectors


class SentenceEncoder:
    def __init__(self, name: str, known_as: str = "") -> None:
        self.folder = folder = model_folder(name, nested=True)
        self.files = sentence_encoder_files(folder)
        with loading(name, "a sentence encoder"):
            self.tokenizer = open_tokenizer(folder, load_config(folder))
            self.network = SentenceNetwork(folder)
            longest = _config(folder / "sentence_bert_config.json", {}).get("max_seq_length")
            self.tokenizer.longest = min(filter(None, [longest, self.tokenizer.longest]))
            self.prefix = _prompt(
                known_as or name, _config(folder / "config_sentence_transformers.json", {})
            )
            if self.prefix and self.network.skips_prompt:
                self.network.skipped = int(self.tokenizer.encode([self.prefix]).lengths[0]) - 1

    def vectors(
        self, texts: Sequence[str], runtime: Runtime, batch_tokens: int | None = None
    ) -> NDArray[np.float32]:
        tokenizer = self.tokenizer
        return class_scores(
            self.network,
            tokenizer.encode([self.prefix + text for text in texts]),
            pad_id=tokenizer.pad_id,
            runtime=runtime,
            longest=tokenizer.longest,
            batch_tokens=batch_tokens,
        )


def _config(path: Path, default: Any) -> Any:
    return read_json(path) if path.is_file() else default


def _modes(config: dict[str, Any]) -> list[str]:
    flags = [key.removeprefix("pooling_mode_") for key, on in config.items() if on is True]
    named = config.get("pooling_mode") or [
        mode for flag, mode in _POOLINGS.items() if flag in flags
    ]
    modes = [named] if isinstance(named, str) else named
    if not modes or {*modes, *flags} - {*_POOLINGS, *_POOLINGS.values(), "include_prompt"}:
        raise InputError("its pooling is none of mean, max, CLS and the last token")
    return list(modes)


def _prompt(name: str, config: dict[str, Any]) -> str:
    """The model's own for classification. E5's files declare none, though its card asks for one."""
    prompts = {key.lower(): text for key, text in (config.get("prompts") or {}).items()}
    default = prompts.get((config.get("default_prompt_name") or "").lower())
    usual = (
        "query: " if re.search(r"(^|[-_/])(ko)?e5([-_]|$)", name.lower().rpartition("/")[2]) else ""
    )
    return str(prompts.get("classification") or default or usual)
