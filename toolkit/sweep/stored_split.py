"""The split that a run began with, which it keeps even if today's would be another."""

from contextlib import suppress

import pandas as pd

from toolkit.data.labelled import Labelled
from toolkit.data.labels import Classes
from toolkit.data.split import Split
from toolkit.errors import InputError
from toolkit.storage import digest
from toolkit.sweep.folder import ROW, RunFolder

OF_THE_DRAWS = ("sizes_skipped", "own_priors")  # notes that hold for one recipe only


def digest_rows(*frames: pd.DataFrame) -> str:
    return digest(*(rows[column].tolist() for rows in frames for column in ROW))


def hashes_of(splits: list[Split]) -> dict[str, str]:
    learnt = (part for split in splits for part in (split.pool, split.validation))
    return {"test": digest_rows(*(split.test for split in splits)), "pool": digest_rows(*learnt)}


def stored_splits(run: RunFolder, labelled: Labelled) -> list[Split] | None:
    """None if its files are damaged, or are not for these rows."""
    record, folds = run.record, run.record.recipe.folds or 1
    notes = [stored for stored in record.notes if stored["key"] not in OF_THE_DRAWS]

    def part(name: str, fold: int) -> pd.DataFrame:
        if name == "test" and labelled.test is not None:
            return labelled.test.filter([*ROW, "place"])
        stored = tables[name][tables[name]["fold"] == str(fold)] if folds > 1 else tables[name]
        found = _counted(stored).merge(_counted(labelled.rows).reset_index(), on=[*ROW, "copy"])
        return labelled.rows.loc[found["index"].sort_values()].filter([*ROW, "place"])

    with suppress(InputError):
        columns = [*ROW, "fold"] if folds > 1 else ROW
        tables = {name: run.table(f"split/{name}", *columns) for name in record.rows}
        splits = []
        for fold in range(folds):
            pool, validation, test = (part(name, fold) for name in ("pool", "validation", "test"))
            classes = Classes.of(pool["label"], labelled.multilabel)
            splits.append(Split(pool, validation, test, classes, notes, []))
        if hashes_of(splits).items() <= record.hashes.items():
            return splits
    return None


def _counted(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[ROW].astype(object)
    return rows.assign(copy=rows.groupby(ROW).cumcount())
