"""A second objective for stage 1: to place short spans of text where a sentence encoder does."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.numpy import load_file, save
from torch import Tensor
from torch.nn import functional as F

from toolkit import progress
from toolkit.storage import write_bytes
from toolkit.training.loop import Batch
from toolkit.training.runtime import Runtime
from toolkit.training.tokens import Tokens
from toolkit.ulmfit.encoder import Encoder, State
from toolkit.ulmfit.teachers import Teacher, projection
from toolkit.ulmfit.tokenizer import PAD, START, Tokenizer

SHORTEST_SPAN, LONGEST_SPAN = 3, 40  # in pieces
TOKENS_A_SPAN = 150  # of the training; the student then meets each span about eight times
FEWEST_SPANS, MOST_SPANS, SPANS_A_FILE = 100, 3_000_000, 20_000


def spans_for(tokens: int) -> int:
    return min(MOST_SPANS, max(FEWEST_SPANS, tokens // TOKENS_A_SPAN))


def draw_spans(corpus: Tokens, tokenizer: Tokenizer, count: int, seed: list[int]) -> Tokens:
    """Each lies within one line, runs from the start of a word to the end of one, and has START."""
    rng = np.random.default_rng(seed)
    lines = np.searchsorted(corpus.starts, rng.integers(len(corpus.ids), size=count), "right") - 1
    pieces = corpus.lengths[lines] - 1
    # Mostly short ones, which cost the teacher least and say most about each of their words.
    wanted = SHORTEST_SPAN * (LONGEST_SPAN / SHORTEST_SPAN) ** rng.random(count)
    lengths = np.minimum(pieces, wanted.round().astype(int))
    skipped = rng.integers(pieces - lengths + 1)
    columns = np.arange(LONGEST_SPAN + 1)
    places = (corpus.starts[lines] + 1 + skipped)[:, None] + columns
    ids = corpus.ids[places % len(corpus.ids)]
    opens_word = np.array([piece.startswith("▁") for piece in tokenizer.pieces()])
    border = (opens_word[ids] | (ids == START)) & (columns <= lengths[:, None])
    first, last = border.argmax(1), LONGEST_SPAN - border[:, ::-1].argmax(1)
    whole = border.sum(1) > 1  # or else it lies inside one long word, and stays as it is
    first, last = first * whole, np.where(whole, last, lengths)
    kept = (first[:, None] <= columns) & (columns < last[:, None])
    ids, kept = np.insert(ids, 0, START, axis=1), np.insert(kept, 0, True, axis=1)
    return Tokens(ids[kept], kept.sum(1))


def label_spans(
    teacher: Teacher, corpus: Tokens, tokenizer: Tokenizer, count: int, work: Path, seed: int
) -> None:
    """Write `count` spans into `work`, with the teacher's vectors."""
    with progress.track("The teacher reads", count) as advance:
        for number, first in enumerate(range(0, count, SPANS_A_FILE)):
            size = min(SPANS_A_FILE, count - first)
            if not (file := work / f"spans-{number:04}.safetensors").exists():
                drawn = draw_spans(corpus, tokenizer, size, [seed, number])
                arrays = {"ids": drawn.ids, "lengths": drawn.lengths}
                vectors = teacher(tokenizer.decode(drawn)).astype(np.float16)
                write_bytes(file, save(arrays | {"vectors": vectors}))
            advance(size)


@dataclass(frozen=True)
class Spans:
    tokens: Tokens  # from the shortest to the longest
    vectors: NDArray[np.float16]  # (spans, embedding): the teacher's, in the student's space

    @classmethod
    def load(cls, work: Path, table: Tensor, runtime: Runtime) -> Self:
        """`table` has the student's embeddings before the training."""
        stored = [load_file(file) for file in sorted(work.glob("spans-*.safetensors"))]

        def teacher(arrays: dict[str, NDArray[Any]]) -> Tensor:
            return F.normalize(torch.from_numpy(arrays["vectors"]).to(runtime.device).float())

        sample, first = teacher(stored[0]), Tokens(stored[0]["ids"], stored[0]["lengths"])
        student = F.embedding_bag(
            torch.tensor(first.ids).long(), table.detach(), torch.tensor(first.starts)
        )
        mean = sample.mean(0)
        axes = projection(sample - mean, student.to(runtime.device))
        vectors = np.concatenate(
            [((teacher(a) - mean) @ axes).half().cpu().numpy() for a in stored]
        )
        tokens = Tokens(*(np.concatenate([a[key] for a in stored]) for key in ("ids", "lengths")))
        order = np.argsort(tokens.lengths, kind="stable")
        return cls(tokens.take(order), vectors[order])

    def batch(self, tokens: int, seed: list[int]) -> Batch:
        """Spans of one length, with about so many tokens in all."""
        rng, lengths = np.random.default_rng(seed), self.tokens.lengths
        anchor = np.searchsorted(self.tokens.starts, rng.integers(len(self.tokens.ids)), "right")
        length = lengths[anchor - 1]
        first, last = np.searchsorted(lengths, [length, length + 1])
        rows = rng.integers(first, last, max(2, tokens // length))
        return self.tokens.padded(rows, PAD)[0], torch.from_numpy(self.vectors[rows])


def distillation_loss(encoder: Encoder, state: State, ids: Tensor, teacher: Tensor) -> Tensor:
    """The cosine distance of the mean state, and of the mean embedding, from the teacher's vector.

    ids: (spans, tokens); teacher: (spans, embedding). The spans start from the stream's `state`.
    A blank one would let the model tell the two objectives apart, and it would then stop being a
    language model for every text that starts from a blank state.
    """
    rows = torch.arange(len(ids), device=ids.device)
    state = [
        (hidden[:, rows % hidden.shape[1]], cell[:, rows % cell.shape[1]]) for hidden, cell in state
    ]
    vectors = encoder.embed(ids)
    states, _ = encoder.read(encoder.drop_words(ids, vectors), state)
    pooled = torch.stack([states.float().mean(1), vectors.mean(1)])  # (2, spans, embedding)
    return (1 - F.cosine_similarity(pooled, teacher.float()[None], dim=-1)).mean()
