"""A sweep as one graph of tasks, and where it runs: in this process, in several or on Dask."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from toolkit.methods.protocol import Method
from toolkit.options import Recipe
from toolkit.sweep import worker
from toolkit.sweep.folder import Cell, Outcome, RunFolder, draw_name
from toolkit.sweep.graph import Executor, Task, run_tasks

CHOOSER = "ulmfit"  # the method whose stage 2 chooses the rows of an active draw
Outcomes = Iterator[tuple[Cell, Outcome | Exception]]


def open_executor(recipe: Recipe, methods: Mapping[str, Method], cells: int) -> Executor:
    if recipe.scheduler:
        from toolkit.sweep.cluster import Cluster

        return Cluster(recipe.scheduler)
    if recipe.jobs or any(method.spec.torch for method in methods.values()):
        from toolkit.sweep.processes import Processes, cards_of_slots

        runtime = next(iter(methods.values())).setup.runtime
        if len(cards := cards_of_slots(runtime, recipe.jobs)[:cells]) > 1:
            return Processes(cards)
    return Executor()


def run_cells(
    executor: Executor,
    job: worker.Job,
    cells: Sequence[Cell],
    methods: Mapping[str, Method],
    run: RunFolder,
) -> Outcomes:
    """Each cell waits for its draw, and for the preparation that it shares with others."""
    shared, inputs, recipe = executor.share(job), job.inputs, job.recipe
    tasks: dict[tuple[object, ...], Task] = {}  # those that several cells may wait for

    def with_model(cell: Cell) -> tuple[object, ...]:
        method, prepared = methods[cell.method], None
        weights = method.weights and executor.share_files(method.weights.files)
        if method.preparation:
            key = method.preparation, inputs.fold_number(cell.seed)
            prepared = tasks.setdefault(key, Task(worker.prepare, (shared, cell, weights)))
        return shared, cell, weights, prepared

    def rows_of(cell: Cell) -> Task | list[int]:
        draw = (kind := recipe.draws_of(cell.method)), cell.size, cell.seed
        if stored := run.draw(draw_name(recipe, *draw), inputs.fold_of(cell.seed).split.pool):
            return stored
        chooser = None
        if kind == "active":
            chooser = Task(worker.chooser_of, with_model(replace(cell, method=CHOOSER)))
            chooser = tasks.setdefault((kind, inputs.fold_number(cell.seed)), chooser)
        return tasks.setdefault(draw, Task(worker.draw, (shared, *draw, chooser)))

    goals = {Task(worker.run, (*with_model(cell), rows_of(cell))): cell for cell in cells}
    # This process has built them already, for the first fold.
    worker.METHODS.update({(job.key, 0, name): (one, False) for name, one in methods.items()})
    try:
        for task, result in run_tasks(executor, list(goals)):
            if task in goals:
                yield goals[task], result
            elif task.function is worker.draw and not isinstance(result, Exception):
                _, kind, size, seed, _ = task.arguments
                run.save_draw(
                    draw_name(recipe, kind, size, seed), inputs.fold_of(seed).split.pool.loc[result]
                )
    finally:
        worker.METHODS.clear()
        worker.REUSE.clear()
