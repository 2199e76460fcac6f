"""A user's estimator as text, so that a run can tell when it has changed."""

import dis
import inspect
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from itertools import pairwise
from types import CodeType
from typing import Any

import joblib
import numpy as np

from toolkit.storage import digest

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_GROWING = ("append", "extend", "add", "update")


def described(value: Any) -> Any:
    """Alike in every process, and different where the predictions could differ."""
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, list | tuple | set | frozenset | dict):
        items = value.items() if isinstance(value, dict) else value
        parts = [str(described(item)) for item in items]
        text = ", ".join(parts if isinstance(value, list | tuple) else sorted(parts))
        return text if len(text) <= 80 else digest(text)
    if inspect.isfunction(value):
        held = [cell.cell_contents for cell in value.__closure__ or ()]
        code = value.__code__
        state = [_constants(code), [one for one in held if one is not value], value.__defaults__]
        parts = [code.co_code.hex(), *code.co_names, described(state)]
        return f"{value.__qualname__} {digest(*parts, *_own_code(value))}"
    if inspect.isclass(value):
        code_parts = _own_code(value)
        return f"{value.__qualname__} {digest(*code_parts)}" if code_parts else value.__qualname__
    if hasattr(value, "get_params"):
        return f"{described(type(value))}({described(value.get_params(deep=False))})"
    return repr(value) if isinstance(value, float | np.number) else joblib.hash(value)


def _own_code(start: Any) -> list[Any]:
    """The code and constants that a function or class relies on, as far as the user wrote them."""
    found, constants = [start] * _is_own(start), []
    for value in found:  # it grows as more is reached
        for name, member in _members(value):
            inner = inspect.unwrap(member) if callable(member) else member
            if inspect.isfunction(inner) or inspect.isclass(inner):
                found += [inner] * (inner not in found and _is_own(inner))
            elif _is_constant(member):
                constants.append((name, member))
    codes = [
        code for one in filter(inspect.isfunction, found) for code in _with_inner(one.__code__)
    ]
    changing = {name for code in codes for name in _changed_in(code)}
    return [
        *(_instructions(code) for code in codes if code is not getattr(start, "__code__", None)),
        *(described(value) for name, value in constants if name not in changing),
    ]


def _members(value: Any) -> list[tuple[str, Any]]:
    if inspect.isclass(value):
        own = [pair for pair in sorted(vars(value).items()) if not _is_bookkeeping(*pair)]
        return [*own, *(("", base) for base in value.__bases__)]
    steps = (step for code in _with_inner(value.__code__) for step in dis.get_instructions(code))
    names = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})
    defaults = [*(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()]
    return [
        *((name, value.__globals__[name]) for name in names if name in value.__globals__),
        *(("", one) for one in defaults if not isinstance(one, list | set)),
    ]


def _is_bookkeeping(name: str, member: Any) -> bool:
    """Python and pickle add attributes to a class, such as its line number."""
    return name.startswith("__") and not inspect.isfunction(member)


def _is_constant(value: Any) -> bool:
    if isinstance(value, list | set):  # of words or pairs, as a list of numbers may be a counter
        return all(isinstance(one, str | tuple) and _is_constant(one) for one in value)
    if isinstance(value, tuple | frozenset):
        return all(map(_is_constant, value))
    return isinstance(value, int | float | str | re.Pattern)


def _changed_in(code: CodeType) -> Iterator[str]:
    """A counter or a log changes as the estimator runs, and is none of its settings."""
    for step, following in pairwise(dis.get_instructions(code)):
        if step.opname in ("STORE_GLOBAL", "STORE_ATTR") or following.argval in _GROWING:
            yield str(step.argval)


def _is_own(value: Any) -> bool:
    file = getattr(sys.modules.get(value.__module__), "__file__", None)
    return value.__module__ == "__main__" or bool(file and not file.startswith(_INSTALLED))


def _with_inner(code: CodeType) -> Iterator[CodeType]:
    yield code
    for inner in filter(inspect.iscode, code.co_consts):
        yield from _with_inner(inner)


def _instructions(code: CodeType) -> list[Any]:
    return [code.co_code.hex(), *code.co_names, described(_constants(code))]


def _constants(code: CodeType) -> list[Any]:
    return [one for one in code.co_consts if not inspect.iscode(one)]
