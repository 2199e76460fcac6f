"""A column of times, as values that sort."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from toolkit.errors import InputError

_DATE = r"^(\d{4})\s*[-./년]\s*(\d{1,2})(?:\s*[-./월]\s*(\d{1,2})(?:\s*일|\.(?!\d))?|\s*월)?\.?"
_YEAR_LAST = r"(\d{3,4}|(0?[1-9]|1[0-2])\.?)(19[89]|20[0-4])\d"  # 06012023 or 06.2023
_WEEKDAY = r"\([월화수목금토일]\)|[월화수목금토일]요일"
_CLOCK = r"(\d{1,2})시(?:\s*(\d{1,2})분)?(?:\s*(\d{1,2})초)?"
_HALF_DAYS = {"오전": "AM", "오후": "PM"}


def as_times(cells: pd.Series, place_of: Callable[[Any], str]) -> pd.Series:
    """Dates that start with the year, or else numbers. 3/4/2024 could be March or April."""
    cells = cells.astype(object).str.strip()
    if cells.str.fullmatch(r"\d{4}\.0\d").any():  # beside those, 2024.1 is October as a number
        cells = cells.str.replace(r"^(\d{4}\.1)$", r"\g<1>0", regex=True)
    # 2024.10 is a month that follows 2024.9.
    if not cells.str.match(_DATE + r"(?!\d)").all():
        times = pd.to_numeric(cells, errors="coerce")
        if times.notna().all() and not cells.str.fullmatch(_YEAR_LAST).all():
            return times
    dates = cells.where(cells.str.match(_DATE)).str.replace(
        _DATE, lambda found: f"{found[1]}-{found[2]:0>2}-{found[3] or 1:0>2}", regex=True
    )
    dates = dates.str.replace(_WEEKDAY, "", regex=True).str.replace(
        _CLOCK, lambda found: ":".join(f"{part or 0:0>2}" for part in found.groups()), regex=True
    )
    dates = dates.str.replace(
        r"(오전|오후)\s*([\d:]+)", lambda found: f"{found[2]} {_HALF_DAYS[found[1]]}", regex=True
    )
    times = pd.to_datetime(dates, format="mixed", utc=True, errors="coerce")
    if times.isna().any():
        numbers = pd.to_numeric(cells.mask(cells.str.fullmatch(_YEAR_LAST)), errors="coerce")
        row = min(times, numbers, key=lambda read: read.isna().sum()).isna().argmax()
        raise InputError(
            f"The time in {place_of(cells.index[row])} is "
            f"{cells.iloc[row][:40]!r}. Write all times with the year first, as in 2024-03-09, "
            "or as numbers that grow with time."
        )
    return times
