"""A small Transformer decoder that can stand in the AWD-LSTM's place."""

import math

from torch import Tensor, nn
from torch.nn import functional as F
from transformers import LlamaConfig, LlamaModel

from toolkit.ulmfit.encoder import Shape, SpeltTable, State


class Decoder(SpeltTable, nn.Module):
    """It carries no state, so each window or chunk of a text is read by itself."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        config = LlamaConfig(  # type: ignore[call-arg,unused-ignore]
            vocab_size=shape.vocabulary,
            hidden_size=shape.embedding,
            intermediate_size=shape.hidden,
            num_hidden_layers=shape.layers,
            num_attention_heads=math.gcd(shape.embedding, max(1, shape.embedding // 64)),
            head_dim=64,
            tie_word_embeddings=True,
            use_cache=False,
        )
        self.body = LlamaModel(config)
        # With the small penalty on activations, the states should start as short as an LSTM's.
        nn.init.constant_(self.body.norm.weight, 0.25)
        nn.init.uniform_(self.encoder.weight, -0.1, 0.1)
        self.emb_sz, self.dropout = shape.embedding, 0.0
        self.spelling = None

    @property
    def encoder(self) -> nn.Embedding:  # type: ignore[override]
        return self.body.embed_tokens

    def set_dropout(self, strength: float) -> None:
        self.dropout = 0.3 * strength

    def drop_words(self, ids: Tensor, vectors: Tensor) -> Tensor:
        return F.dropout(vectors, self.dropout, self.training)

    def read(self, vectors: Tensor, state: State) -> tuple[Tensor, State]:
        return self.body(inputs_embeds=vectors).last_hidden_state, []

    def blank_state(self, rows: int) -> State:
        return []

    def layer_groups(self) -> list[list[nn.Parameter]]:
        *lower, top = (list(layer.parameters()) for layer in self.body.layers)
        return [self.table_group(), *lower, [*top, *self.body.norm.parameters()]]  # type: ignore[list-item,unused-ignore]
