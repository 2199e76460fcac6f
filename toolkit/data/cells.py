"""Cells as text, and the names that people give their columns."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from toolkit.data.added_columns import SHEET_COLUMNS
from toolkit.errors import InputError

Row = tuple[int, list[Any]]  # its number in the source, and its cells
Names = str | Sequence[str] | None  # of the columns that are wanted for one role

CUSTOMARY = {
    "text": "text texts sentence document review content comment message body title question "
    "텍스트 문장 문서 내용 본문 리뷰 댓글 제목 질문 발화",
    "label": "label labels class category target topic intent sentiment "
    "라벨 레이블 분류 범주 카테고리 클래스 주제 의도 감정 감성 정답",
}
_CODE = re.compile(r"[\w./:+-]*\d[\w./:+-]*( [\d:.+]+)?", re.ASCII)


def text_key(text: str) -> str:
    """The same for texts that differ only in spacing, letter case or Unicode form."""
    return "".join(unicodedata.normalize("NFKC", text).casefold().split())


def is_customary(name: str, role: str) -> bool:
    return text_key(name) in CUSTOMARY[role].split()


def names_in(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def distinct_names(header: Sequence[str]) -> list[str]:
    """A column with no name gets its position, and a repeated name a number."""
    seen, names = Counter[str](), []
    for place, title in enumerate(header, 1):
        seen[name := title or str(place)] += 1
        names.append(f"{name}_{seen[name]}" if seen[name] > 1 else name)
    return names


def hint_for(given: Names, usual: Names) -> Names:
    """For finding a file's layout. A position in another file says nothing about this one."""
    return given or [name for name in names_in(usual) if not name.isdecimal()] or None


def known_names(wanted: Iterable[Names]) -> set[str]:
    """The keys of cells that mark a header. A number may mean a position, and marks nothing."""
    given = {text_key(name) for one in wanted for name in names_in(one) if not name.isdecimal()}
    return given.union(SHEET_COLUMNS, *(names.split() for names in CUSTOMARY.values()))


def as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    if not pd.api.types.is_scalar(value):
        raise InputError(f"Expected a text, and found a {type(value).__name__}.")
    if pd.isna(value):
        return ""
    # A workbook has no integers, and one gap turns a DataFrame's into floats.
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def is_code(text: str) -> bool:
    """A number, an id, a date or an address."""
    return is_number(text) or bool(_CODE.fullmatch(text))


def is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
