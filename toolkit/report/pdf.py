"""A document as PDF, with the Hangul font inside."""

import io
from html import escape
from typing import Any

from reportlab import platypus
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont

from toolkit.report.document import Block, Bullets, Document, Heading, Paragraph, Picture, Table
from toolkit.report.font import font_file

_FONT, _BOLD = "NanumGothic", "NanumGothicBold"
_MARGIN, _PADDING, _CELL_SIZE = 50, 4, 8
_WIDTH = A4[0] - 2 * _MARGIN - 12
_BOX = {"borderPadding": 6, "spaceBefore": 10, "spaceAfter": 12}
_STYLES: dict[str, dict[str, Any]] = {
    "title": {"fontName": _BOLD, "fontSize": 19, "leading": 25},
    "heading": {"fontName": _BOLD, "fontSize": 12.5, "spaceBefore": 14, "keepWithNext": True},
    "plain": {},
    "lead": {"fontName": _BOLD, "fontSize": 11, "leading": 16, "backColor": "#eef5fb", **_BOX},
    "quiet": {"fontSize": 8.5, "leading": 12, "textColor": "#59636e"},
    "warning": {"backColor": "#fff6e0", **_BOX},
    "code": {"fontSize": 8.5, "backColor": "#f4f6f8", **_BOX},
    "bullet": {"leftIndent": 12, "bulletFontName": _FONT, "spaceAfter": 3},
    "cell": {"fontSize": _CELL_SIZE, "leading": 10.5},
}


def as_pdf(document: Document, *, one_page: bool = False) -> bytes:
    for name in (_FONT, _BOLD):
        pdfmetrics.registerFont(TTFont(name, font_file().with_stem(name)))
    content = io.BytesIO()
    margins = {f"{side}Margin": _MARGIN for side in ("left", "right", "top", "bottom")}
    story = [flowable for block in document.blocks for flowable in _flowables(block)]
    pages = platypus.SimpleDocTemplate(content, pagesize=A4, title=document.title, **margins)
    story.insert(0, _text(document.title, "title"))
    pages.build([platypus.KeepInFrame(0, 0, story, mode="shrink")] if one_page else story)
    return content.getvalue()


def _text(text: str, style: str, bullet: str | None = None, **changes: Any) -> Any:
    usual = {"fontName": _FONT, "fontSize": 9.5, "leading": 14.5, "spaceAfter": 5}
    settings = usual | _STYLES[style] | changes
    return platypus.Paragraph(escape(text), ParagraphStyle(style, **settings), bullet)


def _flowables(block: Block) -> list[Any]:
    match block:
        case Heading():
            return [_text(block.text, "heading")]
        case Paragraph():
            return [_text(block.text, block.style)]
        case Bullets():
            return [_text(item, "bullet", "•") for item in block.items]
        case Picture():
            chart = block.draw()
            width, height = 62 * chart.figure.get_size_inches()
            image = platypus.Image(io.BytesIO(chart.saved_as("png")), width, height)
            image.keepWithNext = True
            return [image, _text(block.caption, "quiet")]
        case Table():
            return [_table(block), platypus.Spacer(0, 6)]


def _table(table: Table) -> Any:
    def wanted(place: int) -> float:
        texts = [*table.header[place].split(), *(row[place] for row in table.rows)]
        widest = max(pdfmetrics.stringWidth(text, _BOLD, _CELL_SIZE) for text in texts)
        return float(min(widest, _WIDTH / 2) + 2 * _PADDING + 12)

    widths = list(map(wanted, range(len(table.header))))
    cells = [
        [
            _text(text, "cell", alignment=0 if place in table.prose else 2, fontName=font)
            for place, text in enumerate(row)
        ]
        for font, row in [(_BOLD, table.header), *((_FONT, row) for row in table.rows)]
    ]
    everywhere = ((0, 0), (-1, -1))
    style = [("LINEBELOW", *everywhere, 0.4, "#d8dee4"), ("VALIGN", *everywhere, "MIDDLE")]
    style += [(f"{side}PADDING", *everywhere, _PADDING) for side in ("LEFT", "RIGHT")]
    scaled = [width * _WIDTH / sum(widths) for width in widths]
    return platypus.Table(cells, scaled, style=style, repeatRows=1)
