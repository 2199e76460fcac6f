"""Stage 1: a tokenizer and a general language model from plain text."""

import math
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import torch

from toolkit import progress
from toolkit.data.corpus import read_lines
from toolkit.encoders.folder import true_name
from toolkit.errors import InputError
from toolkit.storage import claim_folder, digest_files, read_json, write_json
from toolkit.training.checkpoint import Checkpoint
from toolkit.training.loop import Adam, Batch, fit
from toolkit.training.runtime import Runtime, select_runtime
from toolkit.training.schedule import Schedule
from toolkit.training.team import ALONE, Team, joining_team
from toolkit.training.tokens import Tokens
from toolkit.ulmfit.corpus import open_corpus, prepare_corpus
from toolkit.ulmfit.distillation import Spans, label_spans
from toolkit.ulmfit.encoder import Shape
from toolkit.ulmfit.language_model import CONFIG, PIECES, LanguageModel
from toolkit.ulmfit.objective import Context, Objective
from toolkit.ulmfit.perplexity import perplexity
from toolkit.ulmfit.spelling import shared_spelling
from toolkit.ulmfit.stream import Stream

SETTINGS, WORK = "pretrain.json", "checkpoint"
_PEAKS = {"lstm": 5e-3, "transformer": 3e-3}
_RANGES = {
    "vocab": (300, 500_000),
    "embedding": (1, 8192),
    "hidden": (1, 8192),
    "layers": (1, 16),
    "tokens": (1, 10**13),
    "batch_size": (1, 65_536),
    "seed": (0, 2**32 - 1),
}


def pretrain(
    corpus: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    tokens: int | None = None,
    vocab: int = 32_000,
    embedding: int = 256,
    hidden: int = 512,
    layers: int = 2,
    architecture: str = "lstm",
    batch_size: int = 64,
    teacher: str | Path | None = None,
    spelling: float = 0.0,
    lm: str | Path | None = None,
    seed: int = 0,
    device: str = "auto",
) -> dict[str, Any]:
    """Train on `tokens` tokens (default: one pass) and return the model's config.

    The corpus holds a paragraph a line. Its last lines are held out for the perplexity.
    The same call again resumes from the last checkpoint. Under torchrun, the processes share
    the work and must all see `out`.
    """
    files = [corpus] if isinstance(corpus, str | Path) else corpus
    paths, out = [Path(file).expanduser() for file in files], Path(out).expanduser()
    shape = {"vocab": vocab, "embedding": embedding, "hidden": hidden, "layers": layers}
    for name, value in {**shape, "tokens": tokens, "batch_size": batch_size, "seed": seed}.items():
        low, high = _RANGES[name]
        if value is not None and not low <= value <= high:
            raise InputError(f"--{name} is {value}. Give a number from {low:,} to {high:,}.")
    if architecture not in _PEAKS:
        raise InputError(f"--architecture cannot be {architecture!r}. Choose lstm or transformer.")
    runtime = select_runtime(device)
    work, start = out / WORK, LanguageModel.load(Path(lm).expanduser()) if lm else None
    with joining_team(runtime) as team, ExitStack() as held:
        if team.leads:
            line_lengths = np.fromiter(map(len, read_lines(paths)), np.int64)
            if len(line_lengths) < 2:
                raise InputError("The corpus has fewer than two lines. Give it a paragraph a line.")
            held.enter_context(claim_folder(out, SETTINGS, "corpus"))
            settings: dict[str, Any] = {
                "corpus": digest_files(*paths),
                "tokens": tokens,
                **shape,
                "seed": seed,
            }
            settings |= {"batch_size": batch_size, "teacher": teacher and true_name(str(teacher))}
            settings |= {"spelling": spelling, "lm": start.checksum if start else None}
            _record_settings(out, settings | {"processes": team.size, "architecture": architecture})
            if not (out / CONFIG).exists():
                prepare_corpus(paths, line_lengths, work, vocab, seed)
                if teacher:
                    tokenizer, training, _ = open_corpus(work)
                    length = tokens or len(training.ids)
                    label_spans(str(teacher), training, tokenizer, length, work, runtime, seed)

        # The others wait here, and learn from the first process whether there is work left.
        if team.any(team.leads and not (out / CONFIG).exists()):
            tokenizer, training, held_out = open_corpus(work)
            torch.manual_seed(seed)
            size = Shape(len(tokenizer), embedding, hidden, layers, architecture)
            model = start.with_pieces(tokenizer) if start else LanguageModel(tokenizer, size)
            length = tokens or len(training.ids)
            seen = train_general(
                model,
                training,
                length,
                work,
                runtime,
                seed,
                team,
                batch_size,
                Spans.load(work, model.table, runtime) if teacher else None,
                spelling,
            )
            if team.leads:
                model.facts = {
                    "corpus_tokens": len(training.ids),
                    "tokens_seen": seen,
                    "held_out_tokens": len(held_out.ids),
                    "perplexity": perplexity(model, held_out, runtime),
                }
                model.save(out)
        if team.leads:
            shutil.rmtree(work, ignore_errors=True)
        return dict(team.gather(read_json(out / CONFIG) if team.leads else None)[0])


