"""Everyday work as a command and as a call from Python, beside the script that it replaces.

python benchmarks/commands.py DATA
"""

import os
import shutil
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import stock_scripts
import typer
from tasks import read
from timing import timed

import toolkit

FUNCTIONS = {"recipe": "run_recipe", "report": "write_report"}


def write_reviews(data: Path, rows: int) -> str:
    """A number makes each text differ from its copies."""
    reviews = read(data, "nsmc", "train").sample(rows, replace=True, random_state=0)
    reviews["text"] = [f"{text} {number}" for number, text in enumerate(reviews["text"])]
    reviews.to_csv(name := f"{rows}.csv", index=False)
    return name


def seconds_of(work: Callable[..., object], *arguments: str, **options: str) -> float:
    started = time.perf_counter()
    work(*arguments, **options)
    return time.perf_counter() - started


def measure(command: str, *arguments: str, peer: str = "", **options: str) -> dict[str, float]:
    """`peer` is a stock script and its file."""
    flags = [part for name, value in options.items() for part in (f"--{name}", value)]
    seconds, peak = timed("-m", "toolkit", command, *arguments, *flags)
    if Path(options.get("out", "nothing")).is_dir():  # or the call would find its work done
        shutil.rmtree(options["out"])
    call = seconds_of(getattr(toolkit, FUNCTIONS.get(command, command)), *arguments, **options)
    figures = {"command": seconds, "call": call, "GB": peak}
    if peer:
        name, file = peer.split()
        figures["stock script"], figures["stock GB"] = timed(stock_scripts.__file__, name, file)
        figures["stock call"] = seconds_of(getattr(stock_scripts, name), file)
    return figures


def main(data: Path) -> None:
    data, rows = data.absolute(), {}
    with TemporaryDirectory() as scratch:
        os.chdir(scratch)
        small, medium, large = (write_reviews(data, count) for count in (2000, 20_000, 200_000))
        # These also load every library, so that no call below pays for an import.
        toolkit.train(small, "ulmfit", method="ulmfit", size=20, epochs=1, unlabeled="none")
        toolkit.run_recipe(data=small, methods="tfidf", seeds=1, out="first")
        for module in ("toolkit.shipping.graph", "toolkit.report.pdf"):
            import_module(module)
        rows["export"] = measure("export", "ulmfit", out="onnx")
        for file in (small, large):
            rows[f"tfidf sweep, {file}"] = measure(
                "recipe", data=file, methods="tfidf", out=f"run-{file}", peer=f"sweep {file}"
            )
        rows["report"] = measure("report", f"run-{large}", format="html,md,json,xlsx,pdf,png,svg")
        for file in (small, medium):
            rows[f"train tfidf, {file}"] = measure(
                "train", data=file, method="tfidf", out=f"tfidf-{file}", peer=f"train {file}"
            )
        for name, model, script, files in (
            ("tfidf", f"tfidf-{medium}", "predict", (small, large)),
            ("ulmfit", "ulmfit", "predict_onnx", (small, medium)),
        ):
            for file in files:
                rows[f"predict {name}, {file}"] = measure(
                    "predict", model, file, out="out.csv", peer=f"{script} {file}"
                )
    print(pd.DataFrame(rows).T.round(1).to_string())


if __name__ == "__main__":
    typer.run(main)
