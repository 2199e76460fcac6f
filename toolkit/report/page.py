"""report.html: one file that needs no network."""

from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from toolkit.report.chart import curves_svg
from toolkit.report.font import embedded_font
from toolkit.report.summary import Summary
from toolkit.storage import write_text
from toolkit.sweep.folder import Run

_TEMPLATES = Environment(
    loader=PackageLoader("toolkit.report", ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(run: Run) -> Path:
    summary = Summary.of(run)
    characters = frozenset(c for c in str(summary.manifest) if not c.isascii())
    page = _TEMPLATES.get_template("page.html.jinja").render(
        summary=summary,
        chart=b64encode(curves_svg(summary)).decode() if summary.curves else None,
        font=embedded_font(characters) if characters else None,
    )
    write_text(run.report, page)
    return run.report
