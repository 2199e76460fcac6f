"""The stages on a causal or masked transformers model."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import save
from torch import nn
from transformers import MODEL_FOR_MASKED_LM_MAPPING, AutoModelForCausalLM, AutoModelForMaskedLM

from toolkit.encoders.folder import model_files, model_folder
from toolkit.encoders.loading import load_config, load_network, loading
from toolkit.encoders.shortcuts import cheapen_dropout, recompute_if_long
from toolkit.encoders.tokenizer import AnyTokenizer, check_legible, open_tokenizer
from toolkit.errors import InputError
from toolkit.storage import digest_files, read_json, write_bytes, write_json
from toolkit.training.batching import Epochs
from toolkit.training.embedding_rows import only_rows_in_use, rows_in_use
from toolkit.training.loop import Batch
from toolkit.training.runtime import Runtime
from toolkit.training.supervised import SupervisedTask
from toolkit.training.tokens import Tokenizing, Tokens
from toolkit.training.weights import distance, parameters_by_part
from toolkit.ulmfit.classifier import Head
from toolkit.ulmfit.hub_classifier import HubClassifier, layer_groups
from toolkit.ulmfit.hub_objective import IGNORED, TokenPredictor, language_batch, token_loss
from toolkit.ulmfit.saved import save_network
from toolkit.ulmfit.stages import Stages, Tuned

_METADATA, _WEIGHTS = "stage_2.json", "model.safetensors"
_TOKENS_A_STEP = 1024
_FULL_RATE_WIDTH = 128  # wider models train at the rate of an LSTM over the square of the ratio


@dataclass(eq=False)
class HubBackbone:
    network: Any
    tokenizer: AnyTokenizer
    mask_id: int | None  # None for a causal model
    files: list[Path] = field(default_factory=list)
    metadata: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def load(cls, name: str) -> Self:
        folder = model_folder(name)
        with loading(name, "a language model"):
            config, metadata = load_config(folder), {}
            if (folder / _METADATA).exists():
                metadata = read_json(folder / _METADATA)
                if metadata.pop("checksum") != digest_files(folder / _WEIGHTS):
                    raise InputError("its weights have changed")
            masked = type(config) in MODEL_FOR_MASKED_LM_MAPPING
            masked &= not getattr(config, "is_decoder", False)
            if config.is_encoder_decoder:
                raise InputError("it has both an encoder and a decoder")
            tokenizer = open_tokenizer(folder, config, repair=True)
            if masked and tokenizer.mask_id is None:
                raise InputError("its tokenizer has no mask token")
            torch.manual_seed(0)  # KoBERT comes without its head, which stage 2 then learns
            network = load_network(AutoModelForMaskedLM if masked else AutoModelForCausalLM, folder)
            network.config.use_cache = False
            cheapen_dropout(network)
            mask_id = tokenizer.mask_id if masked else None
            return cls(network, tokenizer, mask_id, model_files(folder), metadata)

    def save(self, folder: Path) -> None:
        """The config goes last and marks a whole folder."""
        weights = {name: w.detach().half() for name, w in self.network.named_parameters()}
        write_bytes(folder / _WEIGHTS, save(weights, {"format": "pt"}))
        write_json(
            folder / _METADATA, self.metadata | {"checksum": digest_files(folder / _WEIGHTS)}
        )
        self._save_tokenizer_and_config(folder)

    def save_classifier(self, folder: Path, network: nn.Module) -> None:
        save_network(folder, network)
        self._save_tokenizer_and_config(folder)

    def _save_tokenizer_and_config(self, folder: Path) -> None:
        self.tokenizer.save(folder)
        write_bytes(folder / "config.json", self.network.config.to_json_string().encode())

    def suited(self, stages: Stages) -> Stages:
        """It has read far more than the LSTM, and each of its steps costs far more."""
        if stages.backward:
            raise InputError("A hub model cannot read backwards. Give --lm one from `pretrain`.")
        stages = stages.slowed(min(1, (_FULL_RATE_WIDTH / self.network.config.hidden_size) ** 2))
        stage_2, stage_3 = stages.stage_2, stages.stage_3
        # A few of its features dwarf the rest, so scaling each pooled part would leave only those.
        head = replace(stage_3.head, pooling=stage_3.head.pooling[:3], input_batch_norm=True)
        # Thawing a group an epoch needs all of the epochs.
        epochs = stage_3.least_epochs if stage_3.thawing is None else 3
        return replace(
            stages,
            stage_2=replace(stage_2, passes=1, most_tokens=1_000_000, layer_decay=1.3),
            stage_3=replace(stage_3, head=head, least_epochs=epochs),
        )

    def adapt(self, texts: Sequence[str], stages: Stages, runtime: Runtime, seed: int) -> Self:
        torch.manual_seed(seed)
        given, settings, pad_id = self.network, stages.stage_2, self.pad_id
        network = copy.deepcopy(given) if stages.pretrained else type(given)(given.config)
        tokens = settings.affordable(self.tokenizer, texts, seed)
        rows = int(np.clip(_TOKENS_A_STEP // tokens.lengths.mean(), 2, 64))
        epochs = Epochs(tokens.lengths, rows, seed)
        recompute_if_long(network, int(tokens.lengths.max()) * rows)

        # The mask token is added as one more text, so that it stays in the reduced table.
        marked = Tokens(np.append(tokens.ids, self.mask_id or 0), np.append(tokens.lengths, 1))
        table, output = network.get_input_embeddings(), network.get_output_embeddings()
        tied = table.weight is output.weight
        predictor = TokenPredictor(network, torch.from_numpy(rows_in_use(marked, pad_id)), tied)
        with only_rows_in_use(table, marked, pad_id) as renumbered:
            mask_id = None if self.mask_id is None else int(renumbered.ids[-1])

            def batch_at(step: int) -> Batch:
                rng = np.random.default_rng([seed, step])
                return language_batch(renumbered.take(epochs.rows_at(step)), pad_id, mask_id, rng)

            groups = layer_groups(network.base_model)
            taken = {id(w) for w in [*network.base_model.parameters(), *output.parameters()]}
            groups[-1] += [weight for weight in network.parameters() if id(weight) not in taken]
            steps = settings.passes * epochs.per_epoch
            rates = settings.run(predictor, batch_at, token_loss, groups, steps, runtime, seed)
        if tied:
            output.weight = table.weight
        metadata = {"texts_read": len(tokens) * bool(steps), "rates": rates}
        return replace(self, network=network, files=[], metadata=metadata)

    def check(self, texts: Sequence[str], name: str) -> Sequence[str]:
        check_legible(self.tokenizer, texts, name)
        return self.tokenizer.repairs

    @property
    def pad_id(self) -> int:
        return self.tokenizer.pad_id

    def fine_tune(self, task: SupervisedTask, stages: Stages) -> Tuned:
        settings, body = stages.stage_3, copy.deepcopy(self.network.base_model)
        torch.manual_seed(task.seed)
        model = HubClassifier(body, task.classes, settings.head)
        recompute_if_long(body, int(task.tokens.lengths.max()) * settings.batch_size)
        trained = settings.run(model, task, body.get_input_embeddings(), self.pad_id)
        settings.refit_head(model, self.tokenizer, task)
        return Tuned(model, trained, distance(self.network.base_model, body))

    def pooled(self, texts: Sequence[str], runtime: Runtime) -> NDArray[np.float32]:
        network = HubClassifier(self.network.base_model, 1, Head(pooling=(0, 1, 1)))
        return network.headless(self.tokenizer, self.tokenizer.encode(texts), runtime)

    @torch.no_grad()
    def perplexity(self, texts: Sequence[str], runtime: Runtime, pieces: Tokenizing) -> float:
        """For a masked model, that of the masked tokens."""
        tokens, rng = self.tokenizer.encode(texts), np.random.default_rng(0)
        predictor = TokenPredictor(self.network, slice(None), tied=False).to(runtime.device).eval()
        total = count = 0.0
        for rows in np.array_split(np.argsort(tokens.lengths), math.ceil(len(tokens) / 8)):
            batch = language_batch(tokens.take(rows), self.pad_id, self.mask_id, rng)
            *inputs, targets = (part.to(runtime.device) for part in batch)
            with runtime.autocast():
                asked = int((targets != IGNORED).sum())
                total += asked * token_loss(predictor(*inputs), targets).item()
            count += asked
        self.network.cpu()
        return math.exp(total / max(1, count))

    def parameters_by_part(self, classes: int, stages: Stages) -> dict[str, int]:
        body = self.network.base_model
        whole = HubClassifier(body, classes, stages.stage_3.head)
        return parameters_by_part(whole, body.get_input_embeddings(), body)
