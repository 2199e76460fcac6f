"""The baseline: KoBERT, or any other encoder, fine-tuned whole."""

from dataclasses import dataclass
from pathlib import Path

import torch

from toolkit.encoders.folder import KOBERT, true_name
from toolkit.encoders.pretrained import EncoderClassifier, PretrainedEncoder
from toolkit.encoders.shortcuts import recompute_if_long
from toolkit.encoders.tokenizer import check_legible
from toolkit.errors import InputError
from toolkit.memory import free_memory
from toolkit.methods import Spec
from toolkit.methods.neural import NeuralScorer, metadata_of, reading_of, sampling_notes, task_of
from toolkit.methods.protocol import (
    Device,
    Examples,
    Fitted,
    Method,
    Outline,
    Setup,
    Unavailable,
    Weights,
)
from toolkit.runtime.classifier import Scorer
from toolkit.training.batching import training_steps
from toolkit.training.runtime import select_runtime
from toolkit.training.schedule import Schedule
from toolkit.training.supervised import train_classifier
from toolkit.training.weights import distance, parameters_by_part
from toolkit.words import Note, note


@dataclass(frozen=True)
class Settings:
    peak: float = 5e-5
    batch_size: int = 32
    least_epochs: int = 3
    # A fixed number of epochs over a small draw would mostly measure under-training.
    least_steps: int = 150
    least_steps_per_class: int = 17
    highest_floor: int = 1000

    def steps(self, rows: int, classes: int, epochs: int | None) -> int:
        floor = min(self.highest_floor, max(self.least_steps, self.least_steps_per_class * classes))
        return training_steps(rows, self.batch_size, epochs, self.least_epochs, floor)


SETTINGS = Settings()
STAND_IN = "FacebookAI/xlm-roberta-base"  # where KoBERT cannot be had
_EARLIER_STAND_IN = "google-bert/bert-base-multilingual-cased"
_BYTES_WORTH_FREEING = 10**8


class Baseline(Method):
    """It reads no unlabelled text, and each cell maps the weights from disk anew."""

    def __init__(self, spec: Spec, setup: Setup) -> None:
        self.encoder, name, notes = open_encoder(setup)
        weights = Weights(true_name(name), name, self.encoder.files, repairs=self.encoder.repairs)
        super().__init__(spec, setup, SETTINGS, weights)
        self.notes = [*notes, *sampling_notes(self.encoder.tokenizer, setup, self.model)]

    def steps(self, rows: int, classes: int) -> int:
        return int(self.settings.steps(rows, classes, self.setup.epochs))

    def outline(self, classes: int) -> Outline:
        whole = self.encoder.classifier(classes).network
        parts = parameters_by_part(whole, whole.get_input_embeddings(), whole.base_model)
        return Outline(parts, self.encoder.tokenizer)

    def fit(self, examples: Examples, seed: int) -> Fitted:
        # From even odds, the encoder would spend its steps on learning that most labels are absent.
        marks = torch.tensor(examples.labels, dtype=torch.float)
        odds = marks.mean(0).logit(eps=1e-4) if marks.ndim == 2 else None

        def pretrained() -> EncoderClassifier:
            torch.manual_seed(seed)
            return self.encoder.classifier(examples.classes, odds)

        model, tokenizer, settings = pretrained(), self.encoder.tokenizer, self.settings
        steps = self.steps(len(examples.texts), examples.classes)
        task = task_of(examples, tokenizer, steps, self.setup, seed)
        recompute_if_long(model.network, int(task.tokens.lengths.max()) * settings.batch_size)
        trained = train_classifier(
            model,
            task,
            table=model.network.get_input_embeddings(),
            pad_id=tokenizer.pad_id,
            groups=lambda: [list(model.parameters())],
            schedule=Schedule(steps, settings.peak),
            batch_size=settings.batch_size,
            description=f"Fine-tuning {self.model}",
        )
        if sum(weight.nbytes for weight in model.parameters()) > _BYTES_WORTH_FREEING:
            free_memory()  # before the pretrained weights are read again
        reading = reading_of(task, tokenizer.longest, self.setup.max_tokens)
        return Fitted(
            NeuralScorer(model, tokenizer, self.setup.runtime, remember=True),
            lambda folder, classes: self.encoder.save(model, folder, classes),
            metadata_of(model, trained.steps) | {"weights_moved": distance(pretrained(), model)},
            lambda _: {"rates": {"fine_tuning": trained.rates}} | reading,
        )


def open_encoder(setup: Setup) -> tuple[PretrainedEncoder, str, list[Note]]:
    """The encoder that --baseline names or else the default, its name, and notes for the user."""

    def legible(name: str) -> PretrainedEncoder:
        encoder = PretrainedEncoder(name)
        check_legible(encoder.tokenizer, setup.sample, true_name(name))
        return encoder

    if name := str(setup.received or setup.baseline or ""):
        try:
            return legible(name), name, []
        except InputError as error:
            raise InputError(
                f"{error} Check --baseline: a hub model's name, or a folder."
            ) from error

    # A run goes on with the model that it began with, which in older runs is multilingual BERT.
    defaults = [KOBERT, STAND_IN]
    begun = [
        n for n in (*defaults, _EARLIER_STAND_IN) if true_name(n) in (setup.earlier_model or "")
    ]
    reasons: list[str] = []
    for name in begun or defaults:
        try:
            encoder = legible(name)
        except InputError as error:
            reasons.append(str(error))
            continue
        stand_in = note("stand_in", model=true_name(name), reason="".join(reasons))
        return encoder, name, [] if name == KOBERT else [stand_in]
    raise Unavailable(note("no_baseline", reason=" ".join(reasons)))


create = Baseline


def load(folder: Path, device: Device) -> Scorer:
    encoder = PretrainedEncoder(str(folder), repair=False)
    return NeuralScorer(encoder.trained(), encoder.tokenizer, select_runtime(device))
