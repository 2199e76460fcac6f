"""ULMFiT: stage 2 once on the unlabelled text, stage 3 in every cell."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path
from typing import Any

from toolkit.errors import InputError
from toolkit.methods.neural import NeuralClassifier, NeuralScorer, remembering
from toolkit.methods.protocol import Classifier, Examples, Scorer, Setup
from toolkit.storage import cache_folder, digest, digest_files
from toolkit.training.runtime import Runtime
from toolkit.ulmfit.adapt import Adaptation, adapt
from toolkit.ulmfit.finetune import FineTuning, fine_tune
from toolkit.ulmfit.language_model import BUNDLED, CONFIG, PIECES, WEIGHTS, LanguageModel
from toolkit.ulmfit.perplexity import perplexity
from toolkit.ulmfit.saved import load_classifier, save_classifier
from toolkit.ulmfit.tokenizer import PAD
from toolkit.words import Note

_PERPLEXITY_TEXTS, _PERPLEXITY_CHARACTERS = 200, 100


class Ulmfit:
    def __init__(self, setup: Setup, model: str, stage_2: Adaptation, stage_3: FineTuning) -> None:
        self.model, self.stage_2, self.stage_3 = model, stage_2, stage_3
        folder = Path(setup.lm) if setup.lm else BUNDLED
        self.setup, self.source = setup, setup.lm or "the bundled Korean model"
        self.general = LanguageModel.load(folder)
        self.files = [folder / name for name in (CONFIG, WEIGHTS, PIECES)]
        self.adapted: LanguageModel | None = None  # shared by all cells, given unlabelled text
        self.encode = remembering(self.general.tokenizer.encode)
        origin = digest(digest_files(folder / WEIGHTS, folder / PIECES), asdict(stage_2))
        self.preparation = None if setup.unlabeled is None else origin
        self.fingerprint = digest(origin, asdict(stage_3))
        self.notes: list[Note] = []
        self._perplexity = lru_cache(maxsize=2)(self._measure_perplexity)

    def prepare(self) -> Path | None:
        texts, runtime = self.setup.unlabeled, self.setup.runtime
        if texts is None:
            return None
        key = digest(self.preparation, _training_code(), runtime.description, texts)
        entry = self.setup.prepared or cache_folder() / "stage2" / key
        try:
            self.adapted = LanguageModel.load(entry)
        except InputError:  # absent or damaged
            adapt(self.general, texts, self.stage_2, runtime, seed=0).save(entry)
            # Saving rounds the weights, and a first run must start where a later one will.
            self.adapted = LanguageModel.load(entry)
        return entry

    def fit(self, examples: Examples, seed: int) -> Classifier:
        runtime = self.setup.runtime
        adapted = self.adapted or adapt(self.general, examples.texts, self.stage_2, runtime, seed)
        tokens = self.encode(examples.texts)
        steps = self.stage_3.steps(len(tokens), self.setup.epochs)
        network, rates = fine_tune(
            adapted, tokens, examples.labels, self.stage_3, steps=steps, runtime=runtime, seed=seed
        )

        def details(held_out: Sequence[str]) -> dict[str, Any]:
            sample = tuple(text[:_PERPLEXITY_CHARACTERS] for text in held_out[:_PERPLEXITY_TEXTS])
            return {
                "rates": {"stage_2": adapted.facts["rates"], "stage_3": rates},
                "perplexity": [self._perplexity(lm, sample) for lm in (self.general, adapted)],
            }

        return NeuralClassifier(
            NeuralScorer(network, self.encode, PAD, runtime),
            steps,
            adapted.facts["texts_read"] if self.adapted else 0,
            details,
            save=lambda folder, _: save_classifier(folder, network, adapted),
        )

    def _measure_perplexity(self, model: LanguageModel, texts: Sequence[str]) -> float:
        return perplexity(model, model.tokenizer.encode(texts), self.setup.runtime)


def _training_code() -> str:
    """A hash of the source behind stage 2, so that an upgrade never meets a stale cache entry."""
    package = Path(__file__).parents[1]
    return digest_files(*sorted([*package.glob("ulmfit/*.py"), *package.glob("training/*.py")]))


def create(setup: Setup) -> Ulmfit:
    return Ulmfit(setup, "ULMFiT", Adaptation(), FineTuning())


def load(folder: Path, runtime: Runtime) -> Scorer:
    network, tokenizer = load_classifier(folder)
    return NeuralScorer(network, tokenizer.encode, PAD, runtime)
