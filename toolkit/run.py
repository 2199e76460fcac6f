"""A run, as Python users hold it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from toolkit.analysis.findings import Findings
from toolkit.declaration import checked
from toolkit.options import Reporting
from toolkit.report.sentences import Sentences
from toolkit.storage import read_json, write_json
from toolkit.sweep.folder import RunFolder
from toolkit.system import expanded
from toolkit.words import Words

_EXPORTS = "exports.json"


@dataclass(frozen=True)
class Run(RunFolder):
    """In a notebook it shows as its report."""

    def __init__(self, folder: str | Path) -> None:
        super().__init__(expanded(folder))

    def read(self, **options: object) -> Sentences:
        """The findings and their wording, under the run's own options unless others are given."""
        stored = self.record.recipe.model_dump(include=set(Reporting.model_fields))
        recipe = checked(Reporting, stored, options, self.folder)
        findings = Findings(self, recipe.metric, recipe.plateau, recipe.target)
        return Sentences(findings, Words(recipe.lang, uneven=findings.uneven))

    def write_reports(self, formats: Sequence[str], options: Mapping[str, Any]) -> list[Path]:
        from toolkit.report.exports import write_reports

        say = self.read(**options)
        paths = write_reports(say.findings, say.words, formats)
        write_json(self.folder / _EXPORTS, self._exports() | dict.fromkeys(formats, options))
        return paths

    def refresh_reports(self) -> None:
        """The page under the run's options, and each other format as it was last asked for."""
        from toolkit.report.exports import FORMATS, file_of, write_reports

        asked: dict[str, Any] = self._exports() | {"html": {}}
        for name in FORMATS:
            if name == "html" or file_of(self.folder, name).exists():
                say = self.read(**asked.get(name, {}))
                if say.findings.curves or name not in ("png", "svg"):
                    write_reports(say.findings, say.words, [name])

    def _exports(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, TypeError):
            return dict(read_json(self.folder / _EXPORTS))
        return {}

    @property
    def answer(self) -> str:
        """The report's first lines."""
        return "\n".join(self.read().answer())

    @property
    def scores(self) -> pd.DataFrame:
        """Each method's means at each size, with 95% intervals."""
        from toolkit.report.data import frames

        return frames(self.read().findings).get("scores", pd.DataFrame())

    def _repr_html_(self) -> str:
        page = escape(self.report.read_text(encoding="utf-8"))
        return f'<iframe srcdoc="{page}" sandbox style="width:100%;height:50rem;border:0"></iframe>'
