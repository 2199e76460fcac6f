"""fastai's text tutorial, on our model's size, pieces and weights."""

from dataclasses import dataclass

import pandas as pd
import torch
from fastai.text.all import (
    AWD_LSTM,
    Callback,
    CategoryBlock,
    ColReader,
    DataBlock,
    IndexSplitter,
    TextBlock,
    awd_lstm_clas_config,
    awd_lstm_lm_config,
    language_model_learner,
    text_classifier_learner,
)

from toolkit.ulmfit.language_model import LanguageModel
from toolkit.ulmfit.tokenizer import Tokenizer


@dataclass
class Pieces:
    tokenizer: Tokenizer

    def __call__(self, texts: list[str]) -> list[list[str]]:
        encode = self.tokenizer.processor.encode
        return [encode(text, out_type=str, add_bos=True) for text in texts]


class CpuBf16(Callback):
    """`to_bf16` acts on CUDA alone."""

    order = 10

    def before_batch(self) -> None:
        self.casting = torch.autocast("cpu", torch.bfloat16)
        self.casting.__enter__()

    def after_pred(self) -> None:
        self.casting.__exit__(None, None, None)
        self.learn.pred = self.learn.pred.float()


class Tutorial:
    def __init__(self, model: LanguageModel, *, bf16: bool) -> None:
        self.model, self.bf16 = model.copy(), bf16
        shape = model.shape
        self.size = {"emb_sz": shape.embedding, "n_hid": shape.hidden, "n_layers": shape.layers}

    def _block(self, **options):
        tokenizer = self.model.tokenizer
        # Its worker processes fail to start in fastai 2.8.12, and would not pay at this size.
        return TextBlock.from_df(
            "text",
            vocab=tokenizer.pieces(),
            tok=Pieces(tokenizer),
            rules=[],
            n_workers=0,
            **options,
        )

    def _ready(self, learner, encoder):
        weights = dict(self.model.encoder.named_parameters())
        for name, weight in encoder.named_parameters():
            weight.data.copy_(weights[name])
        learner.remove_cb(learner.progress)
        learner.logger = lambda *_: None
        if not self.bf16:
            return learner
        return learner.to_bf16() if torch.cuda.is_available() else learner.add_cb(CpuBf16())

    def train_language_model(self, texts: list[str], passes: int, peak: float) -> LanguageModel:
        block = DataBlock(
            self._block(is_lm=True), get_x=ColReader("text"), splitter=IndexSplitter([])
        )
        loaders = block.dataloaders(pd.DataFrame({"text": texts}), bs=64, seq_len=72)
        config = awd_lstm_lm_config | self.size
        learner = language_model_learner(loaders, AWD_LSTM, config, 0.3, pretrained=False, wd=0.1)
        encoder, decoder = learner.model
        decoder.decoder.bias.data.copy_(self.model.next_bias)
        self._ready(learner, encoder).fit_one_cycle(passes, peak)
        weights = dict(encoder.named_parameters())
        for name, weight in self.model.encoder.named_parameters():
            weight.data.copy_(weights[name])
        self.model.next_bias.data.copy_(decoder.decoder.bias)
        return self.model

    def train_classifier(self, rows: pd.DataFrame, epochs: int) -> None:
        block = DataBlock(
            (self._block(), CategoryBlock),
            get_x=ColReader("text"),
            get_y=ColReader("label"),
            splitter=IndexSplitter([]),
        )
        config = awd_lstm_clas_config | self.size
        learner = text_classifier_learner(
            block.dataloaders(rows, bs=32), AWD_LSTM, config=config, pretrained=False
        )
        self.learner = self._ready(learner, learner.model[0].module)
        for thawed, peak in ((1, 2e-2), (2, 1e-2), (3, 5e-3)):
            learner.freeze_to(-thawed)
            learner.fit_one_cycle(1, slice(peak / 2.6**4, peak))
        learner.unfreeze()
        learner.fit_one_cycle(epochs - 3, slice(1e-3 / 2.6**4, 1e-3))

    def predict(self, texts: list[str]) -> list[str]:
        loaders = self.learner.dls
        scores, _ = self.learner.get_preds(dl=loaders.test_dl(texts, bs=64))
        return [loaders.vocab[1][best] for best in scores.argmax(1).tolist()]
