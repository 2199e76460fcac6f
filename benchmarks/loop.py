"""The labelling loop from no labels on: do its intervals hold the truth, and how long is a round?

python benchmarks/loop.py DATA TASK ... [--rows 3000]
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import typer
from tasks import read

import toolkit
from toolkit.active.quick_model import QuickModel
from toolkit.labelling.project import Project
from toolkit.sweep.recipe import load_recipe

ROUNDS = 5


def true_accuracy(files: list[Path], truth: pd.Series) -> float:
    """The quick model's, on the held-out rows that nobody has labelled."""
    project = Project.read(load_recipe("ulmfit", data=list(map(str, files))), {}, needs_labels=True)
    known, classes, rows = project.known, project.classes, project.distinct
    model = QuickModel.fit(
        project.features, known["row"].to_numpy(), classes.numbered(known["label"]), len(classes)
    )
    rest = rows[rows["held_out"] & ~rows["row"].isin(known["row"])]
    predicted = classes.predicted(model.scores(rest["row"].to_numpy()))
    return float(np.mean(predicted == truth[rest["text"]].to_numpy()))


def simulate(data: Path, task: str, rows: int, folder: Path) -> list[dict]:
    everything = read(data, task, "train").drop_duplicates("text").sample(frac=1, random_state=0)
    truth = everything.set_index("text")["label"]
    everything[["text"]][:rows].to_csv(first := folder / "texts.csv", index=False)
    files, checks = [first], []
    for number in range(ROUNDS + 1):
        started = time.perf_counter()
        found = toolkit.suggest(files)
        seconds = time.perf_counter() - started
        if found.progress:
            low, high = found.progress.accuracy.low, found.progress.accuracy.high
            checks.append(("suggest", low, true_accuracy(files, truth), high, seconds))
        if number < ROUNDS:
            sheet = found.rows.assign(label=truth[found.rows["text"]].to_numpy())
            sheet.to_csv(file := folder / f"round{number}.csv", index=False)
            files.append(file)

    model, unseen = toolkit.train(files, folder / "model", method="tfidf"), read(data, task, "test")
    right = model.predict(unseen["text"])["prediction"].astype(str) == unseen["label"]
    low, high = model.record.held_out.intervals["accuracy"]
    checks.append(("train", low, right.mean(), high, np.nan))
    names = ("command", "low", "truth", "high", "seconds")
    return [dict(zip(names, check, strict=True), task=task) for check in checks]


def main(data: Path, tasks: list[str], rows: int = 3000) -> None:
    checks = []
    for task in tasks:
        with TemporaryDirectory() as folder:
            checks += simulate(data, task, rows, Path(folder))
    table = pd.DataFrame(checks).eval("covered = low <= truth <= high")
    print(table.round(3).to_string())
    print(table.groupby("command")["covered"].agg(["sum", "count"]))


if __name__ == "__main__":
    typer.run(main)
