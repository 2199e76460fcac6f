"""Score a method's settings on rows held out of train.csv. A trial is a line of TOML.

python benchmarks/tune.py DATA ynat baseline "peak = 1e-4, least_steps = 300" ""
"""

import tomllib
from pathlib import Path

import typer
from tasks import tuning_split

from toolkit.data.draws import Draws
from toolkit.data.labels import Classes, looks_multilabel
from toolkit.methods import create_method
from toolkit.methods.baseline import STAND_IN
from toolkit.methods.protocol import Setup
from toolkit.sweep.cell import fit_rows, metrics
from toolkit.training.runtime import select_runtime

SCORED_ROWS = 1500


def main(
    data: Path, task: str, name: str, trials: list[str], size: int = 50, seed: int = 0
) -> None:
    pool, held_out = tuning_split(data, task)
    multilabel = looks_multilabel(pool["label"])
    drawn = Draws(pool, multilabel)(size, seed)
    scored, classes = (
        held_out.sample(min(SCORED_ROWS, len(held_out)), random_state=0),
        Classes.of(pool["label"], multilabel),
    )
    for trial in trials:
        settings = tomllib.loads(f"trial = {{{trial}}}")["trial"]
        setup = Setup(select_runtime(), pool["text"].tolist(), baseline=STAND_IN, settings=settings)
        method = create_method(name, setup)
        method.prepare()
        fitted = fit_rows(method, drawn, classes, seed, balanced=True)
        predicted = classes.predicted(fitted.scores(scored["text"].tolist()))
        score = metrics(scored["label"], predicted, multilabel)["macro_f1"]
        print(f"{task} {name} {{{trial}}}: {100 * score:.1f}", flush=True)


if __name__ == "__main__":
    typer.run(main)
