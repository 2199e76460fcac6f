"""A method's time on this machine, from a few of its steps. Nothing that they learn is kept."""

from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter
from typing import Any

from toolkit.data.draws import Draws
from toolkit.data.sizes import Size
from toolkit.data.split import Split
from toolkit.methods.protocol import Method
from toolkit.runtime.classifier import Scorer
from toolkit.sweep.cell import TRAINING_ROWS_SCORED, finite_scores, fit_rows
from toolkit.training.dry_run import dry_running

_CHARACTERS_SCORED, _CHARACTERS_READ = 4000, 2000


def preparation_seconds(method: Method, folder: Path) -> float:
    return _dry_run(lambda: method.prepare(folder))[1]


def cell_seconds(
    method: Method,
    split: Split,
    draws: Draws,
    sizes: Sequence[Size],
    *,
    balanced: bool,
    extends: bool,
) -> list[float]:
    """For each size. The method has been prepared. If it `extends` a cell, that has the network."""
    drawn = draws(sizes[-1], 0)
    classifier, whole, step = _dry_run(
        lambda: fit_rows(method, drawn, split.classes, 0, balanced=balanced)
    )
    classes, scored = len(split.classes), len(split.validation) + len(split.test)
    # Besides its steps a cell loads weights, which takes a fixed time, and works through its rows.
    rest = max(0, whole - step * method.steps(len(drawn), classes)) / 2
    text = _seconds_a_text(classifier, drawn["text"].tolist())
    step, text = (0, 0) if extends else (step, text)
    return [
        step * method.steps(rows, classes)
        + rest * (1 + rows / len(drawn))
        + text * (scored + min(rows, TRAINING_ROWS_SCORED))
        for rows in map(draws.rows, sizes)
    ]


def _dry_run(work: Callable[[], Any]) -> tuple[Any, float, float]:
    """Its result, the seconds that it would really take, and those of one step."""
    with dry_running() as dry_run:
        started, result = perf_counter(), work()
        return result, perf_counter() - started + dry_run.skipped_seconds, dry_run.step_seconds


def _seconds_a_text(scorer: Scorer, texts: list[str]) -> float:
    """On copies of a text of the mean length: a small mixed sample would not fill its batches."""
    mean = sum(min(len(text), _CHARACTERS_READ) for text in texts) / len(texts)
    typical = min(texts, key=lambda text: abs(len(text) - mean))
    finite_scores(scorer, [typical])  # the first call sets up kernels
    count, started = 1 + _CHARACTERS_SCORED // max(1, len(typical)), perf_counter()
    finite_scores(scorer, [typical] * count)
    return (perf_counter() - started) / count
