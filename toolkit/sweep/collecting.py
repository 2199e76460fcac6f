"""Saving each cell as it finishes, and showing the progress."""

import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta

import pandas as pd

from toolkit import progress
from toolkit.sweep.folder import Cell, Outcome, RunFolder
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.record import MethodRecord

_SECONDS_BETWEEN_REPORTS = 30


def collect(
    outcomes: Iterable[tuple[Cell, Outcome | Exception]],
    waiting: Sequence[Cell],
    records: Mapping[str, MethodRecord],
    inputs: Inputs,
    run: RunFolder,
    report: Callable[[], object],
) -> None:
    left, started = list(waiting), time.monotonic()
    busy = 0.0  # the seconds that this call's cells took, together
    report()
    reported, stale = time.monotonic(), False
    try:
        for cell, outcome in outcomes:
            left.remove(cell)
            model, stale = records[cell.method].model, True
            done = len(waiting) - len(left)
            title = f"[{done}/{len(waiting)}] {model}, size {cell.size}, seed {cell.seed}"
            if isinstance(outcome, Exception):
                error = f"{type(outcome).__name__}: {outcome}".partition("\n")[0]
                run.save_failure(cell, error, "".join(traceback.format_exception(outcome)))
                progress.warn(f"{title} failed. {error}")
                continue
            run.save_cell(cell, model, outcome, inputs.fold_of(cell.seed).split.test)
            run.save_table("results", results := run.results)
            result = outcome.result
            busy += result["seconds"]
            at_once = max(1.0, busy / (time.monotonic() - started))
            progress.say(
                f"{title}: macro-F1 {result['macro_f1']:.1%}, accuracy {result['accuracy']:.1%}, "
                f"{result['seconds']:.1f} s{_time_left(results, left, at_once)}"
            )
            # A report takes longer than a small cell, so it waits for a whole curve or a while.
            curve_done = not any((c.method, c.seed) == (cell.method, cell.seed) for c in left)
            wait = _SECONDS_BETWEEN_REPORTS / (10 if curve_done and cell.seed == 0 else 1)
            if time.monotonic() - reported > wait:
                report()
                reported, stale = time.monotonic(), False
    finally:
        if stale:
            report()


def _time_left(results: pd.DataFrame, waiting: Sequence[Cell], at_once: float) -> str:
    """Judged by each cell's own size where that has run. Silent until every method has."""
    by_method = results.groupby("method")["seconds"].max().to_dict()
    by_size = results.groupby(["method", "size"], sort=False)["seconds"].mean().to_dict()
    if not waiting or any(cell.method not in by_method for cell in waiting):
        return ""
    seconds = sum(by_size.get((cell.method, cell.size), by_method[cell.method]) for cell in waiting)
    return f"; about {timedelta(seconds=round(seconds / at_once))} left"
