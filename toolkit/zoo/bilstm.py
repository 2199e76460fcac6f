"""A two-layer BiLSTM over any table of embeddings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import torch
from safetensors import safe_open
from torch import Tensor, nn

from toolkit.training.batching import training_steps
from toolkit.training.runtime import lstm_precision
from toolkit.training.schedule import Schedule
from toolkit.training.supervised import SupervisedTask, Trained, train_classifier
from toolkit.training.tokens import flipped
from toolkit.training.weights import load_weights, parameters_by_part, save_weights

WIDTH, LONGEST = 256, 512  # units in each direction, and tokens read
_WEIGHTS = "bilstm.safetensors"


@dataclass(frozen=True)
class Settings:
    peak: float = 3e-3
    batch_size: int = 32
    least_epochs: int = 6
    least_steps: int = 200

    def steps(self, rows: int, epochs: int | None) -> int:
        return training_steps(rows, self.batch_size, epochs, self.least_epochs, self.least_steps)


class BiLstm(nn.Module):
    def __init__(self, table: Tensor, classes: int, *, frozen: bool = True) -> None:
        super().__init__()
        self.table = nn.Embedding.from_pretrained(table, freeze=frozen)
        self.norm, self.dropout = nn.LayerNorm(table.shape[1]), nn.Dropout(0.3)
        # Each direction by itself: packing, torch's way to skip padding, is slow and stalls a GPU.
        self.ahead, self.back = (
            nn.ModuleList(nn.LSTM(n, WIDTH, batch_first=True) for n in (table.shape[1], 2 * WIDTH))
            for _ in range(2)
        )
        self.head = nn.Linear(4 * WIDTH, classes)

    def read(self, ids: Tensor, lengths: Tensor) -> Tensor:
        states: Tensor = self.norm(self.table(ids))
        for ahead, back in zip(self.ahead, self.back, strict=True):
            states = self.dropout(states)
            with lstm_precision(states):
                from_end = flipped(back(flipped(states, lengths))[0], lengths)
                states = torch.cat([ahead(states)[0], from_end], -1)
        return states.float()

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """ids: (batch, tokens); lengths: (batch,) -> logits: (batch, classes)."""
        ids, lengths = ids[:, :LONGEST], lengths.clamp(max=LONGEST)
        states = self.read(ids, lengths)
        real = (torch.arange(ids.shape[1], device=ids.device) < lengths[:, None])[..., None]
        pooled = states.masked_fill(~real, -1).amax(1), (states * real).sum(1) / lengths[:, None]
        scores: Tensor = self.head(self.dropout(torch.cat(pooled, 1)))
        return scores

    def parameters_by_part(self) -> dict[str, int]:
        body = nn.ModuleList([self.table, self.norm, self.ahead, self.back])
        return parameters_by_part(self, self.table, body)

    def learn(self, task: SupervisedTask, settings: Settings, pad_id: int) -> Trained:
        return train_classifier(
            self,
            task,
            table=self.table if self.table.weight.requires_grad else None,
            pad_id=pad_id,
            groups=lambda: [[weight for weight in self.parameters() if weight.requires_grad]],
            schedule=Schedule(task.steps, settings.peak),
            batch_size=settings.batch_size,
            description="BiLSTM",
        )

    def save(self, folder: Path) -> None:
        save_weights(self, folder / _WEIGHTS)

    @classmethod
    def load(cls, folder: Path) -> Self:
        with safe_open(folder / _WEIGHTS, "pt") as stored:
            network = cls(stored.get_tensor("table.weight"), len(stored.get_tensor("head.bias")))
        load_weights(network, folder / _WEIGHTS)
        return network
