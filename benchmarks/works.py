"""The pieces of work that speed.py times. Each contender gets the same rows, model and passes."""

import time
from dataclasses import dataclass, replace
from itertools import islice, product
from pathlib import Path
from tempfile import mkdtemp

import pandas as pd
import torch
from sklearn.metrics import f1_score
from stock_fastai import Tutorial
from stock_trainer import Guide
from tasks import tuning_split
from transformers import AutoConfig, AutoModel

import toolkit
from toolkit.data.corpus import read_lines
from toolkit.data.draws import Draws
from toolkit.data.labels import Classes
from toolkit.data.sizes import parse_sizes
from toolkit.encoders.kobert import KoBertTokenizer
from toolkit.methods import baseline, create_method
from toolkit.methods.protocol import Setup
from toolkit.options import Pretraining
from toolkit.sweep.cell import fit_rows
from toolkit.training.batching import steps_per_epoch
from toolkit.training.runtime import select_runtime
from toolkit.ulmfit.adapt import Adaptation, adapt
from toolkit.ulmfit.choice import BUNDLED
from toolkit.ulmfit.language_model import LanguageModel
from toolkit.ulmfit.objective import CONTEXT_NEGATIVES, NEXT_NEGATIVES
from toolkit.ulmfit.perplexity import perplexity
from toolkit.ulmfit.pretrain import train_general

Figures = dict[str, float]


