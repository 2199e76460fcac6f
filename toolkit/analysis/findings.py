"""Everything that a run folder has to say, from its saved predictions."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from toolkit.analysis.automation import Automation, automation
from toolkit.analysis.classes import MOST_SUSPECTS, ByClass, by_class, suspects
from toolkit.analysis.comparison import Comparison, Crossover, compare, crossover
from toolkit.analysis.curves import Curve, Reach, reach
from toolkit.analysis.diagnosis import Diagnosis, diagnose
from toolkit.analysis.estimate import Point
from toolkit.analysis.extrapolation import Need, need_for
from toolkit.analysis.outside import Outside, against_curves
from toolkit.analysis.plateau import LEAST_GROWTH, Verdict, judge
from toolkit.analysis.predictions import Predictions, whole_rounds
from toolkit.analysis.recommendation import Recommendation, recommend
from toolkit.analysis.scores import Codes, score, score_labels
from toolkit.analysis.theory import pac_bayes_gap
from toolkit.data.draws import quotas
from toolkit.data.labels import Classes, each_label
from toolkit.data.sides import clusters_of
from toolkit.methods import spec_of
from toolkit.sweep.folder import RunFolder, draw_name

SUSPECT_COLUMNS = ["row", "text", "label", "prediction"]


@dataclass(frozen=True)
class OfMethod:
    method: str
    model: str
    verdict: Verdict | None
    efficiency: Reach | None  # to reach the reference's score at its largest size
    crossover: Crossover | None
    need: Need | None
    diagnosis: Diagnosis
    details: dict[str, Any]
    enough: float | None  # labels per class to come within the threshold of its own last score
    rule_of_thumb: tuple[int, int] | None
    weights_moved: float | None
    pac_bayes_gap: float | None


class Findings:
    def __init__(self, run: RunFolder, metric: str, plateau: float, target: float | None) -> None:
        """`plateau` is in points; all scores are fractions."""
        self.run, self.metric, self.threshold, self.target = run, metric, plateau / 100, target
        self.record, self.cell_results = run.record, run.results
        self.folds: int = self.record.recipe.folds or 1
        self.results, self._rounds = whole_rounds(self.cell_results, self.folds)
        counts = self.record.classes
        self.labels = pd.Index(list(counts), dtype=object)
        self.pool_rows = {label: n["pool"] for label, n in counts.items() if n["pool"]}
        self.test = run.table("split/test", "text", "label")
        self._curves: dict[str, dict[str, Curve]] = {}
        self.multilabel: bool = self.record.multilabel
        self.metrics = list(
            dict.fromkeys([metric, "macro_f1", *["micro_f1"] * self.multilabel, "accuracy"])
        )

    def per_class(self, rows: float) -> float:
        """The mean number of labels per class in a draw of so many rows."""
        return float(rows / len(self.pool_rows))

    @cached_property
    def _saved(self) -> Predictions:
        classes = Classes(list(self.labels), self.multilabel)
        return Predictions(self.run, self._rounds, self.test, classes)

    @cached_property
    def clusters(self) -> Codes:
        return clusters_of(self.run.with_groups(self.test, "test"))

    def _cells_of(self, method: str, rows: int) -> pd.DataFrame:
        return self.results[(self.results["method"] == method) & (self.results["n_train"] == rows)]

    def predictions(self, method: str, rows: int) -> dict[int, pd.Index]:
        """The predicted labels at one size, by seed."""
        seeds, saved = self._cells_of(method, rows)["seed"], self._saved
        return {seed: saved.names[saved.predicted[row]] for row, seed in seeds.items()}

    def _takes_pool(self, cells: pd.DataFrame) -> bool:
        first, results = self._rounds[cells.index[0]][0], self.cell_results
        same = (results["size"] == first.size) & (results["seed"] == first.seed)
        return bool(results["n_train"][same].max() == self.record.rows["pool"])

    def class_rows(self, method: str, rows: int) -> pd.Series:
        """What each class has in a point's draws; roughly so, with folds or several labels."""
        cell, pool = (
            self._rounds[self._cells_of(method, rows).index[0]][0],
            pd.Series(self.pool_rows),
        )
        if (kind := self.record.draws_of(method)) != "active":
            return quotas(pool, cell.size, kind == "proportional")
        name = draw_name(self.record.recipe, kind, cell.size, cell.seed)
        drawn = each_label(self.run.table(f"draws/{name}", "label")["label"], self.multilabel)
        return drawn.value_counts().reindex(pool.index, fill_value=0)

    def rows_to_label(self, method: str, rows: int, *, growing: bool = False) -> int:
        """For a balanced draw, rows are labelled at random until the rarest class has its share.

        With `growing`, the classes that have run out of rows are ignored.
        """
        if self.record.draws_of(method) != "balanced":
            return rows
        counts = self.class_rows(method, rows)
        needed = counts / pd.Series(self.pool_rows)
        needed = needed[counts == counts.max()] if growing else needed
        return max(rows, round(needed.max() * self.record.rows["pool"]))

    @property
    def labels_owned(self) -> int | None:
        """The user's own labelled rows, apart from a test file."""
        recipe, rows = self.record.recipe, self.record.rows
        if recipe.data and self.record.labels:
            return self.record.labels
        if self.folds > 1:  # an older run, in which each row is tested once
            return rows["test"] if recipe.data else None
        tested = 0 if recipe.test else rows["test"]
        return rows["pool"] + rows["validation"] + tested if recipe.data else None

    @cached_property
    def uneven(self) -> bool:
        """Whether a number of labels per class is only a mean, at some size."""
        draws = self.results.drop_duplicates("n_train")[["method", "n_train"]].to_numpy()
        return any(self.class_rows(*draw).nunique() > 1 for draw in draws)

    @property
    def curves(self) -> dict[str, Curve]:
        return self.curves_in(self.metric)

    def curves_in(self, metric: str) -> dict[str, Curve]:
        if metric in self._curves:
            return self._curves[metric]
        curves = self._curves[metric] = {}
        saved = self._saved
        groups = self.results.groupby(["method", "model", "n_train"], sort=False)
        for (method, model, rows), cells in groups:
            scores = {
                seed: score(saved.truth, saved.predicted[row], metric, saved.members).clustered(
                    self.clusters
                )
                for row, seed in cells["seed"].items()
            }
            point = Point(int(rows), self.per_class(rows), scores, self._takes_pool(cells))
            curves.setdefault(method, Curve(method, model, [])).points.append(point)
        return curves

    @cached_property
    def reference(self) -> Curve | None:
        """The baseline, or in a run without one the cheapest method."""
        if len(self.curves) < 2:
            return None
        return self.curves.get("baseline", next(iter(self.curves.values())))

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """With the reference, and for a variant also with the method that it varies."""
        if not (reference := self.reference):
            return []
        more = [
            (curve, plain)
            for name, curve in self.curves.items()
            if (plain := self.curves.get(self.record.methods[name].method))
            and plain.method not in (name, reference.method)
            and curve is not reference
        ]
        return compare(list(self.curves.values()), reference, more)

    @cached_property
    def recommendation(self) -> Recommendation | None:
        kinds = {name: self.record.methods[name].method for name in self.curves}
        scale = len(self.test) / (self.record.rows["validation"] * self.folds)
        return recommend(self.results, self.metric, self.curves, kinds, scale, self.threshold)

    @cached_property
    def methods(self) -> dict[str, OfMethod]:
        return {method: self._of_method(curve) for method, curve in self.curves.items()}

    def _of_method(self, curve: Curve) -> OfMethod:
        last, reference = curve.points[-1], self.reference
        cells = self._cells_of(curve.method, last.rows)
        reads_pool = self.record.recipe.unlabeled == "pool" and cells["n_unlabeled"].any()
        ran_out = reads_pool and 2 * last.rows > self.record.rows["pool"]
        priors, size = self.record.equal_priors, cells["size"].iloc[0]
        always = priors == "always" and self.record.methods[curve.method].options.balance is None
        evened = (priors if size != "all" else always) and not self.multilabel
        short = self.class_rows(curve.method, last.rows).nunique() > 1
        mix_moves = short and self.record.draws_of(curve.method) == "balanced" and not evened
        saved = self._saved
        pair = curve.method, reference and reference.method
        distances = cells.get("weights_moved", pd.Series()).dropna()
        moved = float(distances.mean()) if len(distances) else None
        return OfMethod(
            curve.method,
            curve.model,
            judge(
                curve,
                self.threshold,
                pool_ran_out=bool(ran_out),
                mix_moves=mix_moves,
                rare_rows=self._rows_that_use_up_rare_classes(curve.method),
            ),
            reach(curve, reference.points[-1]) if reference and curve is not reference else None,
            crossover([row for row in self.comparisons if (row.method, row.against) == pair]),
            need_for(curve, self.target) if self.target else None,
            diagnose(
                cells,
                saved.truth,
                saved.predicted[cells.index],
                self.metric,
                one_draw=last.one_draw,
            ),
            self.run.details(self._rounds[cells.index[0]][0]),
            reach(curve, last, self.threshold).per_class if curve.points[1:] else None,
            spec_of(self.record.methods[curve.method].method).rule_of_thumb,
            moved,
            moved and pac_bayes_gap(moved, last.rows),
        )

    def _rows_that_use_up_rare_classes(self, method: str) -> float:
        """From a balanced draw of this size on, half of the classes have few more rows to give."""
        pool = pd.Series(self.pool_rows)
        size = pool.quantile(0.5, interpolation="lower") / math.sqrt(LEAST_GROWTH)
        rows = int(quotas(pool, math.ceil(size), False).sum())
        return rows if self.record.draws_of(method) == "balanced" else math.inf

    @property
    def chance(self) -> float | None:
        """The best score that a model could expect without reading the texts."""
        if self.multilabel:
            return None
        counts = self.test["label"].value_counts()
        return float(1 / len(counts) if self.metric == "macro_f1" else counts.max() / counts.sum())

    @cached_property
    def in_focus(self) -> Curve:
        """The method whose classes are looked at."""
        chosen = self.recommendation
        return self.curves[chosen.method] if chosen else next(iter(self.curves.values()))

    @cached_property
    def classes(self) -> ByClass:
        cells = self._cells_of(self.in_focus.method, self.in_focus.points[-1].rows)
        saved = self._saved
        return by_class(self.labels, saved.truth, saved.predicted[cells.index], saved.members)

    @cached_property
    def automation(self) -> list[Automation]:
        """For the first draw of the method in focus. Older runs have kept no confidence."""
        row = self._cells_of(self.in_focus.method, self.in_focus.points[-1].rows).index[0]
        files = [f"predictions/{cell.name}" for cell in self._rounds[row]]
        try:
            confidence = self.run.beside(self.test, files, "confidence")["confidence"].astype(float)
        except ValueError:
            return []
        right = self._saved.predicted[row] == self._saved.truth
        return automation(confidence.to_numpy(), right, self.clusters)

    @cached_property
    def outside(self) -> list[Outside]:
        """Predictions that were made elsewhere, against each curve."""
        found = []
        for name in self.run.outside_names():
            given = self.run.beside(self.test, [f"outside/{name}"], "prediction")["prediction"]
            scored = score_labels(
                self.test["label"], given, self.multilabel, self.metric
            ).clustered(self.clusters)
            found.append(
                against_curves(name, scored, self.curves, unanswered=int((given == "").sum()))
            )
        return found

    @cached_property
    def suspects(self) -> pd.DataFrame | None:
        """Judged by every method at its largest size. `row` is the place in the user's file."""
        largest = self.results.groupby("method")["n_train"].transform("max")
        saved, chosen = self._saved, self.results[self.results["n_train"] == largest]
        # Seeds on the same rows are no second opinion.
        alone = chosen["method"].nunique() == 1 and self.in_focus.points[-1].one_draw
        models = chosen.index[:1] if alone else chosen.index
        if (rows := suspects(saved.truth, saved.predicted[models], saved.margins[models])) is None:
            return None
        rows = rows[:MOST_SUSPECTS]
        found = self.test.iloc[rows].assign(
            prediction=saved.names[saved.predicted[models[0], rows]]
        )
        places = None  # the built-in data has none, and older runs have not kept them
        if self.record.test_unit:
            places = self.run.beside(self.test, ["split/places"], "place")["place"][rows].map(int)
        return found.assign(row=places)[SUSPECT_COLUMNS]
