"""A module's weights: counted, compared, saved and loaded."""

import math
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from toolkit.storage import write_bytes


def tensors_of(module: nn.Module) -> dict[str, Tensor]:
    # The state dict would hold a tied table twice.
    named = [*module.named_parameters(), *module.named_buffers()]
    return {name: tensor.detach() for name, tensor in named}


def save_weights(module: nn.Module, file: Path) -> None:
    write_bytes(file, save({name: t.contiguous() for name, t in tensors_of(module).items()}))


def load_weights(module: nn.Module, file: Path) -> None:
    stored = load_file(file)
    for name, tensor in tensors_of(module).items():
        tensor.copy_(stored[name])


@torch.no_grad()
def distance(start: nn.Module, end: nn.Module) -> float:
    """Euclidean, over the weights that both have."""
    before = dict(start.named_parameters())
    pairs = (
        pair
        for name, weight in end.named_parameters()
        if name in before
        # Compared in slices, to avoid allocating a third large table.
        for pair in zip(before[name].split(4096), weight.split(4096), strict=True)
    )
    return math.hypot(*(torch.dist(old.to(new.device), new).item() for old, new in pairs))


def parameters_by_part(whole: nn.Module, table: nn.Module, body: nn.Module) -> dict[str, int]:
    """`body` holds the table, and whatever lies outside it is the head."""
    total, words, below = (sum(p.numel() for p in m.parameters()) for m in (whole, table, body))
    return {"embeddings": words, "layers": below - words, "head": total - below}
