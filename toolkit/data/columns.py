"""Which columns hold the texts, and which the labels."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from toolkit.data import limits
from toolkit.data.added_columns import BEFORE, PREDICTED, SHEET_COLUMNS
from toolkit.data.cells import (
    Names,
    Row,
    distinct_names,
    hint_for,
    is_code,
    is_customary,
    names_in,
    text_key,
)
from toolkit.data.label_cells import NO_CLASS, flagged, is_flag, is_flags, label_in
from toolkit.data.table import Table
from toolkit.errors import InputError
from toolkit.words import note

Wanted = Mapping[str, Names]  # "text" and perhaps other roles, each with its names or None
_EXPORT_COLUMNS = {  # those of Label Studio
    *("annotator", "annotation_id", "lead_time", "created_at", "updated_at"),
    *("predictions", "drafts", "file_upload"),
}
# These hold no labels, unless the user says so.
_REMARKS = {"memo", "note", "notes", "remark", "remarks", "comment", "comments", "메모", "비고"}
_TITLES = {"title", "제목"}
_DEEPEST, _ROWS_SEARCHED = 4, 200


class NoColumn(InputError):
    """No column of the table looks as if it had the role."""


@dataclass(frozen=True)
class Column:
    name: str
    place: int
    path: tuple[str, ...] = ()  # into the cell

    @property
    def last_name(self) -> str:
        return self.path[-1] if self.path else self.name

    def of(self, cells: Sequence[Any]) -> Any:
        cell = cells[self.place]
        for step in self.path:
            cell = _inside(cell, step)
        return cell


def _inside(cell: Any, step: str) -> Any:
    if isinstance(cell, Mapping):
        if "result" in cell and step not in cell:  # Label Studio's answer to one question
            results = [r for r in cell["result"] or () if isinstance(r, Mapping)]
            return {**cell, "result": [one for one in results if one.get("from_name") == step]}
        return cell.get(step)
    if not isinstance(cell, list):
        return None
    if step.isdecimal():
        return cell[int(step)] if int(step) < len(cell) else None
    return [found for item in cell if isinstance(item, Mapping) and (found := _inside(item, step))]


def choose_columns(
    table: Table,
    sample: Sequence[Row],
    wanted: Wanted,
    usual: Wanted | None = None,
    *,
    optional_label: bool = False,
    classes: Collection[str] = (),
) -> dict[str, list[Column]]:
    """For each role: the columns wanted, the usual ones, or the only one that fits.

    `usual` has the names in other files, and `classes` the keys of their labels.
    """
    usual = usual or {}
    columns, chosen = _columns_of(table, sample), dict[str, list[Column]]()
    for role, given in wanted.items():
        # Label Studio gives the labels a name of its own, whatever the user's column was called.
        lenient = role == "label" and (optional_label or _is_export(table))
        # Reviewed predictions are added to files whose labels have the usual name.
        # An audit has one column for labels that had a column each.
        renamed = lenient and (
            _is_export(table) or names_in(given) == [PREDICTED[0]] or BEFORE in table.header
        )
        # In a sheet made from a file with no header, the numbers are the columns' names.
        theirs = usual.get(role)
        if not (is_sheet(table) and {*names_in(theirs)} <= {*table.header}):
            theirs = hint_for(None, theirs)
        defaults = [theirs, role, *["annotations"] * (role == "label")]
        for names in [given, *defaults[1:] * renamed] if given else defaults:
            strict = bool(given) and not lenient
            if found := _find(table, columns, sample, role, names, strict=strict):
                chosen[role] = found
                break
    if "label" in wanted and "label" not in chosen and wanted["label"] and not optional_label:
        _find(table, columns, sample, "label", wanted["label"], strict=True)
    taken = [column for found in chosen.values() for column in found]
    if len(set(taken)) < len(taken):
        raise InputError("Two of the column options name the same column. Change one.")

    for role in [role for role in wanted if role not in chosen and not wanted[role]]:
        free = [c for c in columns if c not in taken and not _is_bookkeeping(c, table)]
        optional = optional_label and role == "label"
        free = _perhaps_labels(free, sample, classes) if optional else free
        found = _fitting(table, free, sample, role, usual.get(role), optional=optional)
        if role == "label" and any(_is_predicted(column, table) for column in found):
            if not optional:
                raise NoColumn(
                    f"The column {found[0].name!r} of {table.name} holds a model's predictions. If "
                    f"you have checked them, add --label-column {found[0].name}."
                )
        elif found:
            chosen[role] = found
            taken += found
            if len(columns) > 1:
                table.notes.append(note(f"{role}_column", name=", ".join(c.name for c in found)))
    return chosen


def _is_bookkeeping(column: Column, table: Table) -> bool:
    """Such a column is taken for texts or labels only when the user names it."""
    if column.last_name == "agreement":  # a survey's word too
        return _is_export(table)
    confidence = _is_predicted(column, table) and column.name.endswith(PREDICTED[1])
    return confidence or column.last_name in SHEET_COLUMNS | _EXPORT_COLUMNS


def _is_predicted(column: Column, table: Table) -> bool:
    """`predict` puts a prefix before the columns of an earlier prediction."""
    return re.sub("^(input_)*", "", column.name) in PREDICTED and {*PREDICTED} <= {*table.header}


def is_sheet(table: Table) -> bool:
    """Whether `suggest`, `audit` or Label Studio has laid out its columns."""
    return _is_export(table) or not SHEET_COLUMNS.isdisjoint(table.header)


def _is_export(table: Table) -> bool:
    return not {"annotations", "annotation_id"}.isdisjoint(table.header)


def _columns_of(table: Table, sample: Sequence[Row]) -> list[Column]:
    """An object in a cell stands for a column for each of its fields."""

    def opened(column: Column) -> Iterator[Column]:
        cells = [column.of(cells) for _, cells in sample[:_ROWS_SEARCHED]]
        objects = [cell for cell in cells if cell is not None]
        nested = all(isinstance(cell, Mapping) and not is_flags(cell) for cell in objects)
        keys = dict.fromkeys(key for cell in objects for key in cell) if nested else {}
        if not 0 < len(keys) <= limits.MOST_COLUMNS or "choices" in keys or column.path[_DEEPEST:]:
            yield column
            return
        for key in map(str, keys):
            yield from opened(Column(f"{column.name}.{key}", column.place, (*column.path, key)))

    top = (Column(name or str(place + 1), place) for place, name in enumerate(table.header))
    return [column for one in top for column in (opened(one) if table.typed else [one])]


def present_in(table: Table, sample: Sequence[Row], names: Mapping[str, str]) -> dict[str, str]:
    """Those of another file's columns that this one has too. A position there says nothing here."""
    columns = _columns_of(table, sample)
    return {
        role: name
        for role, name in names.items()
        if _find(table, columns, sample, role, hint_for(None, name), strict=False)
    }


