"""A transformers model under ULMFiT's pooling and head."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModel

from toolkit.encoders.loading import load_config
from toolkit.encoders.shortcuts import attention_mask
from toolkit.encoders.tokenizer import AnyTokenizer, open_tokenizer
from toolkit.ulmfit.classifier import Head, Pooling, summarise

BLOCK_GROUPS = 3


class HubClassifier(Pooling):
    def __init__(self, body: Any, classes: int, head: Head) -> None:
        super().__init__(body.config.hidden_size, classes, head)
        self.body = body
        if getattr(body, "pooler", None) is not None:
            body.pooler = None

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """ids: (batch, tokens); lengths: (batch,) -> logits: (batch, classes)."""
        mask = attention_mask(self.body, ids, lengths)
        states = self.body(input_ids=ids, attention_mask=mask).last_hidden_state
        remaining = lengths[:, None] - torch.arange(ids.shape[1], device=ids.device)
        last, highest, total = summarise(states, remaining[..., None])
        return self.classify((last, highest, total / lengths[:, None]))

    def layer_groups(self) -> list[list[nn.Parameter]]:
        return [*layer_groups(self.body), *super().layer_groups()]


def layer_groups(body: Any) -> list[list[nn.Parameter]]:
    """What lies under the blocks, and then the blocks in three groups, with whatever follows."""
    lists = (module for module in body.modules() if isinstance(module, nn.ModuleList))
    blocks = max(lists, key=len)
    numbers = np.array_split(np.arange(len(blocks)), min(BLOCK_GROUPS, len(blocks)))
    group_of = {
        id(weight): group
        for group, part in enumerate(numbers, 1)
        for number in part
        for weight in blocks[int(number)].parameters()
    }
    groups: list[list[nn.Parameter]] = [[] for _ in range(len(numbers) + 1)]
    group = 0
    for weight in body.parameters():
        groups[group := group_of.get(id(weight), group)].append(weight)
    return groups


def blank_classifier(folder: Path, classes: int, head: Head) -> tuple[HubClassifier, AnyTokenizer]:
    config = load_config(folder)
    body = AutoModel.from_config(config, dtype=torch.float32, trust_remote_code=False)
    return HubClassifier(body, classes, head), open_tokenizer(folder, config)
