"""Adversarial training on the embeddings (Miyato, Dai and Goodfellow, 2017)."""

import torch
from fastai.callback.core import Callback
from torch import Tensor, nn
from torch.nn import functional as F


class Perturbation(nn.Module):
    """It passes the embeddings on unchanged, unless an Adversary is at work."""

    def __init__(self) -> None:
        super().__init__()
        self.shift: Tensor | None = None
        self.seen: Tensor | None = None

    def forward(self, vectors: Tensor) -> Tensor:
        """(batch, tokens, embedding) -> the same."""
        if self.shift is not None:
            return vectors + self.shift
        if self.training and vectors.requires_grad:
            vectors.retain_grad()
            self.seen = vectors
        return vectors


class Adversary(Callback):
    """Trains on each batch a second time, moved the way that raises its loss fastest.

    Each text moves by `strength` times the length of its embeddings. It starts when those thaw.
    """

    def __init__(self, perturbation: Perturbation, strength: float) -> None:
        self.perturbation, self.strength = perturbation, strength

    def after_backward(self) -> None:
        vectors, self.perturbation.seen = self.perturbation.seen, None
        if vectors is None or vectors.grad is None or not self.strength:
            return
        _, lengths = self.learn.xb
        real = torch.arange(vectors.shape[1], device=lengths.device) < lengths[:, None]
        reach = self.strength * (vectors.detach() * real[..., None]).norm(dim=(1, 2), keepdim=True)
        # In fp16 the gradient can overflow. The step is then skipped, but a pass with NaN in it
        # would stay in batch norm's statistics.
        uphill = F.normalize(vectors.grad.flatten(1), eps=1e-20).nan_to_num(0, 0, 0)
        self.perturbation.shift = reach * uphill.view_as(vectors)
        # The Learner has just set this seed, so it repeats the first pass's dropout.
        torch.manual_seed(torch.initial_seed())
        try:
            self.learn.add_gradients()
        finally:
            self.perturbation.shift = None
