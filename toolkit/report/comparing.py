"""toolkit compare: runs side by side, and predictions that were made elsewhere."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pandas as pd

from toolkit.analysis.estimate import Point, difference, level_of
from toolkit.analysis.findings import Findings
from toolkit.analysis.scores import score_labels
from toolkit.data.cells import text_key
from toolkit.data.label_column import LabelOptions, as_classes, class_names
from toolkit.data.labels import parts_of
from toolkit.data.reading import read_columns
from toolkit.data.spreadsheet import revived
from toolkit.data.table import Source
from toolkit.errors import InputError
from toolkit.report import numbers
from toolkit.runtime.decisions import SEPARATOR
from toolkit.sweep.folder import RunFolder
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


def add_predictions(run: RunFolder, name: str, source: Source) -> list[str]:
    """Keep them in the run, in the order of its test rows, and say what did not match."""
    if not re.fullmatch(r"\w[\w .+-]{0,39}", name):
        raise InputError(f"--add cannot name a model {name!r}. Write NAME=FILE, with a plain name.")
    record, test = run.record, run.table("split/test", "text", "label")
    wanted = {"text": None, "label": "prediction"}
    rows = read_columns(source, wanted, {"text": record.text_column}).rows
    mode = LabelOptions("multiple" if record.multilabel else "single", placeholders="none")
    labels, _ = as_classes(rows["label"], mode, [])
    parts = {label: parts_of(label) if record.multilabel else [label] for label in labels.unique()}
    spelt = class_names([*record.classes, *(part for one in parts.values() for part in one)])
    known = {spelt[label]: label for label in record.classes}
    own = {old: known.get(new, new) for old, new in spelt.items()}
    labels = labels.map(
        {old: SEPARATOR.join(sorted({own[p] for p in one})) for old, one in parts.items()}
    )

    # A file from `predict` has an apostrophe before a text that looks like a formula.
    keys, tested = (table["text"].map(revived).map(text_key) for table in (rows, test))
    given = labels[keys.isin(set(tested)) & (labels != "")].groupby(keys)
    if not len(given):
        raise InputError(f"{name} has none of the test texts. Predict {run.folder}/split/test.csv.")
    found = tested.map(given.first()).fillna("")
    run.save_table(f"outside/{name}", test.assign(prediction=found))

    names = {one: parts_of(one) if record.multilabel else [one] for one in set(found) - {""}}
    unknown = {part for parts in names.values() for part in parts} - set(record.classes)
    wrong = found.isin([one for one, parts in names.items() if unknown.intersection(parts)])
    differing = keys.isin(given.nunique().loc[lambda count: count > 1].index)
    listed = english.listing(sorted(unknown))
    findings = {
        "Test rows with no prediction, counted as errors": test["text"][found == ""],
        f"Predictions of unknown labels ({listed}), counted as errors": test["text"][wrong],
        "Texts with several predictions, of which the first counts": (
            rows["text"][differing].drop_duplicates()
        ),
        "Rows that are not in the test set": rows["text"][~keys.isin(set(tested))],
    }
    return [f"{name}: {what}: {_some(texts)}." for what, texts in findings.items() if len(texts)]


def _some(texts: "pd.Series[str]") -> str:
    examples = ", ".join(repr(numbers.plain(text, 30)) for text in texts[:3])
    return f"{len(texts):,}, such as {examples}"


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
    if changed := int(
        (runs[0].test["label"].iloc[shared.iloc[:, 0]].to_numpy() != truth.to_numpy()).sum()
    ):
        lines.append(f"{changed:,} of their labels have changed, so all runs use the last run's.")

    multilabel, table = any(run.multilabel for run in runs), []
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
                seed: score_labels(truth, one[rows], multilabel, metric).clustered(clusters)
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
