"""A model folder, loaded."""

import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from toolkit.data.cells import as_text
from toolkit.data.labelled import composed
from toolkit.data.labels import Classes
from toolkit.errors import InputError
from toolkit.methods import load_scorer
from toolkit.methods.protocol import Scores
from toolkit.shipping.calibration import confidence_of, probabilities_of
from toolkit.storage import check_format, digest_files, read_json
from toolkit.training.runtime import select_runtime

FORMAT = 2
RECORD, CARD = "classifier.json", "README.md"


class Model:
    """What `train` has saved. It loads with no network and no pickle, and serves many threads."""

    def __init__(self, folder: str | Path, device: str = "auto") -> None:
        self.folder = Path(folder).expanduser()
        self.record = read_record(self.folder)
        self.classes: list[str] = self.record["classes"]
        self._classes = Classes(self.classes, self.record["multiple"])
        self.scorer = load_scorer(self.record["method"], self.folder, select_runtime(device))
        # One call already keeps every core busy, and tokenizers are not safe to share.
        self._turn = threading.Lock()

    def probabilities(self, texts: Iterable[str]) -> Scores:
        """Calibrated, with a row a text and a column for each of `classes`."""
        return probabilities_of(self._logits(texts), self._classes)

    def predict(self, texts: Iterable[str]) -> pd.DataFrame:
        """The columns `prediction` and `confidence`, in the order of the texts."""
        logits, classes = self._logits(texts), self._classes
        columns = {
            "prediction": classes.predicted(logits),
            "confidence": confidence_of(logits, classes),
        }
        return pd.DataFrame(columns, texts.index if isinstance(texts, pd.Series) else None)

    def _logits(self, texts: Iterable[str]) -> Scores:
        texts = composed(map(as_text, [texts] if isinstance(texts, str) else texts))
        if not texts:
            return np.empty((0, len(self.classes)))
        with self._turn:
            return np.asarray(self.scorer.scores(texts).astype(float) / self.record["temperature"])


def read_record(folder: Path) -> dict[str, Any]:
    """classifier.json, once every file that it lists has proved whole."""
    record = read_json(folder / RECORD) if (folder / RECORD).is_file() else None
    if not isinstance(record, dict) or not {"format", "method", "files"} <= set(record):
        raise InputError(
            f"{folder} is not a model. Name a folder that `toolkit train` has written."
        )
    check_format(record["format"], FORMAT, folder)
    for name, checksum in record["files"].items():
        if not (folder / name).is_file() or digest_files(folder / name) != checksum:
            raise InputError(f"{folder / name} is missing or damaged. Copy the model again.")
    return record
