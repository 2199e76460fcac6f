"""How well the power law behind --target predicts the scores at 600 and 1,000 from sizes to 300.

python benchmarks/backtest.py RUN...   # runs with --sizes 50,100,200,300,600,1000
"""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import typer

import toolkit
from toolkit.analysis.extrapolation import fit_laws

LARGEST_SEEN = 300


def main(runs: list[Path]) -> None:
    rows = []
    for run in runs:
        for curve in toolkit.Run(run).read().findings.curves.values():
            seen = [point for point in curve.points if point.per_class <= LARGEST_SEEN]
            laws = fit_laws(replace(curve, points=seen))
            for point in curve.points[len(seen) :]:
                row = {"run": run.name, "method": curve.method, "per class": round(point.per_class)}
                row |= {"real": 100 * point.mean, "stays": 100 * (seen[-1].mean - point.mean)}
                if not isinstance(laws, str):
                    middle, low, high = laws.score_at(point.per_class)
                    row |= {
                        "law": 100 * (middle - point.mean),
                        "covered": low <= point.mean <= high,
                    }
                rows.append(row)
    table = pd.DataFrame(rows)
    errors = table.dropna()[["law", "stays", "covered"]].astype(float).abs().mean()
    print(f"{table.round(1).to_string()}\n\nMeans where the law gives a number\n{errors.round(2)}")


if __name__ == "__main__":
    typer.run(main)
