"""The command that follows a report's advice: `suggest`, `audit` or `train`."""

import shlex
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from toolkit.analysis.advice import advise
from toolkit.analysis.findings import Findings
from toolkit.options import LABELLING_OPTIONS
from toolkit.report.command import as_arguments, without_home
from toolkit.system import from_system
from toolkit.words import note

NEW_TEXTS = "YOUR_UNLABELLED_TEXTS.csv"


def _has_blank_rows(found: Findings) -> bool:
    return any(stored["key"] == "blank_rows" for stored in found.record.notes)


def _detected_label_column(found: Findings, files: Sequence[str]) -> dict[str, list[str]]:
    """`suggest` needs no labels, so it would pass over a full column with an unusual name."""
    names = found.record.label_column or []
    detected = note("label_column", name=", ".join(names))
    detected |= {"file": f"data {Path(files[-1]).name}"} if files[1:] else {}
    named = detected in found.record.notes and not any(map(str.isdecimal, names))
    return {"label_column": names} if named else {}


def next_command(found: Findings) -> str | None:
    chosen, recipe = found.recommendation, found.record.recipe
    if not chosen:
        return None
    step, given = (
        advise(found, chosen.method).step,
        recipe.model_dump(include={"data", *LABELLING_OPTIONS}, exclude_defaults=True),
    )
    files = recipe.data if recipe.from_files else None
    parts = ["train", "--from", str(found.run.folder), "--out", "model"]
    if found.metric != recipe.metric:  # `train` would choose by the run's own
        parts += ["--method", chosen.method]
    if files and step == "check":
        parts = ["audit", *as_arguments(given), "--out", _new_file("audit", files)]
    elif files and step in ("double", "maybe", "to_target", "used_up"):
        # Without unlabelled rows there is nothing to choose from, so the user has to bring some.
        more = [] if _has_blank_rows(found) else ["--data", NEW_TEXTS]
        given |= _detected_label_column(found, files)
        parts = [
            "suggest",
            *as_arguments(given),
            *more,
            "--count",
            "100",
            "--out",
            _new_file("round", files),
        ]
    elif found.record.methods[chosen.method].options.estimator:
        return None
    return from_system(shlex.join(["toolkit", *map(without_home, parts)]))


def _new_file(stem: str, data: Sequence[str]) -> str:
    """A name that is neither on the disk nor among the data."""
    paths, used = (Path(f"{stem}{n}.xlsx") for n in count(1)), {Path(file).stem for file in data}
    return next(str(path) for path in paths if path.stem not in used and not path.exists())
