"""What each command shows around the function behind it."""

import os
import shlex
import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

import toolkit
from toolkit import progress
from toolkit.errors import InputError
from toolkit.system import printable
from toolkit.words import Words


def suggest(**options: Any) -> None:
    _with_sheet(toolkit.suggest, options)


def audit(**options: Any) -> None:
    _with_sheet(toolkit.audit, options)


def _with_sheet(function: Callable[..., Any], options: dict[str, Any]) -> None:
    if not options["out"]:
        raise InputError("The rows need a file to go to. Add --out, as in --out round1.xlsx.")
    with progress.showing():
        lines = function(**options).text.splitlines()
    print("\n".join(map(printable, lines)))


def recipe(**options: Any) -> None:
    with progress.showing():
        run = toolkit.run_recipe(**options)
    from toolkit.report.terminal import print_result

    print_result(run.read(), [run.report])


def plan(**options: Any) -> None:
    with progress.showing(bars=False):
        found = toolkit.plan(**options)
    from toolkit.planning.text import print_plan

    print_plan(found)


def report(run: str, format: str, **options: Any) -> None:
    paths = toolkit.write_report(run, format=format, **options)
    from toolkit.report.terminal import print_result

    print_result(toolkit.Run(run).read(**options), paths)


def compare(**options: Any) -> None:
    print("\n".join(map(printable, toolkit.compare(**options).text.splitlines())))


def train(**options: Any) -> None:
    with progress.showing():
        model = toolkit.train(**options)
    from toolkit.shipping.card import measured

    say, folder = Words(model.record.lang), printable(str(model.folder))
    print(f"{measured(model.record)}\n{say('card.saved', folder=folder)}\n{say('word.next')}")
    if model.runs_without_torch:
        print(f"  toolkit export {shlex.quote(folder)} --format wheel --out dist")
    else:
        print(f"  toolkit predict {shlex.quote(folder)} texts.csv")


def predict(source: str | None, out: str | None, **options: Any) -> None:
    piped = source is None and options["text"] is None and not sys.stdin.isatty()
    with progress.showing(bars=False):
        toolkit.predict(source="-" if piped else source, out=out or "-", **options)


def export(**options: Any) -> None:
    print(path := toolkit.export(**options))
    if path.suffix == ".whl":
        name, install = path.name.partition("-")[0], shlex.join(["pip", "install", str(path)])
        print(f"Next: {install}, and then {name}.predict(texts)", file=sys.stderr)


def pretrain(**options: Any) -> None:
    speaks = not int(os.environ.get("RANK", 0))  # under torchrun, the first process does for all
    with progress.showing() if speaks else nullcontext():
        config = toolkit.pretrain(**options)
    if speaks:
        print(
            f"Validation perplexity {config['perplexity']:.1f} over "
            f"{config['shape']['vocabulary']:,} pieces, after {config['tokens_seen']:,} tokens. "
            f"Use it with --lm {options['out']}"
        )
