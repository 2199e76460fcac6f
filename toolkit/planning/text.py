"""A plan for the terminal."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import pandas as pd

from toolkit.planning.plan import Plan
from toolkit.report.document import Table
from toolkit.report.numbers import plain
from toolkit.report.terminal import plain_console, print_table
from toolkit.words import english

_Columns = dict[str, tuple[str, Callable[[Any], str]]]


def _time(seconds: float) -> str:
    return str(timedelta(seconds=max(1, round(float(f"{seconds:.2g}")))))


_COUNT, _SHARE = "{:,.0f}".format, "{:.1%}".format
_TABLES: list[_Columns] = [
    {
        "embeddings": ("Parameters: embeddings", _COUNT),
        "layers": ("Layers", _COUNT),
        "head": ("Head", _COUNT),
    },
    {
        "tokens": ("Tokens a text", _COUNT),
        "cut_off": ("Texts cut off in training", _SHARE),
        "unknown": ("Unknown tokens", _SHARE),
        "loss_to_beat": ("Loss to beat, ln(vocabulary)", "{:.2f}".format),
    },
    {
        "rule_of_thumb": ("Rule of thumb, labels per class", "{0[0]:,} to {0[1]:,}".format),
        "steps": ("Steps a cell", lambda steps: " / ".join(map(_COUNT, steps)) * any(steps)),
        "seconds": ("Time", _time),
    },
]


def _entry(value: Any, show: Callable[[Any], str]) -> str:
    return "" if pd.isna(value) is True else show(value)


def print_plan(plan: Plan) -> None:
    console, data = plain_console(), plan.audit
    classes = [f"{label} ({count:,})" for label, count in data.classes.items()]
    shown = classes if len(classes) <= 8 else [*classes[:4], "…", *classes[-3:]]
    lines = [
        "Rows: " + ", ".join(f"{count:,} {part}" for part, count in data.rows.items()),
        f"Classes: {len(classes):,}, with a Gini of {data.gini:.2f}: {english.listing(shown)}",
        f"Rows that repeat a text: {data.duplicates:,}",
        f"Texts with conflicting labels: {data.conflicts:,}",
        f"Rows left out for overlapping with the scored ones: {data.overlap:,}",
        "Characters: " + ", ".join(f"{name} {count:,}" for name, count in data.lengths.items()),
        *plan.notes,
    ]
    for line in lines:
        console.print(plain(line, 2000), soft_wrap=True)
    for columns in _TABLES:
        known = plan.methods.reindex(columns=["model", *columns])
        known = known.dropna(how="all", subset=list(columns)).astype(object)
        titles, shows = zip(*columns.values(), strict=True)
        rows = [[model, *map(_entry, values, shows)] for model, *values in known.to_numpy()]
        if rows:
            print_table(console, Table(["Model", *titles], rows))
    console.print(
        f"The sweep should take about {_time(plan.seconds)} on {plan.hardware}, a cell at a time "
        "and with nothing cached. The rules of thumb are folklore; the curves will tell.",
        soft_wrap=True,
    )
