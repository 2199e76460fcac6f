"""ULMFiT: stage 2 once on the unlabelled text, stage 3 in every cell."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from toolkit.errors import InputError
from toolkit.methods.neural import NeuralClassifier, remembering
from toolkit.methods.protocol import Classifier, Examples, Method, Setup
from toolkit.storage import cache_folder, digest, digest_files
from toolkit.ulmfit.adapt import Adaptation, adapt
from toolkit.ulmfit.finetune import FineTuning, fine_tune
from toolkit.ulmfit.language_model import BUNDLED, PIECES, WEIGHTS, LanguageModel
from toolkit.ulmfit.tokenizer import PAD

STAGE_2, STAGE_3 = Adaptation(), FineTuning()


class Ulmfit:
    model = "ULMFiT"

    def __init__(self, setup: Setup) -> None:
        folder = Path(setup.lm) if setup.lm else BUNDLED
        self.setup, self.language_model = setup, LanguageModel.load(folder)
        self.stage_two_key = digest(
            digest_files(folder / WEIGHTS, folder / PIECES), asdict(STAGE_2)
        )
        self.fingerprint = digest(self.stage_two_key, asdict(STAGE_3))
        self.notes: list[str] = []

    def prepare(self) -> None:
        if self.setup.unlabeled is not None:
            self.language_model = self._cached_stage_two(self.setup.unlabeled)
            self.encode = remembering(self.language_model.tokenizer.encode)

    def _cached_stage_two(self, texts: Sequence[str]) -> LanguageModel:
        runtime = self.setup.runtime
        entry = cache_folder() / "stage2" / digest(self.stage_two_key, runtime.description, texts)
        with suppress(InputError):  # absent or damaged
            return LanguageModel.load(entry)
        adapt(self.language_model, texts, STAGE_2, runtime, seed=0).save(entry)
        # Saving rounds the weights, and a first run must start from the same ones as a later run.
        return LanguageModel.load(entry)

    def fit(self, examples: Examples, seed: int) -> Classifier:
        runtime = self.setup.runtime
        if self.setup.unlabeled is None:
            adapted = adapt(self.language_model, examples.texts, STAGE_2, runtime, seed=seed)
            encode = remembering(adapted.tokenizer.encode)
        else:
            adapted, encode = self.language_model, self.encode
        steps = STAGE_3.steps(len(examples.texts), self.setup.epochs)
        tokens = encode(examples.texts)
        network = fine_tune(
            adapted, tokens, examples.labels, STAGE_3, steps=steps, runtime=runtime, seed=seed
        )
        facts = {
            "steps": steps,
            "n_unlabeled": adapted.facts["texts_read"] if self.setup.unlabeled else 0,
        }
        return NeuralClassifier(network, encode, PAD, runtime, facts)


def create(setup: Setup) -> Method:
    return Ulmfit(setup)
