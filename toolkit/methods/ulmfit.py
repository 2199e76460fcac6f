"""ULMFiT: stage 2 once on the unlabelled text, stage 3 in every cell."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from toolkit.cache import cache_entry
from toolkit.encoders.folder import true_name
from toolkit.errors import InputError
from toolkit.methods import Spec
from toolkit.methods.neural import NeuralScorer, metadata_of, reading_of, sampling_notes, task_of
from toolkit.methods.protocol import Device, Examples, Fitted, Method, Outline, Setup, Weights
from toolkit.methods.settings import configured
from toolkit.runtime.classifier import Scorer
from toolkit.storage import digest, digest_files
from toolkit.training.runtime import select_runtime
from toolkit.training.tokens import Tokenizing
from toolkit.ulmfit.backbone import Backbone, open_backbone
from toolkit.ulmfit.choice import BUNDLED, fitting_model
from toolkit.ulmfit.classifier import LONGEST_IN_TRAINING
from toolkit.ulmfit.own_backbone import OwnBackbone
from toolkit.ulmfit.saved import load_classifier
from toolkit.ulmfit.stages import Stages
from toolkit.words import Note, note

_PERPLEXITY_TEXTS, _PERPLEXITY_CHARACTERS = 200, 100
_DOCUMENT_TOKENS = 140  # in a text, on average
_MEASURED_TEXTS, _MEASURED_CHARACTERS = 500, 3000


class Ulmfit(Method):
    settings: Stages

    def __init__(self, spec: Spec, setup: Setup, stages: Stages) -> None:
        self.general, source, notes = _open_general(setup)
        general, name = self.general, true_name(source or str(BUNDLED))
        repairs, hub = general.check(setup.sample, name), not isinstance(general, OwnBackbone)
        weights = Weights(name, source or f"the bundled model {name}", general.files, hub, repairs)
        # A model may bring settings tuned for it, but the paper's stay.
        usual = stages == Stages()
        tuned = general.metadata.get("settings", {}) if usual else {}
        super().__init__(spec, setup, general.suited(configured(stages, tuned)), weights)
        if usual and not hub and _are_documents(general.tokenizer, setup):
            stages = stages.for_documents()  # which the identity shows, as it is no default
        stages = configured(stages, tuned)
        # What the recipe sets wins over what suits the model.
        self.settings = configured(
            general.suited(configured(stages, setup.settings)), setup.settings
        )
        self.notes = [*notes, *sampling_notes(general.tokenizer, setup, self.model)]
        self.adapted: Backbone | None = None  # shared by all cells, given unlabelled text
        if setup.unlabeled is not None:
            self.preparation = digest(weights.hash, repairs, asdict(self.settings) | {"stage_3": 0})
        self._perplexities = lru_cache(maxsize=1)(self._measure_perplexities)

    def prepare(self, folder: Path | None = None) -> Path | None:
        texts, runtime = self.setup.unlabeled, self.setup.runtime
        if texts is None:
            return None
        key = digest(self.preparation, _training_code(), runtime.description, texts)
        entry = folder or cache_entry("stage2", key)
        with suppress(InputError):  # absent or damaged
            self.adapted = open_backbone(str(entry))
            return entry
        self.general.adapt(texts, self.settings, runtime, seed=0).save(entry)
        # Saving rounds the weights, and a first run must start where a later one will.
        self.adapted = open_backbone(str(entry))
        return entry

    def steps(self, rows: int, classes: int) -> int:
        return self.settings.stage_3.steps(rows, self.setup.epochs)

    def outline(self, classes: int) -> Outline:
        parts, tokenizer = (
            self.general.parameters_by_part(classes, self.settings),
            self.general.tokenizer,
        )
        return Outline(parts, tokenizer, tokenizer.longest or LONGEST_IN_TRAINING)

    def fit(self, examples: Examples, seed: int) -> Fitted:
        runtime, stages = self.setup.runtime, self.settings
        adapted = self.adapted or self.general.adapt(examples.texts, stages, runtime, seed)
        steps = self.steps(len(examples.texts), examples.classes)
        task = task_of(examples, adapted.tokenizer, steps, self.setup, seed)
        network, trained, moved = adapted.fine_tune(task, stages)
        reading = reading_of(
            task, adapted.tokenizer.longest, LONGEST_IN_TRAINING, self.setup.max_tokens
        )
        if stages.stage_3.window:
            reading["reading"]["window"] = stages.stage_3.window

        def details(held_out: Sequence[str]) -> dict[str, Any]:
            if not adapted.metadata["rates"]:
                return reading | {"rates": {"stage_3": trained.rates}}
            sample = tuple(text[:_PERPLEXITY_CHARACTERS] for text in held_out[:_PERPLEXITY_TEXTS])
            return reading | {
                "rates": {"stage_2": adapted.metadata["rates"], "stage_3": trained.rates},
                "perplexity": self._perplexities(adapted, sample),
            }

        metadata = metadata_of(
            network, trained.steps, adapted.metadata["texts_read"] if self.adapted else 0
        )
        return Fitted(
            NeuralScorer(network, adapted.tokenizer, runtime, remember=True),
            lambda folder, _: adapted.save_classifier(folder, network),
            metadata | ({"weights_moved": moved} if stages.pretrained else {}),
            details,
        )

    def _measure_perplexities(self, adapted: Backbone, texts: Sequence[str]) -> list[float]:
        arguments = texts, self.setup.runtime, adapted.tokenizer
        return [model.perplexity(*arguments) for model in (self.general, adapted)]


def _open_general(setup: Setup) -> tuple[Backbone, str | None, list[Note]]:
    """The general model, its name unless it is the bundled one, and notes for the user."""
    if name := str(setup.received or setup.lm or ""):
        return open_backbone(name), name, []
    if fitting := fitting_model(setup.sample):
        # A run that began with one general model goes on with it.
        begun_with_it = setup.earlier_model and true_name(fitting) in setup.earlier_model
        try:
            if begun_with_it or not setup.earlier_model:
                (general := open_backbone(fitting)).check(setup.sample, true_name(fitting))
                return general, fitting, [note("other_language", model=fitting)]
        except InputError:
            if begun_with_it:
                raise
    notes = [note("poor_language", model=fitting)] if fitting else []
    return open_backbone(str(BUNDLED)), None, notes


def _are_documents(tokenizer: Tokenizing, setup: Setup) -> bool:
    sample = setup.sample[:: 1 + len(setup.sample) // _MEASURED_TEXTS]
    lengths = tokenizer.encode([text[:_MEASURED_CHARACTERS] for text in sample]).lengths
    return bool(lengths.clip(1, setup.max_tokens).sum() > _DOCUMENT_TOKENS * len(sample))


def _training_code() -> str:
    """A hash of the source behind stage 2, so that an upgrade never meets a stale cache entry."""
    package, parts = Path(__file__).parents[1], ("encoders", "training", "ulmfit")
    return digest_files(*sorted(path for part in parts for path in package.glob(f"{part}/*.py")))


def create(spec: Spec, setup: Setup) -> Ulmfit:
    return Ulmfit(spec, setup, Stages())


def load(folder: Path, device: Device) -> Scorer:
    return NeuralScorer(*load_classifier(folder), select_runtime(device))
