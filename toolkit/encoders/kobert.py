"""KoBERT's tokenizer. The classes that transformers picks for it give wrong ids, silently."""

from collections.abc import Sequence
from pathlib import Path

from sentencepiece import SentencePieceProcessor

from toolkit.errors import InputError

VOCABULARY = 8002
UNKNOWN, PAD, CLS, SEP = range(4)
_PIECES, _OLD_PIECES = "spiece.model", "tokenizer_78b3253a26.model"


class KoBertTokenizer:
    def __init__(self, folder: Path) -> None:
        if (folder / _PIECES).exists():
            self._pieces = SentencePieceProcessor(model_proto=(folder / _PIECES).read_bytes())
            self._ids = list(range(len(self._pieces)))
        elif (folder / _OLD_PIECES).exists():
            # The older piece model numbers its pieces otherwise; vocab.txt has BERT's order.
            self._pieces = SentencePieceProcessor(model_proto=(folder / _OLD_PIECES).read_bytes())
            order = (folder / "vocab.txt").read_text(encoding="utf-8").split("\n")
            ids = {piece: number for number, piece in enumerate(order)}
            pieces = map(self._pieces.id_to_piece, range(len(self._pieces)))
            self._ids = [ids.get(piece, UNKNOWN) for piece in pieces]
        else:
            raise InputError(f"it has KoBERT's vocabulary but not its {_PIECES}")

    def __call__(self, texts: Sequence[str], longest: int) -> list[list[int]]:
        return [
            [CLS, *(self._ids[piece] for piece in pieces[: longest - 2]), SEP]
            for pieces in self._pieces.encode(list(texts))
        ]
