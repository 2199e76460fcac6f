"""The `toolkit` program and its exit codes."""

import atexit
import gc
import io
import sys
import warnings
from typing import Annotated

import typer

from toolkit import api
from toolkit.cli import commands
from toolkit.cli.building import add_command
from toolkit.cli.stopping import stopping_on_signals
from toolkit.errors import CellsFailed, InputError
from toolkit.system import printable

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
_FUNCTIONS = {"recipe": "run_recipe", "report": "write_report"}
for name in (
    "suggest",
    "audit",
    "plan",
    "recipe",
    "report",
    "compare",
    "train",
    "predict",
    "export",
    "pretrain",
):
    add_command(app, name, getattr(api, _FUNCTIONS.get(name, name)), getattr(commands, name))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"toolkit {version('toolkit')}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_print_version)
    ] = False,
) -> None:
    """How many labelled examples per class do you need, and with which model?"""


def main() -> None:
    # Python would search torch's and a table's many objects for cycles again and again.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # fastai's import trips this, and users can do nothing about it.
    warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a finished run never fails on a label
    try:
        with stopping_on_signals():
            app(prog_name="toolkit")
    except (InputError, CellsFailed, OSError, FloatingPointError) as error:
        print(f"Error: {printable(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except RuntimeError as error:
        if type(error).__name__ != "OutOfMemoryError":  # torch's, which may not be loaded
            raise
        print("Error: The GPU is out of memory. Free it, or add --device cpu.", file=sys.stderr)
        sys.exit(1)
