"""A model folder, loaded."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from toolkit import progress
from toolkit.arrays import Scores
from toolkit.cache import cache_entry
from toolkit.data.cells import Names, Row, as_text
from toolkit.data.columns import Column, choose_columns
from toolkit.data.frames import as_source, exact_column, one_column
from toolkit.data.reading import texts_of
from toolkit.data.table import Table, open_table
from toolkit.declaration import checked
from toolkit.errors import InputError
from toolkit.methods import load_scorer, spec_of
from toolkit.options import Predicting
from toolkit.runtime.classifier import GRAPH, Classifier, Scorer, open_scorer
from toolkit.shipping.record import read_record
from toolkit.storage import digest, digest_files, read_json, write_json
from toolkit.system import expanded, may_have_gpu
from toolkit.words import english

BULK_CHARACTERS = 200_000  # from here on, a GPU repays the time that it takes to start
Texts: TypeAlias = Iterable[str | None] | pd.DataFrame


class Model:
    """What `train` has saved. It loads with no network and no pickle, and serves many threads."""

    def __init__(self, folder: str | Path, device: str = "auto") -> None:
        self.folder, self.device = (
            expanded(folder),
            checked(Predicting, {}, {"device": device}).device,
        )
        self.record = record = read_record(self.folder)
        self.spec = spec_of(record.identity.method)
        self._turn = threading.Lock()  # a torch model and its tokenizer are not safe to share
        self._classifier = Classifier(
            self,
            record.classes,
            record.multilabel,
            record.temperature,
            record.label_type,
            record.confidence_power,
        )
        self.classes = self._classifier.classes
        self._light = None
        if self.device != "cuda" and self.graph and self.runs_without_torch:
            self._light = open_scorer(self.folder, *self.graph)
        else:
            _ = self._with_torch  # so that a model that cannot be loaded fails here

    def __reduce__(self) -> tuple[type, tuple[Path, str]]:
        """Another process opens the folder itself."""
        return Model, (self.folder.absolute(), self.device)

    def probabilities(self, texts: Texts) -> Scores:
        """Calibrated, with a row a text and a column for each of `classes`. NaN for no text."""
        return self._classifier.probabilities(self._texts(texts))

    def predict(self, texts: Texts) -> pd.DataFrame:
        """The columns `prediction` and `confidence`, in order. Both are missing for no text."""
        pairs = self.pairs(self._texts(texts))
        columns = {
            "prediction": exact_column([label for label, _ in pairs]).array,
            "confidence": np.array([confidence for _, confidence in pairs]),
        }
        indexed = isinstance(texts, pd.Series | pd.DataFrame)
        return pd.DataFrame(columns, texts.index if indexed else None, copy=False)  # type: ignore[union-attr,unused-ignore]

    def pairs(self, texts: Sequence[str]) -> list[tuple[Any, float]]:
        return self._classifier.predict(texts)

    def text_columns(self, table: Table, sample: Sequence[Row], given: Names) -> list[Column]:
        record = self.record
        columns = choose_columns(table, sample, {"text": given}, {"text": record.text_column})[
            "text"
        ]
        if not given and (name := columns[0].name) in record.label_column and not name.isdecimal():
            raise InputError(
                f"There is no column {record.text_column[0]!r} in {table.name}, and {name!r} holds "
                "the labels. Add the texts as a column."
            )
        return columns

    def scores(self, texts: Sequence[str]) -> Scores:
        bulk = self.device == "auto" and self.spec.torch and sum(map(len, texts)) > BULK_CHARACTERS
        if self._light and not (bulk and may_have_gpu() and self._has_gpu):
            return self._light.scores(texts)
        with self._turn:
            return self._with_torch.scores(texts)

    @property
    def runs_without_torch(self) -> bool:
        """It has a graph, and no tokenizer that the runtime lacks."""
        return bool(self.graph and (not self.graph[0] or "file" in self.graph[0]))

    @cached_property
    def graph(self) -> tuple[dict[str, Any] | None, Path] | None:
        """The runtime's tokenizer and graph. An older model gets them in the cache."""
        record = self.record
        if "wheel" not in self.spec.exports:
            return None
        if record.tokenizer or not self.spec.torch:
            return record.tokenizer, self.folder / GRAPH
        entry = cache_entry("graphs", digest(record.files, record.temperature))
        with suppress(OSError, InputError, KeyError):
            made = read_json(entry / "graph.json")
            if not made["tokenizer"] or made["checksum"] == digest_files(entry / GRAPH):
                return made["tokenizer"] and (made["tokenizer"], entry / GRAPH)
        from toolkit.shipping.graph import write_graph

        found = write_graph(
            self.spec.name, self.folder, record.temperature, record.multilabel, entry / GRAPH
        )
        write_json(
            entry / "graph.json",
            {"tokenizer": found, "checksum": found and digest_files(entry / GRAPH)},
        )
        return (found, entry / GRAPH) if found else None

    @cached_property
    def _with_torch(self) -> Scorer:
        return load_scorer(self.spec.name, self.folder, self.device)

    @cached_property
    def _has_gpu(self) -> bool:
        from toolkit.training.runtime import select_runtime

        return select_runtime().device.type == "cuda"

    def _texts(self, given: Any) -> list[str]:
        given = as_source(given) if hasattr(given, "features") else given
        if isinstance(given, pd.DataFrame):
            with open_table(given, [None]) as opened:
                sample, table = opened.peek()
                columns = self.text_columns(table, sample, None)
                for stored in table.notes:
                    progress.warn(english.note(stored))
                return [text for block in table.blocks for text in texts_of(table, block, columns)]
        if isinstance(given, Path):
            raise InputError("This method takes texts. For a file, call toolkit.predict.")
        if isinstance(given, Mapping | bytes):
            raise InputError("Give a text, a list of texts, or a DataFrame with a column of them.")
        return list(map(as_text, [given] if pd.api.types.is_scalar(given) else one_column(given)))
