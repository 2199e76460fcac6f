"""A sweep as one graph of tasks, and where it runs: in this process, in several or on Dask."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import repeat

from toolkit.methods import spec_of
from toolkit.methods.protocol import Method
from toolkit.options import Recipe
from toolkit.sweep import worker
from toolkit.sweep.folder import Cell, Outcome, RunFolder, draw_name
from toolkit.sweep.graph import Executor, Task, run_tasks

CHOOSER = "ulmfit"  # the method whose stage 2 chooses the rows of an active draw
Outcomes = Iterator[tuple[Cell, Outcome | Exception]]


def open_executor(
    recipe: Recipe, methods: Mapping[str, Method], planned: Sequence[Cell]
) -> Executor:
    """It is chosen for all planned cells, so that a resumed run keeps its number of threads."""
    if recipe.scheduler:
        from toolkit.sweep.cluster import Cluster

        return Cluster(recipe.scheduler)
    if recipe.jobs or any(method.spec.torch for method in methods.values()):
        from toolkit.sweep.processes import Processes, cards_of_slots, jobs_on_cpu

        runtime, jobs = next(iter(methods.values())).setup.runtime, recipe.jobs
        if runtime.device.type == "cpu" and not jobs:
            specs = [spec_of(recipe.variant(cell.method).method) for cell in planned]
            networks = sum(
                s.torch and not s.frozen and s.extends not in recipe.methods for s in specs
            )
            files = [method.weights.files for method in methods.values() if method.weights]
            sizes = [sum(path.stat().st_size for path in own) for own in files]
            jobs = jobs_on_cpu(networks, max(sizes, default=0))
        if len(cards := cards_of_slots(runtime, jobs)[: len(planned)]) > 1:
            return Processes(cards)
    return Executor()


def _same_network(base: Method, extension: Method) -> bool:
    return base.identity == extension.identity.model_copy(update={"method": base.spec.name})


def _sharing_a_network(cells: Sequence[Cell], methods: Mapping[str, Method]) -> list[list[Cell]]:
    """Each cell, followed by those that extend the very classifier that it trains."""
    groups: dict[Cell, list[Cell]] = {}
    for cell in cells:
        base = replace(cell, method=spec_of(cell.method).extends or cell.method)
        joins = base in groups and _same_network(methods[base.method], methods[cell.method])
        groups.setdefault(base if joins else cell, []).append(cell)
    return list(groups.values())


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

    def model_of(cell: Cell) -> tuple[object, Task | None]:
        method, prepared = methods[cell.method], None
        weights = method.weights and executor.share_files(method.weights.files)
        if method.preparation:
            key = method.preparation, inputs.fold_number(cell.seed)
            task = Task(worker.prepare, (shared, cell, weights), long=True)
            prepared = tasks.setdefault(key, task)
        return weights, prepared

    def rows_of(cell: Cell) -> Task | list[int]:
        draw = (kind := recipe.draws_of(cell.method)), cell.size, cell.seed
        if stored := run.draw(draw_name(recipe, *draw), inputs.fold_of(cell.seed).split.pool):
            return stored
        chooser = None
        if kind == "active":
            reader = replace(cell, method=CHOOSER)
            chooser = Task(worker.chooser_of, (shared, reader, *model_of(reader)), long=True)
            chooser = tasks.setdefault((kind, inputs.fold_number(cell.seed)), chooser)
        return tasks.setdefault(draw, Task(worker.draw, (shared, *draw, chooser)))

    def task_of(group: list[Cell]) -> Task:
        first = group[0]
        arguments = shared, group, *model_of(first), rows_of(first)
        return Task(worker.run, arguments, long=methods[first.method].spec.frozen)

    goals = {task_of(group): group for group in _sharing_a_network(cells, methods)}
    # This process has built them already, for the first fold.
    worker.METHODS.update({(job.key, 0, name): (one, False) for name, one in methods.items()})
    try:
        for task, result in run_tasks(executor, list(goals)):
            if task in goals:
                results = repeat(result) if isinstance(result, Exception) else result
                yield from zip(goals[task], results, strict=False)
            elif task.function is worker.draw and not isinstance(result, Exception):
                _, kind, size, seed, _ = task.arguments
                run.save_draw(
                    draw_name(recipe, kind, size, seed), inputs.fold_of(seed).split.pool.loc[result]
                )
    finally:
        worker.METHODS.clear()
