"""The AWD-LSTM under concat pooling and a head of two linear blocks."""

import torch
from fastai.layers import LinBnDrop
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.ulmfit.encoder import Encoder

CHUNK = 70  # tokens read at once
LONGEST_IN_TRAINING = 20 * CHUNK  # bounds a step's memory; prediction reads every token
EMBEDDING_WEIGHT = 2.0  # of the mean embedding, against each of the three pooled states


class TextClassifier(nn.Module):
    def __init__(self, encoder: Encoder, classes: int, *, hidden: int, dropout: float) -> None:
        super().__init__()
        self.encoder = encoder
        # No batch norm on the way in: it blows up the faint features, and few labels overfit them.
        self.head = nn.Sequential(
            LinBnDrop(4 * encoder.emb_sz, hidden, bn=False, p=dropout, act=nn.ReLU()),
            LinBnDrop(hidden, classes, p=0.1),
        )

    def layer_groups(self) -> list[list[nn.Parameter]]:
        return [*self.encoder.layer_groups(), list(self.head.parameters())]

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        if self.training:
            ids, lengths = ids[:, :LONGEST_IN_TRAINING], lengths.clamp(max=LONGEST_IN_TRAINING)
        pooled = self.pool(ids, lengths)
        with torch.autocast(ids.device.type, enabled=False):
            *states, words = (F.normalize(part) for part in pooled)
            scores: Tensor = self.head(torch.cat([*states, EMBEDDING_WEIGHT * words], 1))
        return scores

    def pool(self, ids: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The last real state, the states' maximum and mean, and the mean embedding.

        Texts are padded on the right and read in chunks, with the state carried over.
        """
        encoder = self.encoder
        state, rows = encoder.blank_state(len(ids)), torch.arange(len(ids), device=ids.device)
        last = total = words = torch.zeros(len(ids), encoder.emb_sz, device=ids.device)
        highest = torch.full_like(last, -torch.inf)
        for start in range(0, ids.shape[1], CHUNK):
            # One long text should not cost a batch of them. Prediction keeps its shapes fixed.
            if start and self.training:
                unfinished = lengths[rows] > start
                rows = rows[unfinished]
                state = [(hidden[:, unfinished], cell[:, unfinished]) for hidden, cell in state]
            chunk = ids[rows, start : start + CHUNK]
            places = torch.arange(start, start + chunk.shape[1], device=ids.device)
            remaining = (lengths[rows, None] - places)[..., None]
            vectors = encoder.drop_words(chunk, F.embedding(chunk, encoder.encoder.weight))
            states, state = encoder.read(vectors, state)
            states = states.float()

            last = last.index_add(0, rows, (states * (remaining == 1)).sum(1))
            total = total.index_add(0, rows, (states * (remaining > 0)).sum(1))
            words = words.index_add(0, rows, (vectors * (remaining > 0)).sum(1))
            peaks = states.masked_fill(remaining < 1, -torch.inf).amax(1)
            highest = highest.index_copy(0, rows, highest.index_select(0, rows).maximum(peaks))
        return last, highest, total / lengths[:, None], words / lengths[:, None]
