"""KoBERT's tokenizer. The classes that transformers picks for it give wrong ids, silently."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sentencepiece import SentencePieceProcessor
from sentencepiece.sentencepiece_model_pb2 import ModelProto  # type: ignore[attr-defined]
from tokenizers import Regex, Tokenizer, normalizers, pre_tokenizers, processors
from tokenizers.models import Unigram
from transformers import PreTrainedTokenizerFast

from toolkit.errors import InputError
from toolkit.storage import write_bytes
from toolkit.training.augment import all_cuts
from toolkit.training.tokens import Tokens

VOCABULARY = 8002
UNKNOWN, PAD, CLS, SEP, MASK = range(5)
_SPECIAL = {f"{name}_token": f"[{name.upper()}]" for name in ("unk", "pad", "cls", "sep", "mask")}
_PIECES, _OLD_PIECES = "spiece.model", "tokenizer_78b3253a26.model"


class KoBertTokenizer:
    pad_id, has_padding = PAD, True
    mask_id: int | None = MASK
    unknown_ids: Sequence[int] = (UNKNOWN,)
    repairs: Sequence[str] = ()

    def __init__(self, folder: Path, longest: int) -> None:
        self._folder = folder
        self.longest = longest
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

    def __len__(self) -> int:
        return VOCABULARY

    def encode(self, texts: Sequence[str]) -> Tokens:
        return self._marked(self._pieces.encode(list(texts)))

    def encode_variously(self, texts: Sequence[str]) -> Tokens:
        return self._marked(all_cuts(self._pieces, texts))

    def _marked(self, cuts: list[list[int]]) -> Tokens:
        return Tokens.from_lists(
            [[CLS, *(self._ids[piece] for piece in cut[: self.longest - 2]), SEP] for cut in cuts]
        )

    def for_runtime(self) -> dict[str, Any]:
        if (self._folder / _PIECES).exists():
            return {"file": _PIECES, "start": [CLS], "end": [SEP]}
        return {"file": _OLD_PIECES, "start": [CLS], "end": [SEP], "ids": self._ids}

    def save(self, folder: Path) -> None:
        """Our files, and a tokenizer.json through which AutoTokenizer gives the same ids."""
        for name in (_PIECES,) if (self._folder / _PIECES).exists() else (_OLD_PIECES, "vocab.txt"):
            write_bytes(folder / name, (self._folder / name).read_bytes())
        model = ModelProto.FromString(self._pieces.serialized_model_proto())
        vocabulary = [(f"[unused{number}]", 0.0) for number in range(VOCABULARY)]
        for number, piece in zip(self._ids, model.pieces, strict=True):
            vocabulary[number] = (piece.piece, piece.score)
        vocabulary[: len(_SPECIAL)] = [(piece, 0.0) for piece in _SPECIAL.values()]

        tokenizer = Tokenizer(Unigram(vocabulary, UNKNOWN))
        tokenizer.normalizer = normalizers.Sequence(
            [
                normalizers.Precompiled(model.normalizer_spec.precompiled_charsmap),
                normalizers.Replace(Regex(" +"), " "),
                normalizers.Strip(),
            ]
        )
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        tokenizer.post_processor = processors.TemplateProcessing(
            single="[CLS] $A [SEP]", special_tokens=[("[CLS]", CLS), ("[SEP]", SEP)]
        )
        PreTrainedTokenizerFast(
            tokenizer_object=tokenizer, model_max_length=self.longest, **_SPECIAL
        ).save_pretrained(folder)
