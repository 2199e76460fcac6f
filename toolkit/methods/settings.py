"""A method's settings, with the changes that a recipe's variant makes."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from toolkit.errors import InputError

Settings = TypeVar("Settings")


def configured(defaults: Settings, changes: Mapping[str, Any]) -> Settings:
    """`defaults` is a dataclass, perhaps of dataclasses."""
    if not changes:
        return defaults
    merged = _merged(asdict(defaults), changes, "settings")  # type: ignore[call-overload]
    try:
        return TypeAdapter(type(defaults)).validate_python(merged)
    except ValidationError as error:
        problem = error.errors()[0]
        name = ".".join(map(str, ["settings", *problem["loc"]]))
        raise InputError(f"{name} cannot be {problem['input']!r}. {problem['msg']}.") from None


def _merged(values: dict[str, Any], changes: Mapping[str, Any], path: str) -> dict[str, Any]:
    for name, value in changes.items():
        if name not in values:
            fix = f"Choose from {', '.join(values)}" if values else "This method has no settings"
            raise InputError(f"There is no {path}.{name}. {fix}.")
        least = int(name.endswith(("batch_size", "enough_rows")))  # these are divided by
        if isinstance(value, int | float) and value < least:
            raise InputError(f"{path}.{name} cannot be {value}. Give a number from {least}.")
        nested = isinstance(value, Mapping) and isinstance(values[name], dict)
        values[name] = _merged(values[name], value, f"{path}.{name}") if nested else value
    return values


def changed(defaults: Any, settings: Any) -> dict[str, Any]:
    """The values of a dataclass that differ from the defaults, by dotted names."""
    usual, own = (flattened(to_jsonable_python(one)) for one in (defaults, settings))
    return {name: value for name, value in own.items() if value != usual[name]}


def flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in values.items():
        inner = flattened(value) if isinstance(value, Mapping) else {"": value}
        flat |= {f"{name}.{key}".rstrip("."): leaf for key, leaf in inner.items()}
    return flat
