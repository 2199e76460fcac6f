"""The findings as tables to read."""

from collections.abc import Mapping

import pandas as pd

from toolkit.analysis.curves import Curve
from toolkit.analysis.estimate import level_of
from toolkit.analysis.findings import Findings
from toolkit.report import numbers
from toolkit.report.document import Table
from toolkit.words import Words

_SIZES_ACROSS = 4
_MOST_PAIRS = 10


def _header(words: Words, *names: str) -> list[str]:
    return [words(f"column.{name}") for name in names]


def _by_size(words: Words, entries: Mapping[str, Mapping[float, str]]) -> list[Table]:
    """A row a model and a column a size, in as many tables as keep them narrow."""
    sizes = sorted({size for row in entries.values() for size in row})
    return [
        Table(
            [words("column.per_class"), *map(numbers.size, part)],
            [[model, *(row.get(size, "") for size in part)] for model, row in entries.items()],
        )
        for part in (sizes[n : n + _SIZES_ACROSS] for n in range(0, len(sizes), _SIZES_ACROSS))
    ]


def scores(curves: Mapping[str, Curve], words: Words) -> list[Table]:
    entries = {
        curve.model: {point.per_class: numbers.score(level_of(point)) for point in curve.points}
        for curve in curves.values()
    }
    return _by_size(words, entries)


def rows_to_label(found: Findings, words: Words) -> list[Table]:
    """For each kind of draw, what its sizes cost."""
    kinds = {found.record.draws_of(method): curve for method, curve in found.curves.items()}
    entries = {
        words(f"word.{kind}_rows"): {
            point.per_class: f"{found.rows_to_label(curve.method, point.rows):,}"
            for point in curve.points
        }
        for kind, curve in kinds.items()
    }
    return _by_size(words, entries)


def comparisons(found: Findings, words: Words) -> Table:
    rows = [
        [
            found.methods[row.method].model,
            found.methods[row.against].model,
            numbers.size(row.per_class),
            numbers.change(words, row.difference),
            "< 0.001" if row.corrected_p < 0.001 else f"{row.corrected_p:.3f}",
            words(f"word.{row.outcome}"),
        ]
        for row in found.comparisons
    ]
    header = _header(words, "model", "against", "per_class", "difference", "corrected_p", "outcome")
    return Table(header, rows, prose=(0, 1, 5))


def diagnoses(found: Findings, words: Words) -> Table:
    shares = ("training", "validation", "seed_deviation", "shared_error", "varying_error")
    rows = [
        [
            method.model,
            words(f"word.{method.diagnosis.fit}"),
            *(numbers.percent(getattr(method.diagnosis, name)) for name in shares),
        ]
        for method in found.methods.values()
    ]
    return Table(_header(words, "model", "fit", *shares), rows, prose=(0, 1))


def classes(found: Findings, words: Words) -> Table:
    scored, rows = found.classes.scores.set_index("label"), []
    for label in dict.fromkeys([*scored.index, *found.labels]):
        shares = (scored[name].get(label) for name in ("precision", "recall", "f1"))
        counts = (f"{n:,}" for n in found.record.classes[label].values())
        rows.append([label, *map(numbers.percent, shares), *counts])
    names = ("label", "precision", "recall", "f1", "pool_rows", "validation_rows", "test_rows")
    return Table(_header(words, *names), rows)


def confused_pairs(found: Findings, words: Words) -> Table:
    pairs = found.classes.confusions.query("label != prediction").head(_MOST_PAIRS)
    rows = [
        [label, other, f"{count:,.1f}".removesuffix(".0")]
        for label, other, count in pairs.to_numpy()
    ]
    return Table(_header(words, "label", "prediction", "test_rows"), rows, prose=(0, 1))


def suspects(found: pd.DataFrame, unit: str | None, words: Words) -> Table:
    """`unit` is what the places in the user's file count, if they are known."""
    header = _header(words, *[f"place_{unit}"] * bool(unit), "text", "label", "prediction")
    rows = [[str(cell) for cell in row[-len(header) :]] for row in found.to_numpy()]
    return Table(header, rows, prose=tuple(range(len(header))[-3:]))


def costs(found: Findings, words: Words) -> Table:
    def row(cells: pd.DataFrame) -> list[str]:
        mean = cells[cells["n_train"] == cells["n_train"].max()].mean(numeric_only=True)
        return [
            cells["model"].iloc[0],
            numbers.percent(found.curves[cells["method"].iloc[0]].points[-1].mean),
            f"{mean['train_seconds']:,.1f}",
            numbers.about(mean["texts_per_second"]),
            f"{mean['model_bytes'] / 1e6:,.1f}",
            f"{mean['n_unlabeled']:,.0f}",
        ]

    names = ("model", "score", "train_seconds", "texts_per_second", "megabytes", "unlabeled")
    groups = found.results.groupby("method", sort=False)
    return Table(_header(words, *names), [row(cells) for _, cells in groups])


def theory(found: Findings, words: Words) -> Table:
    rows = []
    for method in found.methods.values():
        points, rule = found.curves[method.method].points, method.rule_of_thumb
        trend, need = method.verdict and method.verdict.trend, ""
        if trend == "rising":
            need = f"> {numbers.size(points[-1].per_class)}"
        elif trend in ("plateau", "ceiling") and method.enough:
            first = method.enough == points[0].per_class
            need = f"≤ {numbers.size(method.enough)}" if first else numbers.about(method.enough)
        rows.append(
            [
                method.model,
                need,
                words("word.span", low=f"{rule[0]:,}", high=f"{rule[1]:,}") if rule else "",
                *(f"{n:,.2f}" if n else "" for n in (method.weights_moved, method.pac_bayes_gap)),
            ]
        )
    return Table(_header(words, "model", "need", "rule_of_thumb", "moved", "bound"), rows)


def schedules(found: Findings, words: Words) -> Table:
    """For each layer group from the input up: the step that it joined at, and its highest rate."""
    rows = []
    for method in found.methods.values():
        for stage, trace in method.details.get("rates", {}).items():
            rates = pd.DataFrame(trace).set_index(0)
            starts = (
                f"{rate[rate > 0].index[0]:,}" if rate.any() else "-" for _, rate in rates.items()
            )
            peaks = (f"{peak:.2g}" for peak in rates.max())
            rows.append([method.model, words(f"word.{stage}"), ", ".join(starts), ", ".join(peaks)])
    return Table(_header(words, "model", "stage", "thawed", "peaks"), rows, prose=(0, 1, 2, 3))
