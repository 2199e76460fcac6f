"""toolkit compare: runs side by side, on the test rows that they share."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import pandas as pd

from toolkit.analysis.estimate import Point, difference, level_of
from toolkit.analysis.findings import Findings
from toolkit.analysis.scores import score_labels
from toolkit.data.cells import text_key
from toolkit.data.labels import parts_of, renamed
from toolkit.report import numbers
from toolkit.words import english

FEWEST_SHARED = 100
_COLUMNS = [
    "run",
    "method",
    "model",
    "n_train",
    "value",
    "low",
    "high",
    "difference",
    "difference_low",
    "difference_high",
]


@dataclass(frozen=True)
class Comparison:
    scores: pd.DataFrame  # for each run and method, on the shared test rows; gaps to the first run
    shared_rows: int
    text: str  # what the command prints


def _new_names(
    old: pd.Series, new: pd.Series, classes: pd.Index, multilabel: bool
) -> dict[str, str]:
    """For each class that is not among the `classes`, what most of its rows are now called."""
    rows, gained = Counter[str](), Counter[tuple[str, str]]()
    for pair in zip(old, new, strict=True):
        before, after = (set(parts_of(label) if multilabel else [label]) for label in pair)
        rows.update(gone := [name for name in before if name not in classes])
        gained.update(product(gone, after - before))
    return {name: now for (name, now), count in gained.items() if 2 * count > rows[name]}


def compare_runs(runs: Sequence[Findings]) -> Comparison:
    """Each method at its largest size against the first run, by the last run's labels."""
    keys = [run.test["text"].map(text_key) for run in runs]
    places = [pd.Series(range(len(one)), [one, one.groupby(one).cumcount()]) for one in keys]
    shared = pd.concat(places, axis=1, join="inner")
    smallest = min(len(run.test) for run in runs)
    lines = [f"The runs share {len(shared):,} test rows, and are scored on those."]
    if shared.empty:
        text = "The runs share no test row, so they cannot be compared. Give both the same --test."
        return Comparison(pd.DataFrame(columns=_COLUMNS), 0, text)
    if len(shared) < min(FEWEST_SHARED, smallest) or 2 * len(shared) < smallest:
        lines.append(
            "That is too few to stand for their test sets. Give both runs the same --test."
        )
    truth, metric = runs[-1].test["label"].iloc[shared.iloc[:, -1]], runs[0].metric
    theirs = [run.test["label"].iloc[shared.iloc[:, n]] for n, run in enumerate(runs)]
    multilabel = any(run.multilabel for run in runs)
    names = [_new_names(own, truth, runs[-1].labels, multilabel) for own in theirs]
    if listed := sorted({f"{old!r} → {new!r}" for one in names for old, new in one.items()}):
        lines.append(f"Classes that the last run has renamed or merged: {english.listing(listed)}.")
    if changed := int((renamed(theirs[0], names[0], multilabel) != truth.to_numpy()).sum()):
        lines.append(f"{changed:,} of their labels have changed, so all runs use the last run's.")

    table = []
    clusters = runs[-1].clusters[shared.iloc[:, -1]]
    first: dict[str, Point] = {}
    # A difference is paired by seed, and must agree with the two scores that stand beside it.
    made = [set(curve.points[-1].scores) for run in runs for curve in run.curves.values()]
    seeds = set.intersection(*made) or set.union(*made)
    if seeds != set.union(*made):
        lines.append(f"Only the {len(seeds)} draws that all runs share are used.")
    for number, run in enumerate(runs):
        for method, curve in run.curves.items():
            rows = shared.iloc[:, number].to_numpy()
            predictions = run.predictions(method, curve.points[-1].rows).items()
            scores = {
                seed: score_labels(
                    truth,
                    renamed(pd.Series(one[rows]), names[number], multilabel).to_numpy(),
                    multilabel,
                    metric,
                ).clustered(clusters)
                for seed, one in predictions
                if seed in seeds
            }
            point = replace(curve.points[-1], scores=scores)
            if not number:
                first[method] = point
            other = method if method in first else runs[0].in_focus.method
            level, gap = level_of(point), difference(point, first[other]) if number else None
            bounds = (gap.value, gap.low, gap.high) if gap else (None,) * 3
            table.append(
                [
                    str(run.run.folder),
                    method,
                    curve.model,
                    point.rows,
                    level.value,
                    level.low,
                    level.high,
                    *bounds,
                ]
            )
            line = f"{run.run.folder}, {curve.model} with {point.rows:,} labels: "
            line += f"{english(f'word.{metric}')} {numbers.level(english, level)}"
            if gap:
                rival = runs[0].curves[other].model
                line += f"; {numbers.gain(english, gap)} against the first run's {rival}"
            lines.append(f"{line}.")
    return Comparison(pd.DataFrame(table, columns=_COLUMNS), len(shared), "\n".join(lines))
