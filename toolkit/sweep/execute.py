"""Running the cells that a folder still lacks."""

import gc
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

from toolkit import progress
from toolkit.data.draws import distinct_sizes, draw
from toolkit.data.split import Split
from toolkit.errors import InputError
from toolkit.methods import create_method
from toolkit.methods.protocol import Method, Setup, Unavailable
from toolkit.storage import claim_folder
from toolkit.sweep.cell import run_cell
from toolkit.sweep.folder import MANIFEST, Cell, Run
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.manifest import describe_inputs, earlier_methods, method_records
from toolkit.sweep.recipe import Recipe
from toolkit.training.runtime import select_runtime


def sweep(recipe: Recipe, inputs: Inputs, run: Run, on_change: Callable[[Run], object]) -> None:
    """Check everything, then train. `on_change` is called whenever the folder has news."""
    runtime = select_runtime(recipe.device)
    setup = Setup(runtime, inputs.unlabeled, recipe.lm, recipe.baseline, recipe.epochs)
    split = inputs.split

    def publish() -> None:
        run.save_table("results", run.results)
        on_change(run)

    with claim_folder(run.folder, MANIFEST):
        earlier = earlier_methods(run, recipe, inputs)
        methods, missing = _create_methods(recipe, setup, earlier)
        records = method_records(run, earlier, methods)

        finished = run.finished_cells()
        sizes = distinct_sizes(split.pool, recipe.sizes, {cell.size for cell in finished})
        notes = list(inputs.notes)
        if repeats := [str(size) for size in recipe.sizes if size not in sizes]:
            notes.append(f"Sizes not run, as another draws the same rows: {', '.join(repeats)}.")
        # Seed by seed and cheap methods first, so that whole curves exist early.
        cells = [
            Cell(name, size, seed)
            for seed in range(recipe.seeds)
            for name in methods
            for size in sizes
        ]
        run.save_manifest(
            describe_inputs(recipe, inputs)
            | {"hardware": runtime.description, "methods": records, "missing": missing}
            | {"notes": notes, "planned": [cell.name for cell in cells]}
        )
        for name, rows in split.parts.items():
            run.save_table(f"split/{name}", rows)

        waiting = [cell for cell in cells if cell not in finished]
        progress.say(
            f"{len(split.classes):,} classes; {len(split.pool):,} pool, "
            f"{len(split.validation):,} validation and {len(split.test):,} test rows. "
            f"{len(waiting)} of {len(cells)} cells to run on {runtime.description}, in {run.folder}"
        )
        for note in [*missing, *(note for m in methods.values() for note in m.notes), *notes]:
            progress.warn(note)
        publish()

        prepared = set()
        for number, cell in enumerate(waiting, 1):
            method = methods[cell.method]
            if cell.method not in prepared:
                method.prepare()
                prepared.add(cell.method)
            result = _finish(cell, method, split, run, runtime.description)
            publish()
            progress.say(
                f"[{number}/{len(waiting)}] {method.model}, size {cell.size}, seed {cell.seed}: "
                f"macro-F1 {result['macro_f1']:.1%}, accuracy {result['accuracy']:.1%}, "
                f"{result['seconds']:.1f} s{_time_left(run, waiting[number:])}"
            )


def _time_left(run: Run, waiting: list[Cell]) -> str:
    """Judged by each cell's own size where that has run. Silent until every method has."""
    results = run.results
    by_method = results.groupby("method")["seconds"].max().to_dict()
    by_size = results.groupby(["method", "size"], sort=False)["seconds"].mean().to_dict()
    if not waiting or any(cell.method not in by_method for cell in waiting):
        return ""
    seconds = sum(by_size.get((cell.method, cell.size), by_method[cell.method]) for cell in waiting)
    return f"; about {timedelta(seconds=round(seconds))} left"


def _create_methods(
    recipe: Recipe, setup: Setup, earlier: Mapping[str, Any]
) -> tuple[dict[str, Method], list[str]]:
    """The methods that can run, and why the others cannot."""
    methods, missing = {}, []
    for name in recipe.methods:
        earlier_model = earlier[name]["model"] if name in earlier else None
        try:
            methods[name] = create_method(name, replace(setup, earlier_model=earlier_model))
        except Unavailable as reason:
            missing.append(str(reason))
    if not methods:
        raise InputError(" ".join(missing))
    return methods, missing


def _finish(cell: Cell, method: Method, split: Split, run: Run, hardware: str) -> dict[str, Any]:
    drawn = draw(split.pool, cell.size, cell.seed)
    run.save_table(f"draws/{cell.size}-{cell.seed}", drawn)
    result, predictions = run_cell(cell, method, drawn, split)
    run.save_cell(cell, result | {"hardware": hardware}, predictions)
    # A Learner and its callbacks refer to each other, and hold the optimiser's gigabytes.
    gc.collect()
    return result
