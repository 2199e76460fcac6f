"""Running the cells that a folder still lacks."""

import platform
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from importlib.metadata import version
from typing import Any

import pandas as pd

from toolkit import progress
from toolkit.data.labels import each_label
from toolkit.data.sizes import Size
from toolkit.data.split import outside_test
from toolkit.errors import CellsFailed, InputError
from toolkit.methods import spec_of
from toolkit.methods.protocol import Method, Unavailable
from toolkit.options import Recipe
from toolkit.storage import claim_folder
from toolkit.sweep import resuming
from toolkit.sweep.folder import GROUPS, RECORD, ROW, Cell, Outcome, RunFolder
from toolkit.sweep.graph import Executor
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.record import MethodRecord, RunRecord
from toolkit.sweep.tasks import CHOOSER, open_executor, run_cells
from toolkit.sweep.variants import build_method
from toolkit.sweep.worker import Job
from toolkit.words import Note, english, note

_SECONDS_BETWEEN_REPORTS = 30
_OF_THE_DATA = ("test_unit", "text_column", "label_column", "label_type")
_PACKAGES = ("toolkit", "torch", "fastai", "transformers", "sentencepiece", "scikit-learn")


def sweep(recipe: Recipe, inputs: Inputs, run: RunFolder, report: Callable[[], object]) -> None:
    """Check everything, then train. `report` is called when the folder has news."""
    with claim_folder(run.folder, RECORD, "hashes"):
        if records := resuming.earlier_methods(run, inputs):
            inputs = inputs.with_equal_priors(run.record.equal_priors)
            for fold in inputs.folds:
                own = [cell for cell in run.finished_cells() if inputs.fold_of(cell.seed) is fold]
                run.forget_damaged(own, fold.split.test)
        finished, begun = run.finished_cells(), bool(records)
        begun_sizes = {
            (cell.size, records[cell.method].options.draws or recipe.draws) for cell in finished
        }
        sizes = inputs.sizes_by_method(recipe, begun_sizes)
        cells = _in_order(recipe, sizes)
        growing = {cell.method for cell in cells if cell not in finished}
        methods, missing = _set_up(recipe, inputs, run, records, growing)
        cells = [cell for cell in cells if cell.method in methods or cell.method not in growing]
        if not cells:
            raise InputError(" ".join(map(english.note, missing)))
        waiting = [cell for cell in cells if cell not in finished]

        workers_need = dict(records)
        if any(recipe.draws_of(cell.method) == "active" for cell in waiting):
            device = "cpu" if recipe.scheduler else recipe.device
            if CHOOSER not in methods:
                methods[CHOOSER] = build_method(recipe, CHOOSER, inputs, device=device)
            workers_need[CHOOSER] = resuming.record_of(methods[CHOOSER], recipe.variant(CHOOSER))

        places = [one.hardware for one in sorted(methods.values(), key=lambda one: one.spec.torch)]
        record = RunRecord(
            **_described(inputs),
            recipe=recipe,
            stored_split=begun and run.record.stored_split,
            methods=records,
            notes=inputs.notes_for(recipe, sizes),
            missing=missing,
            planned=[cell.name for cell in cells],
            hardware="a Dask cluster"
            if recipe.scheduler
            else (places or [run.record.hardware])[-1],
        )
        with open_executor(recipe, methods, cells) if waiting else Executor() as executor:
            _announce(record, inputs, run, len(waiting))
            if not begun:
                run.forget_attempt()
            if waiting or not resuming.is_recorded(run, record):
                run.save_record(record)
            _save_split(inputs, run, recipe.unlabeled)
            run.save_table("results", run.results)
            if waiting or not resuming.has_current_reports(run):
                job = Job(recipe, inputs, workers_need, executor.shares_disk)
                outcomes = run_cells(executor, job, waiting, methods, run)
                _collect(outcomes, waiting, records, inputs, run, report)

    if failed := [name for name in run.failures if name in record.planned]:
        raise CellsFailed(
            f"{len(failed)} of {len(cells)} cells failed: {english.listing(failed)}. The rest are "
            f"in {run.report}, and the same command tries these again."
        )


def _in_order(recipe: Recipe, sizes: Mapping[str, Sequence[Size]]) -> list[Cell]:
    """Seed by seed and cheap methods first, so that whole curves exist early.

    A cell that extends another method's classifier comes right after that cell.
    """
    curves: dict[str, list[str]] = {}
    for name in recipe.methods:
        curves.setdefault(spec_of(name).extends or name, []).append(name)
    return [
        Cell(name, size, seed)
        for seed in range(recipe.seeds_run)
        for names in curves.values()
        for size in sizes[names[0]]
        for name in names
    ]


def _set_up(
    recipe: Recipe,
    inputs: Inputs,
    run: RunFolder,
    records: dict[str, MethodRecord],
    growing: set[str],
) -> tuple[dict[str, Method], list[Note]]:
    """Update `records`. Return the methods that had to be loaded, and notes on the others."""
    methods, missing = {}, []
    for name in recipe.methods:
        options, old = recipe.variant(name), records.get(name)
        if (
            old
            and name not in growing
            and not options.estimator
            and old.stamp == resuming.stamp_of(options)
        ):
            continue
        device = "cpu" if recipe.scheduler else recipe.device  # --device is for a cluster's workers
        try:
            method = build_method(
                recipe, name, inputs, device=device, earlier_model=old and old.model
            )
        except Unavailable as reason:
            missing.append(reason.note)
            continue
        methods[name] = method
        if not old:
            records[name] = resuming.record_of(method, options)
        elif record := resuming.continued(run, name, old, method, options, grows=name in growing):
            records[name] = record
        else:
            missing.append(note("outdated", model=old.model))
    resuming.check_names({name: record.model for name, record in records.items()})
    return methods, missing


