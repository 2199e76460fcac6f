"""Running the cells that a folder still lacks."""

import time
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import pandas as pd

from toolkit import progress
from toolkit.data.split import Split
from toolkit.errors import CellsFailed, InputError
from toolkit.storage import claim_folder
from toolkit.sweep import manifest
from toolkit.sweep.folder import MANIFEST, Cell, Outcome, RunFolder
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.recipe import Recipe
from toolkit.words import Note, english, note

if TYPE_CHECKING:
    from toolkit.sweep.dispatch import Dispatch

_SECONDS_BETWEEN_REPORTS = 30


def sweep(recipe: Recipe, inputs: Inputs, run: RunFolder, report: Callable[[], object]) -> None:
    """Check everything, then train. `report` is called when the folder has news."""
    with claim_folder(run.folder, MANIFEST, "hashes"), ExitStack() as stack:
        if earlier := manifest.earlier_methods(run, recipe, inputs):
            inputs = inputs.with_equal_priors(run.manifest.get("equal_priors", False))
            for fold in inputs.folds:
                own = [cell for cell in run.finished_cells() if inputs.fold_of(cell.seed) is fold]
                run.forget_damaged(own, fold.split.test)
        finished = run.finished_cells()
        sizes = inputs.distinct(recipe.sizes, {cell.size for cell in finished})
        # Seed by seed and cheap methods first, so that whole curves exist early.
        cells = [
            Cell(name, size, seed)
            for seed in range(recipe.seeds_run)
            for name in recipe.methods
            for size in sizes
        ]
        # A method that is finished, and asked for as before, is not even loaded.
        needed = {cell.method for cell in cells if cell not in finished}
        needed |= {n for n in recipe.methods if not manifest.asked_alike(earlier, recipe, n)}
        dispatch, records = None, earlier
        missing: list[Note] = []
        if needed:
            from toolkit.sweep.dispatch import Dispatch  # and with it torch

            dispatch = Dispatch(recipe, inputs, needed, earlier)
            records = manifest.method_records(run, recipe, earlier, dispatch.methods)
            missing = dispatch.missing
            cells = [c for c in cells if c.method in dispatch.methods or c.method not in needed]
        if not cells:
            raise InputError(" ".join(map(english.note, missing)))
        waiting = [cell for cell in cells if cell not in finished]
        outcomes = stack.enter_context(dispatch.running(waiting)) if dispatch and waiting else ()

        notes = list(inputs.notes)
        if repeats := [str(size) for size in recipe.sizes if size not in sizes]:
            notes.append(note("sizes_skipped", sizes=repeats))
        record = manifest.describe_inputs(recipe, inputs) | {"methods": records, "notes": notes}
        record |= {"missing": missing, "planned": [cell.name for cell in cells]}
        _announce(record, inputs.split, run, waiting, dispatch)
        if not waiting and manifest.is_current(run, record):
            return
        run.save_manifest(
            record | {"hardware": dispatch.place if dispatch else run.manifest["hardware"]}
        )
        _save_split(inputs, run)
        _collect(outcomes, waiting, records, inputs, run, report)

    if failed := [name for name in run.failures if name in record["planned"]]:
        raise CellsFailed(
            f"{len(failed)} of {len(cells)} cells failed: {english.listing(failed)}. The rest are "
            f"in {run.report}, and the same command tries these again."
        )


def _save_split(inputs: Inputs, run: RunFolder) -> None:
    for name in ("pool", "validation"):
        parts = [fold.split.parts[name] for fold in inputs.folds]
        if parts[1:]:
            parts = [part.assign(fold=number) for number, part in enumerate(parts)]
        run.save_table(f"split/{name}", pd.concat(parts))
    run.save_table("split/test", tested := inputs.tested)
    if places := [place for fold in inputs.folds for place in fold.split.test_places]:
        run.save_table("split/places", tested[["text", "label"]].assign(place=places))


def _announce(
    record: dict[str, Any],
    split: Split,
    run: RunFolder,
    waiting: Sequence[Cell],
    dispatch: "Dispatch | None",
) -> None:
    progress.say(
        f"{len(split.classes):,} classes; {len(split.pool):,} pool, "
        f"{len(split.validation):,} validation and {len(split.test):,} test rows. "
        f"{len(waiting)} of {len(record['planned'])} cells to run"
        f"{f' on {dispatch.place}' if dispatch else ''}, in {run.folder}"
    )
    for stored in [*manifest.warnings_of(record), *record["notes"]]:
        progress.warn(english.note(stored))


def _collect(
    outcomes: Iterable[tuple[Cell, Outcome | Exception]],
    waiting: Sequence[Cell],
    records: dict[str, Any],
    inputs: Inputs,
    run: RunFolder,
    report: Callable[[], object],
) -> None:
    left, started = list(waiting), time.monotonic()
    busy = 0.0  # the seconds that this call's cells took, together
    run.save_table("results", run.results)
    report()
    reported, stale = time.monotonic(), False
    try:
        for cell, outcome in outcomes:
            left.remove(cell)
            model, stale = records[cell.method]["model"], True
            done = len(waiting) - len(left)
            title = f"[{done}/{len(waiting)}] {model}, size {cell.size}, seed {cell.seed}"
            if isinstance(outcome, Exception):
                error = f"{type(outcome).__name__}: {outcome}".partition("\n")[0]
                run.save_failure(cell, error, "".join(traceback.format_exception(outcome)))
                progress.warn(f"{title} failed. {error}")
                continue
            fold = inputs.fold_of(cell.seed)
            run.save_table(f"draws/{cell.size}-{cell.seed}", fold.draws(cell.size, cell.seed))
            run.save_cell(cell, model, outcome, fold.split.test)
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
