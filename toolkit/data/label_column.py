"""A column of labels as classes: what the whole column shows about each of its cells."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from toolkit.data.cells import is_number, text_key
from toolkit.data.label_cells import NO_CLASS, Label
from toolkit.data.labels import looks_multilabel
from toolkit.errors import InputError
from toolkit.runtime.decisions import SEPARATOR
from toolkit.words import Note, note

_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u2060\ufeff"))
_OTHER_SEPARATORS = "|#;"
_DECIMAL_COMMA = re.compile(r"\d+,(0|5|25|75)")  # as in a rating of 3,5
_NEVER_A_CLASS = {
    "unlabeled",
    "unlabelled",
    "nan",
    "null",
    "todo",
    "tbd",
    "\\n",
    "[null]",
    "(null)",
    "<na>",
}
_PERHAPS_A_CLASS = {"미분류", "미정", "n/a", "uncategorized", "uncategorised", "unclassified"}
_MOST_FRACTIONAL_CLASSES = 11  # ratings in half stars, from 0 to 5


@dataclass(frozen=True)
class LabelOptions:
    labels: str = "auto"
    label_separator: str | None = None
    placeholders: str = "auto"


def as_classes(
    cells: pd.Series, options: LabelOptions, notes: list[Note], in_sheets: Collection[int] = ()
) -> tuple[pd.Series, bool]:
    """Each row's labels between commas, or "" for none; and whether the task is multi-label.

    `in_sheets` names the rows that come from a sheet of ours.
    """
    cells = _without_placeholders(_from_vectors(cells), options.placeholders, notes)
    written = cells[[isinstance(cell, str) and cell != "" for cell in cells]]
    given = options.label_separator
    separators = [given] if given else _separators_in(written, in_sheets, options.labels, notes)
    lists = {cell: _parts(cell, separators) for cell in dict.fromkeys(cells)}
    several = any(len(set(names)) > 1 for names in lists.values())
    multilabel = options.labels == "multiple" or (options.labels == "auto" and several)
    if multilabel:
        notes.append(note("multiple_labels"))
        # Within a name, a comma has to look different from those between names.
        lists = {
            k: [n.replace(SEPARATOR, "\N{FULLWIDTH COMMA}") for n in v] for k, v in lists.items()
        }
    joined = {cell: SEPARATOR.join(sorted(names)) for cell, names in lists.items()}
    if options.labels == "auto":
        _refuse_scores(set(joined.values()) - {""})
    return pd.Series([joined[cell] for cell in cells], cells.index, object), multilabel


def _parts(cell: Label, separators: Sequence[str]) -> list[str]:
    if not isinstance(cell, str):
        return list(cell)
    if not separators:
        return [cell] * bool(cell)
    bare = re.sub(r"^\s*\[(.*)\]\s*$", r"\1", cell, flags=re.DOTALL)
    if array := re.fullmatch(r"\s*\{(.*)\}\s*", cell, flags=re.DOTALL):  # PostgreSQL's
        bare = array[1].replace('"', "")
    # Not between brackets, as in "delivery (speed, packaging)".
    parts = re.split(rf"(?:{'|'.join(map(re.escape, separators))})(?![^()]{{0,200}}\))", bare)
    return [part for part in map(str.strip, parts) if part]


def _from_vectors(cells: pd.Series) -> pd.Series:
    """Lists of 0 and 1 that are all equally long have a place for each class."""
    filled = [cell for cell in dict.fromkeys(cells) if cell]
    vectors = all(isinstance(c, tuple) and set(c) <= {"0", "1", "True", "False"} for c in filled)
    if not (vectors and len(set(map(len, filled))) == 1 and len(filled[0]) > 1):
        return cells
    on = {c: tuple(str(n) for n, mark in enumerate(c) if mark in ("1", "True")) for c in filled}
    return pd.Series([cell and (on[cell] or (NO_CLASS,)) for cell in cells], cells.index, object)


def _without_placeholders(cells: pd.Series, choice: str, notes: list[Note]) -> pd.Series:
    keys = {cell: "".join(cell).strip().casefold() for cell in dict.fromkeys(cells)}
    keyed = pd.Series([keys[cell] for cell in cells], cells.index, object)
    if choice == "auto":
        found = _placeholders(keyed)
    else:
        found = {part.strip().casefold() for part in choice.split(",") if choice != "none"}
    if (marked := keyed.isin(found - {""})).any():
        notes.append(
            note("placeholders", labels=list(keyed[marked].unique()), count=int(marked.sum()))
        )
    return cells.mask(marked | (keyed == ""), "")


def _placeholders(keys: pd.Series) -> set[str]:
    names = set(keys) - {""}
    marks = {name for name in names if re.fullmatch(r"[-_?.\u2010-\u2015…\uff1f]+", name)}
    doubtful = names & _PERHAPS_A_CLASS
    if any(not any(map(str.isalnum, name)) for name in names - marks):  # classes such as + and -
        doubtful, marks = doubtful | {mark for mark in marks if "?" in mark and "+" in names}, set()
    for name in sorted(doubtful):
        own, others = keys == name, keys[(keys != name) & (keys != "")]
        # Someone who labels from the top leaves them at the end, unless the file is sorted.
        shuffled = (others != others.shift()).sum() > 2 * others.nunique()
        at_the_end = shuffled and own.iloc[-int(own.sum()) :].all()
        if not (at_the_end or own.mean() > 0.5):
            raise InputError(
                f"The label {name!r} ({own.sum():,} rows) may be a class, or mean that a row has "
                f"no label yet. Add --placeholders none for a class, or --placeholders '{name}'."
            )
    return marks | doubtful | (names & _NEVER_A_CLASS)


def _separators_in(
    labels: pd.Series, in_sheets: Collection[int], mode: str, notes: list[Note]
) -> list[str]:
    """Our sheets use commas, so those can stand beside the separator of the user's own files."""
    if mode == "single" or labels.empty:
        return []
    if mark := next((mark for mark in _OTHER_SEPARATORS if _lists(labels, mark)), None):
        names = pd.Series([name for label in labels.unique() for name in _parts(label, [mark])])
        return [mark, SEPARATOR] if _lists(names, SEPARATOR) else [mark]
    if looks_multilabel(labels.str.strip("[]{} ").str.replace('"', "")):
        listed = [label for label in labels.unique() if SEPARATOR in label]
        if mode == "auto" and all(map(_DECIMAL_COMMA.fullmatch, listed)):
            raise _one_or_several(listed[0])
        return [SEPARATOR]
    if mode == "multiple":
        marks = (mark for mark in SEPARATOR + _OTHER_SEPARATORS if mark in "".join(set(labels)))
        return [next(marks, SEPARATOR)]
    if _lists_in_sheets(labels, in_sheets):
        return [SEPARATOR]
    if _lists(labels, " "):
        notes.append(note("spaced_labels"))
    return []


