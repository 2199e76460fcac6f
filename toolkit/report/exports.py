"""A run's report in each format."""

from collections.abc import Iterable
from pathlib import Path

from toolkit.analysis.findings import Findings
from toolkit.errors import InputError
from toolkit.report import charts, data
from toolkit.report.document import Document, Picture
from toolkit.report.markdown import as_markdown, picture_file
from toolkit.report.outline import outline
from toolkit.report.page import as_html
from toolkit.report.sentences import Sentences
from toolkit.storage import digest_bytes, keep_if_edited, write_bytes, write_text
from toolkit.words import Words

FORMATS = ("html", "md", "json", "xlsx", "pdf", "png", "svg", "summary")


def file_of(folder: Path, form: str) -> Path:
    return folder / ("summary.pdf" if form == "summary" else f"report.{form}")


def write_reports(found: Findings, words: Words, formats: Iterable[str]) -> list[Path]:
    formats = list(dict.fromkeys(formats))
    if unknown := [name for name in formats if name not in FORMATS]:
        raise InputError(f"--format cannot be {unknown[0]!r}. Choose from {', '.join(FORMATS)}.")
    if not found.curves and {"png", "svg"} & set(formats):
        raise InputError(f"{found.run.folder} has no finished cell to draw. Run its recipe first.")
    document, paths = outline(found, words), [file_of(found.run.folder, f) for f in formats]
    for name, path in zip(formats, paths, strict=True):
        _replace(path, _content(name, document, found, words))
    if "md" in formats:
        for picture in (block for block in document.blocks if isinstance(block, Picture)):
            write_bytes(found.run.folder / picture_file(picture), picture.draw().saved_as("png"))
    return paths


def _replace(path: Path, content: bytes) -> None:
    """People write into a report, and a sweep that grows must not undo that."""
    receipt = path.with_name(f".{path.name}.digest")
    earlier = receipt.read_text("ascii", "replace").split() if receipt.exists() else []
    keep_if_edited(path, *earlier, new := digest_bytes(content))
    # Both versions count as ours, in case the command is stopped between the two writes.
    write_text(receipt, " ".join([*earlier[-1:], new]))
    write_bytes(path, content)


def _content(name: str, document: Document, found: Findings, words: Words) -> bytes:
    match name:
        case "html":
            return as_html(document).encode()
        case "md":
            return as_markdown(document).encode()
        case "json":
            return data.as_json(found, Sentences(found, words))
        case "xlsx":
            return data.as_workbook(document, data.frames(found))
        case "pdf" | "summary":
            from toolkit.report.pdf import as_pdf  # slow to import

            if name == "summary":
                return as_pdf(outline(found, words, summary=True), one_page=True)
            return as_pdf(document)
    return charts.curves(found, words).saved_as(name)
