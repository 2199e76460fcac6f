"""toolkit audit: every labelled row, with the likeliest label errors first."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from toolkit.active.quick_model import out_of_fold
from toolkit.data.added_columns import BEFORE, CONFIDENCE, DOUBT, GUESS, PROBLEM, SELECTION
from toolkit.data.labelled import CHOSEN
from toolkit.data.labels import as_marks
from toolkit.data.near_copies import mixed
from toolkit.errors import InputError
from toolkit.labelling.project import Project
from toolkit.labelling.sheet import sheet_columns, users_rows, write_sheet
from toolkit.methods.calibration import fit_temperature
from toolkit.ngrams.ridge import Matrix
from toolkit.report.numbers import plain
from toolkit.runtime.decisions import SEPARATOR, confidence_of, probabilities_of
from toolkit.words import english

FOLDS = 10
# A row is marked, and left out of the second pass, if another answer is so many times as likely.
LIKELY_WRONG = 7
INSEPARABLE, _FEWEST_ROWS = 0.35, 10  # the share of two classes' rows that prefer the other one


@dataclass(frozen=True)
class LabelAudit:
    rows: pd.DataFrame  # as in the file
    probabilities: pd.DataFrame  # out of fold, for the same rows, with a column for each class
    inseparable: pd.DataFrame  # first, second, confused: pairs of classes, the worst first
    text: str  # what the command prints


def audit_rows(project: Project, sources: Sequence[Any], out: str | None) -> LabelAudit:
    known, classes = project.known, project.classes
    if len(classes) < 2:
        raise InputError("The data has only one class. Add another, or check --label-column.")
    labels, rows = classes.numbered(known["label"]), known["row"].to_numpy()
    marks = as_marks(labels, len(classes))
    # Near-copies share a fold, or they would vouch for each other's wrong label.
    folds, trusted = (
        (FOLDS * mixed(known["unit"].to_numpy(), 3)).astype(int),
        np.ones(len(rows), bool),
    )
    passes = []
    for _ in range(2):
        scores = out_of_fold(project.features, rows, labels, len(classes), folds, trusted)
        passes.append(scores)
        logits = scores / fit_temperature(scores, labels)
        shares = probabilities_of(logits, classes.multilabel)
        if classes.multilabel:
            rival = doubt = np.where(marks, 1 - shares, shares).max(1)
        else:
            rival, doubt = np.where(marks, 0, shares).max(1), 1 - shares[marks]
        trusted = rival < LIKELY_WRONG * (1 - doubt)

    conflict = (known.groupby("key")["label"].transform("nunique") > 1).to_numpy()
    order = np.argsort(-doubt, kind="stable")
    frame = users_rows(project, sources, known.iloc[order])
    frame[BEFORE] = known["label"].to_numpy()[order]
    frame[GUESS] = classes.predicted(logits)[order]
    frame[CONFIDENCE] = confidence_of(logits, classes.multilabel)[order].round(2)
    frame[DOUBT] = doubt[order].round(3)
    problems = np.where(trusted, "", "likely wrong")
    frame[PROBLEM] = np.where(conflict, "a copy has another label", problems)[order]
    if not known["scorable"].all():  # or the corrected sheet would be scored on its hardest rows
        frame[SELECTION] = np.where(known["scorable"], "random", CHOSEN)[order]
    columns = sheet_columns(project)[1]
    # Each file may write its labels in another way.
    if sources[1:] or columns != project.labelled.label_column or not set(columns) <= set(frame):
        if columns[1:]:
            frame, columns = frame.drop(columns=list(columns), errors="ignore"), ["label"]
        separator = classes.multilabel and project.recipe.label_separator
        frame[columns[0]] = frame[BEFORE].str.replace(SEPARATOR, separator or SEPARATOR)
    if out:
        write_sheet(frame, out, project, columns, known["text"].iloc[order].tolist())

    pairs = _inseparable(passes[0], marks, classes.names)
    lines = [f"Of {len(known):,} labels, {(~trusted).sum():,} are likely to be wrong."]
    if conflict.any():
        texts = [repr(plain(text, 40)) for text in known[conflict].drop_duplicates("key")["text"]]
        lines.append(f"Texts with conflicting labels: {english.listing(texts)}.")
    if len(pairs):
        named = [f"{plain(a)} and {plain(b)} ({share:.0%})" for a, b, share in pairs.to_numpy()]
        lines.append(
            f"Classes that cannot be told apart, with the share confused: {english.listing(named)}."
        )
    if out:
        lines.append(f"Correct the labels at the top of {out}, and give it as one more --data.")
    table = pd.DataFrame(shares[order], columns=list(classes.names))
    return LabelAudit(frame, table, pairs, "\n".join(lines))


def _inseparable(scores: Matrix, marks: np.ndarray, names: Sequence[str]) -> pd.DataFrame:
    """Between two classes alone, a guess would confuse half of the rows."""
    large = np.flatnonzero(marks.sum(0) >= _FEWEST_ROWS)
    confused = np.zeros((len(names), len(names)))
    for own in large:
        rows = marks[:, own]
        confused[own] = ((scores[rows] >= scores[rows][:, [own]]) & ~marks[rows]).mean(0)
    both = np.triu((confused + confused.T)[np.ix_(large, large)] / 2, 1)
    found = [
        (names[large[a]], names[large[b]], both[a, b]) for a, b in np.argwhere(both >= INSEPARABLE)
    ]
    pairs = pd.DataFrame(found, columns=["first", "second", "confused"])
    return pairs.sort_values("confused", ascending=False, ignore_index=True)
