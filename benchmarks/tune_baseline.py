"""Score the baseline's rates and step counts on rows held out of train.csv.

python benchmarks/tune_baseline.py DATA ynat:5e-5:150 stylekqc:1e-4:408
"""

from pathlib import Path

import pandas as pd
import typer
from sklearn.metrics import f1_score
from tasks import tuning_split

from toolkit.data.draws import Draws
from toolkit.methods import baseline
from toolkit.methods.protocol import Examples, Setup
from toolkit.training.runtime import select_runtime

SCORED_ROWS = 1500


def main(data: Path, trials: list[str], size: int = 50, seed: int = 0) -> None:
    for trial in trials:
        task, rate, steps = trial.split(":")
        pool, held_out = tuning_split(data, task)
        drawn, scored = Draws(pool)(size, seed), held_out.sample(SCORED_ROWS, random_state=0)
        classes = pd.Index(sorted(set(drawn["label"])))
        baseline.SETTINGS = baseline.Settings(
            peak=float(rate), least_epochs=1, least_steps=int(steps), least_steps_per_class=0
        )
        method = baseline.create(Setup(select_runtime(), baseline=baseline.STAND_IN))
        examples = Examples(drawn["text"].tolist(), classes.get_indexer(drawn["label"]))
        predicted = classes[method.fit(examples, seed).scores(scored["text"].tolist()).argmax(1)]
        print(f"{trial} {100 * f1_score(scored['label'], predicted, average='macro'):.1f}")


if __name__ == "__main__":
    typer.run(main)
