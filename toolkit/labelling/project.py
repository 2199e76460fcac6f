"""The user's files as one set of texts, with features that are reused when only labels change."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version
from typing import Any, Self

import numpy as np
import pandas as pd
from safetensors import SafetensorError
from safetensors.numpy import load_file, save

from toolkit import progress
from toolkit.active.features import WIDTH, Features, embedded
from toolkit.cache import cache_entry
from toolkit.data.cells import text_key
from toolkit.data.labelled import Labelled
from toolkit.data.labels import Classes
from toolkit.data.sides import HELD_OUT_SHARE, with_sides
from toolkit.data.split import conflicting_texts
from toolkit.methods import create_method
from toolkit.methods.protocol import Setup
from toolkit.ngrams.ridge import Matrix
from toolkit.options import Recipe
from toolkit.runtime.text import composed
from toolkit.storage import digest, write_bytes
from toolkit.sweep.inputs import Frames, read_data
from toolkit.sweep.resuming import stamp_of
from toolkit.words import english, note

_FILE = "features.safetensors"


@dataclass(frozen=True)
class Project:
    recipe: Recipe
    labelled: Labelled
    # With `held_out`, and `row` for their place among the features. The texts set their order.
    rows: pd.DataFrame

    @classmethod
    def read(cls, recipe: Recipe, frames: Frames, *, needs_labels: bool) -> Self:
        labelled = read_data(recipe, frames, needs_labels=needs_labels)
        for stored in labelled.notes:
            progress.warn(english.note(stored))
        rows = with_sides(labelled)[0].sort_values(["lot", "key", "label"], kind="stable")
        rows["row"], rows["held_out"] = rows["key"].factorize()[0], rows["lot"] < HELD_OUT_SHARE
        if conflicts := conflicting_texts(rows[rows["label"] != ""]):
            progress.warn(english.note(note("conflicts", count=conflicts)))
        return cls(recipe, labelled, rows)

    @cached_property
    def known(self) -> pd.DataFrame:
        return self.rows[self.rows["label"] != ""]

    @cached_property
    def classes(self) -> Classes:
        return Classes.of(self.known["label"], self.labelled.multilabel)

    @cached_property
    def distinct(self) -> pd.DataFrame:
        return self.rows.drop_duplicates("row")

    @cached_property
    def free(self) -> pd.DataFrame:
        test = self.labelled.test
        tested = self.distinct["key"].isin(() if test is None else test["text"].map(text_key))
        return self.distinct[~self.distinct["row"].isin(self.known["row"]) & ~tested]

    @cached_property
    def features(self) -> Features:
        """Stage 2 reads the texts outside the held-out side, whether they have labels or not."""
        texts = [" ".join(text.split()) for text in composed(self.distinct["text"])]
        read = [text for text, out in zip(texts, self.distinct["held_out"], strict=True) if not out]
        key = digest(stamp_of(self.recipe.variant("ulmfit")), version("toolkit"), texts, len(read))
        file = cache_entry("features", key) / _FILE
        with suppress(OSError, SafetensorError, KeyError):
            if (vectors := load_file(file)["vectors"]).shape == (len(texts), WIDTH):
                return Features(texts, vectors)
        write_bytes(file, save({"vectors": (vectors := self._embedded(texts, read or texts))}))
        return Features(texts, vectors)

    def _embedded(self, texts: list[str], read: list[str]) -> Matrix:
        setup = Setup(self.recipe.device, read, self.recipe.lm, sample=read[:2000])
        method: Any = create_method("ulmfit", setup)
        for stored in method.notes:
            progress.warn(english.note(stored))
        progress.say(f"Learning from {len(read):,} texts. Later rounds reuse this.")
        method.prepare()
        return np.ascontiguousarray(embedded(method, texts))
