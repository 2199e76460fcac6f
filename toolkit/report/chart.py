"""The learning curves as SVG."""

import io
import math
from itertools import cycle
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from toolkit.report.font import font_file
from toolkit.report.summary import Summary

# Okabe and Ito's colours, which colour-blind readers can tell apart; the markers differ too.
_STYLES = [("#009E73", "s"), ("#0072B2", "o"), ("#D55E00", "^"), ("#CC79A7", "D"), ("#E69F00", "v")]
_SETTINGS: dict[Any, Any] = {
    "text.parse_math": False,
    "svg.hashsalt": "toolkit",
    "svg.fonttype": "path",
    "font.size": 11,
}


def curves_svg(summary: Summary) -> bytes:
    with rc_context(_SETTINGS):
        figure = Figure(figsize=(7.5, 4.4), layout="constrained")
        axes = figure.subplots()
        classes, lines = len(summary.pool_rows), []
        for curve, (colour, marker) in zip(summary.curves, cycle(_STYLES)):
            labels, scores = curve.scores.index / classes, 100 * curve.scores
            low, high = scores.min(axis=1), scores.max(axis=1)
            axes.fill_between(labels, low, high, color=colour, alpha=0.15, linewidth=0)
            axes.vlines(labels, low, high, color=colour, alpha=0.5, linewidth=1)
            lines += axes.plot(labels, scores.mean(axis=1), color=colour, marker=marker)

        axes.set_xscale("log")
        ticks = _spaced(sorted(summary.results["n_train"].unique()))
        axes.set_xticks([rows / classes for rows in ticks], map(summary.per_class, ticks))
        axes.minorticks_off()
        axes.set_xlabel("Labels per class (log scale)")
        axes.set_ylabel(f"Test {summary.metric_name} (%)")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        figure.legend(
            lines,
            [curve.model for curve in summary.curves],
            prop=FontProperties(fname=font_file()),
            loc="outside upper center",
            ncols=3,
            frameon=False,
        )
        svg = io.BytesIO()
        figure.savefig(svg, format="svg", metadata={"Date": None})
    return svg.getvalue()


def _spaced(sizes: list[int]) -> list[int]:
    """Without the sizes whose labels would print over the next one's."""
    room = math.log(sizes[-1] / sizes[0]) / 14
    kept = [sizes[-1]]
    for size in reversed(sizes[:-1]):
        if math.log(kept[-1] / size) >= room:
            kept.append(size)
    return kept
