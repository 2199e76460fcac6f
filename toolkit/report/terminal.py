"""A run's result on standard output, with the answer last."""

from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Column, Table

from toolkit.report import document, tables
from toolkit.report.numbers import plain
from toolkit.report.sentences import Sentences
from toolkit.system import printable


def plain_console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def print_table(console: Console, content: document.Table) -> None:
    columns = [Column(name, justify="right", overflow="fold") for name in content.header]
    # A model's name breaks between its words only.
    columns[0].min_width = max(len(word) for row in content.rows for word in plain(row[0]).split())
    table = Table(*columns, box=box.SIMPLE_HEAD, collapse_padding=True)
    for row in content.rows:
        table.add_row(*map(plain, row))
    console.print(table)


def print_result(say: Sentences, reports: Sequence[Path]) -> None:
    console, found, words = plain_console(), say.findings, say.words
    for metric in found.metrics[: 1 + found.multiple]:
        console.print(f"\n{words('title.scores', metric=words(f'word.{metric}'))}")
        for scores in tables.scores(found.curves_in(metric), words):
            print_table(console, scores)
    answer = [*say.answer(), say.sureness()] if found.curves else []
    for lines in ([*say.notes(), *say.others()], say.warnings(), answer):
        for line in [*lines, ""] if lines else []:
            console.print(plain(line, 2000), soft_wrap=True)
    for path in reports:
        console.print(words("word.report", path=printable(str(path))), soft_wrap=True)
