"""Fine-tuning only the embedding rows that a cell's texts use."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from toolkit.arrays import Integers
from toolkit.training.tokens import Tokens


def rows_in_use(tokens: Tokens, pad_id: int) -> Integers:
    # With every id up to the padding's kept, padding keeps its number.
    return np.union1d(tokens.ids, np.arange(pad_id + 1))


@contextmanager
def only_rows_in_use(embedding: nn.Embedding, tokens: Tokens, pad_id: int) -> Iterator[Tokens]:
    """Shrink the table and yield `tokens` renumbered to match; write the rows back at the end.

    Without weight decay Adam leaves a row with no gradient as it is, so this is exact. It spares
    each step a pass over the table, which is half of multilingual BERT.
    """
    used = rows_in_use(tokens, pad_id)
    rows, whole = torch.from_numpy(used), embedding.weight.detach()
    embedding.weight = nn.Parameter(whole[rows])
    try:
        yield Tokens(np.searchsorted(used, tokens.ids), tokens.lengths)
    finally:
        trained = embedding.weight.detach()
        rows, whole = rows.to(trained.device), whole.to(trained.device)
        embedding.weight = nn.Parameter(whole.index_copy_(0, rows, trained))
