"""A run folder on disk."""

import io
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

import pandas as pd
import pyarrow
from pyarrow import csv

from toolkit.data.sizes import Size
from toolkit.errors import InputError
from toolkit.methods import cheapest_first
from toolkit.options import Recipe
from toolkit.storage import check_format, read_json, validating, write_bytes, write_json
from toolkit.sweep.record import FORMAT, RunRecord, upgraded
from toolkit.system import from_system

RECORD = "run.json"
COLUMNS = ["method", "model", "size", "seed", "n_train", "accuracy", "macro_f1", "seconds"]
GROUPS = {"test": "split/groups", "validation": "split/validation_groups"}
ROW = ["text", "label"]  # what a stored row is known by


@dataclass(frozen=True)
class Cell:
    method: str
    size: Size
    seed: int

    @property
    def name(self) -> str:
        return f"{self.method}-{self.size}-{self.seed}"


def draw_name(recipe: Recipe, kind: str, size: Size, seed: int) -> str:
    return f"{size}-{seed}" if kind == recipe.draws else f"{kind}-{size}-{seed}"


class Outcome(NamedTuple):
    result: dict[str, Any]  # for results.csv
    predictions: pd.DataFrame  # the columns that follow text and label
    details: dict[str, Any]


@dataclass(frozen=True)
class RunFolder:
    folder: Path

    @property
    def record(self) -> RunRecord:
        if not (self.folder / RECORD).is_file():
            raise InputError(f"{self.folder} has no {RECORD}. Name a run folder.")
        stored = read_json(self.folder / RECORD)
        if not isinstance(stored, dict) or not {"format", "recipe", "hashes"} <= set(stored):
            raise InputError(f"{self.folder} belongs to another program. Choose another folder.")
        check_format(stored["format"], 2, FORMAT, self.folder)
        with validating(self.folder / RECORD):
            return upgraded(stored)

    @property
    def results(self) -> pd.DataFrame:
        """A row for each finished cell, as in results.csv."""
        order = cheapest_first({name: one.method for name, one in self.record.methods.items()})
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
        return {name: record["error"] for name, record in self._records("failures", ["error"])}

    def finished_cells(self) -> set[Cell]:
        return set(self._finished())

    def _finished(self) -> dict[Cell, dict[str, Any]]:
        """Without cells of methods that the record lacks, which come from another run."""
        stored = list(self._records("cells", COLUMNS))
        methods = self.record.methods if stored and (self.folder / RECORD).exists() else {}
        return {
            cell: row
            for name, row in stored
            if (cell := Cell(row["method"], row["size"], row["seed"])).name == name
            and cell.method in methods
            and (self.folder / "predictions" / f"{name}.csv").exists()
        }

    def outside_names(self) -> list[str]:
        """Those of the models whose predictions `compare --add` has brought in."""
        return [path.stem for path in sorted(self.folder.glob("outside/[!.]*.csv"))]

    def details(self, cell: Cell) -> dict[str, Any]:
        return dict(self._records("details", [], cell.name)).get(cell.name, {})

    def _records(
        self, kind: str, keys: Sequence[str], name: str = "[!.]*"
    ) -> Iterator[tuple[str, dict[str, Any]]]:
        """Without damaged files, and without the hidden ones that macOS leaves beside each."""
        for path in sorted(self.folder.glob(f"{kind}/{name}.json")):
            with suppress(InputError):
                if isinstance(record := read_json(path), dict) and set(keys) <= set(record):
                    yield path.stem, record

    def table(self, name: str, *columns: str) -> pd.DataFrame:
        """These columns, as text."""
        try:
            with (self.folder / f"{name}.csv").open("rb") as file:
                return _parsed(file, columns)
        except (OSError, pyarrow.ArrowException) as error:
            raise self.damaged(name) from error

    def beside(self, test: pd.DataFrame, names: Sequence[str], *columns: str) -> pd.DataFrame:
        """The rows of these tables in the order of `test`, as someone may have sorted either."""
        rows = pd.concat([self.table(name, *ROW, *columns) for name in names], ignore_index=True)
        if not rows[ROW].equals(test[ROW]):
            there, here = (
                part.sort_values(ROW, kind="stable") for part in (rows, test.reset_index())
            )
            if not there[ROW].reset_index(drop=True).equals(here[ROW].reset_index(drop=True)):
                raise self.damaged(".csv or ".join([*names, "split/test"]))
            rows = there.set_axis(here.index).sort_index()
        return rows[list(columns)]

    def with_groups(self, rows: pd.DataFrame, part: str) -> pd.DataFrame:
        """All the rows of that part of the split, with their `group` if the run has kept it."""
        if part not in GROUPS or not (self.folder / f"{GROUPS[part]}.csv").exists():
            return rows
        return rows.join(self.beside(rows, [GROUPS[part]], "group"))

    def forget_damaged(self, cells: Iterable[Cell], test: pd.DataFrame) -> None:
        """So that they run again, if their predictions are no longer those for the `test` rows."""
        stored = _as_stored(test)
        for cell in cells:
            try:
                saved = self.beside(stored, [f"predictions/{cell.name}"], "prediction", "margin")
                saved["margin"].astype("float32[pyarrow]")
            except ValueError:
                (self.folder / "cells" / f"{cell.name}.json").unlink()

    def forget_attempt(self) -> None:
        """What a run left that finished no cell, as the next one may have other inputs."""
        for name in ("split", "ids", "draws", "failures"):
            shutil.rmtree(self.folder / name, ignore_errors=True)

    def damaged(self, name: str) -> InputError:
        fix = "Run the recipe again to repair it"
        if name.startswith("outside/"):
            fix = "Add those predictions again with `toolkit compare --add`, or delete them"
        return InputError(f"{self.folder / name}.csv is missing or damaged. {fix}.")

    def save_record(self, record: RunRecord) -> None:
        write_json(self.folder / RECORD, record.model_dump())

    def draw(self, name: str, pool: pd.DataFrame) -> list[int] | None:
        """The ids of its rows, unless it is yet to be made, or they no longer name those rows."""
        stored = dict(self._records("ids", ["rows"], name))
        ids = stored.get(name, {}).get("rows")
        if isinstance(ids, list) and ids and pd.Index(ids).isin(pool.index).all():
            with suppress(InputError):  # the ids shift when a row with no label is moved
                self.beside(_as_stored(pool.loc[ids]), [f"draws/{name}"])
                return ids
        return None

    def save_draw(self, name: str, rows: pd.DataFrame) -> None:
        self.save_table(f"draws/{name}", rows[ROW])
        write_json(self.folder / "ids" / f"{name}.json", {"rows": rows.index.tolist()})

    def save_table(self, name: str, table: pd.DataFrame) -> None:
        """A file that holds it already keeps its date, which tells whether a report is current."""
        path, content = self.folder / f"{name}.csv", from_system(_as_csv(table)).encode()
        if not path.exists() or path.read_bytes() != content:
            write_bytes(path, content)

    def save_cell(self, cell: Cell, model: str, outcome: Outcome, test: pd.DataFrame) -> None:
        """The cell counts as finished once its last file is there."""
        # An old result goes first, so that an interrupted save cannot look finished.
        (result := self.folder / "cells" / f"{cell.name}.json").unlink(missing_ok=True)
        self.save_table(
            f"predictions/{cell.name}", test[ROW].reset_index(drop=True).join(outcome.predictions)
        )
        if outcome.details:
            write_json(self.folder / "details" / f"{cell.name}.json", outcome.details)
        (self.folder / "failures" / f"{cell.name}.json").unlink(missing_ok=True)
        names = {"method": cell.method, "model": model, "size": cell.size, "seed": cell.seed}
        write_json(result, names | outcome.result)

    def save_failure(self, cell: Cell, error: str, traceback: str) -> None:
        path = self.folder / "failures" / f"{cell.name}.json"
        write_json(path, {"error": error, "traceback": traceback})


def _as_csv(table: pd.DataFrame) -> str:
    # RFC 4180's line ends, under which a lone carriage return in a text gets quoted too.
    return str(table.to_csv(index=False, lineterminator="\r\n"))


def _as_stored(rows: pd.DataFrame) -> pd.DataFrame:
    return _parsed(io.BytesIO(_as_csv(rows[ROW]).encode()), ROW)


def _parsed(file: IO[bytes], columns: Sequence[str]) -> pd.DataFrame:
    types = dict.fromkeys(columns, pyarrow.string())
    return csv.read_csv(
        file,
        csv.ReadOptions(block_size=1 << 24),  # a row has to fit in one
        csv.ParseOptions(newlines_in_values=True),
        csv.ConvertOptions(include_columns=list(columns), column_types=types),
    ).to_pandas()
