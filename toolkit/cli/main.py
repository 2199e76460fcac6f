"""The `toolkit` program and its exit codes."""

import io
import sys
import warnings

import typer

from toolkit.cli.pretrain import pretrain
from toolkit.cli.recipe import recipe
from toolkit.errors import InputError

app = typer.Typer(
    help="How many labelled examples per class do you need, and with which model?",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
app.command()(recipe)
app.command()(pretrain)


def main() -> None:
    # fastai's import trips this, and users can do nothing about it.
    warnings.filterwarnings("ignore", "`torch.jit.script` is deprecated")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a finished run never fails on a label
    try:
        app(prog_name="toolkit")
    except (InputError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
