"""What runs in a worker: the same cell function as here, on what it is sent."""

import os
import threading
import time
import uuid
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, Self

from toolkit.cache import cache_entry
from toolkit.errors import InputError
from toolkit.methods.protocol import Method
from toolkit.storage import digest_files, files_under, write_bytes
from toolkit.sweep.cell import run_cell
from toolkit.sweep.folder import Cell, Outcome
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.recipe import Recipe
from toolkit.sweep.variants import build_method
from toolkit.training.runtime import Runtime, free_memory, select_runtime

NAME: ContextVar[str] = ContextVar("worker", default="local")

_SECONDS_WORTH_FREEING = 2  # a quicker cell holds little, and collecting takes a third of a second

# torch has one random generator a process, so a worker's threads take turns.
_turn = threading.Lock()
_methods: dict[tuple[object, str], Method] = {}


class Workers(Protocol):
    def share(self, value: object) -> Any:
        """A stand-in for `value` among the arguments of `submit`."""

    def share_files(self, files: Sequence[Path]) -> Any:
        """Likewise. It arrives as their folder, as a Parcel, or as None if there are none."""

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]: ...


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


def common_folder(files: Sequence[Path]) -> Path:
    return Path(os.path.commonpath([path.parent for path in files]))


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    inputs: Inputs
    records: Mapping[str, tuple[str, str]]  # each method's model and fingerprint
    key: str = field(default_factory=lambda: uuid.uuid4().hex)


def run_here(cell: Cell, method: Method, inputs: Inputs, runtime: Runtime) -> Outcome:
    started = time.monotonic()
    try:
        outcome = run_cell(cell, method, inputs.fold_of(cell.seed))
    finally:
        if runtime.device.type == "cuda" or time.monotonic() - started > _SECONDS_WORTH_FREEING:
            free_memory()
    outcome.result.update(hardware=runtime.description, worker=NAME.get())
    return outcome


def run(job: Job, weights: Parcel | Path | None, prepared: Parcel | None, cell: Cell) -> Outcome:
    context = job.key, job.inputs.fold_number(cell.seed)
    with _turn:
        if (context, cell.method) not in _methods:
            for key in [key for key in _methods if key[0] != context]:
                del _methods[key]
            method = _create(job, cell, weights)
            method.prepare(prepared.unpack() if prepared else None)
            _methods[context, cell.method] = method
        runtime = select_runtime(job.recipe.device)
        return run_here(cell, _methods[context, cell.method], job.inputs, runtime)


def prepare(job: Job, weights: Parcel | Path | None, cell: Cell) -> Parcel | None:
    with _turn:
        folder = _create(job, cell, weights).prepare()
        free_memory()
    return Parcel.of(files_under(folder)) if folder else None


def as_worker(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    NAME.set(name)
    return function(*arguments)


def _create(job: Job, cell: Cell, weights: Parcel | Path | None) -> Method:
    model, fingerprint = job.records[cell.method]
    method = build_method(
        job.recipe,
        cell.method,
        job.inputs,
        select_runtime(job.recipe.device),
        cell.seed,
        received=weights.unpack() if isinstance(weights, Parcel) else weights,
        earlier_model=model,
    )
    if method.fingerprint != fingerprint:
        raise InputError(
            f"Worker {NAME.get()} has other settings for {cell.method}. "
            "Install the same toolkit there."
        )
    return method
