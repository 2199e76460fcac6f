"""SetFit (Tunstall et al., 2022): a sentence encoder tuned on pairs, under logistic regression."""

import io
import logging
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unittest.mock import patch

import numpy as np
from sklearn.linear_model import LogisticRegression

from toolkit import progress
from toolkit.arrays import Scores
from toolkit.encoders.folder import model_folder, sentence_encoder_files, true_name
from toolkit.encoders.loading import NO_KERNELS, loading, quietly
from toolkit.errors import needing
from toolkit.methods import Spec
from toolkit.methods.linear import LinearHead
from toolkit.methods.neural import metadata_of
from toolkit.methods.protocol import Device, Examples, Fitted, Method, Outline, Setup, Weights
from toolkit.methods.settings import configured
from toolkit.runtime.classifier import Scorer
from toolkit.training import dry_run
from toolkit.training.batching import steps_per_epoch
from toolkit.training.runtime import Runtime, select_runtime
from toolkit.training.weights import distance, parameters_by_part

with needing("zoo", "SetFit"):
    import setfit
    from datasets import Dataset
    from sentence_transformers import SentenceTransformer

_BODY = "encoder"


@dataclass(frozen=True)
class Settings:
    encoder: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    peak: float = 5e-5
    batch_size: int = 16  # pairs
    pairs_per_row: int = 20
    most_steps: int = 400
    most_paired_rows: int = 2000  # SetFit lists every pair of them before it draws any


@dataclass
class _Scorer:
    body: Any
    head: LinearHead

    def scores(self, texts: Sequence[str]) -> Scores:
        # In single precision, where padding to a batch's longest text moves only the last digits.
        return self.head.scores(_embedded(self.body, texts))

    def save(self, folder: Path, _: object) -> None:
        with quietly():
            self.body.save(str(folder / _BODY), create_model_card=False)
        self.head.save(folder)


class SetFit(Method):
    def __init__(self, spec: Spec, setup: Setup) -> None:
        name = configured(Settings(), setup.settings).encoder
        self.folder = setup.received or model_folder(name, nested=True)
        files = sentence_encoder_files(self.folder)
        super().__init__(spec, setup, Settings(encoder=name), Weights(true_name(name), name, files))
        _open(self.folder, setup.runtime)

    def steps(self, rows: int, classes: int) -> int:
        settings = self.settings
        pairs = settings.pairs_per_row * min(rows, settings.most_paired_rows)
        return min(int(settings.most_steps), steps_per_epoch(pairs, settings.batch_size))

    def outline(self, classes: int) -> Outline:
        body = _open(self.folder, self.setup.runtime)
        parts = parameters_by_part(body, _table(body), body)
        return Outline(parts | {"head": classes * (_embedded(body, ["a"]).shape[1] + 1)})

    def fit(self, examples: Examples, seed: int) -> Fitted:
        body, steps = _open(self.folder, self.setup.runtime), self.steps(len(examples.texts), 0)
        _table(body).requires_grad_(False)  # four fifths of a multilingual model
        if trial := dry_run.CURRENT.get():
            self._tune(body, examples, 1, seed)
            started = time.perf_counter()
            self._tune(body, examples, count := 3 * dry_run.STEPS, seed)
            trial.record([(time.perf_counter() - started) / count] * count, steps)
        else:
            self._tune(body, examples, steps, seed)
        features = _embedded(body, examples.texts)
        head = LinearHead.of(LogisticRegression(max_iter=1000), features, examples)
        scorer, moved = _Scorer(body, head), distance(_open(self.folder, self.setup.runtime), body)
        return Fitted(scorer, scorer.save, metadata_of(body, steps) | {"weights_moved": moved})

    def _tune(self, body: Any, examples: Examples, steps: int, seed: int) -> None:
        settings, runtime = self.settings, self.setup.runtime
        order = np.random.default_rng(seed).permutation(len(examples.texts))
        rows = order[: settings.most_paired_rows]
        texts, labels = [examples.texts[row] for row in rows], examples.labels[rows].tolist()
        strategy = "one-vs-rest" if examples.labels.ndim == 2 else None
        # SetFit has no option for the device, and would spread a batch over every GPU.
        on_cpu = patch.dict(os.environ, ACCELERATE_USE_CPU=str(runtime.device.type == "cpu"))
        with TemporaryDirectory() as scratch, progress.track("SetFit", None), _silenced(), on_cpu:
            arguments = setfit.TrainingArguments(
                output_dir=scratch,
                batch_size=settings.batch_size,
                body_learning_rate=settings.peak,
                max_steps=steps,
                seed=seed,
                report_to="none",
                save_strategy="no",
                show_progress_bar=False,
            )
            model = setfit.SetFitModel(body, LogisticRegression(), multi_target_strategy=strategy)
            rows_seen = Dataset.from_dict({"text": texts, "label": labels})
            trainer = setfit.Trainer(model, arguments, rows_seen)
            trainer.st_trainer.args._n_gpu = int(runtime.device.type == "cuda")
            # SetFit's trainer cannot be made to scale its loss, which fp16 needs.
            with replace(runtime, fp16=False).autocast(cached=False):
                trainer.train_embeddings(texts, labels)


def _open(folder: Path, runtime: Runtime) -> Any:
    with loading(str(folder), "a sentence encoder"):
        return SentenceTransformer(
            str(folder),
            device=str(runtime.device),
            local_files_only=True,
            trust_remote_code=False,
            model_kwargs=dict(NO_KERNELS),
        )


def _table(body: Any) -> Any:
    return body[0].auto_model.get_input_embeddings()


def _embedded(body: Any, texts: Sequence[str]) -> Scores:
    return np.asarray(body.encode(list(texts), batch_size=64, show_progress_bar=False))


@contextmanager
def _silenced() -> Iterator[None]:
    """The library prints its losses and bars whatever it is told."""
    logging.getLogger("setfit").setLevel(logging.ERROR)
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), quietly():
        yield


create = SetFit


def load(folder: Path, device: Device) -> Scorer:
    return _Scorer(_open(folder / _BODY, select_runtime(device)), LinearHead.load(folder))
