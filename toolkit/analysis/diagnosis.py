"""Why a method errs: over- or underfitting, and chance against what every seed gets wrong."""

from dataclasses import dataclass
from typing import Literal

import pandas as pd

from toolkit.analysis.scores import Codes

WIDE_GAP = 0.10  # between training and validation
LOW_SCORE = 0.85  # on the rows that it trained on


@dataclass(frozen=True)
class Diagnosis:
    fit: Literal["overfit", "underfit", "sound"]
    training: float
    validation: float
    # These three need several draws.
    seed_deviation: float | None
    shared_error: float | None  # the share of test rows that every seed gets wrong
    varying_error: float | None  # the rest of the mean error rate


def diagnose(
    cells: pd.DataFrame, truth: Codes, predicted: Codes, metric: str, *, one_draw: bool = False
) -> Diagnosis:
    """`cells` and `predicted` have a row for each seed of one method at one size."""
    training, validation = (float(cells[f"{p}_{metric}"].mean()) for p in ("train", "validation"))
    wide, low = training - validation > WIDE_GAP, training < LOW_SCORE
    fit: Literal["overfit", "underfit", "sound"]
    fit = "overfit" if wide else "underfit" if low else "sound"
    if len(cells) == 1 or one_draw:
        return Diagnosis(fit, training, validation, None, None, None)
    wrong = predicted != truth
    shared, deviation = float(wrong.all(0).mean()), float(cells[metric].std())
    return Diagnosis(fit, training, validation, deviation, shared, float(wrong.mean()) - shared)
