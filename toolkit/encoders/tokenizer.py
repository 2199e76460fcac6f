"""A pretrained model's tokenizer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer, BertTokenizer

from toolkit.encoders import kobert
from toolkit.errors import InputError
from toolkit.training.tokens import Tokens

MOST_TOKENS = 512


class HubTokenizer:
    def __init__(self, folder: Path, longest: int) -> None:
        # Korean ALBERT and ELECTRA models ship a WordPiece list, which their own classes ignore.
        files = {path.name for path in folder.iterdir()}
        bare = "vocab.txt" in files and not files & {"tokenizer.json", "spiece.model"}
        config = folder / "tokenizer_config.json"
        bare &= not (config.exists() and b"tokenizer_class" in config.read_bytes())
        kind: Any = BertTokenizer if bare else AutoTokenizer
        self._tokenizer = tokenizer = kind.from_pretrained(folder, trust_remote_code=False)
        # With no tokenizer files, transformers builds one that knows only its special tokens.
        if len(tokenizer) <= len(tokenizer.all_special_ids):
            raise InputError("it has no tokenizer files")
        if not tokenizer("")["input_ids"]:  # GPT-2 marks no start, so a text could have no token
            tokenizer.bos_token = tokenizer.bos_token or tokenizer.eos_token
            tokenizer.add_bos_token = True
        self.longest: int | None = min(longest, tokenizer.model_max_length)
        self.has_padding = tokenizer.pad_token_id is not None
        self.pad_id: int = tokenizer.pad_token_id or 0
        self.mask_id: int | None = tokenizer.mask_token_id
        unknown = {tokenizer.unk_token_id} - {None, tokenizer.bos_token_id}
        self.unknown_ids: Sequence[int] = list(unknown)

    def __len__(self) -> int:
        return len(self._tokenizer)

    def encode(self, texts: Sequence[str]) -> Tokens:
        ids = self._tokenizer(list(texts), truncation=True, max_length=self.longest)["input_ids"]
        return Tokens.from_lists(ids)

    encode_variously = encode

    def save(self, folder: Path) -> None:
        self._tokenizer.model_max_length = self.longest
        self._tokenizer.save_pretrained(folder)


AnyTokenizer = HubTokenizer | kobert.KoBertTokenizer


def open_tokenizer(folder: Path, config: Any) -> AnyTokenizer:
    positions = getattr(config, "max_position_embeddings", MOST_TOKENS)
    # RoBERTa's family numbers its positions from 2.
    longest = min(MOST_TOKENS, positions - 2 * ("roberta" in config.model_type))
    if getattr(config, "vocab_size", None) == kobert.VOCABULARY:
        return kobert.KoBertTokenizer(folder, longest)
    return HubTokenizer(folder, longest)
