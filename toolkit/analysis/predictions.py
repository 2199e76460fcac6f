"""A run's saved predictions as arrays, with the folds of each round joined."""

import numpy as np
import pandas as pd
from scipy import sparse

from toolkit.analysis.scores import Codes, Floats, Members
from toolkit.data.labels import Classes
from toolkit.sweep.folder import Cell, RunFolder


def whole_rounds(results: pd.DataFrame, folds: int) -> tuple[pd.DataFrame, list[list[Cell]]]:
    """A row for every time that all test rows were predicted, and the cells behind each row."""
    cells = pd.Series([Cell(*row) for row in results[["method", "size", "seed"]].to_numpy()])
    if folds == 1 or results.empty:
        return results, [[cell] for cell in cells]
    rounds = results.assign(seed=results["seed"] // folds, fold=results["seed"] % folds)
    groups = rounds.sort_values("fold", kind="stable").groupby(
        ["method", "size", "seed"], sort=False
    )
    whole = [group for _, group in groups if len(group) == folds]
    joined = rounds.loc[[group.index[0] for group in whole]].reset_index(drop=True)
    for column in results.select_dtypes(float):
        joined[column] = [group[column].mean() for group in whole]
    joined["n_train"] = [round(group["n_train"].mean()) for group in whole]
    return joined, [cells[group.index].tolist() for group in whole]


class Predictions:
    """`predicted` and `margins` have a row for each round. Labels stand as places in `names`."""

    def __init__(
        self, run: RunFolder, rounds: list[list[Cell]], test: pd.DataFrame, classes: Classes
    ) -> None:
        labels = test["label"]
        self.names = pd.Index(
            labels.unique() if classes.multilabel else classes.names, dtype=object
        )
        self.truth: Codes = self.names.get_indexer(labels)
        if not len(labels) or self.truth.min() < 0:
            raise run.damaged("split/test")
        self.predicted: Codes = np.empty((len(rounds), len(labels)), np.int32)
        self.margins: Floats = np.empty(self.predicted.shape, np.float32)
        for row, cells in enumerate(rounds):
            files = [f"predictions/{cell.name}" for cell in cells]
            saved = run.beside(test, files, "prediction", "margin")
            numbers, given = saved["prediction"].factorize()
            if classes.multilabel:
                self.names = self.names.append(pd.Index(given, dtype=object)).unique()
            codes = self.names.get_indexer(given)[numbers]
            if codes.min() < 0:
                raise run.damaged(".csv or ".join(files))
            self.predicted[row] = codes
            try:
                self.margins[row] = saved["margin"].astype("float32[pyarrow]")
            except ValueError as error:
                raise run.damaged(".csv or ".join(files)) from error
        marks = (
            classes.numbered(self.names) if classes.multilabel else sparse.eye_array(len(classes))
        )
        self.members: Members = sparse.csr_array(marks, dtype=float)
