"""What reports and notices say, in English and Korean: a TOML file of templates for each."""

import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from toolkit.errors import InputError

LANGUAGES = ("en", "ko")
_MOST_LISTED = 8
_ABOUT_SIZES = (
    "answer",
    "trend",
    "efficiency",
    "target",
    "outside",
    "title",
    "caption",
    "axis",
    "column",
)

Note = dict[str, Any]  # a key and its values. Run folders store these, so a key never goes away


def note(key: str, **values: Any) -> Note:
    return {"key": key, **values}


class Words:
    def __init__(self, language: str = "en", *, uneven: bool = False) -> None:
        """With `uneven` classes, a number of labels per class is called the mean that it is."""
        if language not in LANGUAGES:
            raise InputError(f"--lang cannot be {language!r}. Choose {' or '.join(LANGUAGES)}.")
        self.language, self.uneven = language, uneven

    def __call__(self, key: str, **values: Any) -> str:
        section, name = key.split(".")
        shown = {k: self.listing(v) if isinstance(v, list) else v for k, v in values.items()}
        known = templates(self.language)
        template = str(known[section][name])
        if self.uneven and section in _ABOUT_SIZES:
            template = template.replace(known["word"]["per_class"], known["word"]["per_mean_class"])
        return template.format(**shown)

    def note(self, stored: Note) -> str:
        line = self(**stored | {"key": f"note.{stored['key']}"})
        return f"--{stored['file']}: {line}" if "file" in stored else line

    def listing(self, items: Sequence[str]) -> str:
        first, more = ", ".join(items[:_MOST_LISTED]), len(items) - _MOST_LISTED
        return self("word.more", first=first, more=more) if more > 0 else first


@cache
def templates(language: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{language}.toml").read_text(encoding="utf-8"))


english = Words()
