"""Reading the files of --data, of which only some may have a column of labels."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from toolkit.data.cells import is_customary, names_in
from toolkit.data.columns import NoColumn, Wanted
from toolkit.data.files import File, is_pipe, plain_file
from toolkit.data.label_column import possible_classes
from toolkit.data.reading import Columns, column_names, read_columns
from toolkit.data.table import Source
from toolkit.errors import InputError
from toolkit.words import note

_FEWEST_IDS = 20
_NEARLY_FULL = 0.8


def read_files(sources: Sequence[Source], wanted: Wanted, needs_labels: bool) -> list[Columns]:
    """One file has to have the labels, if any are needed. The others take its columns' names."""
    with ExitStack() as stack:  # a file may be read again, which a pipe does not allow
        kept = [
            stack.enter_context(plain_file(str(one), limited=True)) if is_pipe(one) else one
            for one in sources
        ]
        return _read_files(kept, wanted, needs_labels)


def _read_files(
    sources: Sequence[Source | File], wanted: Wanted, needs_labels: bool
) -> list[Columns]:
    reader = partial(read_columns, wanted=wanted, in_sheets=_names_at_positions(sources, wanted))
    read = dict([_last_with_labels(sources, reader, needs_labels)])
    for number in reversed(range(len(sources))):
        if number not in read:
            usual = {role: one for f in reversed(read.values()) for role, one in f.names.items()}
            classes = set().union(*map(_classes_in, read.values()))
            read[number] = reader(
                sources[number], usual=usual, optional_label=True, classes=classes
            )
    # A sheet has the label columns of the first file, which the later ones may not have shown.
    first = next((read[n].names for n in sorted(read) if "label" in read[n].names), None)
    for number, file in read.items():
        if first and "label" not in file.names and (file.rows["selection"] != "").any():
            read[number] = reader(sources[number], usual=first, optional_label=True)
    if not needs_labels and len(read) == 1:
        _check_being_labelled(read[0])
    elif first is None and not wanted["label"]:
        _check_no_labels(sources, wanted)
    return [_without_foreign_labels(read[number], read.values()) for number in sorted(read)]


def _names_at_positions(sources: Sequence[Source | File], wanted: Wanted) -> Wanted:
    """What the first file calls the columns that the user has given by position."""
    roles = [role for role, names in wanted.items() if any(map(str.isdecimal, names_in(names)))]
    if not roles or not sources[1:]:
        return {}
    names = column_names(sources[0], wanted)
    return {role: names[role] for role in roles if role in names}


def _last_with_labels(
    sources: Sequence[Source | File], reader: Callable[..., Columns], needed: bool
) -> tuple[int, Columns]:
    """The last, as a returned sheet has a label column even where the whole file has none."""
    for number in reversed(range(1, len(sources))):
        with suppress(NoColumn):
            file = reader(sources[number], optional_label=not needed)
            if "label" in file.names and not (_is_guessed(file) and _has_ids(file)):
                return number, file
    return 0, reader(sources[0], optional_label=not needed)


def _check_being_labelled(file: Columns) -> None:
    """A nearly full column with an unusual name is as likely a channel or a region with gaps."""
    if _is_guessed(file) and (share := (file.rows["label"] != "").mean()) > _NEARLY_FULL:
        name = ",".join(file.names["label"])
        raise InputError(
            f"The column {name!r} of {file.source} is filled in {share:.0%} of the rows, so it may "
            "not be the one that you are labelling. If it is, name it with --label-column. "
            "Otherwise add --label-column label, to start a new column."
        )


def _check_no_labels(sources: Sequence[Source | File], wanted: Wanted) -> None:
    """A full column of classes may be the earlier labels, if another file has texts alone."""
    found = []
    for source in sources:
        with suppress(InputError):
            file = read_columns(source, wanted)
            if 1 < file.rows["label"].nunique() <= len(file.rows) / 2:
                found.append(file)
    if 0 < len(found) < len(sources):
        name = ",".join(found[0].names["label"])
        raise InputError(
            f"The column {name!r} of {found[0].source} may hold labels. If it does, name it with "
            "--label-column. Otherwise add --label-column label, to start a new column."
        )


def _is_detected(file: Columns) -> bool:
    """Whether its label column is neither called `label` nor named by the user."""
    return any(stored["key"] == "label_column" for stored in file.notes)


def _is_guessed(file: Columns) -> bool:
    """Whether a column was taken for the labels by its values alone."""
    return _is_detected(file) and not is_customary(file.names["label"][0], "label")


def _has_ids(file: Columns) -> bool:
    return len(file.rows) > _FEWEST_IDS and bool(file.rows["label"].is_unique)


def _classes_in(file: Columns) -> set[str]:
    return set().union(*map(possible_classes, set(file.rows["label"])))


def _without_foreign_labels(file: Columns, files: Iterable[Columns]) -> Columns:
    """A column that shares neither its name nor a class with the other files' is something else."""
    if not _is_detected(file):
        return file
    name, own = file.names["label"], _classes_in(file)
    others = [one for one in files if one.names.get("label", name) != name and not _is_guessed(one)]
    known = set().union(*map(_classes_in, others))
    if not own or not known or own & known:
        return file
    if not _is_guessed(file):
        if len(own) == 1:  # a file for each class
            return file
        raise InputError(
            f"The column {name[0]!r} of {file.source} shares no class with the column "
            f"{others[0].names['label'][0]!r} of {others[0].source}. If both hold labels, give "
            "them the same name. Otherwise name the right one with --label-column."
        )
    return replace(
        file,
        rows=file.rows.assign(label=""),
        names={role: names for role, names in file.names.items() if role != "label"},
        notes=[
            *(n for n in file.notes if n["key"] != "label_column"),
            note("no_labels", name=name[0]),
        ],
        label_types=set(),
    )
