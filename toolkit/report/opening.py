"""The first screen: a few plain sentences for the person who pays."""

from collections.abc import Sequence

from toolkit.analysis.advice import advise
from toolkit.analysis.automation import Automation
from toolkit.analysis.findings import Findings
from toolkit.report import numbers
from toolkit.words import Words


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


def automation_lines(levels: Sequence[Automation], rows: int, say: Words) -> list[str]:
    """`rows` is the number of held-out rows behind them."""

    def line(one: Automation) -> str:
        enough = 2 * one.rows_needed  # if half of them are confident
        key = "share" if one.threshold else "few" if rows < enough else "none"
        return say(f"automation.{key}", rows=rows, enough=enough, **vars(one))

    return list(map(line, levels))
