"""Scores by class, what is confused with what, and test labels that look wrong."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from toolkit.analysis.scores import Codes, Floats, Members, marked

MOST_SUSPECTS, MOST_TO_LABEL = 20, 5
LEAST_CONFIDENCE = 0.25  # a margin's rank among all of that model's
LEAST_AGREEMENT, LEAST_RECALL = 0.85, 0.5


@dataclass(frozen=True)
class ByClass:
    scores: pd.DataFrame  # label, test_rows, precision, recall, f1; the worst first
    confusions: pd.DataFrame  # label, prediction, rows; every pair that occurs, the commonest first
    label_next: list[str]


def by_class(
    labels: pd.Index, truth: Codes, predicted: Codes, members: Members | None = None
) -> ByClass:
    """`predicted` has a row a seed. Counts are means over the seeds."""
    members = sparse.eye_array(len(labels), format="csr") if members is None else members
    seeds = len(predicted)
    hit, missed, extra = marked(np.tile(truth, seeds), predicted.ravel(), members)
    hits, support, chosen = hit.sum(0) / seeds, members[truth].sum(0), (hit + extra).sum(0) / seeds
    # With several labels, a row that misses one class and adds another confuses the two.
    pairs = (sparse.diags_array(hits) + missed.T @ extra / seeds).tocoo()
    confusions = pd.DataFrame({"label": pairs.row, "prediction": pairs.col, "rows": pairs.data})
    confusions = confusions.sort_values("rows", ascending=False, kind="stable", ignore_index=True)
    scores = pd.DataFrame(
        {
            "label": labels,
            "test_rows": support.astype(int),
            "precision": hits / chosen.clip(1e-9),
            "recall": hits / support.clip(1),
            "f1": 2 * hits / (support + chosen).clip(1e-9),
        }
    )[support > 0].sort_values("f1", kind="stable", ignore_index=True)
    weak = scores[scores["f1"] < scores["f1"].mean() - 0.005]
    named = confusions.assign(**{c: labels[confusions[c]] for c in ("label", "prediction")})
    return ByClass(scores, named, weak["label"].head(MOST_TO_LABEL).tolist())


def suspects(truth: Codes, predicted: Codes, margins: Floats) -> Codes | None:
    """The test rows to which every model gives the same other label, the surest first.

    Only confident predictions are trusted, down to where they fall under `LEAST_AGREEMENT`, overall
    or for the predicted class. The row's own class needs `LEAST_RECALL`. If no prediction can be
    trusted, the result is None.
    """
    confidence = pd.DataFrame(margins).T.rank(pct=True).mean(axis=1).to_numpy()
    rows = np.flatnonzero((predicted == predicted[0]).all(0) & (confidence >= LEAST_CONFIDENCE))
    rows = rows[np.argsort(-confidence[rows], kind="stable")]
    right = predicted[0, rows] == truth[rows]
    # Two imaginary errors are added, so that a few lucky rows prove nothing.
    believed = np.flatnonzero(right.cumsum() / (np.arange(len(rows)) + 3) >= LEAST_AGREEMENT)
    if len(predicted) < 2 or not len(believed):
        return None
    recall = pd.Series((predicted == truth).mean(0)).groupby(truth).transform("mean").to_numpy()
    rows, right, given = (part[: believed[-1] + 1] for part in (rows, right, predicted[0, rows]))
    agreeing = pd.Series(right).groupby(given).expanding().mean().droplevel(0) >= LEAST_AGREEMENT
    trusted = agreeing.sort_index(ascending=False).groupby(given[::-1]).cummax().to_numpy()[::-1]
    wrong = rows[trusted & ~right]
    return np.asarray(wrong[recall[wrong] >= LEAST_RECALL])