@dataclass
class Works:
    data: Path
    contender: str  # toolkit, stock or stock-bf16
    encoder: str
    scale: float  # of every amount of text

    def __post_init__(self) -> None:
        self.ours, self.bf16 = self.contender == "toolkit", self.contender == "stock-bf16"
        self.pool, self.held_out = tuning_split(self.data, "ynat")
        self.general = LanguageModel.load(BUNDLED)

    def _many(self, count: int) -> int:
        return round(self.scale * count)

    def stage_1(self) -> Figures:
        """One pass over Wikipedia paragraphs, from random weights."""
        lines = read_lines(sorted(self.data.glob("kowiki/train-*")))
        texts, scored = list(islice(lines, self._many(800))), list(islice(lines, 5000, 5200))
        torch.manual_seed(0)
        model = LanguageModel(self.general.tokenizer, self.general.shape)
        started = time.perf_counter()
        if self.ours:
            tokens = model.tokenizer.encode(texts)
            train_general(model, tokens, Pretraining(), Path(mkdtemp()), select_runtime())
        else:
            model = Tutorial(model, bf16=self.bf16).train_language_model(texts, 1, 5e-3)
        return self._language_figures(model, texts, scored, started)

    def stage_2(self) -> Figures:
        """One pass over headlines, from the bundled model."""
        texts = self.pool["text"].sample(self._many(6000), random_state=0).tolist()
        started = time.perf_counter()
        if self.ours:
            model = adapt(self.general, texts, Adaptation(passes=1), select_runtime(), seed=0)
        else:
            model = Tutorial(self.general, bf16=self.bf16).train_language_model(texts, 1, 1e-2)
        return self._language_figures(model, texts, self.held_out["text"][:1000], started)

    def _language_figures(self, model: LanguageModel, texts, scored, started: float) -> Figures:
        seconds, encode = time.perf_counter() - started, model.tokenizer.encode
        rate = len(encode(texts).ids) / seconds
        rivals = NEXT_NEGATIVES + 2 * CONTEXT_NEGATIVES if self.ours else model.shape.vocabulary
        weights = sum(weight.numel() for weight in model.encoder.rnns.parameters())
        return {
            "seconds": seconds,
            "tokens/s": rate,
            # A weight costs two operations on the way forward, and four on the way back.
            "GFLOP/s": 6 * (weights + rivals * model.shape.embedding) * rate / 1e9,
            "perplexity": perplexity(model, encode(scored), select_runtime()),
        }

    def stage_3(self) -> Figures:
        """100 headlines a class for 9 epochs."""
        return self._ulmfit_cell(Draws(self.pool)(self._many(100), 0), self.held_out, 9)

    def stage_3_long(self) -> Figures:
        """15 documents a class, each of 20 headlines on one topic, for 5 epochs."""
        drawn, scored = (
            rows.groupby(["label", rows.groupby("label").cumcount() // 20])["text"]
            .agg(" ".join)
            .reset_index("label")
            .reset_index(drop=True)
            for rows in (Draws(self.pool)(self._many(300), 0), self.held_out)
        )
        return self._ulmfit_cell(drawn, scored, 5)

    def _ulmfit_cell(self, drawn: pd.DataFrame, scored: pd.DataFrame, epochs: int) -> Figures:
        if not self.ours:
            return _cell(Tutorial(self.general, bf16=self.bf16), drawn, epochs, scored)
        method = create_method("ulmfit", Setup(select_runtime(), epochs=epochs))
        method.adapted = method.general  # stage 2 is timed by itself
        method.general.metadata["texts_read"] = 0
        return _cell(_Ours(method), drawn, epochs, scored)

    def baseline(self) -> Figures:
        """100 headlines a class for 3 epochs, and 1,000 to predict."""
        return self._encoder_cell(self.encoder, 3, 100, 1000)

    def kobert_shape(self) -> Figures:
        """KoBERT's pieces and shape, random weights: 50 a class for 1 epoch, and 350 to predict."""
        folder, source = Path(mkdtemp()), self.data / "kobert-tokenizer"
        AutoModel.from_config(AutoConfig.from_pretrained(source)).save_pretrained(folder)
        KoBertTokenizer(source, 512).save(folder)
        return self._encoder_cell(str(folder), 1, 50, 350) | {"macro-F1": float("nan")}

    def _encoder_cell(self, encoder: str, epochs: int, size: int, tests: int) -> Figures:
        drawn, scored = Draws(self.pool)(self._many(size), 0), self.held_out[: self._many(tests)]
        if self.ours:
            contender = _Ours(
                create_method("baseline", Setup(select_runtime(), baseline=encoder, epochs=epochs))
            )
        else:
            contender = Guide(encoder, bf16=self.bf16)
        return _cell(contender, drawn, epochs * steps_per_epoch(len(drawn), 32), scored)

    def sweep(self) -> Figures:
        """ULMFiT and the baseline at 50..300 with three seeds: hours for the peers on a CPU.

        With `--encoder none`, the baseline is left out.
        """
        sizes = [self._many(size) for size in parse_sizes("50..300")]
        pool, scored = self.pool[: self._many(len(self.pool))], self.held_out
        started = time.perf_counter()
        if self.ours:
            options = {"methods": "ulmfit,baseline", "baseline": self.encoder, "out": mkdtemp()}
            options |= {"methods": "ulmfit", "baseline": None} if self.encoder == "none" else {}
            results = toolkit.run_recipe(data=pool, test=scored, sizes=sizes, **options).results
            scores = (100 * results["macro_f1"]).tolist()
        else:
            scores = self._stock_sweep(pool, sizes, scored)
        return {"seconds": time.perf_counter() - started, "macro-F1": sum(scores) / len(scores)}

    def _stock_sweep(self, pool: pd.DataFrame, sizes: list, scored: pd.DataFrame) -> list[float]:
        stages = create_method("ulmfit", Setup(select_runtime())).settings
        texts, stage_2 = pool["text"].tolist(), stages.stage_2
        affordable = stage_2.most_tokens // len(self.general.tokenizer.encode(texts).ids)
        stage_2 = replace(stage_2, passes=max(1, min(stage_2.passes, affordable)))
        tutorial, scores = Tutorial(self.general, bf16=self.bf16), []
        tutorial.train_language_model(texts, stage_2.passes, stage_2.peak)
        for seed, size in product(range(3), sizes):
            drawn = Draws(pool)(size, seed)
            # As many steps as ours, where fastai drops each epoch's last batch.
            epochs = stages.stage_3.steps(len(drawn), None) // (len(drawn) // 32)
            scores.append(_cell(tutorial, drawn, epochs, scored)["macro-F1"])
            if self.encoder != "none":
                steps = baseline.SETTINGS.steps(len(drawn), drawn["label"].nunique(), None)
                guide = Guide(self.encoder, bf16=self.bf16)
                scores.append(_cell(guide, drawn, steps, scored)["macro-F1"])
        return scores


@dataclass
class _Ours:
    """A method behind the peers' two calls. It knows its own length of training."""

    method: object

    def train_classifier(self, rows: pd.DataFrame, _: int) -> None:
        self.classes = Classes.of(rows["label"], multilabel=False)
        self.classifier = fit_rows(self.method, rows, self.classes, seed=0)

    def predict(self, texts: list[str]) -> list[str]:
        return self.classes.predicted(self.classifier.scores(texts)).tolist()


def _cell(contender, drawn: pd.DataFrame, length: int, scored: pd.DataFrame) -> Figures:
    started = time.perf_counter()
    contender.train_classifier(drawn, length)
    trained = time.perf_counter()
    predicted = contender.predict(scored["text"].tolist())
    finished = time.perf_counter()
    return {
        "seconds": finished - started,
        "training": trained - started,
        "texts/s": len(scored) / (finished - trained),
        "macro-F1": 100 * f1_score(scored["label"], predicted, average="macro"),
    }
