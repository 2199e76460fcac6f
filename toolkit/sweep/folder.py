"""A run folder on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow
from pyarrow import csv

from toolkit.data.sizes import Size
from toolkit.errors import InputError
from toolkit.methods import cheapest_first
from toolkit.storage import check_format, read_json, write_json, write_text

FORMAT = 2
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


class Outcome(NamedTuple):
    result: dict[str, Any]  # for results.csv
    predictions: pd.DataFrame  # the columns that follow text and label
    details: dict[str, Any]


@dataclass(frozen=True)
class RunFolder:
    folder: Path

    @property
    def manifest(self) -> dict[str, Any]:
        if not (self.folder / MANIFEST).is_file():
            raise InputError(f"{self.folder} has no {MANIFEST}. Name a run folder.")
        manifest = read_json(self.folder / MANIFEST)
        if not isinstance(manifest, dict) or not {"format", "recipe", "hashes"} <= set(manifest):
            raise InputError(f"{self.folder} belongs to another program. Choose another folder.")
        check_format(manifest["format"], FORMAT, self.folder)
        return manifest

    @property
    def results(self) -> pd.DataFrame:
        """A row for each finished cell, as in results.csv."""
        order = cheapest_first(
            {n: known["method"] for n, known in self.manifest["methods"].items()}
        )
        rows = sorted(
            self._finished().values(),
            key=lambda row: (order.index(row["method"]), row["n_train"], row["seed"]),
        )
        return pd.DataFrame(rows) if rows else pd.DataFrame(columns=COLUMNS)

    @property
    def report(self) -> Path:
        return self.folder / "report.html"

    @property
    def failures(self) -> dict[str, str]:
        """The error of each cell whose latest attempt failed."""
        paths = sorted(self.folder.glob("failures/*.json"))
        return {path.stem: read_json(path)["error"] for path in paths}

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

    def details(self, cell: Cell) -> dict[str, Any]:
        path = self.folder / "details" / f"{cell.name}.json"
        return dict(read_json(path)) if path.exists() else {}

    def table(self, name: str, *columns: str) -> pd.DataFrame:
        """These columns, as text."""
        path, types = self.folder / f"{name}.csv", dict.fromkeys(columns, pyarrow.string())
        try:
            with path.open("rb") as file:
                return csv.read_csv(
                    file,
                    csv.ReadOptions(block_size=1 << 24),  # a row has to fit in one
                    csv.ParseOptions(newlines_in_values=True),
                    csv.ConvertOptions(include_columns=columns, column_types=types),
                ).to_pandas()
        except (OSError, pyarrow.ArrowException) as error:
            raise self.damaged(name) from error

    def damaged(self, name: str) -> InputError:
        return InputError(
            f"{self.folder / name}.csv is missing or damaged. Delete it and run the recipe again."
        )

    def save_manifest(self, manifest: dict[str, Any]) -> None:
        write_json(self.folder / MANIFEST, {"format": FORMAT, **manifest})

    def save_table(self, name: str, table: pd.DataFrame) -> None:
        # RFC 4180's line ends, under which a lone carriage return in a text gets quoted too.
        write_text(self.folder / f"{name}.csv", table.to_csv(index=False, lineterminator="\r\n"))

    def save_cell(self, cell: Cell, model: str, outcome: Outcome, test: pd.DataFrame) -> None:
        """The cell counts as finished once its last file is there."""
        # Left from before its predictions were deleted, it would pass for this attempt's.
        (result := self.folder / "cells" / f"{cell.name}.json").unlink(missing_ok=True)
        self.save_table(f"predictions/{cell.name}", test.join(outcome.predictions))
        if outcome.details:
            write_json(self.folder / "details" / f"{cell.name}.json", outcome.details)
        (self.folder / "failures" / f"{cell.name}.json").unlink(missing_ok=True)
        names = {"method": cell.method, "model": model, "size": cell.size, "seed": cell.seed}
        write_json(result, names | outcome.result)

    def save_failure(self, cell: Cell, error: str, traceback: str) -> None:
        path = self.folder / "failures" / f"{cell.name}.json"
        write_json(path, {"error": error, "traceback": traceback})
