"""Sources that name their own columns: JSON, JSON Lines, Parquet and a folder for each class."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from toolkit.data import limits
from toolkit.data.cells import Names, Row, is_customary, names_in
from toolkit.data.corpus import reading
from toolkit.data.delimited import encoding_of, lines_of
from toolkit.data.files import File
from toolkit.errors import InputError
from toolkit.system import from_system
from toolkit.words import Note, note

Records = tuple[list[str], Iterable[Row]]
_ROW_LISTS = {"data", "items", "rows", "records", "results", "documents"}


def read_json(file: File, wanted: Sequence[Names]) -> Records:
    """One document or one to a line, whatever the file is called."""
    if file.suffix in (".jsonl", ".ndjson"):
        return _from_items(lambda: _json_lines(file), file.name)
    content = file.start(limits.MOST_BYTES + 1)
    if len(content) > limits.MOST_BYTES:
        raise InputError(f"{file.name} is too large for one JSON document. Save it as JSON Lines.")
    try:
        document = json.loads(content.decode(encoding_of(content, file.name)), strict=False)
    except (ValueError, RecursionError) as error:
        if getattr(error, "msg", "") == "Extra data":
            return _from_items(lambda: _json_lines(file), file.name)
        raise InputError(f"{file.name} is not valid JSON ({error}). Correct that.") from error
    items = [document] if _is_one_row(document, wanted) else _items_of(document, file.name)
    return _from_items(lambda: enumerate(items, 1), file.name)


def _json_lines(file: File) -> Iterator[tuple[int, Any]]:
    for number, line in enumerate(lines_of(file), 1):
        try:
            if line.strip():
                yield number, json.loads(line, strict=False)
        except (ValueError, RecursionError) as error:
            raise InputError(f"Line {number} of {file.name} is not JSON. Correct it.") from error


def _is_one_row(document: Any, wanted: Sequence[Names]) -> bool:
    """An object with a text of its own, whose lists are then fields and not the rows."""
    if len(wanted) > 1 or not isinstance(document, dict):
        return False
    texts = [name for name, value in document.items() if isinstance(value, str)]
    if {*names_in(wanted[0]), "text"}.intersection(texts):
        return True
    # An API's answer has a title or a message too.
    return any(is_customary(name, "text") for name in texts) and _ROW_LISTS.isdisjoint(document)


def _items_of(document: Any, name: str) -> list[Any]:
    """The rows, from a list of them or from the other shapes that pandas and APIs write."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        return [dict(zip(document["columns"], row, strict=False)) for row in document["data"]]
    lists = {k: v for k, v in document.items() if isinstance(v, list) and v and type(v[0]) is dict}
    if len(lists) > 1:
        raise InputError(f"{name} has the lists {', '.join(lists)}. Save one of them by itself.")
    if lists:
        return next(iter(lists.values()))
    if all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise InputError(f"The lists in {name} differ in length. Save a list of rows.")
        return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    if not all(isinstance(value, dict) for value in values):
        return [document]
    keys = dict.fromkeys(key for column in values for key in column)
    # Rows by their index, and not columns by their name. Columns have their keys in common.
    if len(values) > len(values[0]) or len(keys) * len(values) > 10 * sum(map(len, values)):
        return values
    return [{field: column.get(key) for field, column in document.items()} for key in keys]


def _from_items(items: Callable[[], Iterable[tuple[int, Any]]], name: str) -> Records:
    def fields(item: Any) -> dict[str, Any]:
        if isinstance(item, list):
            return {str(place): value for place, value in enumerate(item, 1)}
        return item if isinstance(item, dict) else {"text": item}

    # A pass of its own, since the last record may bring a field that no other has.
    header: dict[str, None] = {}
    for _, item in items():
        header |= dict.fromkeys(fields(item))
        if len(header) > limits.MOST_COLUMNS:
            raise InputError(f"{name} has over {limits.MOST_COLUMNS:,} fields. Save fewer.")
    return list(header), ((n, list(map(fields(item).get, header))) for n, item in items())


def read_parquet(file: File) -> Records:
    import pyarrow
    from pyarrow import parquet

    def damaged(error: Exception) -> InputError:
        return InputError(f"{file.name} does not open as Parquet ({error}). Save it again.")

    try:
        stored = parquet.ParquetFile(file.content)
    except (pyarrow.ArrowException, OSError) as error:
        raise damaged(error) from error

    def cells(column: Any) -> list[Any]:
        if pyarrow.types.is_binary(column.type) or pyarrow.types.is_large_binary(column.type):
            with suppress(pyarrow.ArrowInvalid):  # some databases store their text as bytes
                column = column.cast(pyarrow.large_string())
        return list(column.to_pylist())

    def rows() -> Iterator[list[Any]]:
        try:
            # In small batches: a few stored bytes can stand for a long text many times over.
            for batch in stored.iter_batches(batch_size=256):
                yield from map(list, zip(*map(cells, batch.columns), strict=True))
        except (pyarrow.ArrowException, OSError) as error:
            raise damaged(error) from error

    return stored.schema_arrow.names, enumerate(rows(), 1)


def read_class_folders(folder: Path, notes: list[Note]) -> Records:
    """Each .txt file is a text, and the folder that it lies under is its label."""
    inside = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    visible = sorted(path for path in inside if not any(p.startswith(".") for p in path.parts))
    texts = [path for path in visible if path.suffix.lower() in (".txt", "") and path.parent.name]
    if not texts:
        raise InputError(f"{folder} has no folders of .txt files. Name a file, or such a folder.")
    if len(visible) > len(texts):
        notes.append(note("other_files", count=len(visible) - len(texts)))

    def row(path: Path) -> list[Any]:
        with reading(folder / path), (folder / path).open("rb") as file:
            content = file.read(4 * limits.LONGEST_TEXT + 1)
        if len(content) > 4 * limits.LONGEST_TEXT:
            raise limits.too_long(str(folder / path))
        text = content.decode(encoding_of(content, str(folder / path)))
        return [from_system(path.as_posix()), text.strip(), from_system(path.parts[0])]

    return ["file", "text", "label"], enumerate(map(row, texts), 1)
