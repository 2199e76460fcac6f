"""Faster dropout, in which each 64-bit random number gives four mask values."""

import torch
from torch import Tensor
from torch.nn import functional as F


def quick_dropout(values: Tensor, p: float, training: bool) -> Tensor:
    """On a CPU, drawing the numbers is the main cost of `F.dropout`."""
    if not (training and values.is_cpu and 0 < p < 1):
        return F.dropout(values, p, training)
    words = torch.empty(-(-values.numel() // 4), dtype=torch.int64).random_(-(2**63), None)
    draws = words.view(torch.int16)[: values.numel()].view(values.shape)
    keep = draws >= round(p * 2**16) - 2**15
    return values * keep.to(values.dtype) / (1 - p)
