"""A report's content, before any format. Every string in it is plain text."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from toolkit.report.charts import Chart


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: Literal["plain", "lead", "quiet", "warning", "code"] = "plain"


@dataclass(frozen=True)
class Bullets:
    items: list[str]


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]
    prose: tuple[int, ...] = (0,)  # the columns that hold words, and so may wrap


@dataclass(frozen=True)
class Picture:
    name: str
    caption: str
    draw: Callable[[], "Chart"]


Block = Heading | Paragraph | Bullets | Table | Picture


@dataclass(frozen=True)
class Document:
    title: str
    language: str
    blocks: list[Block] = field(default_factory=list)