def _find(
    table: Table,
    columns: list[Column],
    sample: Sequence[Row],
    role: str,
    names: Names,
    *,
    strict: bool,
) -> list[Column]:
    def named(name: str) -> list[Column]:
        place = int(name) if name.isdecimal() else 0
        own = [column for column in columns if table.header[column.place]]
        top = [Column(title, place) for place, title in enumerate(distinct_names(table.header))]
        inner = [c for c in own if c.name.startswith(f"{name}.")]
        paths = (
            Column(name, one.place, tuple(name[len(one.name) + 1 :].split(".")))
            for one in top
            if table.typed and name.startswith(f"{one.name}.")
        )
        return (
            [column for column in own if column.name == name]
            or [column for column in own if text_key(column.name) == text_key(name)]
            or [
                column
                for column in inner
                if len(inner) == 1 or is_customary(column.last_name, role)
            ]
            or [column for column in top if inner and column.name == name]
            # Label Studio keeps a task's own columns under `data`, but a new label elsewhere.
            or [c for c in own if c.path and c.last_name == name and not _annotated(table, role)]
            or [column for column in paths if _values(column, sample, role)]
            or [c for c in top if c.place == place - 1 and c.name not in SHEET_COLUMNS]
        )

    listed = names_in(names)
    if len(listed) == 1 and not named(listed[0]):
        listed = [name.strip() for name in listed[0].split(",")]
    found = {name: named(name) for name in listed}
    strict |= role == "text" and any(found.values())  # or a title would stand for the whole text
    for name, matches in found.items():
        if len(matches) > 1 or (strict and not matches):
            raise (InputError if matches else NoColumn)(
                f"There is {'more than one' if matches else 'no'} column {name!r} in {table.name}, "
                f"which has {_listed(columns)}. Choose with --{role}-column, "
                "by name or by position from 1."
            )
    return [matches[0] for matches in found.values()] if all(found.values()) else []


def _annotated(table: Table, role: str) -> bool:
    return role == "label" and "annotations" in table.header


