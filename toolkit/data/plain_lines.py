"""Labelled lines that are not CSV: fastText's, and those with several spaces between fields."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from toolkit.data.cells import Row

_LABEL = re.compile(r"(?<!\S)__label__([^\s]+)(?:\s+,)?(?:\s+|$)")
_GAP = re.compile(r"(?<=\S) {2,}(?=\S)")


def is_fasttext(sample: Sequence[str]) -> bool:
    lines = [line for line in sample if line.strip()]
    names = [name for line in lines for name in _LABEL.findall(line)]
    # With a separator in most names, it is a table whose labels have the prefix.
    plain = sum(not re.search("[,|;].", name) for name in names)
    return bool(lines and _LABEL.search(lines[0])) and 2 * plain > len(names)


def fasttext_rows(lines: Iterable[str]) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        if line.strip():
            names = [name.removesuffix(",") for name in _LABEL.findall(line)]
            yield number, [names, _LABEL.sub("", line).strip()]


def gap_in(sample: Sequence[str]) -> str | None:
    """The run of spaces that nearly every line has."""
    lines = [line for line in sample if line.strip()]
    gaps = Counter(gap for line in lines for gap in set(_GAP.findall(line)))
    return next((gap for gap, count in gaps.most_common(1) if count > 0.9 * len(lines)), None)


def spaced_rows(lines: Iterable[str], gap: str) -> Iterator[Row]:
    for number, line in enumerate(lines, 1):
        yield number, line.rstrip().split(gap) if line.strip() else []
