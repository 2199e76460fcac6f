"""A typer command from the declared parameters of a function."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

import typer
from typer.core import TyperCommand

from toolkit.declaration import DECLARED, GROUPS, MAIN, Option


class GroupedHelp(TyperCommand):
    """typer has groups only in its boxed help, which is slow to load and wraps errors too."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {title: [] for title in ("Arguments", *GROUPS)}
        for parameter in self.get_params(ctx):
            title = getattr(parameter, "rich_help_panel", None) or MAIN
            sections[title].append(parameter.get_help_record(ctx))
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def add_command(
    app: typer.Typer, name: str, function: Callable[..., Any], shell: Callable[..., None]
) -> None:
    """`shell` gets the values as keywords, calls the function and prints its result."""
    description, declared = DECLARED[function]
    parameters = [_for_typer(*pair) for pair in declared]
    shell.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
    shell.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    app.command(name, cls=GroupedHelp, help=description)(shell)


def _for_typer(parameter: Parameter, option: Option) -> Parameter:
    kind: Any = {"int": int, "float": float}.get(parameter.annotation, str)
    info = (typer.Argument if option.argument else typer.Option)(
        ... if parameter.default is Parameter.empty else parameter.default,
        *filter(None, [option.flag]),
        metavar=option.metavar if option.argument else option.metavar.removesuffix("..."),
        help=option.help,
        show_default=False,
        rich_help_panel="Arguments" if option.argument else option.group,
    )
    # A second table must be seen to be refused, and would otherwise replace the first.
    if option.metavar.endswith("...") or (option.path == "table" and not option.argument):
        kind = list[str]
    return Parameter(parameter.name, Parameter.KEYWORD_ONLY, default=info, annotation=kind)
