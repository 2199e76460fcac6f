"""A model folder, loaded."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from toolkit.arrays import Scores
from toolkit.data.cells import as_text, is_blank
from toolkit.data.columns import choose_columns
from toolkit.data.frames import as_source
from toolkit.data.labelled import composed
from toolkit.data.labels import TYPES, Classes
from toolkit.data.reading import texts_of
from toolkit.data.table import open_table
from toolkit.errors import InputError
from toolkit.methods import load_scorer
from toolkit.shipping.calibration import confidence_of, probabilities_of
from toolkit.shipping.record import read_record
from toolkit.system import well_formed


class Model:
    """What `train` has saved. It loads with no network and no pickle, and serves many threads."""

    def __init__(self, folder: str | Path, device: str = "auto") -> None:
        self.folder = Path(folder).expanduser()
        self.record = read_record(self.folder)
        self._classes = Classes(self.record.classes, self.record.multilabel)
        self._typed = TYPES[self.record.label_type]
        self.classes: list[Any] = list(map(self._typed, self._classes.names))
        self.scorer = load_scorer(self.record.identity.method, self.folder, device)
        # One call already keeps every core busy, and tokenizers are not safe to share.
        self._turn = threading.Lock()

    def probabilities(self, texts: Iterable[str | None] | pd.DataFrame) -> Scores:
        """Calibrated, with a row a text and a column for each of `classes`. NaN for no text."""
        return probabilities_of(self._logits(texts), self._classes)

    def predict(self, texts: Iterable[str | None] | pd.DataFrame) -> pd.DataFrame:
        """The columns `prediction` and `confidence`, in order. Both are missing for no text."""
        logits, classes = self._logits(texts), self._classes
        labels = zip(classes.predicted(logits), np.isnan(logits[:, 0]), strict=True)
        columns = {
            "prediction": exact_column([None if no else self._typed(n) for n, no in labels]).array,
            "confidence": confidence_of(logits, classes),
        }
        indexed = isinstance(texts, pd.Series | pd.DataFrame)
        return pd.DataFrame(columns, texts.index if indexed else None)  # type: ignore[union-attr,unused-ignore]

    def _logits(self, given: Iterable[str | None] | pd.DataFrame) -> Scores:
        given = as_source(given) if hasattr(given, "features") else given
        if isinstance(given, pd.DataFrame):
            with open_table(given, [None]) as opened:
                sample, table = opened.peek()
                usual = {"text": self.record.text_column}
                columns = choose_columns(table, sample, {"text": None}, usual)["text"]
                given = [text for block in table.blocks for text in texts_of(table, block, columns)]
        if isinstance(given, Mapping | bytes):
            raise InputError("Give a text, a list of texts, or a DataFrame with a column of them.")
        texts = composed(map(as_text, [given] if pd.api.types.is_scalar(given) else given))
        rows = [row for row, text in enumerate(texts) if not is_blank(text)]
        logits = np.full((len(texts), len(self.classes)), np.nan)
        if rows:
            with self._turn:
                logits[rows] = self.scorer.scores([texts[row] for row in rows])
        return np.asarray(logits / self.record.temperature)


def exact_column(cells: Sequence[Any]) -> pd.Series:
    """pandas would turn integers with a gap into floats, and so round a long id."""
    whole = [well_formed(cell) if isinstance(cell, str) else cell for cell in cells]
    gapped = any(cell is None for cell in whole) and any(type(cell) is int for cell in whole)
    return pd.Series(whole, dtype=object if gapped else None)
