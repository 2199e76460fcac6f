"""Cells on an existing Dask cluster, whose workers share no disk with this machine."""

import math
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import Any

from toolkit import progress
from toolkit.errors import InputError, needing
from toolkit.sweep.graph import Executor
from toolkit.sweep.worker import Parcel, as_worker

with needing("cluster", "--scheduler"):
    from distributed import Client, get_worker

SECONDS_TO_CONNECT = 5
_BYTES_A_CELL = 8e9  # what an encoder of BERT's size can take


class Cluster(Executor):
    slots, shares_disk = math.inf, False

    def __init__(self, address: str) -> None:
        try:
            self.client = Client(address, timeout=SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, and "
                "give its address as tcp://HOST:PORT."
            ) from error
        self.executor = self.client.get_executor(pure=False)
        self.shared_files: dict[tuple[Path, ...], Any] = {}
        if not self.client.nthreads():
            progress.warn(f"{address} has no workers yet. The cells wait for one to join.")
        workers = self.client.scheduler_info(n_workers=-1)["workers"].values()
        if cramped := [str(w["name"]) for w in workers if 0 < w["memory_limit"] < _BYTES_A_CELL]:
            progress.warn(
                f"Dask may kill these workers, as it allows them under {_BYTES_A_CELL / 1e9:g} GB: "
                f"{', '.join(cramped)}. Start them with --memory-limit 0."
            )

    def __exit__(self, *_: object) -> None:
        self.client.close()

    def share(self, value: object) -> Any:
        # As a task, which the scheduler can give out again. Scattered data dies with its worker.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(_shared, value, pure=False)

    def share_files(self, files: Sequence[Path]) -> Any:
        if tuple(files) not in self.shared_files:
            self.shared_files[tuple(files)] = self.share(Parcel.of(files))
        return self.shared_files[tuple(files)]

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = self.executor.submit(_on_worker, function, *arguments)
        return future


def _shared(value: object) -> object:
    return value


def _on_worker(*call: Any) -> Any:
    return as_worker(str(get_worker().name), *call)
