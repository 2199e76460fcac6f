"""Delimited text as numbered rows, streamed. No quote can swallow the lines after it."""

import csv
import io
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from charset_normalizer import from_bytes

from toolkit.data import limits
from toolkit.data.cells import Row, text_key
from toolkit.data.files import File
from toolkit.errors import InputError

SEPARATORS = "\t|;,"  # those that are rarest within a text first
NO_SEPARATOR = "\x1f"
_ENCODINGS = ["utf_8", "utf_16", "cp949", "cp1252"]
_SAMPLE_BYTES, _SAMPLE_LINES = 1 << 22, 300
_LONGEST_LINE = 4 * limits.LONGEST_TEXT


def encoding_of(sample: bytes, name: str) -> str:
    # Users' text is often noisy, so no decoding is turned down for looking messy.
    match = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=10).best()
    # Windows-1252 decodes almost any bytes, so it alone has to look like text.
    if (
        match is None
        or "\0" in str(match)[:4]
        or (match.encoding == "cp1252" and match.chaos > 0.3)
    ):
        raise _undecodable(name)
    return "utf_8_sig" if match.encoding == "utf_8" else match.encoding


def lines_of(file: File) -> Iterator[str]:
    """Each line with its line end. A line has to fit in memory, and a file need not."""
    sample = file.start(_SAMPLE_BYTES)
    if len(sample) == _SAMPLE_BYTES:
        # End on a whole character, in UTF-16 too.
        if not (end := max(sample.rfind(b"\n"), sample.rfind(b"\r")) + 1):
            raise limits.too_long(f"line 1 of {file.name}")
        sample = sample[:end] + b"\n" * (end % 2)
    text = io.TextIOWrapper(file.content, encoding_of(sample, file.name), newline="")
    try:
        for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
            if len(line) == _LONGEST_LINE:
                raise limits.too_long(f"line {number:,} of {file.name}")
            yield line.removeprefix("\ufeff")  # where files were joined
    except UnicodeError as error:
        raise _undecodable(file.name) from error
    finally:
        if not text.closed:
            text.detach()


def _undecodable(name: str) -> InputError:
    return InputError(
        f"{name} is not UTF-8, UTF-16, CP949 or Windows-1252 text. Save it as CSV in UTF-8."
    )


def find_separator(lines: Sequence[str], known: set[str]) -> str:
    """The one that shows a header's names, or else cuts the most lines into equally many fields."""

    def evidence(separator: str) -> tuple[bool, float]:
        rows = [cells for _, cells in Parser(separator).rows(lines) if any(cells)]
        named = any(len(known.intersection(map(text_key, row))) > 1 for row in rows[:20])
        width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        return named, round(count / len(rows), 1) if width > 1 else 0

    best = max(SEPARATORS, key=evidence)
    return best if any(evidence(best)) else NO_SEPARATOR


def peek(lines: Iterator[str]) -> tuple[list[str], Iterator[str]]:
    """The first lines, and all of them again."""
    first = list(islice(lines, _SAMPLE_LINES))
    return first, chain(first, lines)


class Parser:
    def __init__(self, separator: str) -> None:
        self.separator = separator
        self.literal_lines = 0
        self.unquoted = False  # a quote was seen that no writer of CSV would have left so

    def rows(self, lines: Iterable[str]) -> Iterator[Row]:
        """A line whose quotes break the rules of CSV is read by itself, with its quotes as text."""
        csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_LINE))
        source, number = iter(lines), 1
        again: deque[str] = deque()
        taken: list[str] = []

        def feed() -> Iterator[str]:
            while (line := again.popleft() if again else next(source, None)) is not None:
                taken.append(line)
                yield line

        while True:
            try:
                for cells in csv.reader(feed(), delimiter=self.separator, strict=True):
                    if len(taken) == 1 and taken[0].count('"') % 2:
                        self.unquoted = True
                    yield number, cells
                    number += len(taken)
                    taken.clear()
                return
            except csv.Error:
                self.literal_lines, self.unquoted = self.literal_lines + 1, True
                yield number, self._literally(taken[0])
                number += 1
                again.extendleft(reversed(taken[1:]))
                taken.clear()

    def _literally(self, line: str) -> list[str]:
        fields = line.rstrip("\r\n").split(self.separator)
        # Or a label in sound quotes would become a class of its own.
        return [f[1:-1] if f.count('"') == 2 and f[0] == f[-1] == '"' else f for f in fields]


def swallowed_line(block: Sequence[Row], separator: str) -> int | None:
    """Where two stray quotes may have paired up: a text whose lines are each a row like others."""
    spanning = [row for row in block if any("\n" in cell or "\r" in cell for cell in row[1])]
    last = Counter(cells[-1] for _, cells in block if spanning and cells)
    first = Counter(cells[0] for _, cells in block if spanning and cells)
    for number, cells in spanning:
        parts = [part.split(separator) for part in separator.join(cells).splitlines() if part]
        even = len(cells) > 1 < len(parts) and all(len(part) == len(cells) for part in parts)
        if even and (all(last[p[-1]] for p in parts) or all(first[p[0]] for p in parts)):
            return number
    return None


def rejoin(block: Sequence[Row], width: int, separator: str, name: str) -> int:
    """Mend the rows whose text holds the separator, where a label seen elsewhere shows how."""
    long = [row for row in block if any(cell.strip() for cell in row[1][width:])]
    if not long:
        return 0
    whole = [cells for _, cells in block if len(cells) == width]
    columns = [set(column) for column in zip(*whole, strict=True)]
    for number, cells in long:
        if width == len(columns) == 2 and len(columns[0]) != len(columns[1]):
            labels = min(columns, key=len)
            found = [place for place, cell in enumerate(cells) if cell in labels]
            if labels is columns[0] and found == [0]:
                cells[1:] = [separator.join(cells[1:])]
            elif labels is columns[1] and found == [len(cells) - 1]:
                cells[:-1] = [separator.join(cells[:-1])]
        if len(cells) != width:
            raise InputError(
                f"Line {number} of {name} has {len(cells)} fields, where {width} are expected. "
                f"Put quotes around each text that holds {separator!r}."
            )
    return len(long)
