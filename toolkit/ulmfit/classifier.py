"""The AWD-LSTM under concat pooling and a head of two linear blocks."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import torch
from fastai.layers import LinBnDrop
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from toolkit.training.batching import class_scores
from toolkit.training.runtime import Runtime
from toolkit.training.tokens import Tokenizing, Tokens, flipped
from toolkit.ulmfit.adversary import Perturbation
from toolkit.ulmfit.encoder import Encoder

CHUNK = 70  # tokens read at once
LONGEST_IN_TRAINING = 20 * CHUNK  # bounds a step's memory; prediction reads every token


@dataclass(frozen=True)
class Head:
    # The weights of the last state, the states' maximum and mean, the mean and the last embedding.
    pooling: tuple[float, ...] = (1, 1, 1, 2, 1)
    # Batch norm on the way in blows up the faint features, and few labels overfit them.
    # Without it, each pooled part is scaled to the length of its weight.
    input_batch_norm: bool = False
    hidden: int = 128
    dropout: float = 0.3

    def layers(self, width: int, classes: int) -> nn.Sequential:
        return nn.Sequential(
            LinBnDrop(width, self.hidden, self.input_batch_norm, self.dropout, nn.ReLU()),
            LinBnDrop(self.hidden, classes, p=0.1),
        )


class Pooling(nn.Module):
    """The head, over whatever a subclass pools."""

    def __init__(self, part_width: int, classes: int, head: Head) -> None:
        super().__init__()
        self.settings, self.classes = head, classes
        width = part_width * sum(map(bool, head.pooling))
        self.head = head.layers(width, classes)

    def layer_groups(self) -> list[list[nn.Parameter]]:
        return [list(self.head.parameters())]

    def headless(
        self, tokenizer: Tokenizing, tokens: Tokens, runtime: Runtime
    ) -> NDArray[np.float32]:
        """Drop the head, and return what it would have been given."""
        self.head = nn.Sequential()
        return class_scores(
            self, tokens, pad_id=tokenizer.pad_id, runtime=runtime, longest=tokenizer.longest
        )

    def classify(self, pooled: tuple[Tensor, ...]) -> Tensor:
        with torch.autocast(pooled[0].device.type, enabled=False):
            parts = [
                part if self.settings.input_batch_norm else weight * F.normalize(part)
                for part, weight in zip(pooled, self.settings.pooling, strict=False)
                if weight
            ]
            scores: Tensor = self.head(torch.cat(parts, 1))
        return scores


class TextClassifier(Pooling):
    chunk = CHUNK  # for `class_scores`

    def __init__(self, encoder: Encoder, classes: int, head: Head) -> None:
        super().__init__(encoder.emb_sz, classes, head)
        self.encoder, self.perturbation = encoder, Perturbation()

    def layer_groups(self) -> list[list[nn.Parameter]]:
        return [*self.encoder.layer_groups(), *super().layer_groups()]

    def forward(self, ids: Tensor, lengths: Tensor, chunk: int | None = CHUNK) -> Tensor:
        """ids: (batch, tokens); lengths: (batch,) -> logits: (batch, classes)."""
        if self.training:
            ids, lengths = ids[:, :LONGEST_IN_TRAINING], lengths.clamp(max=LONGEST_IN_TRAINING)
        return self.classify(self.pool(ids, lengths, chunk))

    def pool(self, ids: Tensor, lengths: Tensor, chunk: int | None = CHUNK) -> tuple[Tensor, ...]:
        """Concat pooling: the parts that `Head.pooling` weighs, each (batch, embedding).

        Texts are read in chunks with the state carried over, which is the paper's BPT3C.
        """
        encoder = self.encoder
        vectors = encoder.drop_words(ids, self.perturbation(encoder.embed(ids)))
        remaining = (lengths[:, None] - torch.arange(ids.shape[1], device=ids.device))[..., None]
        (piece, left), *rest = zip(
            *(whole.split(chunk, 1) if chunk else [whole] for whole in (vectors, remaining)),
            strict=True,
        )
        states, state = encoder.read(piece, encoder.blank_state(ids.shape[0]))
        last, highest, total = summarise(states, left)
        rows = torch.arange(ids.shape[0], device=ids.device)
        for piece, left in rest:
            # One long text should not cost a batch of them. Prediction keeps its shapes fixed,
            # and a GPU would lose more by waiting for the count than it saves.
            if self.training and ids.is_cpu:
                unfinished = left[rows, 0, 0] > 0
                if not unfinished.any():
                    break
                rows = rows[unfinished]
                state = [(hidden[:, unfinished], cell[:, unfinished]) for hidden, cell in state]
                piece, left = piece[rows], left[rows]
            states, state = encoder.read(piece, state)
            end, peaks, sums = summarise(states, left)
            last, total = last.index_add(0, rows, end), total.index_add(0, rows, sums)
            highest = highest.index_copy(0, rows, highest.index_select(0, rows).maximum(peaks))
        real, last_word = vectors * (remaining > 0), (vectors * (remaining == 1)).sum(1)
        # By chunks too, so that the padding's length cannot change the rounding.
        words = reduce(
            torch.add, (part.sum(1) for part in (real.split(chunk, 1) if chunk else [real]))
        )
        return last, highest, total / lengths[:, None], words / lengths[:, None], last_word


class HeadAlone(nn.Module):
    """A new head over stored features. Each text is one token: the number of its row."""

    features: Tensor

    def __init__(self, features: NDArray[np.float32], classes: int, head: Head) -> None:
        super().__init__()
        self.register_buffer("features", torch.from_numpy(features))
        self.head = head.layers(features.shape[1], classes)

    def layer_groups(self) -> list[list[nn.Parameter]]:
        return [list(self.parameters())]

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """ids: (batch, 1) -> logits: (batch, classes)."""
        with torch.autocast(ids.device.type, enabled=False):
            scores: Tensor = self.head(self.features[ids[:, 0]])
        return scores


class TwoWay(nn.Module):
    """The paper's bidirectional model: the mean of a forward and a backward classifier."""

    def __init__(self, ahead: TextClassifier, back: TextClassifier) -> None:
        super().__init__()
        self.ahead, self.back = ahead, back

    def forward(self, ids: Tensor, lengths: Tensor, chunk: int | None = CHUNK) -> Tensor:
        """ids: (batch, tokens); lengths: (batch,) -> logits: (batch, classes)."""
        ahead: Tensor = self.ahead(ids, lengths, chunk)
        back: Tensor = self.back(flipped(ids, lengths, keep=1), lengths, chunk)
        return (ahead + back) / 2


def summarise(states: Tensor, left: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """A chunk's last state, maximum and sum. `left` counts a text's tokens from each place on."""
    states = states.float()
    peaks = states.masked_fill(left < 1, -torch.inf).amax(1)
    return (states * (left == 1)).sum(1), peaks, (states * (left > 0)).sum(1)
