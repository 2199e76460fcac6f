"""Any transformers encoder as a classifier of token ids."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor, nn
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer
from transformers.utils import logging

from toolkit.encoders import kobert
from toolkit.encoders.folder import model_files, model_folder
from toolkit.encoders.shortcuts import take_shortcuts
from toolkit.errors import InputError
from toolkit.storage import write_bytes
from toolkit.training.tokens import Tokens

MOST_TOKENS = 512


class EncoderClassifier(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        # From the lengths, since a literal "[PAD]" in a text encodes to the padding's id.
        mask = torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]
        # BERT takes a finished mask. A flat one it would check for padding, which stalls a GPU.
        bert = self.network.config.model_type == "bert"
        mask = torch.where(mask, 0.0, -1e4)[:, None, None] if bert else mask.long()
        logits: Tensor = self.network(input_ids=ids, attention_mask=mask).logits
        return logits


class PretrainedEncoder:
    """Constructing one proves that the model loads and runs."""

    def __init__(self, name: str) -> None:
        self.folder = model_folder(name)
        self.files = model_files(self.folder)
        try:
            with _quietly():
                self._tokenize, self.pad_id, self.longest = _open_tokenizer(self.folder)
            sample = self.encode(["a"])
            with torch.no_grad():
                self.classifier(2)(torch.from_numpy(sample.ids)[None], torch.tensor(sample.lengths))
        # Each of the libraries under transformers has errors of its own for a damaged file.
        except Exception as error:
            reason = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
            raise InputError(f"{name} does not load as a text encoder: {reason}.") from error

    def encode(self, texts: Sequence[str]) -> Tokens:
        return Tokens.from_lists(self._tokenize(texts, self.longest))

    def classifier(self, classes: int) -> EncoderClassifier:
        """The pretrained weights under a new head."""
        model = self.trained(num_labels=classes)
        # A checkpoint may bring a head that has learnt from other labels.
        for name, module in model.network.named_modules():
            in_body = name.startswith(f"{model.network.base_model_prefix}.")
            if isinstance(module, nn.Linear) and not in_body:
                nn.init.normal_(module.weight, std=0.02)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)
        return model

    def save(self, model: EncoderClassifier, folder: Path, classes: Sequence[str]) -> None:
        """As plain transformers would, with the tokenizer."""
        config = model.network.config
        config.id2label = dict(enumerate(classes))
        config.label2id = {label: number for number, label in enumerate(classes)}
        config.architectures, config.problem_type = [type(model.network).__name__], None
        write_bytes(folder / "config.json", config.to_json_string().encode())
        weights = {name: tensor.contiguous() for name, tensor in model.network.state_dict().items()}
        write_bytes(folder / "model.safetensors", save(weights, {"format": "pt"}))
        self._tokenize.save(folder, self.longest)

    def trained(self, **options: Any) -> EncoderClassifier:
        """The folder's weights, with the head that it holds."""
        with _quietly():
            network, loaded = AutoModelForSequenceClassification.from_pretrained(
                self.folder,
                pad_token_id=self.pad_id,
                dtype=torch.float32,
                ignore_mismatched_sizes=True,
                output_loading_info=True,
                trust_remote_code=False,
                weights_only=True,
                **options,
            )
        # transformers fills whatever it did not find with random numbers, and only logs it.
        random = {*loaded["missing_keys"], *(key for key, *_ in loaded["mismatched_keys"])}
        body = f"{network.base_model_prefix}."
        if lost := sorted(key for key in random if key.startswith(body) and "pooler" not in key):
            raise InputError(f"its weights do not hold {lost[0]}")
        take_shortcuts(network)
        return EncoderClassifier(network)


@dataclass(frozen=True)
class _HubTokenizer:
    tokenizer: Any

    def __call__(self, texts: Sequence[str], longest: int) -> Any:
        return self.tokenizer(list(texts), truncation=True, max_length=longest)["input_ids"]

    def save(self, folder: Path, longest: int) -> None:
        self.tokenizer.model_max_length = longest
        self.tokenizer.save_pretrained(folder)


def _open_tokenizer(folder: Path) -> tuple[_HubTokenizer | kobert.KoBertTokenizer, int, int]:
    """The tokenizer, the padding's id, and the most tokens that the model takes."""
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    positions = getattr(config, "max_position_embeddings", MOST_TOKENS)
    # RoBERTa's family numbers its positions from 2.
    longest = min(MOST_TOKENS, positions - 2 * ("roberta" in config.model_type))
    if getattr(config, "vocab_size", None) == kobert.VOCABULARY:
        return kobert.KoBertTokenizer(folder), kobert.PAD, longest

    tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    # With no tokenizer files, transformers builds one that knows only its special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError("it has no tokenizer files")
    if tokenizer.pad_token_id is None:
        raise InputError("its tokenizer has no padding token")

    return (
        _HubTokenizer(tokenizer),
        tokenizer.pad_token_id,
        min(longest, tokenizer.model_max_length),
    )


@contextmanager
def _quietly() -> Iterator[None]:
    """Without the bar and the report that transformers prints on every load."""
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
