"""report.html: one file that needs no network and runs no script."""

import re
from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from toolkit.report.document import Document, Picture
from toolkit.report.font import embedded_font

_TEMPLATES = Environment(
    loader=PackageLoader("toolkit.report", ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def as_html(document: Document) -> str:
    characters = frozenset(c for c in str(document) if c > "\u10ff")
    return _TEMPLATES.get_template("page.html.jinja").render(
        document=document,
        kind=lambda block: type(block).__name__,
        picture=_picture,
        font=embedded_font(characters) if any(map(str.isalpha, characters)) else None,
    )


def _picture(picture: Picture) -> Markup:
    chart = picture.draw()
    svg = chart.saved_as("svg")
    if not chart.hints:
        source = f"data:image/svg+xml;base64,{b64encode(svg).decode()}"
        return Markup('<img alt="{}" src="{}">').format(picture.caption, source)
    # Inline, since an image cannot be hovered over. Its text is drawn as paths, and the comments
    # that repeat that text go.
    inline = re.sub(r"<!--.*?-->|<metadata>.*?</metadata>", "", svg.decode(), flags=re.DOTALL)
    inline = re.sub(
        r'<g id="(point-\d+)">',
        lambda group: f'<g class="point"><title>{escape(chart.hints[group[1]])}</title>',
        inline[inline.index("<svg") :],
    )
    return Markup(inline)
