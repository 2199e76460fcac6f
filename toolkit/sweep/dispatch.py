"""A sweep's methods, and where their cells run: in this process, in several, or on a cluster."""

import traceback
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

from toolkit.errors import InputError
from toolkit.methods.protocol import Method, Unavailable
from toolkit.sweep import worker
from toolkit.sweep.folder import Cell, Outcome
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.processes import Processes, cards_of_slots
from toolkit.sweep.recipe import Recipe
from toolkit.sweep.variants import build_method
from toolkit.training.runtime import select_runtime
from toolkit.words import Note

Outcomes = Iterator[tuple[Cell, Outcome | Exception]]
_FATAL = (OSError, InputError)  # a full disk or a wrong install would fail every other cell too


class Dispatch:
    def __init__(
        self, recipe: Recipe, inputs: Inputs, names: Collection[str], earlier: Mapping[str, Any]
    ) -> None:
        self.recipe, self.inputs = recipe, inputs
        # With a cluster, --device is for its workers.
        self.runtime = select_runtime("cpu" if recipe.scheduler else recipe.device)
        self.place = "a Dask cluster" if recipe.scheduler else self.runtime.description
        self.methods: dict[str, Method] = {}
        self.missing: list[Note] = []
        for name in (name for name in recipe.methods if name in names):
            model = earlier[name]["model"] if name in earlier else None
            try:
                self.methods[name] = self._build(name, 0, model)
            except Unavailable as reason:
                self.missing.append(reason.note)

    def _build(self, name: str, seed: int, model: str | None) -> Method:
        return build_method(self.recipe, name, self.inputs, self.runtime, seed, earlier_model=model)

    @contextmanager
    def running(self, cells: Sequence[Cell]) -> Iterator[Outcomes]:
        """Entering finds the workers. The cells run as their outcomes are asked for."""
        if self.recipe.scheduler:
            from toolkit.sweep.cluster import Cluster

            with Cluster(self.recipe.scheduler) as cluster:
                yield self._on(cluster, cells)
        elif len(cards := cards_of_slots(self.runtime, self.recipe.jobs)[: len(cells)]) > 1:
            with Processes(cards) as processes:
                yield self._on(processes, cells)
        else:
            yield self._here(cells)

    def _here(self, cells: Sequence[Cell]) -> Outcomes:
        folds = dict.fromkeys(self.methods, 0)  # the fold that each method was built for
        prepared: dict[str, Any] = {}
        for cell in cells:
            name, fold = cell.method, self.inputs.fold_number(cell.seed)
            if folds[name] != fold:  # each has its own unlabelled text
                self.methods[name] = self._build(name, fold, self.methods[name].model)
                folds[name] = fold
                prepared.pop(name, None)
            method = self.methods[name]
            if name not in prepared:
                prepared[name] = _attempt(method.prepare)
            if isinstance(error := prepared[name], Exception):
                yield cell, error
            else:
                work = partial(worker.run_here, cell, method, self.inputs, self.runtime)
                yield cell, _attempt(work)

    def _on(self, workers: worker.Workers, cells: Sequence[Cell]) -> Outcomes:
        records = {name: (one.model, one.fingerprint) for name, one in self.methods.items()}
        job = workers.share(worker.Job(self.recipe, self.inputs, records))
        names = dict.fromkeys(cell.method for cell in cells)
        weights = {name: workers.share_files(self.methods[name].files) for name in names}
        groups: dict[object, list[Cell]] = defaultdict(list)
        for cell in cells:
            shared = self.methods[cell.method].preparation
            groups[shared and (shared, self.inputs.fold_number(cell.seed))].append(cell)

        # Each future stands for a cell, or for the preparation that a list of cells waits for.
        pending: dict[Future[Any], Cell | list[Cell]] = {}

        def start(ready: Sequence[Cell], prepared: Any) -> None:
            for cell in ready:
                future = workers.submit(worker.run, job, weights[cell.method], prepared, cell)
                pending[future] = cell

        unprepared = groups.pop(None, [])
        for group in groups.values():
            first = group[0]
            pending[workers.submit(worker.prepare, job, weights[first.method], first)] = group
        start(unprepared, None)
        while pending:
            for future in wait(pending, return_when=FIRST_COMPLETED).done:
                if future.cancelled():
                    raise ConnectionError("The scheduler is gone. The same command goes on.")
                owner, outcome = pending.pop(future), _attempt(future.result)
                if isinstance(owner, Cell):
                    yield owner, outcome
                elif isinstance(outcome, Exception):
                    yield from ((cell, outcome) for cell in owner)
                else:
                    start(owner, workers.share(outcome))


def _attempt(work: Any) -> Any:
    """Its result, or the error that it failed with."""
    try:
        return work()
    except _FATAL:
        raise
    except Exception as error:
        traceback.clear_frames(error.__traceback__)  # or they would keep the model in memory
        return error
