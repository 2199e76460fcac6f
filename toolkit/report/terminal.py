"""A run's result on standard output."""

from rich import box
from rich.console import Console
from rich.table import Column, Table

from toolkit.report.summary import Summary
from toolkit.sweep.folder import Run


def print_result(run: Run) -> None:
    summary = Summary.of(run)
    scores = summary.scores
    columns = (Column(name, justify="right", overflow="fold") for name in scores.header)
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in scores.rows:
        table.add_row(*row)

    console = Console(markup=False, highlight=False, emoji=False)
    console.print(f"\nTest {summary.metric_name} in percent, mean ± standard deviation over seeds")
    console.print(table)
    for line in [*summary.warnings, *summary.notes, *summary.verdicts, f"Report: {run.report}"]:
        console.print(line, soft_wrap=True)
