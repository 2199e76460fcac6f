"""Texts as every model gets them."""

import unicodedata
from collections.abc import Iterable

ERROR_CELLS = {  # what a spreadsheet leaves in place of a text
    *("#NAME?", "#N/A", "#VALUE!", "#REF!", "#DIV/0!"),
    *("#NULL!", "#NUM!", "#SPILL!", "#CALC!", "#ERROR!"),
}
_UNSEEN = ("Zs", "Zl", "Zp", "Cc", "Cf")


def well_formed(text: str) -> str:
    """JSON and Python can hold half of an emoji, which no tokenizer and no file takes."""
    return text.encode(errors="replace").decode()


def composed(texts: Iterable[str]) -> list[str]:
    """Hangul that macOS has decomposed is put together again."""
    return [unicodedata.normalize("NFC", well_formed(text)).strip() for text in texts]


def is_blank(text: str) -> bool:
    """Whether it has nothing to see: only spaces, and marks such as the zero-width space."""
    return all(unicodedata.category(character) in _UNSEEN for character in text)
