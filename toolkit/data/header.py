"""Where a grid of cells has its header, if it has one."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from toolkit.data.cells import Row, is_code, is_number, text_key

_HIGHEST_HEADER = 20  # rows from the top
_LONGEST_NAME, _ROWS_COMPARED = 40, 300
_KINDS_OF_ANSWER = ("Open-Ended Response", "Response")


@dataclass(frozen=True)
class Header:
    names: list[str]  # positions from 1, where the grid has no names
    first_row: int  # the index in the grid at which the data starts
    titles: int  # rows above the header, or above the data
    present: bool
    certain: bool


def find_header(grid: Sequence[Row], known: set[str], *, wary: bool = False) -> Header:
    """`grid` is the start of a table, with some cell that is not blank.

    Where every row has to come out again it is `wary`, and a row in doubt is data.
    """
    filled = [(place, cells) for place, (_, cells) in enumerate(grid) if _filled(cells)]
    if survey := _of_survey(filled):
        return survey
    width = Counter(len(cells) for _, cells in reversed(filled)).most_common(1)[0][0]
    usual = Counter(_filled(cells) for _, cells in filled).most_common(1)[0][0]
    top = [cells for _, cells in filled[:_HIGHEST_HEADER]]

    def names_in(cells: Sequence[str]) -> int:
        return len(known.intersection(map(text_key, cells)))

    def is_data(cells: Sequence[str]) -> bool:
        """A name does not recur in its column, as a label does."""
        others = [row for _, row in filled[:_ROWS_COMPARED] if _keys(row) != _keys(cells)]
        return any(cell.strip() and cell in _column(others, n) for n, cell in enumerate(cells))

    def is_title(cells: Sequence[str]) -> bool:
        return _filled(cells) < max(min(2, usual), usual / 2) and not names_in(cells[1:])

    # No title stands below a row of data.
    first_data = (n for n, cells in enumerate(top[1:], 1) if _filled(cells) > 1 and is_data(cells))
    end = next(first_data, len(top))
    # Where few rows have a label yet, a title is as full as they are, and one name has to do.
    full = next((n for n, cells in enumerate(top) if _filled(cells) > 1), None)
    titles = next(
        (
            n
            for n, cells in enumerate(top[:end])
            if names_in(cells) > (0 if n == full and usual == 1 else 1)
        ),
        next((number for number, cells in enumerate(top[: end + 1]) if not is_title(cells)), 0),
    )
    place, first = filled[titles]
    below = [cells for _, cells in filled[titles + 1 :] if cells != first]
    if titles and _is_second_row(filled[titles - 1][1], first, below):
        titles, first = titles - 1, _joined(filled[titles - 1][1], first)
    elif below and _is_second_row(first, below[0], below[1:]):
        place, first, below = filled[titles + 1][0], _joined(first, below[0]), below[1:]
    certain = names_in(first) > 0
    if wary and len(first) > 1:
        # A label such as 질문 is a column's name too, but a name does not recur in its column.
        own = [cell for n, cell in enumerate(first) if cell not in _column(below, n)]
        certain = names_in(own) > 0
    if not (certain or (_unlike(first, below) and (not wary or _clearly_unlike(first, below)))):
        # A full row with one cell left empty is a text that has no label yet.
        titled = not wary and (place > titles or all(len(c) < width for c in top[:titles]))
        start = (place, titles) if titled else (0, 0)
        return Header([str(n + 1) for n in range(width)], *start, False, False)
    # R writes row numbers without a name over them.
    numbered = below and all(len(row) == len(first) + 1 and row[0].isdecimal() for row in below)
    if numbered and not any(row[-1].strip() for row in below):  # or a separator ends each line
        numbered = bool(names_in(first[:1])) and len({row[0] for row in below}) == len(below)
    names = [name.strip() for name in [*[""] * bool(numbered), *first]]
    return Header(names, place + 1, titles, True, certain)


def _of_survey(filled: Sequence[tuple[int, Sequence[str]]]) -> Header | None:
    """Qualtrics writes three rows above the answers, and SurveyMonkey two."""
    if filled[2:] and filled[2][1][0].startswith('{"ImportId"'):
        return Header(list(filled[0][1]), filled[2][0] + 1, 0, True, True)
    marked = [n for n, (_, cells) in enumerate(filled) if _KINDS_OF_ANSWER[0] in cells]
    if marked == [1]:
        options = [cell * (cell not in _KINDS_OF_ANSWER) for cell in filled[1][1]]
        return Header(_joined(filled[0][1], options), filled[1][0] + 1, 0, True, True)
    return None


def _is_second_row(
    upper: Sequence[str], lower: Sequence[str], below: Sequence[Sequence[str]]
) -> bool:
    """Whether `lower` names the columns under a name of `upper` that spans several."""
    pairs = list(enumerate(zip(upper, lower, strict=False)))
    spans = any(n and any(upper[:n]) and not name and part for n, (name, part) in pairs)
    shared = any(name and part in ("", name) for _, (name, part) in pairs)
    parts = [(part, _column(below, n)) for n, (name, part) in pairs if part and part != name]
    named = all(len(p) <= _LONGEST_NAME and not is_code(p) and p not in c for p, c in parts)
    return spans and shared and named and any(2 * len(set(c)) <= len(c) for _, c in parts)


def _joined(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    return [part or name for name, part in zip_longest(upper, lower, fillvalue="")]


def _keys(cells: Sequence[str]) -> list[str]:
    return [cell[: 2 * _LONGEST_NAME].strip().casefold() for cell in cells]


def _filled(cells: Sequence[str]) -> int:
    return sum(1 for cell in cells if cell.strip())


def _column(rows: Sequence[Sequence[str]], place: int) -> list[str]:
    return [row[place] for row in rows if place < len(row) and row[place].strip()]


def _clearly_unlike(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """A word over a column of codes, or short names over texts that are nearly all longer."""
    columns = [(name.strip(), _column(below, place)) for place, name in enumerate(first)]
    coded = [name for name, column in columns if column and all(map(is_code, column))]
    if any(coded):
        return (first[0] == "0" and first[1] == "1") or not any(map(is_code, coded))
    name, texts = max(columns, key=lambda pair: sum(map(len, pair[1])))
    longer = sum(len(text) > len(name) for text in texts)
    return bool(texts) and " " not in name and longer >= 0.95 * len(texts)


def _is_text_with_rare_label(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Where several labels occur only once, a new one beside a sentence is no sign of a header."""
    columns = [Counter(_column(below, place)) for place in (0, 1)]
    labels, texts = sorted((0, 1), key=lambda place: len(columns[place]))
    once = sum(count == 1 for count in columns[labels].values())
    repeating = 2 * len(columns[labels]) <= columns[labels].total()
    return repeating and once >= 3 and len(first[texts].split()) >= 3


def _unlike(first: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row of unfamiliar names stands out from the columns under it."""
    if [cell for cell in first if cell] == [str(n) for n in range(max(2, _filled(first)))]:
        return True  # as pandas names columns
    if len(first) == 1 or max(map(len, first)) > _LONGEST_NAME:
        return False
    if len(first) == 2 and _is_text_with_rare_label(first, below):
        return False
    votes = []
    for place, name in enumerate(map(text_key, first)):
        column = list(map(text_key, _column(below, place)))
        if name and column and all(map(is_number, column)):
            votes.append(not is_number(name))
        elif name and column and (name in column or 2 * len(set(column)) <= len(column)):
            votes.append(name not in column)
    return not votes or 2 * sum(votes) > len(votes)
