"""The language model of stages 1 and 2, and its folder on disk."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Self, cast

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from toolkit.errors import InputError
from toolkit.storage import check_format, digest_files, read_json, write_bytes, write_json
from toolkit.ulmfit.encoder import Encoder, Shape
from toolkit.ulmfit.tokenizer import UNKNOWN, Tokenizer
from toolkit.ulmfit.words import Words

FORMAT = 1
CONFIG, WEIGHTS, PIECES = "config.json", "model.safetensors", Tokenizer.FILE
_NOT_WHOLE = (OSError, KeyError, TypeError, AttributeError, RuntimeError, SafetensorError)


def new_encoder(shape: Shape) -> Encoder:
    if shape.architecture == "lstm":
        return Encoder(shape)
    from toolkit.ulmfit.decoder import Decoder  # transformers is slow to import

    return cast(Encoder, Decoder(shape))


def load_tokenizer(folder: Path) -> Tokenizer | Words:
    kind = Words if (folder / Words.FILE).exists() else Tokenizer
    return kind((folder / kind.FILE).read_bytes())


class LanguageModel(nn.Module):
    """An encoder whose embedding table also scores the next token and the tokens nearby."""

    def __init__(self, tokenizer: Tokenizer | Words, shape: Shape) -> None:
        super().__init__()
        self.tokenizer, self.shape = tokenizer, shape
        self.metadata: dict[str, Any] = {}  # how it was trained, kept in config.json
        self.checksum: str | None = None  # of the files that it was loaded from
        self.encoder = new_encoder(shape)
        self.next_bias = nn.Parameter(torch.zeros(shape.vocabulary))
        self.word_to_context = nn.Parameter(torch.eye(shape.embedding))
        self.state_to_context = nn.Parameter(torch.eye(shape.embedding))

    @property
    def table(self) -> torch.Tensor:
        return self.encoder.encoder.weight

    def layer_groups(self) -> list[list[nn.Parameter]]:
        """As in fastai, the table is tied to the decoder and so belongs to the top group."""
        table, *layers = self.encoder.layer_groups()
        return [*layers, [*table, self.next_bias, self.word_to_context, self.state_to_context]]

    def copy(self) -> Self:
        # deepcopy fails on the dropped-out weights that fastai keeps on each LSTM.
        twin = type(self)(self.tokenizer, self.shape)
        twin._take(dict(self.named_parameters()))
        return twin

    def with_words(self, words: Words) -> Self:
        """As fastai matches vocabularies: a word keeps its row, and a new one gets the mean."""
        old = {word: number for number, word in enumerate(self.tokenizer.pieces())}
        rows = torch.tensor([old.get(word, -1) for word in words.pieces()])
        return self._with_rows(words, lambda old: torch.cat([old, old.mean(0, keepdim=True)])[rows])

    def with_pieces(self, tokenizer: Tokenizer) -> Self:
        """Each new piece starts as the mean of the longest old pieces that spell it."""
        known = {piece: number for number, piece in enumerate(self.tokenizer.pieces())}

        def spelt(piece: str) -> list[int]:
            end = next((n for n in range(len(piece), 0, -1) if piece[:n] in known), 1)
            return [known.get(piece[:end], UNKNOWN), *spelt(piece[end:])] if piece else []

        parts = [spelt(piece) for piece in tokenizer.pieces()]
        return self._with_rows(tokenizer, lambda old: torch.stack([old[p].mean(0) for p in parts]))

    def _with_rows(self, tokenizer: Tokenizer | Words, new: Callable[[Tensor], Tensor]) -> Self:
        weights = {name: weight.detach() for name, weight in self.named_parameters()}
        for name, weight in self.named_parameters():
            if weight is self.table or weight is self.next_bias:
                weights[name] = new(weights[name])
        matched = type(self)(tokenizer, replace(self.shape, vocabulary=len(tokenizer)))
        matched._take(weights)
        return matched

    def _take(self, weights: dict[str, torch.Tensor]) -> None:
        with torch.no_grad():
            for name, weight in self.named_parameters():
                weight.copy_(weights[name])

    def save(self, folder: Path) -> None:
        """Write the weights at half precision. The config goes last and marks a whole folder."""
        weights = {name: weight.detach().half() for name, weight in self.named_parameters()}
        write_bytes(folder / WEIGHTS, save(weights))
        write_bytes(folder / self.tokenizer.FILE, self.tokenizer.serialized)
        checksum = digest_files(folder / WEIGHTS, folder / self.tokenizer.FILE)
        write_json(
            folder / CONFIG,
            {"format": FORMAT, "shape": asdict(self.shape), **self.metadata, "checksum": checksum},
        )

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            config = read_json(folder / CONFIG)
            check_format(config.pop("format"), FORMAT, FORMAT, folder)
            checksum, tokenizer = config.pop("checksum", None), load_tokenizer(folder)
            if checksum and checksum != digest_files(folder / WEIGHTS, folder / tokenizer.FILE):
                raise OSError("the files have changed")
            model = cls(tokenizer, Shape(**config.pop("shape")))
            model._take(load_file(folder / WEIGHTS))
        except _NOT_WHOLE as error:
            raise InputError(
                f"{folder} is not a whole language model. Name a folder that "
                "`toolkit pretrain` has finished."
            ) from error
        model.metadata, model.checksum = config, checksum
        return model.eval()
