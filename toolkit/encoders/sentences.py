"""A frozen sentence encoder, read as sentence-transformers lays it out."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from transformers import AutoModel

from toolkit.encoders.folder import model_folder
from toolkit.encoders.loading import load_config, load_network, loading
from toolkit.encoders.shortcuts import attention_mask
from toolkit.encoders.tokenizer import open_tokenizer
from toolkit.training.batching import class_scores
from toolkit.training.runtime import Runtime


class SentenceNetwork(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.body = load_network(AutoModel, folder)

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """ids: (batch, tokens); lengths: (batch,) -> (batch, width)."""
        mask = attention_mask(self.body, ids, lengths)
        states: Tensor = self.body(input_ids=ids, attention_mask=mask).last_hidden_state.float()
        real = torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]
        return (states * real[..., None]).sum(1) / lengths[:, None]


class SentenceEncoder:
    def __init__(self, name: str) -> None:
        self.folder = model_folder(name, nested=True)
        with loading(name, "a sentence encoder"):
            self.tokenizer = open_tokenizer(self.folder, load_config(self.folder))
            self.network = SentenceNetwork(self.folder)

    def vectors(
        self, texts: Sequence[str], runtime: Runtime, batch_tokens: int | None = None
    ) -> NDArray[np.float32]:
        tokenizer = self.tokenizer
        return class_scores(
            self.network,
            tokenizer.encode(texts),
            pad_id=tokenizer.pad_id,
            runtime=runtime,
            longest=tokenizer.longest,
            batch_tokens=batch_tokens,
        )
