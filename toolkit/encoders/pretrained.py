"""Any transformers encoder as a classifier of token ids."""

from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save
from torch import Tensor, nn
from transformers import (
    MODEL_FOR_MASKED_LM_MAPPING,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
)

from toolkit.data.labels import Classes
from toolkit.encoders.folder import model_files, model_folder
from toolkit.encoders.loading import load_config, load_network, loading
from toolkit.encoders.shortcuts import attention_mask, cheapen_dropout, read_cls_alone
from toolkit.encoders.tokenizer import open_tokenizer
from toolkit.errors import InputError
from toolkit.storage import write_bytes


class EncoderClassifier(nn.Module):
    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """ids: (batch, tokens); lengths: (batch,) -> logits: (batch, classes)."""
        mask = attention_mask(self.network, ids, lengths)
        logits: Tensor = self.network(input_ids=ids, attention_mask=mask).logits
        return logits


class PretrainedEncoder:
    """Constructing one proves that the model loads and runs."""

    def __init__(self, name: str, *, repair: bool = True) -> None:
        self.folder = model_folder(name)
        self.files = model_files(self.folder)
        with loading(name, "a text encoder"), torch.no_grad():
            config = load_config(self.folder)
            self.tokenizer = open_tokenizer(self.folder, config, repair=repair)
            self._pretrained_parts = _parts_of_pretraining(config)
            if not self.tokenizer.has_padding:
                raise InputError("its tokenizer has no padding token")
            sample = self.tokenizer.encode(["a"])
            model = self.classifier(2)
            model(torch.from_numpy(sample.ids)[None], torch.tensor(sample.lengths))
        kept = self._pretrained_parts.intersection(_head_layers(model.network))
        self.repairs = [*self.tokenizer.repairs, *sorted(kept)]

    def classifier(self, classes: int, bias: Tensor | None = None) -> EncoderClassifier:
        """The pretrained weights under a new head, whose scores start at `bias`, or else at 0."""
        model = self.trained(num_labels=classes)
        # A checkpoint may bring a head that has learnt from other labels.
        for name, module in _head_layers(model.network).items():
            if name not in self._pretrained_parts:
                nn.init.normal_(module.weight, std=0.02)
                if module.bias is not None:
                    nn.init.zeros_(module.bias)
                    if bias is not None and module.out_features == classes:
                        module.bias.detach().copy_(bias)
        return model

    def save(self, model: EncoderClassifier, folder: Path, classes: Classes) -> None:
        """As plain transformers would, with the tokenizer."""
        config = model.network.config
        config.id2label = dict(enumerate(classes.names))
        config.label2id = {label: number for number, label in enumerate(classes.names)}
        config.architectures = [type(model.network).__name__]
        config.problem_type = "multi_label_classification" if classes.multilabel else None
        write_bytes(folder / "config.json", config.to_json_string().encode())
        weights = {name: tensor.contiguous() for name, tensor in model.network.state_dict().items()}
        write_bytes(folder / "model.safetensors", save(weights, {"format": "pt"}))
        self.tokenizer.save(folder)

    def trained(self, **options: Any) -> EncoderClassifier:
        """The folder's weights, with the head that it holds."""
        options["pad_token_id"] = self.tokenizer.pad_id
        network = load_network(AutoModelForSequenceClassification, self.folder, **options)
        cheapen_dropout(network)
        read_cls_alone(network)
        return EncoderClassifier(network)


def _head_layers(network: Any) -> dict[str, nn.Linear]:
    body = f"{network.base_model_prefix}."
    modules = network.named_modules()
    return {n: m for n, m in modules if isinstance(m, nn.Linear) and not n.startswith(body)}


def _parts_of_pretraining(config: Any) -> set[str]:
    """Layers above the body that pretraining has trained too, such as ModernBERT's head.dense."""
    if type(config) not in MODEL_FOR_MASKED_LM_MAPPING:
        return set()
    with torch.device("meta"):
        return set(_head_layers(AutoModelForMaskedLM.from_config(config)))
