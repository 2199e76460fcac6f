"""Which column holds the texts, and which the labels."""

from collections.abc import Mapping, Sequence

from toolkit.data.cells import Row, is_code, is_customary, text_key
from toolkit.data.table import Table
from toolkit.errors import InputError
from toolkit.words import note

Wanted = Mapping[str, str | None]  # "text" and perhaps other roles, each with a name or None


def choose_columns(
    table: Table, sample: Sequence[Row], wanted: Wanted, usual: Wanted | None = None
) -> dict[str, int]:
    """The place of each role's column: the one wanted, the usual one, or the only one that fits."""
    names = [name or str(place) for place, name in enumerate(table.header, 1)]
    places = {}
    for role, name in wanted.items():
        found = _named(names, name) if name else _named(names, (usual or {}).get(role) or role)
        found = found or ([] if name else _named(names, role))
        if name and not found and name.isdecimal() and 0 < int(name) <= len(names):
            found = [int(name) - 1]
        if len(found) > 1 or (name and not found):
            raise InputError(
                f"There is {'more than one' if found else 'no'} column {name or role!r} in "
                f"{table.name}, which has {_listed(names)}. Choose with --{role}-column, "
                "by name or by position from 1."
            )
        if found:
            places[role] = found[0]
    if len(set(places.values())) < len(places):
        raise InputError("Two of the column options name the same column. Change one.")

    for role in [role for role in wanted if role not in places]:
        free = [place for place in range(len(names)) if place not in places.values()]
        columns = {place: _values(sample, place) for place in free}
        free = [place for place in free if columns[place] or not sample]
        fitting = [place for place in free if _fits(columns[place], role)]
        customary = [place for place in free if is_customary(names[place], role)]
        options = [place for place in fitting if place in customary] or fitting or customary
        if not options and len(free) == 1 and (role == "text" or len(names) == 2):
            options = free
        if len(options) != 1:
            raise _undecided(table, role, [names[p] for p in options or free], sample, names)
        places[role] = options[0]
        if len(names) > 1:
            table.notes.append(note(f"{role}_column", name=names[places[role]]))
    return places


def _named(names: Sequence[str], wanted: str) -> list[int]:
    return [place for place, name in enumerate(names) if name == wanted] or [
        place for place, name in enumerate(names) if text_key(name) == text_key(wanted)
    ]


def _values(sample: Sequence[Row], place: int) -> list[str]:
    cells = (cells[place] for _, cells in sample if cells[place] is not None)
    return [text for text in (str(cell).strip() for cell in cells) if text]


def _fits(values: Sequence[str], role: str) -> bool:
    distinct = set(values)
    if role == "label":
        return 2 <= len(distinct) <= max(2, len(values) / 2) and len(distinct) < len(values)
    prose = [text for text in distinct if not is_code(text)]
    return (
        2 * len(prose) > len(values) or 2 * sum(" " in text for text in prose) > len(distinct) > 50
    )


def _undecided(
    table: Table, role: str, options: list[str], sample: Sequence[Row], names: list[str]
) -> InputError:
    if not options:
        return InputError(
            f"{table.name} has no column left for the {role}; it has {_listed(names)}. "
            "Separate text and label by a comma, tab, semicolon or bar."
        )
    examples = (_values(sample[:50], names.index(name))[:1] for name in options)
    shown = ", ".join(
        f"{name[:40]!r}" + "".join(f" (such as {text[:20]!r})" for text in example)
        for name, example in zip(options[:20], examples, strict=False)
    )
    return InputError(
        f"The {role} column of {table.name} could be {shown}. Choose with --{role}-column."
    )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:20])
