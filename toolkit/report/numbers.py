"""Numbers as the report writes them."""

from toolkit.analysis.estimate import Estimate
from toolkit.system import printable
from toolkit.words import Words


def percent(share: float | None) -> str:
    return "" if share is None else f"{100 * share:.1f}"


def points(change: float) -> str:
    return f"{round(100 * change, 1) + 0.0:+.1f}"  # adding zero turns -0.0 into 0.0


def size(per_class: float) -> str:
    return f"{max(1, round(per_class)):,}"


def about(count: float) -> str:
    """An estimate, to two digits."""
    return f"{max(1, float(f'{count:.2g}')):,.0f}"


def score(estimate: Estimate) -> str:
    return f"{percent(estimate.value)} ({percent(estimate.low)}\N{EN DASH}{percent(estimate.high)})"


def change(words: Words, estimate: Estimate) -> str:
    span = words("word.span", low=points(estimate.low), high=points(estimate.high))
    return f"{points(estimate.value)} ({span})"


def level(words: Words, estimate: Estimate | tuple[float, float, float]) -> str:
    """A score in a sentence."""
    shares = (
        estimate if isinstance(estimate, tuple) else (estimate.value, estimate.low, estimate.high)
    )
    return words(
        "word.level", **dict(zip(("value", "low", "high"), map(percent, shares), strict=True))
    )


def gain(words: Words, estimate: Estimate) -> str:
    """A difference in a sentence."""
    value, low, high = map(points, (estimate.value, estimate.low, estimate.high))
    return words("word.gain", value=value, low=low, high=high)


def plain(text: str, longest: int = 200) -> str:
    """A user's text on one short line."""
    line = " ".join(printable(text[: 2 * longest]).split())
    return line if len(line) <= longest else f"{line[: longest - 1]}…"
