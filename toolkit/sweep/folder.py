"""A run folder on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from toolkit.data.sizes import Size
from toolkit.errors import InputError
from toolkit.methods import METHODS
from toolkit.storage import read_json, write_json, write_text

FORMAT = 1
MANIFEST = "run.json"
COLUMNS = ["method", "model", "size", "seed", "n_train", "accuracy", "macro_f1", "seconds"]


@dataclass(frozen=True)
class Cell:
    method: str
    size: Size
    seed: int

    @property
    def name(self) -> str:
        return f"{self.method}-{self.size}-{self.seed}"


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def manifest(self) -> dict[str, Any]:
        if not (self.folder / MANIFEST).is_file():
            raise InputError(f"{self.folder} has no {MANIFEST}. Name a run folder.")
        manifest = read_json(self.folder / MANIFEST)
        if not isinstance(manifest, dict) or not {"format", "recipe", "hashes"} <= set(manifest):
            raise InputError(f"{self.folder} belongs to another program. Choose another folder.")
        if manifest["format"] > FORMAT:
            raise InputError(f"{self.folder} was saved by a newer toolkit. Upgrade to open it.")
        return manifest

    @property
    def results(self) -> pd.DataFrame:
        """A row for each finished cell, as in results.csv."""
        rows = sorted(
            self._finished().values(),
            key=lambda row: (METHODS.index(row["method"]), row["n_train"], row["seed"]),
        )
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=COLUMNS)

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    def finished_cells(self) -> set[Cell]:
        return set(self._finished())

    def _finished(self) -> dict[Cell, dict[str, Any]]:
        rows = map(read_json, self.folder.glob("cells/*.json"))
        cells = {Cell(row["method"], row["size"], row["seed"]): row for row in rows}
        return {
            cell: row
            for cell, row in cells.items()
            if (self.folder / "predictions" / f"{cell.name}.csv").exists()
        }

    def save_manifest(self, manifest: dict[str, Any]) -> None:
        write_json(self.folder / MANIFEST, {"format": FORMAT, **manifest})

    def save_table(self, name: str, table: pd.DataFrame) -> None:
        # RFC 4180's line ends, under which a lone carriage return in a text gets quoted too.
        write_text(self.folder / f"{name}.csv", table.to_csv(index=False, lineterminator="\r\n"))

    def save_cell(self, cell: Cell, result: dict[str, Any], predictions: pd.DataFrame) -> None:
        """The cell counts as finished once its second file is there."""
        self.save_table(f"predictions/{cell.name}", predictions)
        write_json(self.folder / "cells" / f"{cell.name}.json", result)
