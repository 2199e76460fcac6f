"""Rows with one label, or with several in one cell, as arrays and back."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from toolkit.data.cells import as_text
from toolkit.runtime.decisions import SEPARATOR, TYPES, predicted

_FEWEST_TO_FAVOUR, _STRAY_RATIO = 5, 20


def type_of(names: Iterable[str]) -> str:
    """The type that all of these classes can have without losing their spelling, as 01 would."""
    for kind, parse in TYPES.items():
        with suppress(ValueError):
            if all(name in (str(parse(name)), as_text(parse(name))) for name in set(names)):
                return kind
    return "str"


def parts_of(label: str) -> list[str]:
    return [part for part in map(str.strip, label.split(SEPARATOR)) if part] or [label]


def renamed(labels: pd.Series, names: Mapping[str, str], multilabel: bool) -> pd.Series:
    """The labels with each class under its new name, if it has one."""

    def spelt(label: str) -> str:
        parts = parts_of(label) if multilabel else [label]
        return SEPARATOR.join(sorted({names.get(part, part) for part in parts}))

    return labels.map({label: spelt(label) for label in labels.unique()})


def looks_multilabel(labels: pd.Series) -> bool:
    """Whether commas part labels that also occur elsewhere, and are not within one class's name."""
    rows = labels.value_counts()
    sets = {frozenset(parts_of(label.casefold())) for label in rows.index}
    uses = Counter(part for parts in sets for part in parts)
    listed = rows[[len(parts_of(label)) > 1 for label in rows.index]]
    shared = [all(uses[part] > 1 for part in parts_of(label.casefold())) for label in listed.index]
    return bool(len(listed) and 2 * listed[shared].sum() > listed.sum())


def each_label(labels: pd.Series, multilabel: bool) -> pd.Series:
    """One entry for each label of each row, under that row's index."""
    return labels.map(parts_of).explode() if multilabel else labels


def rarest(labels: pd.Series, multilabel: bool) -> pd.Series:
    """The class that each row stands for in splits and draws."""
    if not multilabel:
        return labels
    counts = each_label(labels, True).value_counts().to_dict()
    return labels.map({old: min(parts_of(old), key=counts.__getitem__) for old in labels.unique()})


def class_counts(labels: NDArray[np.integer], classes: int = 0) -> NDArray[np.integer]:
    """`labels` has a class for each row, or a row of zeros and ones."""
    return np.bincount(labels, minlength=classes) if labels.ndim == 1 else np.asarray(labels.sum(0))


def as_marks(labels: NDArray[np.integer], classes: int) -> NDArray[np.bool_]:
    """For each row, whether it has each class."""
    return labels > 0 if labels.ndim == 2 else labels[:, None] == np.arange(classes)


def margins_of(scores: NDArray[np.floating], multilabel: bool) -> NDArray[np.floating]:
    """How far each row's scores are from giving another prediction."""
    best_two = np.partition(scores, -2, axis=1)[:, -2:]
    return np.asarray(np.abs(scores).min(1) if multilabel else best_two[:, 1] - best_two[:, 0])


def strays(counts: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Classes too small to learn, beside far larger ones. Favouring them would only add errors."""
    return np.asarray((counts < _FEWEST_TO_FAVOUR) & (_STRAY_RATIO * counts <= counts.mean()))


def log_priors(labels: NDArray[np.integer]) -> NDArray[np.floating]:
    """What a model has to discount to treat the classes alike. A stray one counts as average."""
    counts = np.bincount(labels)
    return np.log(np.where(strays(counts), counts.mean(), counts))


def by_row(of_classes: NDArray[Any], labels: NDArray[np.integer]) -> NDArray[Any]:
    """Each row's value, or the mean over its classes."""
    return np.asarray(
        of_classes[labels] if labels.ndim == 1 else labels @ of_classes / labels.sum(1)
    )


def gini(counts: Any) -> float:
    """0 for classes of one size, and towards 1 as one class takes all."""
    ordered = np.sort(np.asarray(counts, float))
    ranks = 2 * np.arange(len(ordered)) - len(ordered) + 1
    return float(ranks @ ordered / (len(ordered) * ordered.sum()))


@dataclass(frozen=True)
class Classes:
    names: Sequence[str]
    multilabel: bool = False

    @classmethod
    def of(cls, labels: pd.Series, multilabel: bool) -> Self:
        return cls(sorted(each_label(labels.drop_duplicates(), multilabel).unique()), multilabel)

    def __len__(self) -> int:
        return len(self.names)

    def numbered(self, labels: Collection[str]) -> NDArray[np.integer]:
        """A class for each row, -1 if unknown; or, with several labels, a row of zeros and ones."""
        rows = pd.Series(labels, dtype=object).reset_index(drop=True)
        single = each_label(rows, self.multilabel)
        numbers: NDArray[np.integer] = pd.Index(self.names, dtype=object).get_indexer(single)
        if not self.multilabel:
            return numbers
        marks = np.zeros((len(rows), len(self)), np.int16)
        marks[single.index[numbers >= 0], numbers[numbers >= 0]] = 1
        return marks

    def predicted(self, scores: NDArray[np.floating]) -> NDArray[np.object_]:
        return predicted(scores, self.names, self.multilabel)
