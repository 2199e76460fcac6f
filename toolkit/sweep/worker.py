"""What runs in a worker: the same cell function as here, on what it is sent."""

import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

from toolkit.data.split import Split
from toolkit.errors import InputError
from toolkit.methods import create_method
from toolkit.methods.protocol import Method, Setup
from toolkit.storage import cache_folder, digest_files, write_bytes
from toolkit.sweep.cell import run_cell
from toolkit.sweep.folder import Cell, Outcome
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.recipe import Recipe
from toolkit.training.runtime import Runtime, free_memory, select_runtime

NAME: ContextVar[str] = ContextVar("worker", default="local")

# torch has one random generator a process, so a worker's threads take turns.
_turn = threading.Lock()
_methods: dict[tuple[str, str], Method] = {}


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
        return cls(digest_files(*files), {path.name: path.read_bytes() for path in files})

    def unpack(self) -> Path:
        folder = cache_folder() / "received" / self.key
        for name, content in self.files.items():
            write_bytes(folder / name, content)
        return folder


@dataclass(frozen=True)
class Job:
    key: str
    split: Split
    unlabeled: list[str] | None
    device: str
    epochs: int | None
    fingerprints: dict[str, str]

    @classmethod
    def of(cls, recipe: Recipe, inputs: Inputs, methods: Mapping[str, Method]) -> Self:
        prints = {name: method.fingerprint for name, method in methods.items()}
        key = uuid.uuid4().hex
        return cls(key, inputs.split, inputs.unlabeled, recipe.device, recipe.epochs, prints)


def run_here(cell: Cell, method: Method, split: Split, runtime: Runtime) -> Outcome:
    try:
        outcome = run_cell(cell, method, split)
    finally:
        free_memory()
    outcome.result.update(hardware=runtime.description, worker=NAME.get())
    return outcome


def run(job: Job, weights: Parcel | Path | None, prepared: Parcel | None, cell: Cell) -> Outcome:
    with _turn:
        if (job.key, cell.method) not in _methods:
            for key in [key for key in _methods if key[0] != job.key]:
                del _methods[key]
            method = _create(job, cell.method, weights, prepared)
            method.prepare()
            _methods[job.key, cell.method] = method
        return run_here(cell, _methods[job.key, cell.method], job.split, select_runtime(job.device))


def prepare(job: Job, weights: Parcel | Path | None, name: str) -> Parcel | None:
    with _turn:
        folder = _create(job, name, weights, None).prepare()
        free_memory()
    return Parcel.of(sorted(folder.glob("[!.]*"))) if folder else None


def as_worker(name: str, function: Callable[..., Any], *arguments: Any) -> Any:
    NAME.set(name)
    return function(*arguments)


def _create(job: Job, name: str, weights: Parcel | Path | None, prepared: Parcel | None) -> Method:
    folder = str(weights.unpack() if isinstance(weights, Parcel) else weights) if weights else None
    runtime, ready = select_runtime(job.device), prepared.unpack() if prepared else None
    method = create_method(
        name, Setup(runtime, job.unlabeled, folder, folder, job.epochs, prepared=ready)
    )
    if method.fingerprint != job.fingerprints[name]:
        raise InputError(
            f"Worker {NAME.get()} has other settings for {name}. Install the same toolkit there."
        )
    return method
