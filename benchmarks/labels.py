"""How well `audit` finds flipped labels, and whether a model card's thresholds keep their promise.

python benchmarks/labels.py DATA audit|automation [TASK ...]
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import typer
from tasks import read

import toolkit

AUDITED, FLIPPED, TRAINED = 3000, 300, 5000


def audit(data: Path, task: str) -> str:
    rows = read(data, task, "train").sample(AUDITED, random_state=0, ignore_index=True)
    numbers, names = rows["label"].factorize()
    numbers[:FLIPPED] += np.random.default_rng(0).integers(1, len(names), FLIPPED)
    rows = rows.assign(label=names[numbers % len(names)], flipped=rows.index < FLIPPED)
    started = time.perf_counter()
    found = toolkit.audit(rows.sample(frac=1, random_state=1), label_column="label")
    seconds, flipped = time.perf_counter() - started, found.rows["flipped"].to_numpy(bool)
    return f"{flipped[:FLIPPED].mean():.1%} of the top rows are flipped; {seconds:.0f} s"


def automation(data: Path, task: str) -> str:
    rows, test = read(data, task, "train"), read(data, task, "test")
    with TemporaryDirectory() as folder:
        sample = rows.sample(min(len(rows), TRAINED), random_state=0)
        model = toolkit.train(sample, folder, method="tfidf")
    found = model.predict(test["text"])
    right = found["prediction"].astype(str) == test["label"]
    sure = found["confidence"]
    return "; ".join(
        f"promised {one.precision:.0%}, got {right[sure >= one.threshold].mean():.1%}"
        for one in model.record.automation
        if one.threshold
    )


def main(data: Path, work: str, tasks: list[str]) -> None:
    measure = {"audit": audit, "automation": automation}[work]
    for task in tasks:
        print(f"{task}: {measure(data, task)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
