"""The --sizes notation: labels per class."""

import re
from typing import Literal

from toolkit.errors import InputError

Size = int | Literal["all"]
# For a trend and an estimate beyond it. The span is the largest size over the smallest.
LEAST_SIZES, LEAST_SPAN = 3, 2.5
LEAST_STEP = 1.05  # two draws whose rows differ by a smaller factor count as one size
MOST_SIZES = 100


def parse_sizes(notation: str) -> list[Size]:
    """`50..300` doubles, `50..300:50` steps and `20,80,all` lists. The result is ascending."""
    items = [item.strip() for item in notation.lower().split(",")]
    numbers = {size for item in items if item != "all" for size in _expand(item)}
    sizes: list[Size] = [*sorted(numbers)]
    return [*sizes, "all"] if "all" in items else sizes


def _expand(item: str) -> list[int]:
    match = re.fullmatch(r"(\d{1,9})(?:\s*\.\.\s*(\d{1,9})(?:\s*:\s*(\d{1,9}))?)?", item)
    if not match or any(int(number) == 0 for number in match.groups() if number):
        raise InputError(
            f"--sizes cannot be {item!r}. Use positive whole numbers, "
            "as in 50..300, 50..300:50 or 20,80,all."
        )
    low, high = int(match[1]), int(match[2] or match[1])
    if low > high:
        raise InputError(f"--sizes {item} runs backwards. Write {high}..{low}.")
    if not match[3]:
        return [low << doublings for doublings in range((high // low).bit_length())] + [high]
    steps = range(low, high, int(match[3]))
    if len(steps) >= MOST_SIZES:
        raise InputError(f"--sizes {item} makes over {MOST_SIZES} sizes. Take larger steps.")
    return [*steps, high]
