"""Our choice of rows beside small-text's strategies, with the same features, model and rounds.

pip install small-text
python benchmarks/choosing.py DATA TASK ... [--part validation]
"""

from copy import copy
from dataclasses import dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
import typer
from scipy.special import softmax
from small_text import query_strategies as strategies
from tasks import read

from toolkit.active.features import Features, embedded
from toolkit.active.quick_model import QuickModel
from toolkit.active.strategy import Chooser
from toolkit.data.cells import text_key
from toolkit.data.labels import Classes
from toolkit.data.near_copies import groups_of
from toolkit.sweep.cell import metrics
from toolkit.sweep.inputs import load_inputs
from toolkit.sweep.recipe import load_recipe
from toolkit.sweep.variants import build_method

PEERS = ("RandomSampling", "BreakingTies", "LeastConfidence", "PredictionEntropy")
SIZES, SEEDS, TEMPERATURE = (10, 20, 40, 100), 5, 0.15


@dataclass(frozen=True)
class Peer(Chooser):
    """Its first round is random, as in small-text's own examples."""

    strategy: Any = field(default_factory=strategies.RandomSampling)

    def choose(self, candidates, known, labels, count, seed=0):
        np.random.seed([seed, len(known)])
        count, rows = min(count, len(candidates)), np.arange(len(self.features))
        if len(set(labels)) < 2:
            return np.random.permutation(candidates)[:count]
        classes = Classes.of(pd.Series(labels), False)
        model = QuickModel.fit(self.features, known, classes.numbered(labels), len(classes))
        adapter = SimpleNamespace(
            predict_proba=lambda rows: softmax(model.scores(rows) / TEMPERATURE, axis=1)
        )
        picks = self.strategy.query(adapter, rows, candidates, known, labels, n=count)
        return np.random.permutation(picks)


def prepared(data: Path, task: str, part: str) -> tuple[Features, pd.DataFrame, pd.DataFrame]:
    """With the split of accuracy.py, so that the two share a cached stage 2."""
    recipe = load_recipe("ulmfit")
    inputs = load_inputs(
        recipe, {"data": read(data, task, "train"), "test": read(data, task, "test")}
    )
    method = build_method(recipe, "ulmfit", inputs)
    method.prepare()
    pool, scored = inputs.split.pool, inputs.split.parts[part]
    texts = [*pool["text"], *scored["text"]]
    return Features(texts, embedded(method, texts)), pool, scored


def curve(chooser: Chooser, features: Features, pool: pd.DataFrame, scored: pd.DataFrame) -> list:
    """Macro-F1 at each size, as the mean over the seeds."""
    labels, scores = pool["label"].to_numpy(), []
    counts = [size * pool["label"].nunique() for size in SIZES]
    for seed in range(SEEDS):
        rows = np.array(chooser.simulate(labels.__getitem__, counts[-1], seed))
        for known in (rows[:count] for count in counts):
            classes = Classes.of(pd.Series(labels[known]), False)
            model = QuickModel.fit(features, known, classes.numbered(labels[known]), len(classes))
            predicted = classes.predicted(model.scores(np.arange(len(pool), len(features))))
            scores.append(100 * metrics(scored["label"], predicted, False)["macro_f1"])
    return list(np.reshape(scores, (SEEDS, -1)).mean(0))


def main(data: Path, tasks: list[str], part: str = "test") -> None:
    for task in tasks:
        features, pool, scored = prepared(data, task, part)
        seen = copy(features)  # the choosers see the pool alone
        seen.vectors, seen.grams = features.vectors[: len(pool)], features.grams[: len(pool)]
        copies = groups_of(list(map(text_key, pool["text"])))
        choosers = {name: Peer(seen, copies, False, getattr(strategies, name)()) for name in PEERS}
        choosers["toolkit"] = Chooser(seen, copies)
        table = {name: curve(one, features, pool, scored) for name, one in choosers.items()}
        print(f"{task}\n{pd.DataFrame(table, SIZES).T.round(1)}", flush=True)


if __name__ == "__main__":
    typer.run(main)
