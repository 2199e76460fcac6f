"""The findings as numbers, for report.json and report.xlsx. Scores are fractions."""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import pandas as pd
from pydantic_core import to_json

from toolkit.analysis.estimate import level_of
from toolkit.analysis.findings import SUSPECT_COLUMNS, Findings
from toolkit.data.spreadsheet import new_workbook, write_rows
from toolkit.report.command import commands_for
from toolkit.report.document import Bullets, Document, Heading, Paragraph, Picture
from toolkit.report.next_step import next_command
from toolkit.report.sentences import Sentences

FORMAT = 1


def frames(found: Findings) -> dict[str, pd.DataFrame]:
    if not found.curves:
        return {}
    scores = [
        {"method": curve.method, "model": curve.model, "per_class": point.per_class}
        | {"n_train": point.rows, "metric": metric, "seeds": len(point.scores)}
        | {name: getattr(level, name) for name in ("value", "low", "high")}
        for metric in found.metrics
        for curve in found.curves_in(metric).values()
        for point in curve.points
        for level in [level_of(point)]
    ]
    return {
        "scores": pd.DataFrame(scores),
        "comparisons": pd.json_normalize([asdict(row) for row in found.comparisons], sep="_"),
        "classes": found.classes.scores,
        "confusions": found.classes.confusions,
        "suspects": pd.DataFrame(found.suspects, columns=SUSPECT_COLUMNS),
        "results": found.cell_results,
    }


def as_json(found: Findings, say: Sentences) -> bytes:
    content = {
        "format": FORMAT,
        "answer": [*say.answer(), say.sureness()] if found.curves else [],
        "details": say.details(),
        "next_command": next_command(found),
        "automation": found.automation if found.curves else [],
        "outside": found.outside,
        "warnings": say.warnings(),
        "notes": say.notes(),
        "metric": found.metric,
        "plateau": found.threshold,
        "target": found.target,
        "reference": found.reference and found.reference.method,
        "recommendation": found.recommendation,
        "methods": list(found.methods.values()),
        "label_next": found.classes.label_next if found.curves else [],
        **{name: _records(frame) for name, frame in frames(found).items()},
        "versions": found.record.versions,
        "command": "\n".join(commands_for(found)),
    }
    return to_json(content, indent=2, inf_nan_mode="null") + b"\n"


def _records(frame: pd.DataFrame) -> Any:
    return json.loads(frame.to_json(orient="records", double_precision=15))


def as_workbook(document: Document, sheets: Mapping[str, pd.DataFrame]) -> bytes:
    """The answer, with the curves, and then a sheet for each table."""
    content = io.BytesIO()
    with new_workbook(content) as book:
        summary, lines = book.add_worksheet("answer"), [document.title]
        summary.set_column(0, 0, 120, book.add_format({"text_wrap": True, "valign": "top"}))
        for block in document.blocks:
            if isinstance(block, Heading):
                break
            if isinstance(block, Paragraph | Bullets):
                lines += block.items if isinstance(block, Bullets) else [block.text]
            elif isinstance(block, Picture):
                image = {"image_data": io.BytesIO(block.draw().saved_as("png"))}
                summary.insert_image(len(lines) + 1, 0, block.name, image)
        write_rows(book, summary, ([line] for line in lines))
        for name, frame in sheets.items():
            sheet = book.add_worksheet(name)
            sheet.set_column(0, max(0, frame.shape[1] - 1), 18)
            sheet.set_row(0, None, book.add_format({"bold": True}))
            sheet.freeze_panes(1, 0)
            write_rows(book, sheet, [list(frame), *frame.itertuples(index=False)])
    return content.getvalue()
