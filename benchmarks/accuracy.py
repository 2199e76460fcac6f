"""The tables of test scores. It resumes, as every sweep does, and prints what OUT holds so far.

python benchmarks/accuracy.py DATA OUT [--setting NAME ...] [--task NAME ...]
"""

from pathlib import Path
from typing import Any

import pandas as pd
import typer
from tasks import TASKS, read

import toolkit
from toolkit import progress
from toolkit.methods.baseline import STAND_IN

SMALL_FILE = 1500
_OURS = ["tfidf", "ulmfit", "ulmfit-plus"]
SETTINGS: dict[str, dict[str, Any]] = {
    "small": {"methods": _OURS, "sizes": "20"},
    "pool": {"methods": _OURS, "sizes": "30,100"},
    "random": {"methods": ["ulmfit-plus"], "sizes": "40,100", "draws": "proportional"},
    "chosen": {"methods": ["ulmfit-plus"], "sizes": "40,100", "draws": "active"},
    "baseline": {"methods": ["tfidf", "baseline"], "sizes": "300", "baseline": STAND_IN},
    "scratch": {"recipe": Path(__file__).with_name("scratch.toml")},
    "read": {"methods": ["ulmfit"], "sizes": "100,300", "lm": STAND_IN},
}


def run(data: Path, out: Path, task: str, setting: str, lm: str | None, seeds: int) -> None:
    rows = read(data, task, "train")
    toolkit.run_recipe(
        seeds=seeds,
        data=rows.sample(SMALL_FILE, random_state=0) if setting == "small" else rows,
        test=read(data, task, "test"),
        out=out / setting / task,
        **{"lm": lm} | SETTINGS[setting],
    )


def table(out: Path) -> str:
    runs = {path.parts[-3:-1]: toolkit.Run(path.parent) for path in out.glob("*/*/results.csv")}
    scores = pd.concat({key: run.scores for key, run in runs.items()}, names=["setting", "task"])
    scores = scores[scores["metric"] == "macro_f1"].copy()
    percent = 100 * scores[["value", "low", "high"]]
    scores["shown"] = ["{:.1f} ({:.1f} to {:.1f})".format(*row) for row in percent.to_numpy()]
    shown = scores.groupby(["setting", "task", "method"], sort=False)["shown"].agg(" / ".join)
    return shown.unstack().to_string()


def main(
    data: Path,
    out: Path,
    setting: list[str] | None = None,
    task: list[str] | None = None,
    lm: str | None = None,
    seeds: int = 3,
) -> None:
    with progress.showing():
        for name in setting or SETTINGS:
            for one in task or TASKS:
                run(data, out, one, name, lm, seeds)
    print(table(out))


if __name__ == "__main__":
    typer.run(main)
