"""What sentence encoders know of each piece, added to the embeddings of stage 1.

A teacher has learnt from paraphrases and translations what no small corpus shows. This matters
most for the rare pieces, which stage 1 hardly moves. Users of the finished model need no teacher.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file, save
from torch import Tensor
from torch.nn import functional as F

from toolkit import progress
from toolkit.encoders.folder import model_folder
from toolkit.encoders.static import is_static, summed_vectors
from toolkit.storage import write_bytes
from toolkit.training.runtime import Runtime
from toolkit.training.tokens import Tokens
from toolkit.ulmfit.tokenizer import START, Tokenizer

Teacher = Callable[[Sequence[str]], NDArray[np.float32]]
# The length of their vectors together, against that of the embeddings. They are added before the
# training, so that the layers learn to read them, and again after it has worn them down.
SHARE_BEFORE, SHARE_AFTER = 1.2, 0.6
_WHITENING = 0.25  # the power of its variance that each principal component is divided by
_BATCH_TOKENS = {"cpu": 2048, "cuda": 32_768}


def open_teacher(name: str, runtime: Runtime) -> Teacher:
    from toolkit.encoders.sentences import SentenceEncoder  # transformers is slow to import

    if is_static(folder := model_folder(name, nested=True)):
        return partial(summed_vectors, folder)
    encoder, batch_tokens = SentenceEncoder(name), _BATCH_TOKENS[runtime.device.type]
    return lambda texts: F.normalize(
        torch.from_numpy(encoder.vectors(texts, runtime, batch_tokens))
    ).numpy()


def read_pieces(names: Sequence[str], tokenizer: Tokenizer, work: Path, runtime: Runtime) -> None:
    """Write each teacher's vectors for the pieces into `work`, unless they are there."""
    pieces = tokenizer.decode(Tokens.from_lists([[START, n] for n in range(len(tokenizer))]))
    for number, name in enumerate(names):
        if not (file := work / f"pieces-{number}.safetensors").exists():
            progress.say(f"{name} reads {len(pieces):,} pieces")
            vectors = torch.from_numpy(open_teacher(name, runtime)(pieces))
            write_bytes(file, save({"vectors": vectors.half()}))


def teach(embeddings: Tensor, work: Path, share: float) -> None:
    """Add to the embeddings, (pieces, embedding), whose rows keep their mean length."""
    table, parts = embeddings.detach().cpu(), []
    for file in sorted(work.glob("pieces-*.safetensors")):
        vectors = load_file(file)["vectors"].float()
        vectors -= vectors.mean(0)
        parts.append(_like(vectors @ projection(vectors, table - table.mean(0), _WHITENING), table))
    embeddings.detach().copy_(_like(table + share * sum(parts) / len(parts) ** 0.5, table))


def projection(teacher: Tensor, student: Tensor, whitening: float = 0) -> Tensor:
    """From the teacher's centred vectors into the space of the student's for the same texts.

    It keeps the principal components that there is room for, and turns them to where the student
    has them already (orthogonal Procrustes). The result is (teacher's width, student's width).
    """
    variances, axes = torch.linalg.eigh(teacher.T.cov())
    axes = (axes * variances.clamp(min=1e-6 * variances[-1]) ** -whitening).flip(1)
    axes = F.pad(axes, (0, student.shape[1] - len(axes)))
    left, _, right = torch.linalg.svd((teacher @ axes).T @ student)
    turned: Tensor = axes @ left @ right
    return turned


def _like(rows: Tensor, table: Tensor) -> Tensor:
    scaled: Tensor = rows * table.norm(dim=1).mean() / rows.norm(dim=1).mean()
    return scaled
