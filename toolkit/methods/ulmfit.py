"""ULMFiT: stage 2 once on the unlabelled text, stage 3 in every cell."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from toolkit.cache import cache_entry
from toolkit.encoders.folder import true_name
from toolkit.errors import InputError
from toolkit.methods.neural import NeuralScorer, facts_of, lesson_of, sampling_notes
from toolkit.methods.protocol import Classifier, Examples, Fitted, Outline, Scorer, Setup
from toolkit.methods.settings import configured
from toolkit.storage import digest, digest_files
from toolkit.training.runtime import Runtime
from toolkit.ulmfit.backbone import Backbone, open_backbone
from toolkit.ulmfit.choice import fitting_model
from toolkit.ulmfit.classifier import LONGEST_IN_TRAINING
from toolkit.ulmfit.language_model import BUNDLED
from toolkit.ulmfit.own_backbone import OwnBackbone
from toolkit.ulmfit.saved import load_classifier
from toolkit.ulmfit.stages import Stages
from toolkit.words import Note, note

_PERPLEXITY_TEXTS, _PERPLEXITY_CHARACTERS = 200, 100


class Ulmfit:
    def __init__(self, setup: Setup, model: str, stages: Stages) -> None:
        self.setup, self.notes = setup, list[Note]()
        self.general, name = self._open_general()
        self.source, self.files = name or "the bundled Korean model", self.general.files
        own = isinstance(self.general, OwnBackbone)
        self.model = model if own else f"{model} on {true_name(self.source)}"
        self.notes += sampling_notes(self.general.tokenizer, setup, self.model)
        # What the recipe sets wins over what suits the model.
        suited = self.general.suited(configured(stages, setup.settings))
        self.stages = configured(suited, setup.settings)
        self.adapted: Backbone | None = None  # shared by all cells, given unlabelled text
        up_to_stage_2 = asdict(replace(self.stages, stage_3=Stages().stage_3))
        repairs = self.general.check(setup.sample, true_name(self.source))
        origin = digest(digest_files(*self.files), up_to_stage_2, *repairs)
        self.preparation = None if setup.unlabeled is None else origin
        self.fingerprint = digest(origin, asdict(self.stages.stage_3))
        self._perplexities = lru_cache(maxsize=1)(self._measure_perplexities)

    def _open_general(self) -> tuple[Backbone, str | None]:
        setup = self.setup
        if name := str(setup.received or setup.lm or ""):
            return open_backbone(name), name
        if fitting := fitting_model(setup.sample):
            # A run that began with one general model goes on with it.
            begun_with_it = setup.earlier_model and true_name(fitting) in setup.earlier_model
            try:
                if begun_with_it or not setup.earlier_model:
                    general = open_backbone(fitting)
                    self.notes.append(note("other_language", model=fitting))
                    return general, fitting
            except InputError:
                if begun_with_it:
                    raise
            self.notes.append(note("poor_language", model=fitting))
        return open_backbone(str(BUNDLED)), None

    def prepare(self, folder: Path | None = None) -> Path | None:
        texts, runtime = self.setup.unlabeled, self.setup.runtime
        if texts is None:
            return None
        key = digest(self.preparation, _training_code(), runtime.description, texts)
        entry = folder or cache_entry("stage2", key)
        with suppress(InputError):  # absent or damaged
            self.adapted = open_backbone(str(entry))
            return entry
        self.general.adapt(texts, self.stages, runtime, seed=0).save(entry)
        # Saving rounds the weights, and a first run must start where a later one will.
        self.adapted = open_backbone(str(entry))
        return entry

    def steps(self, rows: int, classes: int) -> int:
        return self.stages.stage_3.steps(rows, self.setup.epochs)

    def outline(self, classes: int) -> Outline:
        parts, tokenizer = (
            self.general.parameters_by_part(classes, self.stages),
            self.general.tokenizer,
        )
        return Outline(parts, tokenizer, tokenizer.longest or LONGEST_IN_TRAINING)

    def fit(self, examples: Examples, seed: int) -> Classifier:
        runtime, stages = self.setup.runtime, self.stages
        adapted = self.adapted or self.general.adapt(examples.texts, stages, runtime, seed)
        steps = self.steps(len(examples.texts), examples.classes)
        lesson = lesson_of(examples, adapted.tokenizer, steps, self.setup, seed)
        network, trained, moved = adapted.fine_tune(lesson, stages)

        def details(held_out: Sequence[str]) -> dict[str, Any]:
            if not adapted.facts["rates"]:
                return {"rates": {"stage_3": trained.rates}}
            sample = tuple(text[:_PERPLEXITY_CHARACTERS] for text in held_out[:_PERPLEXITY_TEXTS])
            return {
                "rates": {"stage_2": adapted.facts["rates"], "stage_3": trained.rates},
                "perplexity": self._perplexities(adapted, sample),
            }

        facts = facts_of(network, trained.steps, adapted.facts["texts_read"] if self.adapted else 0)
        return Fitted(
            NeuralScorer(network, adapted.tokenizer, runtime, remember=True),
            lambda folder, _: adapted.save_classifier(folder, network),
            facts | ({"weights_moved": moved} if stages.pretrained else {}),
            details,
        )

    def _measure_perplexities(self, adapted: Backbone, texts: Sequence[str]) -> list[float]:
        arguments = texts, self.setup.runtime, adapted.tokenizer
        return [model.perplexity(*arguments) for model in (self.general, adapted)]


def _training_code() -> str:
    """A hash of the source behind stage 2, so that an upgrade never meets a stale cache entry."""
    package = Path(__file__).parents[1]
    return digest_files(*sorted([*package.glob("ulmfit/*.py"), *package.glob("training/*.py")]))


def create(setup: Setup) -> Ulmfit:
    return Ulmfit(setup, "ULMFiT", Stages())


def load(folder: Path, runtime: Runtime) -> Scorer:
    return NeuralScorer(*load_classifier(folder), runtime)
