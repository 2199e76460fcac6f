"""Tasks that may wait for each other, and the one loop that runs them, wherever that is."""

import os
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from toolkit.errors import InputError

FATAL = (OSError, InputError)  # a full disk or a wrong install would fail every other task too


@dataclass(frozen=True, eq=False)
class Task:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]  # a task among them is waited for, and stands for its result
    long: bool = False  # many tasks wait for it, so it should get every core

    @property
    def needs(self) -> list["Task"]:
        return [argument for argument in self.arguments if isinstance(argument, Task)]


class Executor:
    """This one runs each task in this process. Those for several and for Dask build on it."""

    slots: float = 1  # tasks that it is given at once
    shares_disk = True
    shares_cores = False  # the slots divide this process's cores among them

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        pass

    def share(self, value: object) -> Any:
        """A stand-in for `value` among the arguments of `submit`."""
        return value

    def share_files(self, files: Sequence[Path]) -> Any:
        """Likewise. It arrives as their folder or as a Parcel."""
        return common_folder(files)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future[Any]:
        future: Future[Any] = Future()
        try:
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


def common_folder(files: Sequence[Path]) -> Path:
    return Path(os.path.commonpath([path.parent for path in files]))


def run_tasks(executor: Executor, goals: Sequence[Task]) -> Iterator[tuple[Task, Any]]:
    """Yield the goals and what they need, each with its result or its error, as they end.

    Earlier goals go first. A task fails with the error of one that it needs. Where the slots share
    the cores, a long task runs alone, in this process.
    """

    def with_needs(task: Task) -> list[Task]:
        return [*(earlier for need in task.needs for earlier in with_needs(need)), task]

    waiting = dict.fromkeys(task for goal in goals for task in with_needs(goal))
    needed = {need for task in waiting for need in task.needs}
    results: dict[Task, Any] = {}
    running: dict[Future[Any], Task] = {}
    while waiting or running:
        for task in [task for task in waiting if all(need in results for need in task.needs)]:
            alone = task.long and executor.shares_cores
            if len(running) >= (1 if alone else executor.slots):
                break
            del waiting[task]
            arguments = [results[a] if isinstance(a, Task) else a for a in task.arguments]
            if errors := [argument for argument in arguments if isinstance(argument, Exception)]:
                results[task] = errors[0]
                yield task, errors[0]
            else:
                place = Executor() if alone else executor
                running[place.submit(task.function, *arguments)] = task
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            task, outcome = running.pop(future), _outcome(future)
            if task in needed:
                results[task] = outcome if future.exception() else executor.share(outcome)
            yield task, outcome


def _outcome(future: Future[Any]) -> Any:
    if future.cancelled():
        raise ConnectionError("The scheduler is gone. Run the same command again to continue.")
    try:
        return future.result()
    except FATAL:
        raise
    except Exception as error:
        traceback.clear_frames(error.__traceback__)  # or they would keep the model in memory
        return error
