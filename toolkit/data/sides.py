"""A row's side of the split, which follows from its text or from its group."""

from functools import lru_cache
from hashlib import blake2b

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from toolkit.data.cells import text_key
from toolkit.data.labelled import Labelled
from toolkit.data.near_copies import groups_of, mixed

HELD_OUT_SHARE = 0.3  # half of it for the test set, and half for validation
FEWEST_CLUSTERS = 10  # to estimate the variance between them
_UNLIKELY = 13  # chance gives such a statistic to a few files in 100,000


def with_sides(
    labelled: Labelled, *, near: bool = True
) -> tuple[pd.DataFrame, pd.DataFrame | None]:
    """The rows with and without a label, and the test rows, with these further columns.

    `key` is the same for copies of a text, and `copies` for near-copies too. `unit` names the rows
    that move together, `lot` is its number between 0 and 1, and `scorable` says that a row can
    stand for the data at large.
    """
    rows = pd.concat([labelled.rows, labelled.blank] if len(labelled.blank) else [labelled.rows])
    rows = rows.assign(key=rows["text"].map(text_key), label=rows["label"].fillna(""))
    test = labelled.test
    rows["copies"] = near_copy_groups(rows["key"], near)
    if test is not None:
        test = test.assign(key=test["text"].map(text_key))
    rows["unit"] = _hashes(rows["group"]) if "group" in rows else rows["copies"]
    rows["lot"] = mixed(rows["unit"].to_numpy(), 0)
    chosen = rows.get("chosen", pd.Series(False, rows.index)).astype(bool)
    if chosen.any() or _labelled_in_order(rows):
        rows["scorable"] = (rows["lot"] < HELD_OUT_SHARE) & ~chosen
    else:
        rows["scorable"] = True
    return rows, test


def with_near_copy(test: pd.DataFrame, learnt: pd.DataFrame) -> int:
    """How many of the test rows have a near-copy among the others."""
    copies = near_copy_groups(pd.concat([test["key"], learnt["key"]]), near=True)
    return int(np.isin(copies[: len(test)], copies[len(test) :]).sum())


def clusters_of(rows: pd.DataFrame) -> np.ndarray:
    """A number for each scored row, the same for rows that are no independent evidence."""
    if "group" in rows and rows["group"].nunique() >= FEWEST_CLUSTERS:
        return np.asarray(rows["group"].factorize()[0])
    return _near_copy_numbers(tuple(rows["text"]))


@lru_cache(maxsize=1)  # a sweep writes its report again and again
def _near_copy_numbers(texts: tuple[str, ...]) -> np.ndarray:
    return np.asarray(pd.factorize(near_copy_groups(pd.Series(texts).map(text_key), near=True))[0])


def near_copy_groups(keys: pd.Series, near: bool) -> np.ndarray:
    """The least hash of the texts in each row's group."""
    numbers, distinct = keys.factorize()
    hashes = _hashes(pd.Series(distinct))
    if near and len(distinct):
        order = np.argsort(hashes)
        groups = groups_of(distinct[order].tolist())
        hashes[order] = pd.Series(hashes[order]).groupby(groups).transform("min")
    return np.asarray(hashes[numbers])


def _hashes(texts: pd.Series) -> np.ndarray:
    digests = (blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8").copy()


def _labelled_in_order(rows: pd.DataFrame) -> bool:
    """Whether `suggest` has been at work, even if its own column was not kept.

    It takes its random rows in the order of their lots, so the labelled ones crowd at the low end,
    where others would be spread evenly. Both statistics are log-likelihood ratios.
    """
    held_out = rows[rows["lot"] < HELD_OUT_SHARE]
    labelled = (held_out["label"] != "").groupby(held_out["lot"]).any()
    lots = labelled.index[labelled].to_numpy() / HELD_OUT_SHARE
    return max(_crowding(lots), _head_start(labelled.to_numpy())) > _UNLIKELY


def _crowding(lots: np.ndarray) -> float:
    """Berk and Jones's statistic, which needs no blank rows and allows for skipped ones."""
    found = np.arange(1, len(lots) + 1) / max(1, len(lots))
    return float(len(lots) * _divergence(found, lots)[found > lots].max(initial=0))


def _head_start(labelled: np.ndarray) -> float:
    """How surely the first rows are labelled more often, even among many earlier labels."""
    first, hits = np.arange(1, len(labelled)), labelled.cumsum()[:-1]
    rest, share = len(labelled) - first, labelled.sum() / max(1, len(labelled))
    before, after = hits / first, (labelled.sum() - hits) / rest
    ratios = first * _divergence(before, share) + rest * _divergence(after, share)
    return float(ratios[before > after].max(initial=0))


def _divergence(found: np.ndarray, expected: np.ndarray | float) -> np.ndarray:
    return np.asarray(rel_entr(found, expected) + rel_entr(1 - found, 1 - expected))
