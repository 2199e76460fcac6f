"""A sweep's tasks, as they run in this process or in a worker."""

import threading
import time
import traceback
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, cast

from toolkit.active.features import Features, embedded
from toolkit.active.strategy import Chooser
from toolkit.cache import cache_entry
from toolkit.data.cells import text_key
from toolkit.data.near_copies import groups_of
from toolkit.data.sizes import Size
from toolkit.errors import InputError
from toolkit.memory import free_memory
from toolkit.methods.protocol import Method
from toolkit.options import Recipe
from toolkit.runtime.text import composed
from toolkit.storage import digest_files, files_under, write_bytes
from toolkit.sweep.cell import run_cell
from toolkit.sweep.folder import Cell, Outcome
from toolkit.sweep.graph import FATAL, common_folder
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.record import MethodRecord
from toolkit.sweep.reuse import Reuse
from toolkit.sweep.variants import build_method

NAME: ContextVar[str] = ContextVar("worker", default="local")

_SECONDS_WORTH_FREEING = 2  # a quicker cell holds little, and collecting takes a third of a second

# torch has one random generator a process, so a worker's threads take turns.
_turn = threading.Lock()
# By job, fold and name: a method, and whether it is prepared. Only one job and fold are kept.
METHODS: dict[tuple[str, int, str], tuple[Method, bool]] = {}


@dataclass(frozen=True)
class Parcel:
    """The files of one folder, on their way to a machine that has another disk."""

    key: str
    files: dict[str, bytes]

    @classmethod
    def of(cls, files: Sequence[Path]) -> Self:
        root = common_folder(files)
        content = {path.relative_to(root).as_posix(): path.read_bytes() for path in files}
        return cls(digest_files(*files), content)

    def unpack(self) -> Path:
        folder = cache_entry("received", self.key)
        for name, content in self.files.items():
            write_bytes(folder / name, content)
        return folder


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    inputs: Inputs
    records: Mapping[str, MethodRecord]
    shares_disk: bool = True
    key: str = field(default_factory=lambda: uuid.uuid4().hex)


Files = Parcel | Path | None


def draw(job: Job, kind: str, size: Size, seed: int, chooser: Chooser | None = None) -> list[int]:
    """The ids of its rows."""
    draws = job.inputs.fold_of(seed).drawing(kind)
    if chooser is None:
        return list(draws(size, seed).index.tolist())
    rows = chooser.simulate(draws.pool["label"].tolist().__getitem__, draws.rows(size), seed)
    return list(draws.pool.index[rows].tolist())


def chooser_of(job: Job, cell: Cell, weights: Files, prepared: Files) -> Chooser:
    """Over the pool of that cell's fold, through the language model of that cell's method."""
    split = job.inputs.fold_of(cell.seed).split
    texts = composed(split.pool["text"])
    with _turn:
        vectors = embedded(cast(Any, _prepared(job, cell, weights, prepared)), texts)
    copies = groups_of(list(map(text_key, texts)))
    return Chooser(Features(texts, vectors), copies, split.classes.multilabel)


def prepare(job: Job, cell: Cell, weights: Files) -> Files:
    with _turn:
        folder = _method(job, cell, weights)[0].prepare()
        free_memory()
    return folder if folder is None or job.shares_disk else Parcel.of(files_under(folder))


def run(
    job: Job, cells: Sequence[Cell], weights: Files, prepared: Files, ids: list[int]
) -> list[Outcome | Exception]:
    """A cell, and then those that extend its classifier. One may fail without the others."""
    with _turn:
        methods, started = [_prepared(job, c, weights, prepared) for c in cells], time.monotonic()
        try:
            return list(_outcomes(job, cells, methods, ids))
        finally:
            on_gpu = not methods[0].hardware.startswith("CPU")
            if on_gpu or time.monotonic() - started > _SECONDS_WORTH_FREEING:
                free_memory()


def _outcomes(
    job: Job, cells: Sequence[Cell], methods: Sequence[Method], ids: list[int]
) -> Iterator[Outcome | Exception]:
    reuse = Reuse()
    for cell, method in zip(cells, methods, strict=True):
        fold = job.inputs.fold_of(cell.seed)
        draws, drawn = fold.drawing(job.recipe.draws_of(cell.method)), fold.split.pool.loc[ids]
        balanced = draws.is_balanced(cell.size, job.records[cell.method].options.balance)
        try:
            outcome = run_cell(cell, method, fold, drawn, balanced=balanced, reuse=reuse)
        except FATAL:
            raise
        except Exception as error:
            # As a note, since a traceback cannot leave its process and keeps the model in memory.
            error.add_note("".join(traceback.format_tb(error.__traceback__)))
            traceback.clear_frames(error.__traceback__)
            yield error.with_traceback(None)
        else:
            outcome.result.update(hardware=method.hardware, worker=NAME.get())
            yield outcome


def as_worker(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    NAME.set(name)
    return function(*arguments)


def _folder(files: Files) -> Path | None:
    return files.unpack() if isinstance(files, Parcel) else files


def _prepared(job: Job, cell: Cell, weights: Files, prepared: Files) -> Method:
    method, ready = _method(job, cell, weights)
    if not ready:
        method.prepare(_folder(prepared))
        METHODS[job.key, job.inputs.fold_number(cell.seed), cell.method] = method, True
    return method


def _method(job: Job, cell: Cell, weights: Files) -> tuple[Method, bool]:
    key = job.key, job.inputs.fold_number(cell.seed), cell.method
    if key not in METHODS:
        for other in [other for other in METHODS if other[:2] != key[:2]]:
            del METHODS[other]
        record = job.records[cell.method]
        more = {"received": _folder(weights), "earlier_model": record.model}
        method = build_method(job.recipe, cell.method, job.inputs, cell.seed, **more)
        if difference := record.identity.difference(method.identity):
            raise InputError(
                f"The run has other settings for {cell.method} than worker {NAME.get()} "
                f"({difference}). Install the same toolkit there."
            )
        METHODS[key] = method, False
    return METHODS[key]
