"""Work that fine-tuning an encoder can skip without changing what it computes."""

from typing import Any

import torch
from torch import Tensor, nn

from toolkit.training.dropout import quick_dropout

_TOKENS_WORTH_RECOMPUTING = 4096  # in a batch; above this, activations would take gigabytes
_LAID_OUT_AS_BERT = ("bert", "roberta", "xlm-roberta")


class QuickDropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        """Any shape -> the same."""
        return quick_dropout(values, self.p, self.training)


def cheapen_dropout(network: Any) -> None:
    for module in list(network.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Dropout:
                setattr(module, name, QuickDropout(child.p).train(child.training))


def read_cls_alone(network: Any) -> None:
    if network.config.model_type in _LAID_OUT_AS_BERT:
        # The head reads CLS alone, so after the last attention no other token matters.
        network.base_model.encoder.layer[-1].attention.output.register_forward_pre_hook(
            lambda _, inputs: tuple(states[:, :1] for states in inputs)
        )


def attention_mask(network: Any, ids: Tensor, lengths: Tensor) -> Tensor:
    # From the lengths, since a literal "[PAD]" in a text encodes to the padding's id.
    mask = torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]
    # BERT takes a finished mask. A flat one it would check for padding, which stalls a GPU.
    bert = network.config.model_type == "bert" and not network.config.is_decoder
    return torch.where(mask, 0.0, -1e4)[:, None, None] if bert else mask.long()


def recompute_if_long(network: Any, batch_tokens: int) -> None:
    if batch_tokens > _TOKENS_WORTH_RECOMPUTING and network.supports_gradient_checkpointing:
        network.config.use_cache = False  # or transformers warns that it turns this off
        network.activation_checkpointing_enable()
