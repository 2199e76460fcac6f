"""What the same rows score under each kind of split. TF-IDF, with the whole pool's labels.

python benchmarks/splits.py DATA
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import typer
from tasks import BLOCK, read

import toolkit
from toolkit.data.draws import Draws


def main(data: Path) -> None:
    requests = read(data, "stylekqc", "train")
    requests["block"] = requests.index // BLOCK["stylekqc"]
    terms, few = data / "terms" / "train.csv", Draws(read(data, "ynat", "train"))(50, seed=0)
    splits = {
        "stylekqc, random": {"data": requests},
        "stylekqc, by block": {"data": requests, "group_column": "block"},
        "stylekqc, test.csv": {"data": requests, "test": read(data, "stylekqc", "test")},
        "terms, random": {"data": terms},
        "terms, by revision": {"data": terms, "time_column": "revision"},
        "350 headlines, random": {"data": few, "folds": 1},
        "350 headlines, 5 folds": {"data": few, "folds": 5},
    }
    scores = {}
    for name, options in splits.items():
        with TemporaryDirectory() as out:
            run = toolkit.run_recipe(methods="tfidf", sizes="all", seeds=1, out=out, **options)
            scores[name] = run.scores.iloc[0][["n_train", "value", "low", "high"]]
    print(pd.DataFrame(scores).T.to_string())


if __name__ == "__main__":
    typer.run(main)
