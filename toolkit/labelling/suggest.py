"""toolkit suggest: the rows to label next."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from toolkit.active.quick_model import QuickModel
from toolkit.active.strategy import Chooser
from toolkit.data.added_columns import CONFIDENCE, GUESS, SELECTION
from toolkit.data.labelled import CHOSEN
from toolkit.errors import InputError
from toolkit.labelling.progress_so_far import (
    FEWEST_SCORED,
    Progress,
    held_out_scores,
    measure,
    scorable,
)
from toolkit.labelling.project import Project
from toolkit.labelling.sheet import sheet_columns, users_rows, write_sheet
from toolkit.methods.calibration import fit_temperature
from toolkit.report.command import as_arguments
from toolkit.runtime.decisions import confidence_of

RANDOM_SHARE = 0.25  # of a round, for the score
_USUAL_TEMPERATURE = 0.15  # of the quick model, until there are rows to calibrate it on
_NO_SCORE = (
    f"There is a score once you have two classes, and {FEWEST_SCORED} random rows with labels."
)


@dataclass(frozen=True)
class Suggestion:
    rows: pd.DataFrame  # as in the file
    progress: Progress | None  # None until enough random rows have labels
    text: str  # what the command prints


def suggest_rows(
    project: Project, sources: Sequence[Any], count: int, out: str | None
) -> Suggestion:
    picked = _picked(project, count)
    label_columns = sheet_columns(project)[1]
    frame = users_rows(project, sources, picked).assign(**dict.fromkeys(label_columns))
    frame[GUESS], frame[CONFIDENCE] = _guesses(project, picked["row"].to_numpy())
    frame[SELECTION] = np.where(picked["held_out"], "random", CHOSEN)
    found = measure(project, len(picked))
    if out:
        write_sheet(frame, out, project, label_columns, picked["text"].tolist())

    lines = found.sentences() if found else [_NO_SCORE]
    if len(skipped := project.free[project.free["offered"]]):
        lines.append(
            f"Rows of the earlier sheets that have no label: {len(skipped):,}. They are offered "
            "again only when no others are left."
        )
    if project.known.empty:
        lines.append("No labels were found. If a column has some, name it with --label-column.")
    if out:
        lines.append(f"Fill in {', '.join(label_columns)} for the {len(frame):,} rows in {out}.")
        last = len(picked) == len(project.free)
        enough = last or bool(found and found.enough)
        lines += _next_commands(project, count, out, enough) if project.recipe.from_files else []
    return Suggestion(frame, found, "\n".join(lines))


def _picked(project: Project, count: int) -> pd.DataFrame:
    known, distinct, free = project.known, project.distinct, project.free
    if free.empty:
        raise InputError(
            "Every row has a label already. Add texts without one, or name a new column to fill "
            "in with --label-column."
        )
    free = free if free["offered"].all() else free[~free["offered"]]
    # The random rows are taken in hash order, which later commands can detect.
    spare = free[free["held_out"]].drop_duplicates("copies")
    seen = spare["copies"].isin(known["copies"])
    spare = pd.concat([spare[~seen], spare[seen]])
    drawn = spare[: round(RANDOM_SHARE * count)]

    # The chooser learns from no row that is scored.
    learnt = known[~known["held_out"]]
    candidates = free["row"][~free["held_out"] & ~free["copies"].isin(drawn["copies"])].to_numpy(
        copy=True
    )
    chooser = Chooser(project.features, distinct["copies"].to_numpy(), project.labelled.multilabel)
    chosen = distinct.iloc[
        chooser.choose(
            candidates, learnt["row"].to_numpy(), learnt["label"].tolist(), count - len(drawn)
        )
    ]
    picked = pd.concat([chosen, spare]).drop_duplicates("copies")[:count]
    return picked.sample(frac=1, random_state=0)


def _guesses(project: Project, rows: np.ndarray) -> tuple[Any, Any]:
    known, classes = project.known, project.classes
    if len(classes) < 2:
        return None, None
    labels, temperature = classes.numbered(known["label"]), _USUAL_TEMPERATURE
    if (scored := scorable(project)).sum() >= FEWEST_SCORED:
        temperature = fit_temperature(held_out_scores(project), labels[scored])
    model = QuickModel.fit(project.features, known["row"].to_numpy(), labels, len(classes))
    scores = model.scores(rows)
    return classes.predicted(scores), confidence_of(scores / temperature, classes.multilabel).round(
        2
    )


def _next_commands(project: Project, count: int, out: str, enough: bool) -> list[str]:
    given = project.recipe.model_dump(exclude_defaults=True, exclude={"name", "origin", "methods"})
    shared = as_arguments(given | {"data": [*given["data"], out]})
    path = Path(out)
    stem = re.sub(r"(\d*)$", lambda n: f"{int(n[1] or 1) + 1:0{len(n[1])}}", path.stem, count=1)
    again = [
        "toolkit",
        "suggest",
        *shared,
        "--count",
        str(count),
        "--out",
        str(path.with_stem(stem)),
    ]
    compare = f"To compare models on your labels:\n  toolkit recipe ulmfit {shlex.join(shared)}"
    more = f"Then, for the next round:\n  {shlex.join(again)}"
    return [compare] if enough else [more, compare] if len(project.classes) > 1 else [more]
