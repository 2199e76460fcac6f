"""The general model that fits a task's language."""

import re
from collections.abc import Sequence
from pathlib import Path

BUNDLED = Path(__file__).with_name("korean-3")  # another model must get another name
ENGLISH, MULTILINGUAL = "distilbert/distilgpt2", "google-bert/bert-base-multilingual-cased"
# Korean that is full of product names or code still gains more from the Korean model.
LEAST_HANGUL, LEAST_ENGLISH = 0.1, 0.1
_LETTER, _HANGUL = re.compile(r"[^\W\d_]"), re.compile("[가-힣ㄱ-ㅣ]")
_ENGLISH_WORDS = frozenset(
    "the of and to is that it you for with this are what have not be my from how".split()  # noqa: SIM905
)


def fitting_model(texts: Sequence[str]) -> str | None:
    """A hub model's name, or None for the bundled Korean model."""
    sample = " ".join(text[:500] for text in texts[:: max(1, len(texts) // 2000)]).lower()
    if len(_HANGUL.findall(sample)) >= LEAST_HANGUL * len(_LETTER.findall(sample)):
        return None
    words = re.findall(r"[^\W\d_]+", sample)
    english = sum(word in _ENGLISH_WORDS for word in words) >= LEAST_ENGLISH * len(words)
    return ENGLISH if english else MULTILINGUAL
