"""A run, as Python users hold it."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd

from toolkit.analysis.findings import Findings
from toolkit.report.sentences import Sentences
from toolkit.storage import read_json, write_json
from toolkit.sweep.folder import RunFolder
from toolkit.sweep.recipe import checked
from toolkit.words import Words

_READING = ("metric", "plateau", "target", "lang")
_EXPORTS = "exports.json"


@dataclass(frozen=True)
class Run(RunFolder):
    """In a notebook it shows as its report."""

    def __init__(self, folder: str | Path) -> None:
        super().__init__(Path(folder).expanduser())

    def read(self, **options: object) -> Sentences:
        """The findings and their wording, under the run's own options unless others are given."""
        stored = {name: self.manifest["recipe"][name] for name in ("name", *_READING)}
        recipe = checked(stored, options, self.folder)
        findings = Findings(self, recipe.metric, recipe.plateau, recipe.target)
        return Sentences(findings, Words(recipe.lang, uneven=findings.uneven))

    @property
    def exports(self) -> dict[str, dict[str, Any]]:
        """The options that each format of the report was last written with."""
        with suppress(OSError, ValueError, TypeError):
            return dict(read_json(self.folder / _EXPORTS))
        return {}

    def remember_exports(self, options: Mapping[str, Mapping[str, Any]]) -> None:
        write_json(self.folder / _EXPORTS, {**self.exports, **options})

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
