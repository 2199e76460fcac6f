"""The one reader of tables, behind every command."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from toolkit.data import delimited, limits, plain_lines, records
from toolkit.data.cells import Names, Row, as_text, is_code, known_names, names_in, text_key
from toolkit.data.files import STANDARD_INPUT, File, plain_file
from toolkit.data.header import Header, find_header
from toolkit.errors import InputError
from toolkit.system import expanded
from toolkit.words import Note, note

Source: TypeAlias = str | Path | pd.DataFrame
_BLOCK_ROWS, _BLOCK_CHARACTERS = 20_000, 8_000_000
# An object, a list of objects, or a list of strings or of lists of them; but not `["속보"] ...`.
_JSON = re.compile(rb'(\[\s*)?\{\s*"|(\[\s*){1,2}"([^"\\\n]|\\.)*+"\s*(,|\]\s*\Z)')
_HTML = re.compile(rb"<(!doctype|html|head|meta|table|style|\?xml)\b", re.IGNORECASE)
_IN_PROSE = re.compile(r"[,;|] |\d,\d{3}(?!\d)")


@dataclass(frozen=True)
class Table:
    name: str
    header: list[str]
    blocks: Iterator[list[Row]]  # every row is as wide as the header
    notes: list[Note] = field(default_factory=list)  # whole once the blocks are used up
    unit: str = "row"  # what a row's number counts
    typed: bool = True  # or else every cell is text

    def peek(self) -> tuple[list[Row], "Table"]:
        """The first block, and the table with that block still in it."""
        first = next(self.blocks, [])
        return first, replace(self, blocks=chain([first] if first else [], self.blocks))


@contextmanager
def open_table(
    source: Source | File,
    wanted: Sequence[Names],
    *,
    limited: bool = True,
    unlabelled: bool = False,
) -> Iterator[Table]:
    """`wanted` has the name of each column to be read, or None for one that is yet to be found.

    If only one is wanted, or the file may be `unlabelled`, a file with no sign of being a table is
    read as a text a line.
    """
    notes: list[Note] = []
    texts_alone = unlabelled or len(wanted) == 1
    if isinstance(source, pd.DataFrame):
        rows = enumerate(map(list, source.itertuples(index=False, name=None)), 1)
        yield Table("the DataFrame", [str(name) for name in source.columns], _in_blocks(rows))
    elif isinstance(source, File):
        yield _read_file(source, wanted, notes, texts_alone)
    elif str(source) != STANDARD_INPUT and expanded(source).is_dir():
        header, texts = records.read_class_folders(expanded(source), notes)
        yield Table(str(source), header, _in_blocks(texts), notes, "file", typed=False)
    else:
        with plain_file(str(source), limited=limited) as file:
            yield _read_file(file, wanted, notes, texts_alone)


def _read_file(file: File, wanted: Sequence[Names], notes: list[Note], texts_alone: bool) -> Table:
    start = file.start(1 << 16)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        from toolkit.data.workbook import read_sheet

        blocks = _in_blocks(read_sheet(file, wanted, notes))
        found, blocks = _under_header(blocks, wanted, file.name, notes, texts_alone)
        return Table(file.name, found.names, blocks, notes)
    opening = start.removeprefix(b"\xef\xbb\xbf").lstrip()
    if _HTML.match(opening) and file.suffix not in (".txt", ".csv", ".tsv"):
        raise InputError(
            f"{file.name} is an HTML or XML page. Open it in a spreadsheet, and save it as xlsx."
        )
    if start.startswith(b"PAR1"):
        header, rows = records.read_parquet(file)
    elif file.suffix in (".json", ".jsonl", ".ndjson") or _JSON.match(opening):
        header, rows = records.read_json(file, wanted)
    else:
        return _read_text(file, wanted, notes, texts_alone)
    return Table(file.name, header, _in_blocks(rows), notes, "record")


def _read_text(file: File, wanted: Sequence[Names], notes: list[Note], texts_alone: bool) -> Table:
    known = known_names(wanted)
    sample, lines = delimited.peek(delimited.lines_of(file))
    if plain_lines.is_fasttext(sample):
        return Table(
            file.name,
            ["label", "text"],
            _in_blocks(plain_lines.fasttext_rows(lines)),
            notes,
            "line",
        )
    separator = delimited.find_separator(sample, known)
    gap = plain_lines.gap_in(sample) if separator == delimited.NO_SEPARATOR and wanted[1:] else None
    if texts_alone:
        text_name = next(iter(names_in(wanted[0])), "")
        first = next((line for line in sample if line.strip()), "")
        names = [text_key(name).strip('"') for name in first.split(separator)]
        if text_key(first).strip('"') in known:
            separator = delimited.NO_SEPARATOR
        by_position = text_name.isdecimal()
        # A lone 제목 at the top of a list of texts is one of them.
        headed = known.intersection(names) if names[1:] else {"text", text_key(text_name or "text")}
        declared = file.suffix in (".csv", ".tsv") or by_position or headed.intersection(names)
        if not (declared or gap or _is_table(sample, separator, known)):
            texts = ((number, [line.rstrip("\r\n")]) for number, line in enumerate(lines, 1))
            return Table(file.name, ["text"], _in_blocks(texts), notes, "line", typed=False)

    parser = delimited.Parser(separator)
    # In a table of one column, a blank line is a row whose cell is empty.
    parsed = plain_lines.spaced_rows(lines, gap) if gap else parser.rows(lines)
    rows = (row for row in parsed if row[1] or len(wanted) == 1)
    header, blocks = _under_header(_in_blocks(rows), wanted, file.name, notes, texts_alone)

    def mended() -> Iterator[list[Row]]:
        width, rejoined = len(header.names), 0
        for block in blocks:
            block = [row for row in block if row[1] or width == 1]
            if line := delimited.swallowed_line(block, separator):
                if parser.unquoted:
                    raise InputError(
                        f"Line {line} of {file.name} has a stray quote. "
                        'Put the whole text in quotes and double each quote inside it ("").'
                    )
                notes.append(note("paired_quotes", line=line))
            rejoined += delimited.rejoin(block, width, gap or separator, file.name)
            yield [(number, (cells + [""] * width)[:width]) for number, cells in block]
        if count := rejoined + parser.literal_lines:
            notes.append(note("literal_lines", count=count))

    return Table(file.name, header.names, mended(), notes, "line", typed=False)


def _is_table(lines: Sequence[str], separator: str, known: set[str]) -> bool:
    """Whether lines with no familiar header are rows, and not texts that hold a separator."""
    rows = [row for row in delimited.Parser(separator).rows(lines) if "".join(row[1]).strip()]
    width, count = Counter(len(cells) for _, cells in rows).most_common(1)[0] if rows else (0, 0)
    if width == 1 or count <= 0.8 * len(rows):
        return False
    if separator == "\t":
        return True
    if len(rows) == 1 or sum(bool(_IN_PROSE.search(line)) for line in lines) >= count:
        return False
    columns = zip(*(cells for _, cells in rows if len(cells) == width), strict=True)
    coded = any(all(map(is_code, column)) for column in columns)
    return coded or count >= 10 or find_header(rows, known, wary=True).present


def _under_header(
    blocks: Iterator[list[Row]], wanted: Sequence[Names], name: str, notes: list[Note], wary: bool
) -> tuple[Header, Iterator[list[Row]]]:
    first = next(blocks, [])
    grid = [(number, list(map(as_text, cells))) for number, cells in first]
    if not any(cell.strip() for _, cells in grid for cell in cells):
        raise InputError(f"{name} is empty. It needs rows of text.")
    header = find_header(grid, known_names(wanted), wary=wary)
    if len(header.names) > limits.MOST_COLUMNS:
        raise InputError(f"{name} has over {limits.MOST_COLUMNS:,} columns. Save fewer.")
    if header.titles:
        notes.append(note("titles", count=header.titles))
    if not header.certain:
        notes.append(note("header", names=header.names) if header.present else note("no_header"))
    return header, filter(None, chain([first[header.first_row :]], blocks))


def _in_blocks(rows: Iterable[Row]) -> Iterator[list[Row]]:
    block, characters = [], 0
    for row in rows:
        block.append(row)
        characters += sum([len(cell) + 8 if isinstance(cell, str) else 8 for cell in row[1]])
        if len(block) == _BLOCK_ROWS or characters > _BLOCK_CHARACTERS:
            yield block
            block, characters = [], 0
    if block:
        yield block
