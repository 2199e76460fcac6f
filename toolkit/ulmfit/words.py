"""fastai's word tokenizer, for the AWD-LSTM weights that fastai publishes."""

import json
from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import Any, Self

from toolkit.training.tokens import Tokens
from toolkit.ulmfit.tokenizer import PAD, UNKNOWN


class Words:
    FILE = "words.json"
    pad_id, longest = PAD, None
    unknown_ids: Sequence[int] = (UNKNOWN,)

    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self._words: list[str] = json.loads(serialized)
        self._ids = {word: number for number, word in enumerate(self._words)}

    @classmethod
    def of(cls, words: Sequence[str]) -> Self:
        return cls(json.dumps(list(words)).encode())

    @classmethod
    def train(cls, texts: Sequence[str]) -> Self:
        from fastai.text.data import make_vocab  # slow to import

        return cls.of(make_vocab(Counter(chain.from_iterable(_splitter()(texts)))))

    def __len__(self) -> int:
        return len(self._words)

    def pieces(self) -> list[str]:
        return self._words

    def encode(self, texts: Sequence[str]) -> Tokens:
        """fastai's rules start each text with xxbos, which has START's number."""
        split = _splitter()(texts)
        return Tokens.from_lists(
            [[self._ids.get(word, UNKNOWN) for word in text] for text in split]
        )

    encode_variously = encode


@cache
def _splitter() -> Any:
    from fastai.text.core import TokenizeWithRules, WordTokenizer

    return TokenizeWithRules(WordTokenizer())
