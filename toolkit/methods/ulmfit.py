"""ULMFiT: stage 2 once on the unlabelled text, stage 3 in every cell."""

from dataclasses import asdict
from pathlib import Path

from toolkit.errors import InputError
from toolkit.methods.neural import NeuralClassifier, remembering
from toolkit.methods.protocol import Classifier, Examples, Setup
from toolkit.storage import cache_folder, digest, digest_files
from toolkit.ulmfit.adapt import Adaptation, adapt
from toolkit.ulmfit.finetune import FineTuning, fine_tune
from toolkit.ulmfit.language_model import BUNDLED, PIECES, WEIGHTS, LanguageModel
from toolkit.ulmfit.tokenizer import PAD


class Ulmfit:
    def __init__(self, setup: Setup, model: str, stage_2: Adaptation, stage_3: FineTuning) -> None:
        self.model, self.stage_2, self.stage_3 = model, stage_2, stage_3
        folder = Path(setup.lm) if setup.lm else BUNDLED
        self.setup, self.source = setup, setup.lm or "the bundled Korean model"
        self.general = LanguageModel.load(folder)
        self.adapted: LanguageModel | None = None  # shared by all cells, given unlabelled text
        self.encode = remembering(self.general.tokenizer.encode)
        self.origin = digest(digest_files(folder / WEIGHTS, folder / PIECES), asdict(stage_2))
        self.fingerprint = digest(self.origin, asdict(stage_3))
        self.notes: list[str] = []

    def prepare(self) -> None:
        texts, runtime = self.setup.unlabeled, self.setup.runtime
        if texts is None:
            return
        key = digest(self.origin, _training_code(), runtime.description, texts)
        entry = cache_folder() / "stage2" / key
        try:
            self.adapted = LanguageModel.load(entry)
        except InputError:  # absent or damaged
            adapt(self.general, texts, self.stage_2, runtime, seed=0).save(entry)
            # Saving rounds the weights, and a first run must start where a later one will.
            self.adapted = LanguageModel.load(entry)

    def fit(self, examples: Examples, seed: int) -> Classifier:
        runtime = self.setup.runtime
        adapted = self.adapted or adapt(self.general, examples.texts, self.stage_2, runtime, seed)
        tokens = self.encode(examples.texts)
        steps = self.stage_3.steps(len(tokens), self.setup.epochs)
        network, _ = fine_tune(
            adapted, tokens, examples.labels, self.stage_3, steps=steps, runtime=runtime, seed=seed
        )
        facts = {"steps": steps, "n_unlabeled": adapted.facts["texts_read"] if self.adapted else 0}
        return NeuralClassifier(network, self.encode, PAD, runtime, facts)


def _training_code() -> str:
    """A hash of the source behind stage 2, so that an upgrade never meets a stale cache entry."""
    package = Path(__file__).parents[1]
    return digest_files(*sorted([*package.glob("ulmfit/*.py"), *package.glob("training/*.py")]))


def create(setup: Setup) -> Ulmfit:
    return Ulmfit(setup, "ULMFiT", Adaptation(), FineTuning())
