"""The baseline: KoBERT, or any other encoder, fine-tuned whole."""

from dataclasses import asdict, dataclass
from pathlib import Path

import torch
from torch.nn import functional as F

from toolkit.encoders.pretrained import PretrainedEncoder
from toolkit.errors import InputError
from toolkit.methods.neural import NeuralClassifier, NeuralScorer, remembering
from toolkit.methods.protocol import Classifier, Examples, Method, Scorer, Setup, Unavailable
from toolkit.storage import digest, digest_files
from toolkit.training.batching import LabelledBatches, steps_per_epoch
from toolkit.training.embedding_rows import only_rows_in_use
from toolkit.training.loop import Adam, fit
from toolkit.training.runtime import Runtime
from toolkit.training.schedule import Schedule
from toolkit.words import Note, note

KOBERT = "skt/kobert-base-v1"
STAND_IN = "google-bert/bert-base-multilingual-cased"
_TOKENS_WORTH_RECOMPUTING = 4096  # in a batch; above this, activations would take gigabytes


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
        epoch = steps_per_epoch(rows, self.batch_size)
        if epochs:
            return epochs * epoch
        floor = min(self.highest_floor, max(self.least_steps, self.least_steps_per_class * classes))
        return max(self.least_epochs * epoch, floor)


SETTINGS = Settings()


class Baseline:
    def __init__(self, name: str, setup: Setup) -> None:
        self.setup, self.encoder = setup, PretrainedEncoder(name)
        self.encode = remembering(self.encoder.encode)
        self.model, self.source = true_name(name), name
        self.files = self.encoder.files
        self.fingerprint = digest(digest_files(*self.files), asdict(SETTINGS))
        self.preparation: str | None = None
        self.notes: list[Note] = []

    def prepare(self) -> None:
        """It reads no unlabelled text, and each cell maps the weights from disk anew."""

    def fit(self, examples: Examples, seed: int) -> Classifier:
        torch.manual_seed(seed)
        model = self.encoder.classifier(examples.classes)
        tokens, pad_id = self.encode(examples.texts), self.encoder.pad_id
        long = tokens.lengths.max() * SETTINGS.batch_size > _TOKENS_WORTH_RECOMPUTING
        if long and model.network.supports_gradient_checkpointing:
            model.network.activation_checkpointing_enable()
        steps = SETTINGS.steps(len(tokens), examples.classes, self.setup.epochs)
        with only_rows_in_use(model.network.get_input_embeddings(), tokens, pad_id) as renumbered:
            batches = LabelledBatches(
                renumbered,
                examples.labels,
                batch_size=SETTINGS.batch_size,
                pad_id=pad_id,
                seed=seed,
            )
            rates = fit(
                model,
                batches.batch_at,
                F.cross_entropy,
                groups=[list(model.parameters())],
                schedule=Schedule(steps, SETTINGS.peak),
                adam=Adam(),
                runtime=self.setup.runtime,
                seed=seed,
                description=f"Fine-tuning {self.model}",
            )
        return NeuralClassifier(
            NeuralScorer(model, self.encode, pad_id, self.setup.runtime, self.encoder.longest),
            steps,
            n_unlabeled=0,
            details=lambda _: {"rates": {"fine_tuning": rates}},
            save=lambda folder, classes: self.encoder.save(model, folder, classes),
        )


def true_name(name: str) -> str:
    if Path(name).is_dir():
        return Path(name).absolute().name
    return "KoBERT" if name == KOBERT else name.rpartition("/")[2]


def create(setup: Setup) -> Method:
    if setup.baseline:
        try:
            return Baseline(setup.baseline, setup)
        except InputError as error:
            raise InputError(
                f"{error} Check --baseline: a hub model's name, or a folder."
            ) from error

    # A run that began with one of the two goes on with it, so that its curve stays one model's.
    defaults = [KOBERT, STAND_IN]
    reasons: list[str] = []
    for name in [name for name in defaults if true_name(name) == setup.earlier_model] or defaults:
        try:
            baseline = Baseline(name, setup)
        except InputError as error:
            reasons.append(str(error))
            continue
        if name == STAND_IN:
            baseline.notes.append(note("stand_in", model=baseline.model, reason="".join(reasons)))
        return baseline
    raise Unavailable(note("no_baseline", reason=" ".join(reasons)))


def load(folder: Path, runtime: Runtime) -> Scorer:
    encoder = PretrainedEncoder(str(folder))
    return NeuralScorer(encoder.trained(), encoder.encode, encoder.pad_id, runtime, encoder.longest)
