"""The findings in words, once for the terminal and every format."""

from dataclasses import dataclass

from toolkit.analysis.curves import reach
from toolkit.analysis.extrapolation import FARTHEST
from toolkit.analysis.findings import Findings, OfMethod
from toolkit.analysis.plateau import LEAST_GROWTH
from toolkit.data.labels import gini
from toolkit.data.sizes import LEAST_SIZES, LEAST_SPAN
from toolkit.methods import spec_of
from toolkit.report import numbers
from toolkit.report.opening import opening
from toolkit.words import Words

_DEAR = 1.2  # rows to label for each row of a draw, from which the answer says so


@dataclass(frozen=True)
class Sentences:
    findings: Findings
    words: Words

    @property
    def metric(self) -> str:
        return self.words(f"word.{self.findings.metric}")

    def warnings(self) -> list[str]:
        """What is missing from the comparison, or not what was asked for."""
        found, say = self.findings, self.words
        lines = [say.note(stored) for stored in found.record.warnings]
        planned, failures = found.record.planned, found.run.failures
        for error in dict.fromkeys(failures.values()):
            cells = [name for name in failures if failures[name] == error]
            lines.append(say("warning.failed", cells=cells, error=error))
        finished = {cell.name for cell in found.run.finished_cells()}
        if left := set(planned) - finished - set(failures):
            lines.append(say("warning.unfinished", left=len(left), planned=len(planned)))
        return lines

    def notes(self) -> list[str]:
        found = self.findings
        lines = [self.words.note(stored) for stored in found.record.notes]
        largest = max((size for size in found.results["size"] if size != "all"), default=0)
        recipe = found.record.recipe
        for option in ("folds", "time_column", "group_column"):
            if (value := getattr(recipe, option)) not in (None, 1):
                lines.append(self.words(f"basis.{option}", value=value))
        if recipe.draws == "active":
            lines.append(self.words("basis.active"))
        elif recipe.draws == "proportional":
            lines.append(self.words("basis.proportional", gini=gini([*found.pool_rows.values()])))
        elif short := [f"{label} ({n:,})" for label, n in found.pool_rows.items() if n < largest]:
            lines.append(self.words("basis.short_classes", size=largest, labels=short))
        return lines

    def reading(self) -> list[str]:
        """How much of a text each network read, for those that did not read all of it."""
        lines = []
        for method in self.findings.methods.values():
            limits = method.details.get("reading", {})
            if limits.get("window"):
                lines.append(self.words("basis.read_windows", model=method.model, **limits))
            if limits.get("cut"):
                key = "basis.read_head" if limits["prediction"] else "basis.read_all"
                lines.append(self.words(key, model=method.model, **limits))
        return lines

    def answer(self) -> list[str]:
        """The report's first lines."""
        return [*opening(self.findings, self.words), *self.savings()]

    def details(self) -> list[str]:
        """The evidence behind them, for the recommended method."""
        found, say = self.findings, self.words
        if not (chosen := found.recommendation):
            return []
        method, size = found.methods[chosen.method], numbers.size(chosen.per_class)
        rows = round(chosen.per_class * len(found.pool_rows))
        labels, counts = say("word.labels", size=size), found.class_rows(chosen.method, rows)
        if counts.nunique() > 1:
            counts = (counts * rows / counts.sum()).round().astype(int)  # as folds differ a little
            labels = say("word.uneven_labels", rows=rows, least=counts.min(), most=counts.max())
        values = {"model": method.model, "labels": labels, "metric": self.metric}
        lines = [say("answer.only", score=numbers.level(say, chosen.score), **values)]

        curve, enough = found.curves[chosen.method], chosen.enough
        level = method.verdict and method.verdict.trend in ("plateau", "ceiling")
        if level and enough.per_class and enough.low:
            span = self._span(enough.low, enough.high, chosen.per_class)
            within, count = f"{100 * found.threshold:g}", numbers.about(enough.per_class)
            smallest = enough.per_class == curve.points[0].per_class
            key = "answer.enough_at_once" if smallest else "answer.enough"
            count = numbers.size(enough.per_class) if smallest else count
            lines.append(say(key, count=count, span=span, within=within, size=size))
        lines += filter(None, [self._need(method), self._efficiency(method), self._trend(method)])
        lines += filter(None, [self._cost(chosen.method, rows)])
        return lines

    def savings(self) -> list[str]:
        """What choosing the rows saves, and how models from elsewhere compare."""
        found, say = self.findings, self.words
        lines = list(filter(None, map(self._saving, found.curves)))
        for one in found.outside:
            lines.append(
                say(
                    "outside.score",
                    name=one.name,
                    metric=self.metric,
                    score=numbers.level(say, one.score),
                )
            )
            if one.unanswered:
                lines.append(say("outside.unanswered", name=one.name, count=one.unanswered))
            for method, passed in one.passed.items():
                curve, gap = found.curves[method], one.gaps[method]
                first, last = curve.points[0].per_class, curve.points[-1].per_class
                key = (
                    "never"
                    if not passed.per_class
                    else "at_once"
                    if passed.high == first
                    else "passes"
                )
                values = {"model": curve.model, "name": one.name, "last": numbers.size(last)}
                values |= {
                    "count": numbers.about(passed.per_class or 0),
                    "gap": numbers.gain(say, gap) if gap else "",
                }
                lines.append(
                    say(
                        f"outside.{key}",
                        span=self._span(passed.low or 0, passed.high, last),
                        **values,
                    )
                )
        return lines

    def sureness(self) -> str:
        found = self.findings
        points = [point for curve in found.curves.values() for point in curve.points]
        whole = [point.one_draw for point in points]
        rounds = min(len(curve.points[-1].scores) for curve in found.curves.values())
        key = "one_draw" if all(whole) else "sure" if rounds > 1 else "one_seed"
        line = self.words(
            f"answer.{key}", draws=rounds, seeds=3 * found.folds, rows=len(found.test)
        )
        fewer = sorted({point.per_class for point in points if len(point.scores) < rounds})
        if key == "sure" and any(whole):
            line += " " + self.words("answer.last_one_draw")
        if key == "sure" and fewer:
            line += " " + self.words("answer.fewer_draws", sizes=list(map(numbers.size, fewer)))
        return line

    def split(self) -> str:
        found = self.findings
        counts, chosen = found.record.rows, len(found.curves) > 1
        use = self.words("basis.validation_chose" if chosen else "basis.validation_showed")
        return self.words(f"basis.split{'_folds' * (found.folds > 1)}", use=use, **counts)

    def advice(self) -> list[str]:
        """For each kind of misfit, with options only for the models that take them."""
        found, lines = self.findings, []
        for fit in ("overfit", "underfit"):
            if names := [n for n, one in found.methods.items() if one.diagnosis.fit == fit]:
                records = (found.record.methods[name] for name in names)
                models = [one.model for one in records if "epochs" in spec_of(one.method).options]
                options = self.words(f"advice.{fit}_options", models=models) if models else ""
                lines.append(f"{self.words(f'advice.{fit}')} {options}".strip())
        return lines

    def others(self) -> list[str]:
        """What the answer leaves out."""
        chosen, lines = self.findings.recommendation, []
        for method in self.findings.methods.values():
            if not (chosen and chosen.method == method.method):
                # That one size shows no trend is said once, in the answer.
                trend = self._trend(method) if method.verdict else ""
                lines += [trend, self._efficiency(method), self._need(method)]
            lines.append(self._crossover(method))
        return [line for line in lines if line]

    def _cost(self, method: str, rows: int) -> str:
        needed = self.findings.rows_to_label(method, rows)
        if needed <= _DEAR * rows:
            return ""
        return self.words("answer.cost", rows=rows, needed=numbers.about(needed))

    def _saving(self, method: str) -> str:
        """Of chosen rows, against the same method on random ones."""
        found = self.findings
        plain = found.curves.get(found.record.methods[method].method)
        if (
            found.record.draws_of(method) != "active"
            or not plain
            or found.record.draws_of(plain.method) != "proportional"
        ):
            return ""
        goal, curve = plain.points[-1], found.curves[method]
        reached = reach(curve, goal)
        if reached.low is None:
            return self.words("efficiency.no_saving", rows=goal.rows)
        most = 1 - reached.low / goal.per_class
        if reached.per_class is None:
            return self.words("efficiency.unclear_saving", rows=goal.rows, most=most)
        saved = 1 - reached.per_class / goal.per_class
        values = {
            "rows": goal.rows,
            "chosen": numbers.about((1 - saved) * goal.rows),
            "saved": saved,
        }
        if reached.high is None:
            return self.words("efficiency.unsure_saving", most=most, **values)
        return self.words(
            "efficiency.saving", least=1 - reached.high / goal.per_class, most=most, **values
        )

    def _span(self, low: float, high: float | None, farthest: float) -> str:
        if high is None:
            return self.words("word.open", low=numbers.about(low), high=numbers.size(farthest))
        return self.words("word.span", low=numbers.about(low), high=numbers.about(high))

    def _trend(self, method: OfMethod) -> str:
        say, verdict = self.words, method.verdict
        if verdict is None:
            return say("trend.short", model=method.model, growth=LEAST_GROWTH)
        gain = say(
            "trend.gain",
            gain=numbers.gain(say, verdict.gain_per_doubling),
            start=numbers.size(verdict.from_size),
            end=numbers.size(verdict.to_size),
            step=numbers.points(verdict.last_step_gain),
            before=numbers.size(self.findings.curves[method.method].points[-2].per_class),
        )
        line = say(f"trend.{verdict.trend}", model=method.model, gain=gain)
        if verdict.test_rows_needed is None or verdict.seeds_needed is None:
            return line
        key = "rows" if verdict.test_rows_needed > len(self.findings.test) else "seeds"
        rows = numbers.about(verdict.test_rows_needed)
        seeds = verdict.seeds_needed * self.findings.folds  # each draw takes a seed for every fold
        return f"{line} {say(f'trend.more_{key}', seeds=seeds, rows=rows)}"

    def _efficiency(self, method: OfMethod) -> str:
        reference, reach = self.findings.reference, method.efficiency
        points = self.findings.curves[method.method].points
        if reference is None or reach is None or len(points) == 1:
            return ""
        first, last = points[0].per_class, points[-1].per_class
        values = {"model": method.model, "other": reference.model, "last": numbers.size(last)}
        values["size"] = numbers.size(reference.points[-1].per_class)
        if reach.per_class is None or reach.low is None:
            return self.words("efficiency.never", **values)
        if reach.high == first:
            return self.words("efficiency.at_once", count=numbers.size(first), **values)
        span = self._span(reach.low, reach.high, last)
        key = "efficiency.from_first" if reach.low == first else "efficiency.reaches"
        return self.words(key, count=numbers.about(reach.per_class), span=span, **values)

    def _crossover(self, method: OfMethod) -> str:
        crossing, reference = method.crossover, self.findings.reference
        if crossing is None or reference is None:
            return ""
        key = "efficiency.overtakes" if crossing.overtakes else "efficiency.falls_behind"
        count = numbers.about(crossing.per_class)
        line = self.words(key, model=method.model, other=reference.model, count=count)
        return line if crossing.clear else f"{line} {self.words('efficiency.within_noise')}"

    def _need(self, method: OfMethod) -> str:
        need, target = method.need, self.findings.target
        if need is None or target is None:
            return ""
        farthest = FARTHEST * self.findings.curves[method.method].points[-1].per_class
        shown = numbers.size if need.status == "reached" else numbers.about
        return self.words(
            f"target.{need.status}",
            model=method.model,
            target=f"{100 * target:g}",
            count=shown(need.per_class or 0),
            span=self._span(need.low or 0, need.high, farthest),
            farthest=numbers.size(farthest),
            sizes=LEAST_SIZES,
            growth=LEAST_SPAN,
        )
