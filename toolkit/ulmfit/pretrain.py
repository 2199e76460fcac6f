"""Stage 1: a tokenizer and a general language model from plain text."""

import math
import random
import shutil
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch

from toolkit import progress
from toolkit.data.corpus import read_lines
from toolkit.errors import InputError
from toolkit.storage import claim_folder, digest_files, read_json, write_bytes, write_json
from toolkit.training.checkpoint import Checkpoint
from toolkit.training.loop import Adam, fit
from toolkit.training.runtime import Runtime, select_runtime
from toolkit.training.schedule import Schedule
from toolkit.training.tokens import Tokens
from toolkit.ulmfit.encoder import Shape
from toolkit.ulmfit.language_model import CONFIG, PIECES, LanguageModel
from toolkit.ulmfit.objective import Context, Objective
from toolkit.ulmfit.perplexity import perplexity
from toolkit.ulmfit.stream import Stream
from toolkit.ulmfit.tokenizer import Tokenizer

SETTINGS, WORK = "pretrain.json", "checkpoint"
TOKENIZER_CHARACTERS = 12_000_000  # the size of the sample that the tokenizer learns from
MOST_HELD_OUT_LINES = 2000
_RANGES = {
    "vocab": (300, 500_000),
    "embedding": (1, 8192),
    "hidden": (1, 8192),
    "layers": (1, 16),
    "tokens": (1, 10**13),
    "seed": (0, 2**32 - 1),
}


def pretrain(
    corpus: Sequence[str | Path],
    out: str | Path,
    *,
    tokens: int | None = None,
    vocab: int = 32_000,
    embedding: int = 256,
    hidden: int = 512,
    layers: int = 2,
    seed: int = 0,
    device: str = "auto",
) -> dict[str, Any]:
    """Train on `tokens` tokens (default: one pass) and return the model's config.

    The corpus holds a paragraph a line. Its last lines are held out for the perplexity.
    The same call again resumes from the last checkpoint.
    """
    paths, out = [Path(path) for path in corpus], Path(out)
    shape = {"vocab": vocab, "embedding": embedding, "hidden": hidden, "layers": layers}
    for name, value in {**shape, "tokens": tokens, "seed": seed}.items():
        low, high = _RANGES[name]
        if value is not None and not low <= value <= high:
            raise InputError(f"--{name} is {value}. Give a number from {low:,} to {high:,}.")
    runtime = select_runtime(device)
    line_lengths = np.fromiter(map(len, read_lines(paths)), np.int64)
    if len(line_lengths) < 2:
        raise InputError("The corpus has fewer than two lines. Give it a paragraph a line.")
    settings = {"corpus": digest_files(*paths), "tokens": tokens, **shape, "seed": seed}

    with claim_folder(out, SETTINGS):
        _record_settings(out, settings)
        work = out / WORK
        if not (out / CONFIG).exists():
            kept = len(line_lengths) - min(MOST_HELD_OUT_LINES, math.ceil(len(line_lengths) / 50))
            if not (work / PIECES).exists():
                progress.say(f"Learning up to {vocab:,} pieces from {kept:,} lines")
                share = TOKENIZER_CHARACTERS / line_lengths[:kept].sum()
                _write_tokenizer(work, islice(read_lines(paths), kept), share, vocab, seed)
            tokenizer = Tokenizer((work / PIECES).read_bytes())
            training, held_out = _encode(work, tokenizer, read_lines(paths), kept)

            torch.manual_seed(seed)
            model = LanguageModel(tokenizer, Shape(len(tokenizer), embedding, hidden, layers))
            seen = _train(model, training, tokens or len(training.ids), work, runtime, seed)
            model.facts = {
                "corpus_tokens": len(training.ids),
                "tokens_seen": seen,
                "held_out_tokens": len(held_out.ids),
                "perplexity": perplexity(model, held_out, runtime),
            }
            model.save(out)
        shutil.rmtree(work, ignore_errors=True)
    return dict(read_json(out / CONFIG))


def _record_settings(out: Path, settings: dict[str, Any]) -> None:
    # Until there is a tokenizer or a model there is nothing to mix up, so a retry may differ.
    if (out / WORK / PIECES).exists() or (out / CONFIG).exists():
        recorded = read_json(out / SETTINGS)
        if changed := [name for name, value in settings.items() if recorded.get(name) != value]:
            raise InputError(
                f"{out} was trained with a different {' and '.join(changed)} setting. "
                "Repeat that command, or choose another --out."
            )
    write_json(out / SETTINGS, settings)


def _write_tokenizer(work: Path, lines: Iterable[str], share: float, vocab: int, seed: int) -> None:
    chance = random.Random(seed)
    tokenizer = Tokenizer.train((line for line in lines if chance.random() < share), vocab)
    write_bytes(work / PIECES, tokenizer.serialized)


def _encode(
    work: Path, tokenizer: Tokenizer, lines: Iterator[str], kept: int
) -> tuple[Tokens, Tokens]:
    """The first `kept` lines, mapped from disk so that any corpus fits, and the rest."""
    training, lengths = islice(lines, kept), []
    with (work / "tokens.int32").open("wb") as file:
        while block := list(islice(training, 10_000)):
            encoded = tokenizer.encode(block)
            file.write(encoded.ids.tobytes())
            lengths.append(encoded.lengths)
    ids = np.memmap(work / "tokens.int32", np.int32, mode="r")
    return Tokens(ids, np.concatenate(lengths)), tokenizer.encode(list(lines))


def _train(
    model: LanguageModel, training: Tokens, tokens: int, work: Path, runtime: Runtime, seed: int
) -> int:
    stream = Stream(training, lanes=64, window=64, seed=seed)
    counts = training.counts(model.shape.vocabulary)
    # Starting from the piece frequencies saves the first few hundred steps.
    model.next_bias.detach().copy_(((counts + 0.1) / counts.sum()).log())
    # Dropout only slows a model that sees each text once or twice.
    dropout = min(1.0, 0.05 * tokens / len(training.ids))
    objective = Objective(model, counts, Context(), lanes=stream.lanes, dropout=dropout)
    schedule = Schedule(math.ceil(tokens / stream.tokens_per_step), peak=5e-3, rise=0.02)
    checkpoint = Checkpoint(work / "state.safetensors", objective)
    progress.say(
        f"Stage 1 on {runtime.description}: {len(training.ids):,} tokens in the corpus, "
        f"from step {checkpoint.first_step:,} of {schedule.steps:,}"
    )
    fit(
        objective,
        stream.batch_at,
        objective.loss,
        groups=model.layer_groups(),
        schedule=schedule,
        adam=Adam(weight_decay=0.03),
        runtime=runtime,
        seed=seed,
        description="Stage 1",
        first_step=checkpoint.first_step,
        callbacks=[checkpoint],
    )
    return schedule.steps * stream.tokens_per_step
