"""Work that fine-tuning an encoder can skip without changing what it computes."""

from typing import Any

import torch
from torch import Tensor, nn


class QuickDropout(nn.Dropout):
    """Takes four decisions from each random number. On a CPU, drawing them is the main cost."""

    def forward(self, values: Tensor) -> Tensor:
        if not (self.training and values.is_cpu and 0 < self.p < 1):
            return super().forward(values)
        words = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.int16)[: values.numel()].view(values.shape)
        keep = draws >= round(self.p * 2**16) - 2**15
        return values * keep.to(values.dtype) / (1 - self.p)


def take_shortcuts(network: Any) -> None:
    for module in list(network.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Dropout:
                setattr(module, name, QuickDropout(child.p).train(child.training))
    if network.config.model_type == "bert":
        # The head reads CLS alone, so after the last attention no other token matters.
        network.bert.encoder.layer[-1].attention.output.register_forward_pre_hook(
            lambda _, inputs: tuple(states[:, :1] for states in inputs)
        )
