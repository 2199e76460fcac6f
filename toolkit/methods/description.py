"""A user's estimator as text, so that a run can tell when it has changed."""

import dis
import inspect
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from types import CodeType
from typing import Any

import joblib
import numpy as np

from toolkit.storage import digest

_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_GROWING = {"append", "extend", "add", "update"}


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
        return f"{value.__qualname__} {digest(*parts, *_relied_on(value, {value}))}"
    if inspect.isclass(value):
        code_parts = list(_own_code(value, set()))
        return f"{value.__qualname__} {digest(*code_parts)}" if code_parts else value.__qualname__
    if hasattr(value, "get_params"):
        return f"{described(type(value))}({described(value.get_params(deep=False))})"
    return repr(value) if isinstance(value, float | np.number) else joblib.hash(value)


def _own_code(value: Any, seen: set[Any]) -> Iterator[Any]:
    """That of a function or class which the user has written, and of all that it relies on."""
    if value in seen or not _is_own(value):
        return
    seen.add(value)
    if inspect.isclass(value):
        methods = (inspect.unwrap(member) for _, member in sorted(vars(value).items()))
        for part in [*filter(inspect.isfunction, methods), *value.__bases__]:
            yield from _own_code(part, seen)
    else:
        yield _instructions(value.__code__)
        yield from _relied_on(value, seen)


def _relied_on(function: Any, seen: set[Any]) -> Iterator[Any]:
    """Its inner code, and the constants, functions and classes that it takes from its module."""
    if not _is_own(function):
        return
    codes = list(_with_inner(function.__code__))
    yield from map(_instructions, codes[1:])
    steps = [step for code in codes for step in dis.get_instructions(code)]
    read, written = (
        {step.argval for step in steps if step.opname == name}
        for name in ("LOAD_GLOBAL", "STORE_GLOBAL")
    )
    # A counter, a log or a cache changes as the estimator runs, and is none of its settings.
    collects = any(_GROWING.intersection(code.co_names) for code in codes)
    for name in sorted((read - written) & function.__globals__.keys()):
        value = function.__globals__[name]
        words = isinstance(value, list | set) and all(isinstance(one, str) for one in value)
        if inspect.isfunction(value) or inspect.isclass(value):
            yield from _own_code(value, seen)
        elif isinstance(value, re.Pattern):
            yield described([value.pattern, value.flags])
        elif isinstance(value, int | float | str | tuple | frozenset) or (words and not collects):
            yield described(value)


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
