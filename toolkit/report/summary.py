"""What a run says, worded once for the terminal and the page."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

from toolkit.analysis.curves import Curve, best_on_validation, curves_of
from toolkit.analysis.plateau import LEAST_GROWTH, judge
from toolkit.data.labelled import listing
from toolkit.sweep.folder import Run

_METRICS = {"macro_f1": "macro-F1", "accuracy": "accuracy"}
_TRENDS = {
    "rising": "is still rising, so more labels should pay",
    "plateau": "has reached a plateau",
    "ceiling": "is so near 100% that more labels have little left to add",
    "falling": "is falling, which can point to bad or synthetic labels",
}


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]


@dataclass(frozen=True)
class Summary:
    manifest: dict[str, Any]
    results: pd.DataFrame
    unfinished: int

    @classmethod
    def of(cls, run: Run) -> Self:
        manifest, finished = run.manifest, {cell.name for cell in run.finished_cells()}
        return cls(manifest, run.results, len(set(manifest["planned"]) - finished))

    @property
    def metric(self) -> str:
        return str(self.manifest["recipe"]["metric"])

    @property
    def metric_name(self) -> str:
        return _METRICS[self.metric]

    @cached_property
    def curves(self) -> list[Curve]:
        return curves_of(self.results, self.metric)

    @cached_property
    def pool_rows(self) -> dict[str, int]:
        return {label: n["pool"] for label, n in self.manifest["classes"].items() if n["pool"]}

    def per_class(self, rows: int) -> str:
        """The mean number of labels per class in a draw of `rows`."""
        return f"{rows / len(self.pool_rows):,.1f}".removesuffix(".0")

    @property
    def warnings(self) -> list[str]:
        """What is missing from the comparison, or not what was asked for."""
        methods = self.manifest["methods"].values()
        lines = [*self.manifest["missing"], *(note for m in methods for note in m["notes"])]
        if self.unfinished:
            lines.append(
                f"Cells still to run: {self.unfinished} of {len(self.manifest['planned'])}. "
                "If the run has stopped, the same command goes on with them."
            )
        return lines

    @property
    def notes(self) -> list[str]:
        lines = list(self.manifest["notes"])
        largest = max((size for size in self.results["size"] if size != "all"), default=0)
        if short := [f"{label} ({n:,})" for label, n in self.pool_rows.items() if n < largest]:
            lines.append(
                f"Classes with fewer than {largest:,} rows in the pool gave all they have: "
                f"{listing(short)}. Curves stand at the mean number of labels really used."
            )
        return lines

    @property
    def verdicts(self) -> list[str]:
        lines = [self._plateau(curve) for curve in self.curves]
        if best := best_on_validation(self.results, self.metric):
            rows, means = best
            first, second = (self.manifest["methods"][name]["model"] for name in means.index[:2])
            lines.append(
                f"On the validation split, at {self.per_class(rows)} labels per class, {first} "
                f"comes first with {means.iloc[0]:.1%} {self.metric_name}; "
                f"{second} has {means.iloc[1]:.1%}."
            )
        return lines

    def _plateau(self, curve: Curve) -> str:
        verdict = judge(curve.scores, self.manifest["recipe"]["plateau"])
        if verdict is None:
            return (
                f"{curve.model}: cannot tell whether more labels pay. That takes two sizes, "
                f"one with at least {LEAST_GROWTH} times the labels of the other."
            )
        return (
            f"{curve.model} {_TRENDS[verdict.trend]}: {verdict.gain_per_doubling:+.1f} points per "
            f"doubling from {self.per_class(verdict.from_rows)} to "
            f"{self.per_class(verdict.to_rows)} labels per class (last step "
            f"{verdict.last_step_gain:+.1f})."
            + ("" if verdict.seeds_agree else " The seeds disagree on this.")
        )

    @property
    def scores(self) -> Table:
        def entry(curve: Curve, rows: int) -> str:
            if rows not in curve.scores.index:
                return ""
            seeds = 100 * curve.scores.loc[rows].dropna()
            return f"{seeds.mean():.1f}" + (f" ± {seeds.std():.1f}" if len(seeds) > 1 else "")

        return Table(
            ["Labels per class", *(curve.model for curve in self.curves)],
            [
                [self.per_class(rows), *(entry(curve, rows) for curve in self.curves)]
                for rows in sorted(self.results["n_train"].unique())
            ],
        )

    @property
    def costs(self) -> Table:
        def span(values: pd.Series, style: str) -> str:
            return " to ".join(dict.fromkeys(f"{v:{style}}" for v in (values.min(), values.max())))

        return Table(
            ["Model", "Cells", "Seconds a cell", "Steps a cell", "Unlabelled texts read"],
            [
                [
                    rows["model"].iloc[0],
                    str(len(rows)),
                    span(rows["seconds"], ",.1f"),
                    span(rows["steps"], ","),
                    span(rows["n_unlabeled"], ","),
                ]
                for _, rows in self.results.groupby("method", sort=False)
            ],
        )

    @property
    def classes(self) -> Table:
        counts = self.manifest["classes"].items()
        rows = [[label, *(f"{n:,}" for n in parts.values())] for label, parts in counts]
        return Table(["Class", "Pool", "Validation", "Test"], rows)
