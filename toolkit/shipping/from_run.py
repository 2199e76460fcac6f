"""`train --from`: a run's data and settings, from its own folder."""

from typing import Any

import pandas as pd

from toolkit.analysis.findings import Findings
from toolkit.data.draws import Draws
from toolkit.data.labelled import Labelled
from toolkit.data.labels import Classes, type_of
from toolkit.data.split import Split
from toolkit.data.unlabeled import Unlabeled
from toolkit.declaration import checked
from toolkit.errors import InputError
from toolkit.options import Recipe
from toolkit.runtime.text import composed
from toolkit.sweep.folder import ROW, RunFolder
from toolkit.sweep.inputs import Fold, Inputs
from toolkit.sweep.record import RunRecord
from toolkit.sweep.stored_split import OF_THE_DRAWS

_OF_SWEEPS = (*OF_THE_DRAWS, "few_rows", "test_full")


def recipe_of(run: RunFolder, method: str | None, changes: dict[str, Any]) -> Recipe:
    """For one of the run's methods, or else the recommended one, with the options that it had."""
    record, recipe = run.record, run.record.recipe
    if method is None:
        chosen = Findings(run, recipe.metric, recipe.plateau, recipe.target).recommendation
        if chosen is None:
            raise InputError(f"{run.folder} recommends no method yet. Finish its recipe first.")
        method = chosen.method
    if method not in record.methods:
        raise InputError(
            f"{run.folder} has no {method!r}. Choose from {', '.join(record.methods)}."
        )
    stored = record.methods[method]
    options = stored.options.model_dump(exclude_defaults=True, exclude={"draws", "optional"})
    if stored.method == "baseline":  # the stand-in, if that is what was measured
        options["baseline"] = stored.source
    own = {"variants": {method: options}} if method != stored.method else options
    own = {name: value for name, value in own.items() if name != "method"}
    return checked(
        Recipe, {"name": recipe.name, "methods": [method], "lang": recipe.lang, **own}, changes
    )


def inputs_of(run: RunFolder, method: str) -> Inputs:
    """The run's split and unlabelled text, so that its stage 2 is found in the cache."""
    record, folds = run.record, []
    count, source = record.recipe.folds or 1, record.recipe.unlabeled
    proportional = record.draws_of(method) != "balanced"

    def part(name: str, fold: int, *columns: str) -> pd.DataFrame:
        rows = run.table(f"split/{name}", *columns, *["fold"] * (count > 1))
        rows = run.with_groups(rows, name).astype(object)
        own = rows[rows.pop("fold") == str(fold)] if count > 1 else rows
        # The record counts the test rows of all folds, and the other rows of the first.
        counted = len(rows if name == "test" else own)
        if name in record.rows and (own.empty or (fold == 0 and counted != record.rows[name])):
            raise run.damaged(f"split/{name}")
        return own

    for number in range(count):
        pool, validation, test = (part(name, number, *ROW) for name in record.rows)
        split = Split(pool, validation, test, Classes.of(pool["label"], record.multilabel), [], [])
        texts = composed(pool["text"]) if source == "pool" else None
        if (run.folder / "split" / "unlabeled.csv").exists():
            texts = [*(texts or ()), *part("unlabeled", number, "text")["text"]]
        elif source != "pool":  # none, or a file that an older run has not kept
            [texts], _ = Unlabeled.read(source, record.recipe.text_column).apart_from([split])
        folds.append(
            Fold(split, Draws(pool, record.multilabel, proportional, record.equal_priors), texts)
        )

    first, apart = folds[0].split, bool(record.recipe.test or not record.recipe.data)
    parts = [first.pool, first.validation, *[first.test] * (not apart)]
    if (run.folder / "split" / "unused.csv").exists():
        parts.append(run.table("split/unused", *ROW))
    rows = pd.concat(parts, ignore_index=True)[ROW]
    text_column, label_column = (_found(record, role) for role in ("text", "label"))
    kind = record.label_type or ("str" if record.multilabel else type_of(rows["label"]))
    labelled = Labelled(
        rows, first.test if apart else None, [], text_column, record.multilabel, label_column, kind
    )
    return Inputs(
        labelled, folds, record.hashes, [n for n in record.notes if n["key"] not in _OF_SWEEPS]
    )


def _found(record: RunRecord, role: str) -> list[str]:
    """An older run has a column's name among its options or its notes."""
    key = f"{role}_column"
    noted = [stored["name"] for stored in record.notes if stored["key"] == key][:1]
    return list(getattr(record, key) or getattr(record.recipe, key) or noted or [role])
