"""Python's usual holders of rows, as DataFrames."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from toolkit.errors import InputError
from toolkit.runtime.text import well_formed

_FEW = 3  # so few strings are mistyped file names, and no data set


def as_source(given: Any) -> str | pd.DataFrame:
    """A path, or else a DataFrame of: columns, records, pairs of text and label, or texts."""
    if isinstance(given, str | Path | pd.DataFrame):
        return given if isinstance(given, pd.DataFrame) else str(given)
    if isinstance(given, pd.Series):
        return given.to_frame("text")
    if hasattr(given, "to_pandas"):  # a Hugging Face Dataset, or a table of Arrow's or Polars'
        frame = given.to_pandas()
        for name, feature in getattr(given, "features", {}).items():
            if classes := getattr(feature, "names", None):
                frame[name] = frame[name].map(dict(enumerate(classes)))
        return frame
    try:
        if isinstance(given, Mapping):
            if any(hasattr(part, "to_pandas") for part in given.values()):
                raise ValueError(f"it has the parts {', '.join(given)}")
            return pd.DataFrame(given)
        rows = list(given)
        if len(rows) == 2 and all(_is_column(part, given) for part in rows):
            return pd.DataFrame({"text": one_column(rows[0]), "label": one_column(rows[1])})
        if rows and all(isinstance(row, Mapping) for row in rows):
            return pd.DataFrame(rows)
        if rows and all(isinstance(row, list | tuple | np.ndarray) for row in rows):
            table = pd.DataFrame(rows)
            return table.set_axis(["text", "label"][: table.shape[1]], axis=1)
        return pd.DataFrame({"text": rows}, dtype=object)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"This {type(given).__name__} is not a table ({error}). Give a DataFrame, a Dataset, "
            "(texts, labels), or a list of records or of pairs."
        ) from error


def one_column(cells: Iterable[Any]) -> list[Any]:
    """scikit-learn's users hold a column as a table of that one column."""
    return list(np.ravel(cells) if getattr(cells, "shape", ())[1:] == (1,) else cells)  # type: ignore[call-overload,unused-ignore]


def as_sources(given: Any) -> list[str | pd.DataFrame]:
    """One table, or a list of files and DataFrames."""
    listed = isinstance(given, list | tuple) and given and all(map(_is_source, given))
    texts = listed and len(given) > _FEW and np.mean([*map(_names_a_file, given[:9])]) < 0.5
    return list(map(as_source, given if listed and not texts else [given]))


def as_one_source(given: Any, option: str) -> str | pd.DataFrame:
    """A list holds texts, unless it is clear that it holds files."""
    if isinstance(given, list | tuple) and given and all(map(_is_source, given)):
        if len(given) == 1:
            return as_source(given[0])
        if (any if len(given) <= _FEW else all)(map(_names_a_file, given)):
            raise InputError(f"--{option} takes one file, and was given {len(given)}. Join them.")
    return as_source(given)


def _is_source(given: Any) -> bool:
    return isinstance(given, str | Path | pd.DataFrame) or hasattr(given, "features")


def _names_a_file(text: Any) -> bool:
    return (
        not isinstance(text, str)
        or bool(re.search(r"\.[a-z]{2,7}(#.*)?$", text))
        or os.path.lexists(text)
    )


def _is_column(part: Any, whole: Any) -> bool:
    listed = isinstance(part, Iterable) and not isinstance(part, str | Mapping)
    return isinstance(whole, tuple) and listed and not (isinstance(part, tuple) and len(part) == 2)


def exact_column(cells: Sequence[Any]) -> pd.Series:
    """pandas would turn integers with a gap into floats, and so round a long id."""
    whole = [well_formed(cell) if isinstance(cell, str) else cell for cell in cells]
    gapped = any(cell is None for cell in whole) and any(type(cell) is int for cell in whole)
    return pd.Series(whole, dtype=object if gapped else None)
