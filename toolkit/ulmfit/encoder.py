"""fastai's AWD-LSTM, with its state in the caller's hands."""

import warnings
from dataclasses import dataclass
from typing import Any

import torch
from fastai.text.models.awdlstm import AWD_LSTM, WeightDropout, dropout_mask
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.training.dropout import quick_dropout
from toolkit.training.runtime import lstm_precision
from toolkit.ulmfit.tokenizer import PAD

State = list[tuple[Tensor, Tensor]]  # each layer's hidden and cell state


@dataclass(frozen=True)
class Shape:
    vocabulary: int
    embedding: int
    hidden: int
    layers: int
    architecture: str = "lstm"  # or "transformer"


class QuickWeightDropout(WeightDropout):
    """Takes over one of fastai's layers, and draws its masks with `quick_dropout`."""

    def __init__(self, layer: WeightDropout) -> None:
        super().__init__(layer.module, layer.weight_p)

    def forward(self, inputs: Tensor, state: tuple[Tensor, Tensor] | None) -> Any:
        """(batch, tokens, input width) -> (batch, tokens, hidden), and the state after them."""
        dropped = quick_dropout(self.weight_hh_l0_raw, self.weight_p, self.training)
        # A view, or the LSTM would take the raw weights for a parameter of its own.
        self.module.weight_hh_l0 = dropped.view_as(dropped)
        # cuDNN warns that it has to copy the weights into one block, as the mask changes them.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return self.module(inputs, state)


class SpeltTable:
    """An encoder's embeddings, to which shared spelling adds while it trains."""

    encoder: nn.Embedding  # fastai's name for the table
    spelling: nn.Module | None

    def embed(self, ids: Tensor) -> Tensor:
        vectors = F.embedding(ids, self.encoder.weight)
        return vectors if self.spelling is None else vectors + self.spelling(ids)

    def table_group(self) -> list[Any]:
        return [self.encoder.weight, *(self.spelling.parameters() if self.spelling else ())]


class Encoder(SpeltTable, AWD_LSTM):
    def __init__(self, shape: Shape) -> None:
        super().__init__(shape.vocabulary, shape.embedding, shape.hidden, shape.layers, PAD)
        self.rnns: Any = nn.ModuleList(map(QuickWeightDropout, self.rnns))
        self.spelling = None

    def set_dropout(self, strength: float) -> None:
        """Set the paper's four encoder dropouts, each multiplied by `strength`."""
        self.encoder_dp.embed_p = 0.05 * strength
        self.input_dp.p = 0.4 * strength
        for rnn, between_layers in zip(self.rnns, self.hidden_dps, strict=True):
            rnn.weight_p = 0.5 * strength
            between_layers.p = 0.3 * strength

    def drop_words(self, ids: Tensor, vectors: Tensor) -> Tensor:
        """Embedding dropout on the looked-up rows; fastai's copies the whole table each step."""
        if not (self.training and self.encoder_dp.embed_p):
            return vectors
        keep: Tensor = dropout_mask(vectors, (len(self.encoder.weight), 1), self.encoder_dp.embed_p)
        return vectors * keep[ids]

    def read(self, vectors: Tensor, state: State) -> tuple[Tensor, State]:
        """The top layer's outputs for these embeddings, and the detached state after them."""
        outputs, after = self.input_dp(vectors), []
        for layer, rnn in enumerate(self.rnns):
            if layer:
                outputs = self.hidden_dps[layer - 1](outputs)
            with lstm_precision(outputs):
                outputs, (hidden, cell) = rnn(outputs, state[layer])
            after.append((hidden.detach(), cell.detach()))
        return outputs, after

    def blank_state(self, rows: int) -> State:
        device = self.encoder.weight.device
        zeros = [torch.zeros(1, rows, rnn.module.hidden_size, device=device) for rnn in self.rnns]
        return [(zero, zero.clone()) for zero in zeros]

    def layer_groups(self) -> list[list[nn.Parameter]]:
        return [self.table_group(), *(list(rnn.parameters()) for rnn in self.rnns)]
