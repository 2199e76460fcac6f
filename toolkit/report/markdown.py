"""A document as GitHub's Markdown."""

import re
from collections.abc import Iterable

from toolkit.report.document import Block, Bullets, Document, Heading, Paragraph, Picture, Table

# Marks that mean something anywhere, those that would start a link, and those that start a block.
_MARKS = re.compile(r"[\\`*_\[\]<>|$~&#@]|:(?=//|\w+:)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )")


def picture_file(picture: Picture) -> str:
    return f"report-{picture.name}.png"


def as_markdown(document: Document) -> str:
    return "\n\n".join([f"# {escaped(document.title)}", *map(_block, document.blocks)]) + "\n"


def escaped(text: str) -> str:
    return _MARKS.sub(r"\\\g<0>", text)


def _block(block: Block) -> str:
    match block:
        case Heading():
            return f"## {escaped(block.text)}"
        case Paragraph(style="code"):
            fence = "`" * max(3, block.text.count("`") + 1)
            return f"{fence}sh\n{block.text}\n{fence}"
        case Paragraph():
            return {"lead": "**{}**", "warning": "> {}"}.get(block.style, "{}").format(
                escaped(block.text)
            )
        case Bullets():
            return "\n".join(f"- {escaped(item)}" for item in block.items)
        case Picture():
            return f"![{block.name}]({picture_file(block)})\n\n{escaped(block.caption)}"
        case Table():
            rule = ("---" if n in block.prose else "--:" for n in range(len(block.header)))
            header, *rows = (map(escaped, row) for row in [block.header, *block.rows])
            return "\n".join(map(_row, [header, rule, *rows]))


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
