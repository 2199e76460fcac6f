"""What reports and notices say, in English and Korean: a TOML file of templates for each."""

import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from toolkit.errors import InputError

LANGUAGES = ("en", "ko")
_MOST_LISTED = 8

Note = dict[str, Any]  # a key and its values. Run folders store these, so a key never goes away


def note(key: str, **values: Any) -> Note:
    return {"key": key, **values}


class Words:
    def __init__(self, language: str = "en") -> None:
        if language not in LANGUAGES:
            raise InputError(f"--lang cannot be {language!r}. Choose {' or '.join(LANGUAGES)}.")
        self.language = language

    def __call__(self, key: str, **values: Any) -> str:
        section, name = key.split(".")
        shown = {k: self.listing(v) if isinstance(v, list) else v for k, v in values.items()}
        return str(templates(self.language)[section][name]).format(**shown)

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