def _record_settings(out: Path, settings: dict[str, Any]) -> None:
    # Until there is a tokenizer or a model there is nothing to mix up, so a retry may differ.
    if (out / WORK / PIECES).exists() or (out / CONFIG).exists():
        recorded = {
            "processes": 1,
            "architecture": "lstm",
            "batch_size": 64,
            "spelling": 0,
        } | read_json(out / SETTINGS)
        if changed := [name for name, value in settings.items() if recorded.get(name) != value]:
            raise InputError(
                f"{out} was trained with a different {' and '.join(changed)} setting. "
                "Repeat that command, or choose another --out."
            )
    write_json(out / SETTINGS, settings)


def train_general(
    model: LanguageModel,
    training: Tokens,
    tokens: int,
    work: Path,
    runtime: Runtime,
    seed: int,
    team: Team = ALONE,
    batch_size: int = 64,
    spans: Spans | None = None,
    spelling: float = 0.0,
) -> int:
    """Return the number of tokens seen."""
    stream = Stream(training, lanes=batch_size, window=64, seed=seed, team=team)
    counts = training.counts(model.shape.vocabulary)
    # Starting from the piece frequencies saves the first few hundred steps.
    model.next_bias.detach().copy_(((counts + 0.1) / counts.sum()).log())
    # Dropout only slows a model that sees each text once or twice.
    dropout = min(1.0, 0.05 * tokens / len(training.ids))
    objective = Objective(model, counts, Context(), lanes=stream.lanes, dropout=dropout)
    peak = _PEAKS[model.shape.architecture]
    schedule = Schedule(math.ceil(tokens / stream.tokens_per_step), peak, rise=0.02)

    def batch_at(step: int) -> Batch:
        *inputs, targets = stream.batch_at(step)
        return (
            *inputs,
            *(spans.batch(targets.numel() // 2, [seed, step, team.rank]) if spans else ()),
            targets,
        )

    with shared_spelling(model.encoder, model.tokenizer, spelling):
        checkpoint = Checkpoint(work / "state.safetensors", objective)
        progress.say(
            f"Stage 1 on {runtime.description}: {len(training.ids):,} tokens in the corpus, "
            f"from step {checkpoint.first_step:,} of {schedule.steps:,}"
        )
        fit(
            objective,
            batch_at,
            objective.loss,
            groups=model.layer_groups(),
            schedule=schedule,
            adam=Adam(weight_decay=0.03),
            runtime=runtime,
            seed=seed,
            description="Stage 1",
            first_step=checkpoint.first_step,
            callbacks=[checkpoint],
            team=team,
        )
    return schedule.steps * stream.tokens_per_step
