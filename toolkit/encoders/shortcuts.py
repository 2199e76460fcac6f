"""Work that fine-tuning an encoder can skip without changing what it computes."""

from typing import Any

from torch import Tensor, nn

from toolkit.training.dropout import quick_dropout


class QuickDropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        return quick_dropout(values, self.p, self.training)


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
