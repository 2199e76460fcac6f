"""A run's result on standard output, with the answer last."""

from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from toolkit.report import tables
from toolkit.report.numbers import plain
from toolkit.report.sentences import Sentences
from toolkit.system import printable


def print_result(say: Sentences, reports: Sequence[Path]) -> None:
    console, found, words = (
        Console(markup=False, highlight=False, emoji=False),
        say.findings,
        say.words,
    )
    console.print(f"\n{words('title.scores', metric=say.metric)}")
    for scores in tables.scores(found.curves, words):
        columns = (Column(name, justify="right", overflow="fold") for name in scores.header)
        table = Table(*columns, box=box.SIMPLE_HEAD, collapse_padding=True)
        for row in scores.rows:
            table.add_row(*map(plain, row))
        console.print(table)
    answer = [*say.answer(), say.sureness()] if found.curves else []
    for lines in ([*say.notes(), *say.others()], say.warnings(), answer):
        for line in [*lines, ""] if lines else []:
            console.print(plain(line, 2000), soft_wrap=True)
    for path in reports:
        console.print(words("word.report", path=printable(str(path))), soft_wrap=True)