def _perhaps_labels(
    free: list[Column], sample: Sequence[Row], classes: Collection[str]
) -> list[Column]:
    """In a file that may have none, a full column needs a label's name or the known classes."""
    if len(free) == 1 and free[0].name.isdecimal():  # a text and a label, with no header
        return free

    def plausible(column: Column) -> bool:
        values = _values(column, sample, "label")
        if len(values) < len(sample) or is_customary(column.last_name, "label"):
            return text_key(column.last_name) not in _REMARKS
        # Any column of ids or flags could match classes that are numbers.
        known = sum(text_key(value) in classes and not is_code(value) for value in values)
        return 2 * known > len(values)

    return list(filter(plausible, free))


def _likeliest(values: dict[Column, list[str]], role: str, rows: int) -> list[Column]:
    """More than one means that the user has to choose."""
    filled = [column for column in values if values[column] or not rows]
    fitting = [column for column in filled if _fits(values[column], role)]
    customary = [column for column in values if is_customary(column.last_name, role)]
    named = [column for column in customary if column in fitting]
    if role == "label" and not named:
        # The first few labels, or those of a sorted file, do not look like classes yet.
        begun = [column for column in customary if 0 < len(values[column]) < rows]
        return begun or [*fitting, *(c for c in customary if len(set(values[c])) < 2)] or customary
    if role == "text" and len(named) == 1 and text_key(named[0].last_name) in _TITLES:
        title = sum(map(len, values[named[0]]))
        named += [column for column in fitting if sum(map(len, values[column])) > 2 * title]
    return named or fitting or [column for column in customary if column in filled]


def _fitting(
    table: Table,
    free: list[Column],
    sample: Sequence[Row],
    role: str,
    usual: Names,
    *,
    optional: bool,
) -> list[Column]:
    values = {column: _values(column, sample, role) for column in free}
    options = _likeliest(values, role, len(sample))
    free = [column for column in free if values[column] or not sample]
    # Another file's positions settle a doubt, but this one may have its columns in another order.
    placed = [column for column in free if column.name in filter(str.isdecimal, names_in(usual))]
    if placed and set(placed) <= set(options or free):
        return placed
    flags = [column for column in free if role == "label" and all(map(is_flag, values[column]))]
    if len(flags) > 2 and set(options) <= set(flags):
        marked = (flagged({c.name: c.of(cells) for c in flags}) for _, cells in sample)
        if sum(label == (NO_CLASS,) for label in marked) <= len(sample) / 5:
            return flags
    if optional and not options:
        return []
    if not options and len(free) == 1 and (role == "text" or len(table.header) == 2):
        options = free
    if len(options) == 1:
        return options
    error = InputError if options else NoColumn
    if not (options := options or free):
        raise error(
            f"{table.name} has no column left for the {role}; it has "
            f"{_listed(_columns_of(table, sample))}. "
            "Separate text and label by a comma, tab, semicolon or bar."
        )
    shown = ", ".join(
        f"{column.name[:40]!r}"
        + "".join(f" (such as {text[:20]!r})" for text in values[column][:1])
        for column in options[:20]
    )
    raise error(f"The {role} column of {table.name} could be {shown}. Choose with --{role}-column.")


def _values(column: Column, sample: Sequence[Row], role: str) -> list[str]:
    cells = [cell for _, cells in sample if (cell := column.of(cells)) is not None]
    cells = [cell for cell in cells if not (pd.api.types.is_scalar(cell) and pd.isna(cell))]
    if role == "label":
        with suppress(InputError):
            cells = [
                found if isinstance(found, str) else ",".join(found)
                for found in map(label_in, cells)
            ]
    elif any(isinstance(cell, list | dict) for cell in cells):
        return []
    return [text for text in (str(cell).strip() for cell in cells) if text]


def _fits(values: Sequence[str], role: str) -> bool:
    distinct = set(values)
    if role == "label":
        if all(re.match(r"\d{4}[-./]\d\d?[-./]\d", value) for value in distinct):  # dates
            return False
        return 2 <= len(distinct) <= max(2, len(values) / 2) and len(distinct) < len(values)
    prose = [text for text in distinct if not is_code(text)]
    return (
        2 * len(prose) > len(values) or 2 * sum(" " in text for text in prose) > len(distinct) > 50
    )


def _listed(columns: Sequence[Column]) -> str:
    return ", ".join(repr(column.name[:40]) for column in columns[:20])
