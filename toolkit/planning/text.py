"""A plan for the terminal."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any

import pandas as pd

from toolkit.planning.plan import Plan
from toolkit.report.document import Table
from toolkit.report.numbers import plain
from toolkit.report.terminal import plain_console, print_table
from toolkit.words import Words

_Columns = dict[str, Callable[[Any], str]]


def _time(seconds: float) -> str:
    return str(timedelta(seconds=max(1, round(float(f"{seconds:.2g}")))))


_COUNT, _SHARE = "{:,.0f}".format, "{:.1%}".format
_TABLES: list[_Columns] = [
    {
        "embeddings": _COUNT,
        "layers": _COUNT,
        "head": _COUNT,
    },
    {
        "tokens": _COUNT,
        "cut_off": _SHARE,
        "unknown": _SHARE,
        "loss_to_beat": "{:.2f}".format,
    },
    {
        "rule_of_thumb": "{0[0]:,}\N{EN DASH}{0[1]:,}".format,
        "steps": lambda steps: " / ".join(map(_COUNT, steps)) * any(steps),
        "seconds": _time,
    },
]


def _entry(value: Any, show: Callable[[Any], str]) -> str:
    return "" if pd.isna(value) is True else show(value)


def print_plan(plan: Plan) -> None:
    console, data, say = plain_console(), plan.audit, Words(plan.lang)
    classes = [f"{label} ({count:,})" for label, count in data.classes.items()]
    shown = classes if len(classes) <= 8 else [*classes[:4], "…", *classes[-3:]]
    lines = [
        say("plan.rows" if data.folds == 1 else "plan.rows_of_fold", **data.rows, folds=data.folds),
        say("plan.classes", count=len(classes), gini=data.gini, labels=shown),
        *(
            say(f"plan.{name}", count=getattr(data, name))
            for name in ("duplicates", "conflicts", "overlap")
        ),
        say("plan.lengths", lengths=tuple(data.lengths.values())),
        *plan.notes,
    ]
    for line in lines:
        console.print(plain(line, 2000), soft_wrap=True)
    draws = (
        [say("plan.draw", size=size, rows=count) for size, count in zip(*pair, strict=True)]
        for pair in plan.methods.reindex(columns=["sizes", "rows"]).to_numpy()
    )
    for line in dict.fromkeys(say("plan.sizes", sizes=", ".join(one)) for one in draws):
        console.print(line, soft_wrap=True)
    console.print(say("plan.cells", cells=plan.cells, seeds=plan.seeds), soft_wrap=True)
    for columns in _TABLES:
        known = plan.methods.reindex(columns=["model", *columns])
        known = known.dropna(how="all", subset=list(columns)).astype(object)
        rows = [
            [model, *map(_entry, values, columns.values())] for model, *values in known.to_numpy()
        ]
        if rows:
            print_table(
                console, Table([say("column.model"), *(say(f"plan.{c}") for c in columns)], rows)
            )
    console.print(
        say("plan.time", time=_time(plan.seconds), hardware=plan.hardware), soft_wrap=True
    )
