"""What is in the data, and how much of it each tokenizer would lose."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from toolkit.data.cells import text_key
from toolkit.data.labels import each_label, gini
from toolkit.data.split import OVERLAP_NOTES
from toolkit.sweep.inputs import Inputs
from toolkit.training.tokens import Tokenizing


@dataclass(frozen=True)
class Audit:
    """Of the pool, the validation rows and the test set together."""

    rows: dict[str, int]  # by part
    classes: pd.Series  # rows by class, the largest first
    gini: float
    duplicates: int  # rows that repeat an earlier text
    conflicts: int  # texts with more than one label
    overlap: int  # rows left out, since their text is also scored
    lengths: dict[str, int]  # in characters
    folds: int  # `rows` are those of the first


def audit(inputs: Inputs) -> Audit:
    parts = inputs.split.parts
    rows = pd.concat(parts.values(), ignore_index=True)
    keys, lengths = rows["text"].map(text_key), rows["text"].map(len)
    classes = each_label(rows["label"], inputs.split.classes.multilabel).value_counts()
    shares = {"shortest": 0, "median": 0.5, "95th percentile": 0.95, "longest": 1}
    return Audit(
        {name: len(part) for name, part in parts.items()},
        classes,
        gini(classes),
        int(keys.duplicated().sum()),
        sum(stored["count"] for stored in inputs.notes if stored["key"] == "conflicts"),
        sum(stored["count"] for stored in inputs.notes if stored["key"] in OVERLAP_NOTES),
        {name: round(lengths.quantile(share)) for name, share in shares.items()},
        len(inputs.folds),
    )


def coverage(tokenizer: Tokenizing, texts: Sequence[str], longest: int | None) -> dict[str, float]:
    """Tokens a text, the share of texts that reach the limit, and the share of unknown tokens."""
    tokens = tokenizer.encode(texts)
    return {
        "tokens": float(tokens.lengths.mean()),
        "cut_off": float((tokens.lengths >= (longest or tokenizer.longest or np.inf)).mean()),
        "unknown": float(np.isin(tokens.ids, tokenizer.unknown_ids).mean()),
        "loss_to_beat": float(np.log(len(tokenizer))),
    }
