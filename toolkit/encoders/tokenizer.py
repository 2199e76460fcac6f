"""A pretrained model's tokenizer."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers.processors import TemplateProcessing
from transformers import AutoTokenizer, BertTokenizer

from toolkit.encoders import kobert
from toolkit.errors import InputError
from toolkit.storage import read_json
from toolkit.training.tokens import Tokenizing, Tokens

MOST_TOKENS = 512
MOST_UNKNOWN = 0.2  # as a share of the tokens
_CONFIG = "tokenizer_config.json"


class HubTokenizer:
    """`repairs` names what had to be changed for it to give what its model was trained on."""

    def __init__(self, folder: Path, longest: int, *, repair: bool) -> None:
        # Korean ALBERT and ELECTRA models ship a WordPiece list, which their own classes ignore.
        files = {path.name for path in folder.iterdir()}
        listed = "vocab.txt" in files and not files & {"tokenizer.json", "spiece.model"}
        config = read_json(folder / _CONFIG) if _CONFIG in files else {}
        kind: Any = BertTokenizer if listed and "tokenizer_class" not in config else AutoTokenizer
        options = _casing(folder / "vocab.txt", config) if listed and repair else {}
        tokenizer = kind.from_pretrained(folder, trust_remote_code=False, **options)
        self._tokenizer, self.repairs = tokenizer, list(options)
        # With no tokenizer files, transformers builds one that knows only its special tokens.
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError("it has no tokenizer files")
        if repair and tokenizer.cls_token_id not in [None, *tokenizer("")["input_ids"]]:
            _add_markers(tokenizer)
            self.repairs.append("markers")
        if not tokenizer("")["input_ids"]:  # GPT-2 marks no start, so a text could have no token
            tokenizer.bos_token = tokenizer.bos_token or tokenizer.eos_token
            tokenizer.add_bos_token = True
        if repair and not tokenizer("")["input_ids"]:
            raise InputError("its tokenizer has no token to start a text with")
        self.longest: int | None = min(longest, tokenizer.model_max_length)
        self.has_padding = tokenizer.pad_token_id is not None
        self.pad_id: int = tokenizer.pad_token_id or 0
        self.mask_id: int | None = tokenizer.mask_token_id
        unknown = {tokenizer.unk_token_id} - {None, tokenizer.bos_token_id}
        self.unknown_ids: Sequence[int] = list(unknown)

    def __len__(self) -> int:
        return len(self._tokenizer)

    def encode(self, texts: Sequence[str]) -> Tokens:
        if not len(texts):  # transformers fails on an empty batch
            return Tokens.from_lists([])
        ids = self._tokenizer(list(texts), truncation=True, max_length=self.longest)["input_ids"]
        return Tokens.from_lists(ids)

    encode_variously = encode

    def for_runtime(self) -> dict[str, Any]:
        return {"file": "tokenizer.json"}

    def save(self, folder: Path) -> None:
        self._tokenizer.model_max_length = self.longest
        self._tokenizer.save_pretrained(folder)


def _casing(vocabulary: Path, config: dict[str, Any]) -> dict[str, bool]:
    """BERT's defaults lower the case and strip accents, which takes Hangul apart as well.

    The list of pieces shows whether the model was trained so.
    """
    pieces = vocabulary.read_text(encoding="utf-8").split("\n")
    letters = "".join(piece for piece in pieces if not piece.startswith(("[", "<")))
    options = {}
    if "do_lower_case" not in config and re.search("[A-Z]", letters):
        options["do_lower_case"] = False
    strips = config.get("strip_accents") is None and config.get("do_lower_case", True)
    if strips and re.search("[가-힣à-å]", letters):
        options["strip_accents"] = False
    return options


def _add_markers(tokenizer: Any) -> None:
    """A classifier reads the state of CLS, and without one it would read the first word's."""
    marks = [mark for mark in (tokenizer.cls_token, tokenizer.sep_token) if mark]
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        single=[marks[0], "$A", *marks[1:]],
        special_tokens=[(mark, tokenizer.convert_tokens_to_ids(mark)) for mark in set(marks)],
    )


AnyTokenizer = HubTokenizer | kobert.KoBertTokenizer


def open_tokenizer(folder: Path, config: Any, *, repair: bool = False) -> AnyTokenizer:
    """A trained classifier's tokenizer needs no `repair`, and has to stay as it was in training."""
    positions = getattr(config, "max_position_embeddings", MOST_TOKENS)
    # RoBERTa's family numbers its positions from 2.
    longest = min(MOST_TOKENS, positions - 2 * ("roberta" in config.model_type))
    if getattr(config, "vocab_size", None) == kobert.VOCABULARY:
        return kobert.KoBertTokenizer(folder, longest)
    return HubTokenizer(folder, longest, repair=repair)


def check_legible(tokenizer: Tokenizing, texts: Sequence[str], model: str) -> None:
    """A model that sees the texts as unknown tokens would get a score that says nothing of it."""
    if not texts:
        return
    tokens, markers = tokenizer.encode(texts), tokenizer.encode([""]).lengths[0]
    unknown = np.isin(tokens.ids, tokenizer.unknown_ids).sum()
    if (share := unknown / max(1, (tokens.lengths - markers).sum())) > MOST_UNKNOWN:
        raise InputError(f"{model} cannot read these texts: {share:.0%} of the tokens are unknown.")
