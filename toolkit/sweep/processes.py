"""Several cells at once on this machine, in a process each. They talk over pipes, not ports."""

import math
import os
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from queue import SimpleQueue
from typing import Any

import torch

# Unlike multiprocessing, it does not run the user's script again in each process.
from loky import BrokenProcessPool, ProcessPoolExecutor, cpu_count

from toolkit.memory import total_memory
from toolkit.sweep.graph import Executor
from toolkit.sweep.worker import as_worker
from toolkit.training.runtime import Runtime

# A cell of a few hundred texts leaves most of a card idle, and waits on one CPU core.
MOST_CELLS_A_CARD = 4
BYTES_A_CELL = 7 * 2**30
_BYTES_A_PROCESS, _COPIES_OF_WEIGHTS = 2 * 2**30, 5  # with gradients, Adam's moments and the file
_FEWEST_CELLS_A_JOB = 2  # or starting a process would cost more than it saves


def jobs_on_cpu(networks: int, weight_bytes: int) -> int:
    """A cell for each core is faster than all cores on each cell, as far as the memory allows."""
    fitting = total_memory() // (_BYTES_A_PROCESS + _COPIES_OF_WEIGHTS * weight_bytes)
    threads = torch.get_num_threads()
    most = max(1, min(threads, fitting, networks // _FEWEST_CELLS_A_JOB))
    return threads // math.ceil(threads / most)  # so that no core is left over


def cards_of_slots(runtime: Runtime, jobs: int | None) -> list[int | None]:
    """For each cell that may run at once, its GPU's number, or None for the CPU."""
    if runtime.device.type != "cuda":
        return [None] * (jobs or 1)
    cards = torch.cuda.device_count()
    if jobs is None:
        memory = min(torch.cuda.mem_get_info(n)[0] for n in range(cards))  # what is free
        jobs = cards * max(1, min(MOST_CELLS_A_CARD, memory // BYTES_A_CELL, cpu_count() // cards))
    return [slot % cards for slot in range(jobs)]


class Processes(Executor):
    def __init__(self, cards: Sequence[int | None]) -> None:
        self.cards, self.slots, self.closed = cards, len(cards), False
        self.shares_cores = cards[0] is None
        self.callers = ThreadPoolExecutor(len(cards))
        self.processes = [self._start(slot) for slot in range(len(cards))]
        self.idle: SimpleQueue[int] = SimpleQueue()
        for slot in range(len(cards)):
            self.idle.put(slot)

    def __exit__(self, *_: object) -> None:
        self.closed = True
        self.callers.shutdown(wait=False, cancel_futures=True)
        for process in self.processes:
            process.shutdown(kill_workers=True)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        return self.callers.submit(self._call, function, *arguments)

    def _start(self, slot: int) -> ProcessPoolExecutor:
        threads = max(1, torch.get_num_threads() // len(self.cards))
        # It sees its own card alone, so no library can pick another.
        card, visible = self.cards[slot], os.environ.get("CUDA_VISIBLE_DEVICES")
        own = "" if card is None else visible.split(",")[card] if visible else str(card)
        return ProcessPoolExecutor(
            1,
            initializer=_settle,
            initargs=(threads, os.getpid()),
            # loky would take a loaded model for a leak, and start the process anew.
            env={"CUDA_VISIBLE_DEVICES": own, "LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"},
        )

    def _call(self, *call: Any) -> Any:
        slot = self.idle.get()
        name = f"local-{slot}" + ("" if (card := self.cards[slot]) is None else f"-cuda:{card}")
        try:
            return self.processes[slot].submit(as_worker, name, *call).result()
        except BrokenProcessPool:  # killed, most likely for memory; the next cell gets a new one
            if not self.closed:
                self.processes[slot] = self._start(slot)
            raise
        finally:
            self.idle.put(slot)


def _settle(threads: int, parent: int) -> None:
    torch.set_num_threads(threads)

    def follow_parent() -> None:
        # After `kill -9` of the sweep, nobody else would free this process's GPU.
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=follow_parent, daemon=True).start()
