"""Running the cells that a folder still lacks."""

from collections.abc import Callable, Mapping, Sequence

from toolkit import progress
from toolkit.data.sizes import Size
from toolkit.errors import CellsFailed, InputError
from toolkit.methods import spec_of
from toolkit.methods.protocol import Method, Unavailable
from toolkit.options import Recipe
from toolkit.storage import claim_folder
from toolkit.sweep import resuming
from toolkit.sweep.collecting import collect
from toolkit.sweep.folder import RECORD, Cell, RunFolder
from toolkit.sweep.graph import Executor
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.provenance import described, save_split
from toolkit.sweep.record import MethodRecord, RunRecord
from toolkit.sweep.tasks import CHOOSER, open_executor, run_cells
from toolkit.sweep.variants import build_method
from toolkit.sweep.worker import Job
from toolkit.words import Note, english, note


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
            **described(inputs),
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
            save_split(inputs, run, recipe.unlabeled)
            run.save_table("results", run.results)
            if waiting or not resuming.has_current_reports(run):
                job = Job(recipe, inputs, workers_need, executor.shares_disk)
                outcomes = run_cells(executor, job, waiting, methods, run)
                collect(outcomes, waiting, records, inputs, run, report)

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
