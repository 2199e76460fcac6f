"""The labels in a cell, in the shapes that labelling tools and data frames write."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from toolkit.data.cells import as_text
from toolkit.errors import InputError

Label = str | tuple[str, ...]  # as written, or a list that the cell has spelt out
NO_CLASS = "(none)"  # of a row whose flags are all off

_ON = {"1", "1.0", "true", "yes", "y", "o", "v", "○", "✓", "예", "네", "t", "있음"}
_OFF = {"0", "0.0", "false", "no", "n", "x", "", "아니오", "아니요", "f", "없음"}
# Where Label Studio and doccano keep the names, within a cell.
_HOLDERS = ("result", "value", "choices", "labels", "label", "taxonomy", "rating")
_QUOTED = "'[^']*'" + '|"[^"]*"'
_LONGEST_LITERAL, _DEEPEST = 20_000, 8


def is_flag(value: Any) -> bool:
    return not isinstance(value, list | dict) and as_text(value).strip().lower() in _ON | _OFF


def is_flags(cell: Any) -> bool:
    """An object with a flag for each class."""
    return isinstance(cell, Mapping) and len(cell) > 1 and all(map(is_flag, cell.values()))


def flagged(flags: Mapping[str, Any]) -> Label:
    """The names that are on. A row of empty cells has no label yet."""
    marks = {name: as_text(value).strip().lower() for name, value in flags.items()}
    names = tuple(name for name, mark in marks.items() if mark in _ON)
    return names or ((NO_CLASS,) if any(marks.values()) else "")


def label_in(cell: Any, depth: int = 0) -> Label:
    if isinstance(cell, str):
        cell = cell if depth else _literal(cell)
    if not isinstance(cell, Mapping | list | tuple | set | np.ndarray):
        return as_text(cell)
    if depth > _DEEPEST:
        raise InputError("is nested too deeply")
    if isinstance(cell, Mapping):
        if held := next((key for key in _HOLDERS if key in cell), None):
            if "start" in cell or "start_offset" in cell:
                raise InputError("marks a part of the text, not the whole of it")
            return label_in(cell[held], depth + 1)
        if is_flags(cell):
            return flagged(cell)
        if len(cell) > 1:
            raise InputError(f"has the fields {', '.join(map(str, list(cell)[:9]))}")
        return label_in(list(cell.values()), depth + 1)
    items = list(cell)
    if items and all(isinstance(item, Mapping) and "result" in item for item in items):
        return _agreed(items, depth)
    if len(questions := {i.get("from_name") for i in items if isinstance(i, Mapping)}) > 1:
        choices = [item for item in items if item.get("type") == "choices"]
        if len(questions := {item["from_name"] for item in choices} or questions) > 1:
            raise InputError(f"has the fields {', '.join(sorted(map(str, questions)))}")
        items = choices
    names: list[str] = []
    for item in items:
        if isinstance(item, list | tuple) and item:  # a name with its details, or a taxonomy's path
            if not isinstance(item[0], str):
                raise InputError("marks a part of the text, not the whole of it")
            item = " > ".join(item) if all(isinstance(part, str) for part in item) else item[0]
        found = label_in(item, depth + 1)
        names += [found] if isinstance(found, str) else found
    return tuple(name for name in names if name.strip()) or ""


def _agreed(annotations: Sequence[Mapping[str, Any]], depth: int) -> Label:
    """Of Label Studio's annotations: the ground truth, or else the commonest and latest answer."""
    kept = [one for one in annotations if not one.get("was_cancelled")]
    kept = [one for one in kept if one.get("ground_truth")] or kept
    answers = (label_in(one["result"], depth + 1) for one in reversed(kept))
    votes = Counter(tuple(sorted(answer)) for answer in answers if answer)
    return votes.most_common(1)[0][0] if votes else ""


def _literal(text: str) -> Any:
    """A list or an object that was saved as text, by JSON, Python or NumPy."""
    inner = text.strip()
    if inner[:1] + inner[-1:] not in ("[]", "{}", "()") or len(inner) > _LONGEST_LITERAL:
        return text
    if re.fullmatch(rf"\[\s*(({_QUOTED}|[\d.]+)\s+)+({_QUOTED}|[\d.]+)\s*\]", inner):
        inner = f"[{', '.join(re.findall(_QUOTED + r'|[0-9.]+', inner))}]"
    inner = re.sub(rf"np\.\w+\(({_QUOTED}|[\d.]+)\)", r"\1", inner)
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings(action="ignore"):
                value = parse(inner)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        return value if isinstance(value, list | tuple | set | dict) else text
    return text
