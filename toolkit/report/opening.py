"""The first screen: a few plain sentences for the person who pays, and the next command."""

import shlex
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from toolkit.analysis.advice import advise
from toolkit.analysis.automation import Automation
from toolkit.analysis.findings import Findings
from toolkit.options import LABELLING_OPTIONS
from toolkit.report import numbers
from toolkit.report.command import as_arguments, without_home
from toolkit.system import from_system
from toolkit.words import Words, note

NEW_TEXTS = "YOUR_UNLABELLED_TEXTS.csv"


def opening(found: Findings, say: Words) -> list[str]:
    """Which model, how good it is, how many more rows to label, and what they should buy."""
    if not (chosen := found.recommendation):
        return []
    model, lead = found.methods[chosen.method].model, chosen.lead
    why, values = "only", {}
    if chosen.runner_up and lead:
        why = "ahead" if lead.low > 0 else "behind" if lead.high < 0 else "level"
        why = "cheaper" if chosen.for_its_cost and why == "level" else why
        values = {"other": found.methods[chosen.runner_up].model, "lead": numbers.gain(say, lead)}
    rows, owned = round(chosen.per_class * len(found.pool_rows)), found.labels_owned
    facts = {"rows": rows, "owned": owned, "metric": say(f"word.{found.metric}")}
    lines = [
        say(f"opening.{why}", model=model, **values),
        say(
            "opening.score" if owned else "opening.demo_score",
            score=numbers.level(say, chosen.score),
            **facts,
        ),
    ]
    if (chance := found.chance) and chosen.score.low <= chance:
        lines.append(say("opening.chance", chance=chance))

    advice, target = advise(found, chosen.method), f"{100 * (found.target or 0):g}"
    low, high = numbers.about(advice.low) if advice.low >= 1 else "0", advice.high
    span = say("word.span" if high else "word.at_least", low=low, high=numbers.about(high or 0))
    gain = say(
        "word.gain",
        **{
            n: numbers.points(v)
            for n, v in (("value", advice.gain), ("low", advice.low), ("high", high or 0))
        },
    )
    lines.append(
        say(
            f"opening.{advice.step}",
            target=target,
            rows=numbers.about(advice.rows),
            span=span,
            gain=gain,
        )
    )
    need = found.methods[chosen.method].need
    if need and advice.step not in ("reached", "have_enough", "may_have_enough", "to_target"):
        key = "far" if need.status == "far" or advice.step == "stop" else "unknown"
        lines.append(say(f"opening.target_{key}", target=target))
    return lines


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
    files = recipe.data if "DataFrame" not in [*(recipe.data or ()), recipe.test] else None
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


def automation_lines(levels: Sequence[Automation], rows: int, say: Words) -> list[str]:
    """`rows` is the number of held-out rows behind them."""

    def line(one: Automation) -> str:
        enough = 2 * one.rows_needed  # if half of them are confident
        key = "share" if one.threshold else "few" if rows < enough else "none"
        return say(f"automation.{key}", rows=rows, enough=enough, **vars(one))

    return list(map(line, levels))
