"""A run's result on standard output, from the answer to the next command."""

from collections.abc import Sequence
from pathlib import Path

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Column, Table

from toolkit.report import document, tables
from toolkit.report.next_step import next_command
from toolkit.report.numbers import plain
from toolkit.report.sentences import Sentences
from toolkit.system import printable

_GAP = 2  # between columns


def plain_console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def print_table(console: Console, content: document.Table) -> None:
    """Cells break between their words, and within one only where nothing else would fit."""
    cells = [content.header, *([*map(plain, row)] for row in content.rows)]
    by_column = list(zip(*cells, strict=True))
    widths = [max(map(cell_len, column)) for column in by_column]
    by_word = [max(map(cell_len, " ".join(column).split()), default=0) for column in by_column]
    # rich would narrow the widest column first, whatever its words, or else crop the last.
    for _ in range(sum(widths) + _GAP * len(widths) - console.width):
        spare = [width - word for width, word in zip(widths, by_word, strict=True)]
        chosen = spare if max(spare) > 0 else widths
        widths[chosen.index(max(chosen))] -= 1
    columns = (
        Column(name, justify="right", overflow="fold", width=max(1, width))
        for name, width in zip(content.header, widths, strict=True)
    )
    table = Table(*columns, box=box.SIMPLE_HEAD, padding=(0, 0, 0, _GAP - 1), show_edge=False)
    for row in cells[1:]:
        table.add_row(*row)
    console.print("", table, "")


def print_result(say: Sentences, reports: Sequence[Path]) -> None:
    console, found, words = plain_console(), say.findings, say.words

    def paragraph(lines: Sequence[str]) -> None:
        for line in [*lines, ""] if lines else []:
            console.print(plain(line, 2000), soft_wrap=True)

    paragraph([*say.answer(), say.sureness()] if found.curves else [])
    paragraph(say.warnings())
    for metric in found.metrics[: 1 + found.multilabel]:
        console.print(words("title.scores", metric=words(f"word.{metric}")))
        for scores in tables.scores(found.curves_in(metric), words):
            print_table(console, scores)
    paragraph([*say.details(), *say.notes()])
    for path in reports:
        console.print(words("word.report", path=printable(str(path))), soft_wrap=True)
    if command := next_command(found):
        console.print(f"{words('word.next')}\n  {printable(command)}", soft_wrap=True)
