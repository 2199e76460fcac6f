"""The report's figures."""

import io
import math
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context
from matplotlib.figure import Figure

from toolkit.analysis.estimate import level_of
from toolkit.analysis.findings import Findings
from toolkit.report import numbers
from toolkit.report.font import font_file
from toolkit.words import Words

# Okabe and Ito's colours and three of Tol's, which colour-blind readers can tell apart. On paper,
# the markers and dashes do it.
_COLOURS = "#009E73 #0072B2 #D55E00 #000000 #CC79A7 #E69F00 #56B4E9 #882255 #999933 #332288"
_STYLES: list[dict[str, Any]] = [
    {"color": colour, "marker": marker, "linestyle": dashes}
    for colour, marker, dashes in zip(_COLOURS.split(), "so^DvPX*<>", cycle(["-", "--", "-.", ":"]))
]
_MOST_BANDS, _MOST_NAMED_CLASSES, _MOST_COUNTED_CLASSES = 4, 40, 16
_FARTHEST_MARK = 10  # times the largest size, for the line at the user's own labels
_WIDTH = 6.4  # inches; at this width the type is still legible on a phone
_SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.hashsalt": "toolkit",
    "svg.fonttype": "path",
    "font.size": 11.5,
    "font.family": ["NanumGothic", "DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.unicode_minus": False,
}


@dataclass(frozen=True)
class Chart:
    figure: Figure
    hints: dict[str, str] = field(default_factory=dict)  # what to show on hovering, by element id

    def saved_as(self, kind: str) -> bytes:
        content = io.BytesIO()
        with _style():
            metadata = {"Date": None} if kind == "svg" else None
            self.figure.savefig(content, format=kind, dpi=200, metadata=metadata)
        return content.getvalue()


@cache
def _register_font() -> None:
    font_manager.fontManager.addfont(font_file())


