"""Ctrl-C and SIGTERM, which a container's first process would otherwise ignore."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SECONDS_TO_STOP = 5.0


@contextmanager
def stopping_on_signals() -> Iterator[None]:
    """End with the signal's exit status, even if a library swallows the exception.

    A handler's exception is raised wherever the program happens to be, and fastai has bare
    `except:` clauses. All writes are atomic, so a program that goes on can safely be ended.
    """
    statuses: list[int] = []
    deadline = threading.Timer(SECONDS_TO_STOP, lambda: os._exit(statuses[0]))

    def stop(number: int, _: object) -> None:
        statuses.append(128 + number)
        if len(statuses) == 1:
            deadline.start()
        sys.exit(statuses[0])

    for number in (signal.SIGINT, signal.SIGTERM):
        if signal.getsignal(number) != signal.SIG_IGN:  # as it is for a shell's background jobs
            signal.signal(number, stop)
    try:
        yield
    finally:
        deadline.cancel()
        if statuses:
            sys.exit(statuses[0])