def _lists(labels: pd.Series, separator: str) -> bool:
    """Whether the parts occur alone or in any order, as those of a name like A#B would not."""
    rows, places = labels.value_counts(), defaultdict[str, set[int]](set)
    parts = {label: _parts(label.casefold(), [separator]) for label in rows.index}
    for names in parts.values():
        for place, name in enumerate(names):
            places[name] |= {place} if names[1:] else {0, 1}
    listed = rows[[len(parts[label]) > 1 for label in rows.index]]
    free = [all(len(places[name]) > 1 for name in parts[label]) for label in listed.index]
    return bool(len(listed) and 2 * listed[free].sum() > listed.sum())


def _lists_in_sheets(labels: pd.Series, in_sheets: Collection[int]) -> bool:
    """The docs ask for commas there, so a single list of known classes is proof enough."""
    own = labels.index.isin(in_sheets)
    if not own.any() or any(SEPARATOR in label for label in set(labels[~own])):
        return False
    alone = {class_key(label) for label in set(labels) if SEPARATOR not in label}
    known = {
        label: [class_key(part) in alone for part in _parts(label, [SEPARATOR])]
        for label in labels.unique()
        if SEPARATOR in label
    }
    if any(map(all, known.values())):
        return True
    if doubtful := next((label for label in known if any(known[label])), None):
        raise _one_or_several(doubtful)
    return False


def _one_or_several(label: str) -> InputError:
    return InputError(
        f"The label {label!r} may be one class, or several with a comma between them. "
        "Add --labels single or --labels multiple."
    )


def _refuse_scores(names: set[str]) -> None:
    many = len(names) > _MOST_FRACTIONAL_CLASSES and all(map(is_number, names))
    if many and (fractions := sorted(name for name in names if not float(name).is_integer())):
        raise InputError(
            f"The labels are {len(names):,} different scores, such as {fractions[0]}, and not "
            "classes. Group them into a few, or add --labels single if each is a class."
        )


def class_key(name: str) -> str:
    """The same in any file, also after a spreadsheet has turned 01 into 1 or 1.0.

    This is for matching files with each other. `class_names` decides which classes are one.
    """
    return re.sub(r"^0*(\d+)(\.0+)?$", r"\1", text_key(name))


def possible_classes(cell: Label) -> set[str]:
    """The keys of what it may name, before the column has shown which separator it uses."""
    return set(map(class_key, _parts(cell, [SEPARATOR, *_OTHER_SEPARATORS]))) - {""}


def class_names(spellings: Iterable[str]) -> dict[str, str]:
    """Spellings that differ in outer spaces, case or composition take the first one's name.

    Beside any integer, 1.0 is 1.
    """
    names = {
        spelling: unicodedata.normalize("NFC", spelling).translate(_INVISIBLE).strip() or spelling
        for spelling in dict.fromkeys(spellings)
    }
    if any(re.fullmatch(r"-?\d+", name) for name in names.values()):
        names = {old: re.sub(r"^(-?\d+)\.0+$", r"\1", name) for old, name in names.items()}
    first: dict[str, str] = {}
    return {old: first.setdefault(name.casefold(), name) for old, name in names.items()}
