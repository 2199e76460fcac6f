"""An option is declared once. Its help, its Python signature and its checks follow from that."""

import inspect
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from inspect import Parameter
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, Field, ValidationError

from toolkit.errors import InputError

GROUPS = ("Main options", "Data and split", "Sweep", "Models", "Training", "Report", "Hardware")
MAIN, DATA, SWEEP, MODELS, TRAINING, REPORT, HARDWARE = GROUPS

Function = TypeVar("Function", bound=Callable[..., Any])
Options = TypeVar("Options", bound=BaseModel)


@dataclass(frozen=True)
class Option:
    metavar: str
    help: str
    group: str = MAIN
    # A table is a file or a DataFrame. A model is a folder, or else a name on the hub.
    path: Literal["table", "model", "file"] | None = None
    argument: bool = False  # on the command line it has no name
    flag: str | None = None  # its name there, if that is a keyword in Python


def option(
    default: Any, metavar: str, help: str, group: str = MAIN, path: Any = None, **bounds: Any
) -> Any:
    """A field of a model of options."""
    extra = {"metavar": metavar, "help": help, "group": group, "path": path}
    return Field(default, json_schema_extra=extra, **bounds)


def options_of(model: type[BaseModel]) -> dict[str, Option]:
    extras: dict[str, Any] = {name: f.json_schema_extra for name, f in model.model_fields.items()}
    return {name: Option(**extra) for name, extra in extras.items() if extra}


# For each function behind a command: its description, and its parameters by group.
DECLARED: dict[Callable[..., Any], tuple[str, list[tuple[Parameter, Option]]]] = {}


def takes(model: type[BaseModel] = BaseModel, *only: str) -> Callable[[Function], Function]:
    """Spell out a function's `**options` as the model's fields, and document every parameter."""

    def declare(function: Function) -> Function:
        signature, declared = inspect.signature(function), {}
        for name, option in options_of(model).items() if model is not BaseModel else ():
            if only and name not in only:
                continue
            field = model.model_fields[name]
            if field.default is not None and "Default" not in option.help:
                option = replace(option, help=f"{option.help} Default: {field.default}.")
            kind = _shown(field.annotation, option)
            parameter = Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=kind)
            declared[name] = parameter, option
        own = {
            name: (parameter.replace(annotation=_shown(kind, option)), option)
            for name, parameter in signature.parameters.items()
            if parameter.kind != Parameter.VAR_KEYWORD
            for kind, option in [get_args(parameter.annotation)]
        }
        ordered = sorted(
            (declared | own).values(),
            key=lambda p: (
                p[0].kind,
                p[0].kind == Parameter.KEYWORD_ONLY and GROUPS.index(p[1].group),
            ),
        )
        DECLARED[function] = (description := inspect.getdoc(function) or ""), ordered
        function.__signature__ = signature.replace(parameters=[p for p, _ in ordered])  # type: ignore[attr-defined]
        lines = (f"{p.name}: {option.help}" for p, option in ordered)
        wrapped = (textwrap.fill(line, 88, subsequent_indent="    ") for line in lines)
        function.__doc__ = f"{description}\n\nArgs:\n" + textwrap.indent("\n".join(wrapped), "    ")
        return function

    return declare


def _shown(kind: Any, option: Option) -> str:
    """The type that a caller may give, without its validators."""
    if option.path:
        return "str | Path | DataFrame | Sequence" if option.path == "table" else "str | Path"
    origin, parts = get_origin(kind), [part for part in get_args(kind) if part is not type(None)]
    if origin is Annotated:
        return _shown(parts[0], option)
    if origin is Literal:
        return " | ".join(map(repr, parts))
    inner = " | ".join(_shown(part, option) for part in parts)
    if origin is list:
        return f"list[{inner}]"
    return inner or str(getattr(kind, "__forward_arg__", None) or kind.__name__)


def checked(
    model: type[Options], settings: Mapping[str, Any], options: Mapping[str, Any], file: object = ""
) -> Options:
    """The settings from that file, under those options that are not None."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return model(**{**settings, **given})
    except ValidationError as error:
        problem = error.errors()[0]
        if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
            raise cause from None
        name = ".".join(step for step in problem["loc"] if isinstance(step, str))
        if problem["type"] == "extra_forbidden":
            for step in problem["loc"][:-1:2]:  # into a table of tables, such as the variants
                model = get_args(model.model_fields[str(step)].annotation)[1]
            known = ", ".join(
                field for field in model.model_fields if field not in ("origin", "estimators")
            )
            source = "The call" if name in given else file
            raise InputError(f"{source} sets {name!r}, but the choice is {known}.") from None
        if problem["type"] == "missing":
            raise InputError(f"{file} lacks {name}. Add it.") from None
        reason = str(cause).capitalize() if cause else problem["msg"]
        where = f"--{name.replace('_', '-')}" if name in given else f"{name} in {file}"
        raise InputError(f"{where} cannot be {problem['input']!r}. {reason}.") from None
