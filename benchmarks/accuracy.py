"""The table of all methods on the four tasks. It resumes, as every sweep does.

python benchmarks/accuracy.py DATA OUT
"""

from pathlib import Path

import pandas as pd
import typer
from tasks import TASKS, read

import toolkit
from toolkit import progress
from toolkit.data.draws import Draws
from toolkit.methods.baseline import STAND_IN

CUT_ROWS = 300
_READERS = ["ulmfit-paper", "ulmfit", "ulmfit-plus"]
# What each setting runs. The other methods read no unlabelled text, so once is enough for them.
SETTINGS = {
    "pool": {"methods": ["tfidf", *_READERS, "baseline"], "sizes": "50,100,300"},
    "none": {"methods": _READERS, "sizes": "50,300", "unlabeled": "none"},
    "cut": {"methods": ["tfidf", "ulmfit", "ulmfit-plus"], "sizes": "50,all"},
}


def run(data: Path, out: Path, task: str, setting: str, **changes: object) -> None:
    rows = read(data, task, "train")
    toolkit.run_recipe(
        data=Draws(rows)(CUT_ROWS, seed=0) if setting == "cut" else rows,
        test=read(data, task, "test"),
        baseline=STAND_IN,
        out=out / setting / task,
        **SETTINGS[setting] | changes,
    )


def table(out: Path) -> str:
    runs = {(path.parts[-3], path.parts[-2]): path for path in out.glob("*/*/results.csv")}
    results = pd.concat(
        {key: pd.read_csv(path, dtype={"size": str}) for key, path in runs.items()},
        names=["setting", "task"],
    )
    scores = results.groupby(["setting", "method", "task", "size"], sort=False)["macro_f1"]
    means = (100 * scores.mean()).map("{:.1f}".format)
    entries = means.groupby(["setting", "method", "task"], sort=False).agg(" / ".join)
    spread = (100 * scores.std()).groupby(["task", "size"]).max().round(1).unstack()
    return f"{entries.unstack().reindex(columns=TASKS).to_string()}\n\nLargest SD\n{spread}"


def main(data: Path, out: Path) -> None:
    with progress.showing():
        for setting in SETTINGS:
            for task in TASKS:
                run(data, out, task, setting)
    print(table(out))


if __name__ == "__main__":
    typer.run(main)
