"""Stage 1, the paper's general-domain LM pretraining, with a tokenizer for the corpus."""

import math
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import torch

from toolkit import progress
from toolkit.encoders.folder import model_files, model_folder, true_name
from toolkit.errors import InputError
from toolkit.options import Pretraining
from toolkit.storage import claim_folder, digest_files, read_json, write_bytes, write_json
from toolkit.training.checkpoint import Checkpoint
from toolkit.training.loop import Adam, Batch, fit
from toolkit.training.runtime import Runtime, select_runtime
from toolkit.training.schedule import Schedule
from toolkit.training.tokens import Tokens
from toolkit.training.world import SINGLE_PROCESS, World, distributed_world
from toolkit.ulmfit.corpus import Lines, open_corpus, prepare_corpus
from toolkit.ulmfit.distillation import Spans, label_spans, spans_for
from toolkit.ulmfit.encoder import Shape
from toolkit.ulmfit.language_model import CONFIG, PIECES, LanguageModel
from toolkit.ulmfit.objective import Context, Objective
from toolkit.ulmfit.perplexity import perplexity
from toolkit.ulmfit.spelling import shared_spelling
from toolkit.ulmfit.stream import Stream
from toolkit.ulmfit.teachers import SHARE_AFTER, SHARE_BEFORE, open_teacher, read_pieces, teach

SETTINGS, WORK = "pretrain.json", "checkpoint"
_PEAKS = {"lstm": 5e-3, "transformer": 3e-3}


def pretrain_into(out: Path, paths: Sequence[Path], options: Pretraining) -> dict[str, Any]:
    """Returns the model's config. The corpus's last lines are held out for the perplexity."""
    runtime, work, seed = select_runtime(options.device), out / WORK, options.seed
    start = LanguageModel.load(Path(options.lm)) if options.lm else None
    if options.tokenizer == "kept" and not start:
        raise InputError("--tokenizer kept needs a model to keep it from. Name one with --lm.")
    with distributed_world(runtime) as world, ExitStack() as held:
        if world.is_main:
            held.enter_context(claim_folder(out, SETTINGS, "corpus"))
            lines, teachers = Lines.of(paths), options.teacher or []
            for name in teachers:  # before a wrong one is recorded
                open_teacher(name, runtime)(["a"])
            unused = {"device"} if teachers else {"device", "distil"}
            settings = {"corpus": digest_files(*paths), **options.model_dump(exclude=unused)}
            settings["teacher"] = ", ".join(map(true_name, teachers)) or None
            folders = (model_folder(name, nested=True) for name in teachers)
            settings["teacher weights"] = [digest_files(*model_files(one)) for one in folders]
            _record_settings(
                out, settings | {"processes": world.size, "lm": start and start.checksum}
            )
            if (out / CONFIG).exists():
                _check_whole(out)
            else:
                if start and options.tokenizer == "kept":
                    write_bytes(work / PIECES, start.tokenizer.serialized)
                prepare_corpus(paths, lines, work, options.vocab, seed)
                if options.teacher:
                    _ask_teachers(options.teacher, options, work, runtime)

        # The others wait here, and learn from the first process whether there is work left.
        if world.any(world.is_main and not (out / CONFIG).exists()):
            tokenizer, training, held_out = open_corpus(work)
            torch.manual_seed(seed)
            sizes = options.embedding, options.hidden, options.layers
            shape = Shape(len(tokenizer), *sizes, options.architecture)
            model = start.with_pieces(tokenizer) if start else LanguageModel(tokenizer, shape)
            seen = train_general(model, training, options, work, runtime, world)
            if world.is_main:
                model.metadata = {
                    "corpus_tokens": len(training.ids),
                    "tokens_seen": seen,
                    "held_out_tokens": len(held_out.ids),
                    "perplexity": perplexity(model, held_out, runtime),
                }
                model.save(out)
        if world.is_main:
            shutil.rmtree(work, ignore_errors=True)
        return dict(world.gather(read_json(out / CONFIG) if world.is_main else None)[0])


def _check_whole(out: Path) -> None:
    try:
        LanguageModel.load(out)
    except InputError as error:
        raise InputError(
            f"The model in {out} is damaged. Copy it again, or delete the folder to train it anew."
        ) from error


def _ask_teachers(names: Sequence[str], options: Pretraining, work: Path, runtime: Runtime) -> None:
    tokenizer, training, _ = open_corpus(work)
    read_pieces(names, tokenizer, work, runtime)
    if options.distil == "spans":
        count = spans_for(options.tokens or len(training.ids))
        label_spans(open_teacher(names[0], runtime), training, tokenizer, count, work, options.seed)


def _record_settings(out: Path, settings: dict[str, Any]) -> None:
    # Until there is a tokenizer or a model there is nothing to mix up, so a retry may differ.
    if (out / WORK / PIECES).exists() or (out / CONFIG).exists():
        recorded = {"processes": 1, **Pretraining().model_dump(), **read_json(out / SETTINGS)}
        recorded.setdefault("teacher weights", settings["teacher weights"])
        if changed := [name for name, value in settings.items() if recorded.get(name) != value]:
            raise InputError(
                f"{out} was trained with a different {' and '.join(changed)} setting. "
                "Repeat that command, or choose another --out."
            )
    write_json(out / SETTINGS, settings)


def train_general(
    model: LanguageModel,
    training: Tokens,
    options: Pretraining,
    work: Path,
    runtime: Runtime,
    world: World = SINGLE_PROCESS,
) -> int:
    """Return the number of tokens seen."""
    tokens, seed = options.tokens or len(training.ids), options.seed
    stream = Stream(training, batch_size=options.batch_size, window=64, seed=seed, world=world)
    spans = None
    if options.teacher:
        teach(model.table, work, SHARE_BEFORE)
        spans = Spans.load(work, model.table, runtime) if options.distil == "spans" else None
    counts = training.counts(model.shape.vocabulary)
    # Starting from the piece frequencies saves the first few hundred steps.
    model.next_bias.detach().copy_(((counts + 0.1) / counts.sum()).log())
    # Dropout only slows a model that sees each text once or twice.
    dropout = min(1.0, 0.05 * tokens / len(training.ids))
    objective = Objective(model, counts, Context(), batch_size=stream.batch_size, dropout=dropout)
    peak = _PEAKS[model.shape.architecture]
    schedule = Schedule(math.ceil(tokens / stream.tokens_per_step), peak, rise=0.02)

    def batch_at(step: int) -> Batch:
        *inputs, targets = stream.batch_at(step)
        taught = spans.batch(targets.numel() // 2, [seed, step, world.rank]) if spans else ()
        return *inputs, *taught, targets

    with shared_spelling(model.encoder, model.tokenizer, options.spelling):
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
            world=world,
        )
    if options.teacher:
        teach(model.table, work, SHARE_AFTER)
    return schedule.steps * stream.tokens_per_step