@contextmanager
def _style() -> Iterator[None]:
    _register_font()
    with rc_context(_SETTINGS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an emoji in a label shows as a box
        yield


@_style()
def curves(found: Findings, words: Words) -> Chart:
    count = len(found.curves)
    across = 2 if max(len(curve.model) for curve in found.curves.values()) <= 28 else 1
    figure = Figure(figsize=(_WIDTH, 3.7 + 0.25 * math.ceil(count / across)), layout="constrained")
    axes, lines = figure.subplots(), []
    hints: dict[str, str] = {}
    for number, (curve, style) in enumerate(zip(found.curves.values(), cycle(_STYLES))):
        levels = [level_of(point) for point in curve.points]
        sizes = np.array([point.per_class for point in curve.points])
        mean, low, high = 100 * np.array([(e.value, e.low, e.high) for e in levels]).T
        if count <= _MOST_BANDS:
            axes.fill_between(sizes, low, high, color=style["color"], alpha=0.1, linewidth=0)
        else:
            sizes = sizes * 1.008 ** (number - count / 2)  # so that the bars stand side by side
        axes.vlines(sizes, low, high, color=style["color"], alpha=0.5, linewidth=1)
        lines += axes.plot(sizes, mean, **style)
        for point, level, x, y in zip(curve.points, levels, sizes, mean, strict=True):
            name, size = f"point-{len(hints)}", numbers.size(point.per_class)
            axes.plot(x, y, marker="o", markersize=13, color=style["color"], alpha=0.01, gid=name)
            model, score = numbers.plain(curve.model), numbers.score(level)
            hints[name] = words("caption.point", model=model, size=size, score=score)
    for one in found.outside:
        axes.axhspan(100 * one.score.low, 100 * one.score.high, color="#59636e", alpha=0.08, lw=0)
        axes.axhline(100 * one.score.value, color="#59636e", linewidth=1.2)
        axes.text(
            0.01,
            100 * one.score.value,
            numbers.plain(one.name, 40),
            va="bottom",
            size=9,
            transform=axes.get_yaxis_transform(),
        )
    if found.target:
        axes.axhline(100 * found.target, color="#59636e", linewidth=1, linestyle=":")

    largest = found.per_class(found.results["n_train"].max())
    if (owned := found.labels_owned) and found.per_class(owned) <= _FARTHEST_MARK * largest:
        axes.axvline(found.per_class(owned), color="#59636e", linewidth=1, linestyle="--")
        place: Any = {"transform": axes.get_xaxis_transform(), "ha": "right", "rotation": 90}
        axes.text(found.per_class(owned), 0.03, words("axis.owned", rows=owned), size=9, **place)

    axes.set_xscale("log")
    ticks = _spaced(sorted(map(found.per_class, found.results["n_train"].unique())))
    axes.set_xticks(ticks, map(numbers.size, ticks))
    axes.minorticks_off()
    axes.set_xlabel(words("axis.sizes"))
    axes.set_ylabel(words("title.scores", metric=words(f"word.{found.metric}")))
    axes.grid(alpha=0.25)
    names = [numbers.plain(curve.model, 60) for curve in found.curves.values()]
    figure.legend(
        lines, names, loc="outside upper center", ncols=across, frameon=False, handlelength=3
    )
    return Chart(figure, hints)


def _spaced(sizes: list[float]) -> list[float]:
    """Without the sizes whose labels would print over the next one's."""
    room = math.log(sizes[-1] / sizes[0]) / 11
    kept = [sizes[-1]]
    for size in reversed(sizes[:-1]):
        if math.log(kept[-1] / size) >= room:
            kept.append(size)
    return kept


@_style()
def confusion(found: Findings, words: Words) -> Chart:
    labels, pairs = found.labels, found.classes.confusions
    counts = np.zeros((len(labels), len(labels)))
    rows, columns = (labels.get_indexer(pairs[name]) for name in ("label", "prediction"))
    counts[rows, columns] = pairs["rows"]
    shares = 100 * counts / counts.sum(1, keepdims=True).clip(1e-9)

    figure = Figure(figsize=(_WIDTH, min(5.6, 2.4 + 0.3 * len(labels))), layout="constrained")
    axes = figure.subplots()
    image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100, interpolation="nearest")
    figure.colorbar(image, label=words("axis.share"), shrink=0.8)
    names = [numbers.plain(label, 14) for label in labels if len(labels) <= _MOST_NAMED_CLASSES]
    small = min(11, 50 / math.sqrt(len(labels) * 1.5))
    axes.set_xticks(range(len(names)), names, rotation=90, size=small)
    axes.set_yticks(range(len(names)), names, size=small)
    axes.set_xlabel(words("column.prediction"))
    axes.set_ylabel(words("column.label"))
    if len(labels) <= _MOST_COUNTED_CLASSES:
        for row, column in np.argwhere(counts >= 0.5):
            colour, count = "white" if shares[row, column] > 55 else "black", counts[row, column]
            size = min(11, 95 / len(labels))
            axes.text(column, row, f"{count:.0f}", ha="center", va="center", c=colour, size=size)
    return Chart(figure)


@_style()
def rates(traces: Mapping[str, list[list[float]]], words: Words) -> Chart:
    figure = Figure(figsize=(_WIDTH, 2.9), layout="constrained")
    panels = figure.subplots(1, len(traces), squeeze=False)[0]
    for axes, (stage, trace) in zip(panels, traces.items(), strict=True):
        steps, *groups = np.array(trace).T
        for number, (group, style) in enumerate(zip(groups, cycle(_STYLES)), 1):
            trained = np.where(group > 0, 1000 * group, np.nan)
            axes.plot(steps, trained, **style | {"marker": ""}, label=str(number))
        axes.set(title=words(f"word.{stage}"), xlabel=words("axis.step"), ylim=0)
        axes.legend(frameon=False, fontsize=9, labelspacing=0.2)
    panels[0].set_ylabel(words("axis.rate"))
    return Chart(figure)
