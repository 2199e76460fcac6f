"""SentencePiece subwords. Bytes stand in for unknown characters, so no text is lost."""

import io
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer

from toolkit.errors import InputError
from toolkit.training.augment import all_cuts
from toolkit.training.tokens import Tokens

UNKNOWN, PAD, START = 0, 1, 2  # fastai's modules expect padding at 1
_LONGEST_TRAINING_LINE = 1000  # characters; the trainer skips lines of over 4,192 bytes


class Tokenizer:
    FILE = "tokenizer.model"
    pad_id, longest = PAD, None

    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized
        self.processor = SentencePieceProcessor(model_proto=serialized)

    @property
    def unknown_ids(self) -> Sequence[int]:
        return [number for number in range(len(self)) if self.processor.is_byte(number)]

    @classmethod
    def train(cls, lines: Iterable[str], vocabulary: int) -> Self:
        """A unigram model of `vocabulary` pieces, or fewer if the text does not hold as many."""
        model = io.BytesIO()
        parts = [
            line[start : start + _LONGEST_TRAINING_LINE]
            for line in lines
            for start in range(0, len(line), _LONGEST_TRAINING_LINE)
        ]
        try:
            SentencePieceTrainer.train(
                sentence_iterator=iter(parts),
                model_writer=model,
                vocab_size=vocabulary,
                hard_vocab_limit=False,
                character_coverage=0.9998,
                byte_fallback=True,
                normalization_rule_name="nmt_nfkc_cf",
                unk_id=UNKNOWN,
                pad_id=PAD,
                bos_id=START,
                eos_id=-1,
                num_threads=4,  # fixed, so that the pieces do not depend on the machine
                minloglevel=2,
            )
        except RuntimeError as error:
            if "smaller than required_chars" not in str(error):
                raise
            raise InputError(
                f"{vocabulary} pieces cannot hold the corpus's characters. Raise --vocab."
            ) from error
        return cls(model.getvalue())

    def __len__(self) -> int:
        return int(self.processor.get_piece_size())

    def pieces(self) -> list[str]:
        return list(self.processor.id_to_piece(list(range(len(self)))))

    def encode(self, texts: Sequence[str]) -> Tokens:
        """Each text as START and its pieces."""
        return Tokens.from_lists(self.processor.encode(list(texts), add_bos=True))

    def for_runtime(self) -> dict[str, Any]:
        return {"file": self.FILE, "start": [START], "end": []}

    def decode(self, tokens: Tokens) -> list[str]:
        texts = np.split(tokens.ids, tokens.starts[1:])
        return list(self.processor.decode([text.tolist() for text in texts]))

    def encode_variously(self, texts: Sequence[str]) -> Tokens:
        return Tokens.from_lists([[START, *cut] for cut in all_cuts(self.processor, texts)])