def _described(inputs: Inputs) -> dict[str, Any]:
    multilabel, parts = (
        inputs.split.classes.multilabel,
        inputs.split.parts | {"test": inputs.tested},
    )
    counts = {
        name: each_label(rows["label"], multilabel).value_counts() for name, rows in parts.items()
    }
    labels = sorted({label for part in counts.values() for label in part.index})
    return {
        "hashes": inputs.hashes,
        "multilabel": multilabel,
        "equal_priors": inputs.folds[0].draws.equal_priors,
        **{name: getattr(inputs.labelled, name) for name in _OF_THE_DATA},
        "labels": len(inputs.labelled.rows),
        "rows": {name: len(rows) for name, rows in parts.items()},
        "classes": {
            label: {part: int(count.get(label, 0)) for part, count in counts.items()}
            for label in labels
        },
        "versions": {"python": platform.python_version()} | {p: version(p) for p in _PACKAGES},
    }


def _save_split(inputs: Inputs, run: RunFolder, source: str) -> None:
    for name in inputs.split.parts:
        run.save_table(f"split/{name}", inputs.joined(name).filter(["text", "label", "fold"]))
    # Without the pool's own texts, which stand first wherever they are read.
    skipped = [len(fold.split.pool) * (source == "pool") for fold in inputs.folds]
    more = [
        pd.DataFrame({"text": (fold.unlabeled or [])[skipped[n] :], "fold": n})
        for n, fold in enumerate(inputs.folds)
    ]
    if any(map(len, more)):
        run.save_table("split/unlabeled", pd.concat(more))
    if len(unused := _left_out(inputs)):
        run.save_table("split/unused", unused)
    else:
        (run.folder / "split" / "unused.csv").unlink(missing_ok=True)
    for part, name in GROUPS.items():
        if "group" in (rows := inputs.joined(part)):
            run.save_table(name, rows[ROW].assign(group=rows["group"].factorize()[0]))
    if "place" in (tested := inputs.tested):
        run.save_table("split/places", tested[["text", "label", "place"]])


def _left_out(inputs: Inputs) -> pd.DataFrame:
    """The labelled rows that are in no part of the first fold. A shipped model learns from them."""
    split, labelled = inputs.split, inputs.labelled
    used = pd.concat([split.pool, split.validation, *[split.test] * (labelled.test is None)])
    return outside_test(labelled).drop(used.index, errors="ignore")[ROW]


def _announce(record: RunRecord, inputs: Inputs, run: RunFolder, waiting: int) -> None:
    split = inputs.split
    progress.say(
        f"{len(split.classes):,} classes; {len(split.pool):,} pool, "
        f"{len(split.validation):,} validation and {len(split.test):,} test rows. "
        f"{waiting} of {len(record.planned)} cells to run"
        f"{f' on {record.hardware}' if waiting else ''}, in {run.folder}"
    )
    for stored in [*record.warnings, *record.notes]:
        progress.warn(english.note(stored))


def _collect(
    outcomes: Iterable[tuple[Cell, Outcome | Exception]],
    waiting: Sequence[Cell],
    records: Mapping[str, MethodRecord],
    inputs: Inputs,
    run: RunFolder,
    report: Callable[[], object],
) -> None:
    left, started = list(waiting), time.monotonic()
    busy = 0.0  # the seconds that this call's cells took, together
    report()
    reported, stale = time.monotonic(), False
    try:
        for cell, outcome in outcomes:
            left.remove(cell)
            model, stale = records[cell.method].model, True
            done = len(waiting) - len(left)
            title = f"[{done}/{len(waiting)}] {model}, size {cell.size}, seed {cell.seed}"
            if isinstance(outcome, Exception):
                error = f"{type(outcome).__name__}: {outcome}".partition("\n")[0]
                run.save_failure(cell, error, "".join(traceback.format_exception(outcome)))
                progress.warn(f"{title} failed. {error}")
                continue
            run.save_cell(cell, model, outcome, inputs.fold_of(cell.seed).split.test)
            run.save_table("results", results := run.results)
            result = outcome.result
            busy += result["seconds"]
            at_once = max(1.0, busy / (time.monotonic() - started))
            progress.say(
                f"{title}: macro-F1 {result['macro_f1']:.1%}, accuracy {result['accuracy']:.1%}, "
                f"{result['seconds']:.1f} s{_time_left(results, left, at_once)}"
            )
            # A report takes longer than a small cell, so it waits for a whole curve or a while.
            curve_done = not any((c.method, c.seed) == (cell.method, cell.seed) for c in left)
            wait = _SECONDS_BETWEEN_REPORTS / (10 if curve_done and cell.seed == 0 else 1)
            if time.monotonic() - reported > wait:
                report()
                reported, stale = time.monotonic(), False
    finally:
        if stale:
            report()


def _time_left(results: pd.DataFrame, waiting: Sequence[Cell], at_once: float) -> str:
    """Judged by each cell's own size where that has run. Silent until every method has."""
    by_method = results.groupby("method")["seconds"].max().to_dict()
    by_size = results.groupby(["method", "size"], sort=False)["seconds"].mean().to_dict()
    if not waiting or any(cell.method not in by_method for cell in waiting):
        return ""
    seconds = sum(by_size.get((cell.method, cell.size), by_method[cell.method]) for cell in waiting)
    return f"; about {timedelta(seconds=round(seconds / at_once))} left"
