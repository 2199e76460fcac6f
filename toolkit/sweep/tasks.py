"""A sweep as one graph of tasks, and where it runs: in this process, in several or on Dask."""

from collections.abc import Iterator, Mapping, Sequence

from toolkit.methods.protocol import Method
from toolkit.options import Recipe
from toolkit.sweep import worker
from toolkit.sweep.folder import Cell, Outcome, RunFolder
from toolkit.sweep.graph import Executor, Task, run_tasks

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
    shared, inputs = executor.share(job), job.inputs
    draws: dict[tuple[object, int], Task | list[int]] = {}
    preparations: dict[tuple[str, int], Task] = {}
    goals = {}
    for cell in cells:
        method, draw, prepared = methods[cell.method], (cell.size, cell.seed), None
        weights = method.weights and executor.share_files(method.weights.files)
        if draw not in draws:
            stored = run.draw(*draw, inputs.fold_of(cell.seed).split.pool)
            draws[draw] = stored or Task(worker.draw, (shared, *draw))
        if method.preparation:
            key = method.preparation, inputs.fold_number(cell.seed)
            prepared = preparations.setdefault(key, Task(worker.prepare, (shared, cell, weights)))
        goals[Task(worker.run, (shared, cell, weights, prepared, draws[draw]))] = cell

    # This process has built them already, for the first fold.
    worker.METHODS.update({(job.key, 0, name): (one, False) for name, one in methods.items()})
    try:
        for task, result in run_tasks(executor, list(goals)):
            if task in goals:
                yield goals[task], result
            elif task.function is worker.draw and not isinstance(result, Exception):
                _, size, seed = task.arguments
                run.save_draw(size, seed, inputs.fold_of(seed).split.pool.loc[result])
    finally:
        worker.METHODS.clear()
