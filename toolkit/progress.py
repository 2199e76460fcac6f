"""Progress and notices: bars on a terminal, plain lines elsewhere, logging from Python."""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from toolkit.system import printable

SECONDS_BETWEEN_LINES = 30

_log = logging.getLogger("toolkit")
_display: ContextVar[Progress | None] = ContextVar("display", default=None)


@contextmanager
def showing(*, bars: bool = True) -> Iterator[None]:
    """Show the progress of the enclosed work on standard error."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    live = bars and console.is_terminal
    display = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        console=console,
        transient=True,
        refresh_per_second=2,
        speed_estimate_period=3600,
        disable=not live,
    )
    token = _display.set(display)
    if live:
        display.start()
    try:
        yield
    finally:
        if live:
            display.stop()
        _display.reset(token)


def say(message: str, level: int = logging.INFO) -> None:
    if display := _display.get():
        display.console.print(printable(message))
    else:
        _log.log(level, message)


def warn(message: str) -> None:
    say(message, logging.WARNING)


@contextmanager
def track(description: str, total: float | None) -> Iterator[Callable[[float], None]]:
    """Yield a function that takes the amount of work just finished. None is an unknown total."""
    display = _display.get()
    if display and not display.disable:
        task = display.add_task(description, total=total)
        try:
            yield lambda amount: display.advance(task, amount)
        finally:
            display.remove_task(task)
        return

    started = last_line = time.monotonic()
    done = 0.0

    def advance(amount: float) -> None:
        nonlocal done, last_line
        done += amount
        now = time.monotonic()
        if now - last_line >= SECONDS_BETWEEN_LINES and total and done < total:
            last_line = now
            left = timedelta(seconds=round((now - started) * (total - done) / done))
            say(f"{description}: {done / total:.0%}, {left} left")

    yield advance
