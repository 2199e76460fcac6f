"""The GPU path, with no GPU and no network."""

from functools import partialmethod

import numpy as np
import pytest
import torch
from simulated_card import simulated_card
from transformers import PreTrainedModel

import toolkit
from toolkit import InputError
from toolkit.methods import create_method
from toolkit.methods.protocol import Examples, Setup
from toolkit.training import runtime
from toolkit.training.runtime import select_runtime

PRECISIONS = pytest.mark.parametrize("precision", ["bf16", "fp16"])


@PRECISIONS
def test_every_neural_method_trains_and_predicts(neural_method, precision, terms, monkeypatch):
    rows, train = terms[::6], PreTrainedModel.train

    def without_kernels(model, *mode, **named):
        assert not model.use_kernels, "transformers would fetch kernels from the hub"
        return train(model, *mode, **named)

    monkeypatch.setattr(PreTrainedModel, "train", without_kernels)
    monkeypatch.setattr("toolkit.zoo.bilstm.WIDTH", 16)
    examples = Examples(rows["text"].tolist(), rows["label"].factorize()[0])
    with simulated_card(bf16=precision == "bf16") as card:
        chosen = select_runtime()
        method = neural_method(chosen, unlabeled=terms["text"][::3].tolist(), epochs=3)
        method.prepare()
        classifier = method.fit(examples, seed=0)
        scores = classifier.scores([*examples.texts, "긴 글 " * 50])
        classifier.details(examples.texts)
    assert (chosen.device.type, chosen.precision) == ("cuda", precision) and card.operations > 100
    assert scores.shape == (31, 3) and np.isfinite(scores).all() and np.ptp(scores, axis=0).all()


@PRECISIONS
def test_a_model_trained_on_the_card_predicts_alike_on_the_cpu(precision, terms, tiny_lm):
    regularization = {"balance": "sab", "patience": 9, "token_dropout": 0.1, "l1": 1e-6}
    with simulated_card(bf16=precision == "bf16"):
        model = toolkit.train(
            terms, "model", lm=tiny_lm, test=terms[:9], epochs=2, **regularization
        )
        there = model.probabilities(terms["text"])
    here = toolkit.Model("model", "cpu").probabilities(terms["text"])
    np.testing.assert_allclose(there, here, atol=0.05)


def test_stage_one_runs_on_the_card(corpus):
    with simulated_card(bf16=True):
        config = toolkit.pretrain(corpus, "lm", tokens=20_000, vocab=800, embedding=16, hidden=24)
    assert config["perplexity"] < config["shape"]["vocabulary"]


def test_the_simulation_refuses_what_a_card_would():
    with simulated_card(bf16=True):
        there = torch.ones(2).to("cuda") * 2
        with pytest.raises(RuntimeError, match="two devices"):
            there + torch.ones(2)
        with pytest.raises(TypeError, match="NumPy"):
            there.numpy()
        assert there.cpu().numpy().tolist() == [2, 2]


def test_an_overflow_in_fp16_leaves_batch_norm_sound(terms, tiny_lm, monkeypatch):
    examples = Examples(terms["text"][::6].tolist(), np.arange(30) % 3)
    overflowing = partialmethod(torch.amp.GradScaler.__init__, init_scale=2.0**40)
    monkeypatch.setattr(torch.amp.GradScaler, "__init__", overflowing)
    with simulated_card(bf16=False):
        method = create_method("ulmfit", Setup(select_runtime(), lm=str(tiny_lm), epochs=6))
        assert np.isfinite(method.fit(examples, seed=0).scores(examples.texts)).all()


def test_setfit_takes_one_card_and_fp32_where_the_loss_would_need_scaling(tiny_setfit, monkeypatch):
    from toolkit.methods import setfit

    seen = []
    monkeypatch.setattr(
        setfit.setfit.Trainer,
        "train_embeddings",
        lambda trainer, *_: seen.append(
            (torch.is_autocast_enabled("cpu"), trainer.st_trainer.args.n_gpu)
        ),
    )
    for bf16 in (True, False):
        with simulated_card(bf16=bf16):
            method = create_method("setfit", Setup(select_runtime(), settings=tiny_setfit))
            method.fit(Examples(["일시", "금액"] * 2, np.arange(4) % 2), seed=0)
    assert seen == [(True, 1), (False, 1)]


def test_a_card_that_torch_has_no_code_for_is_named_with_the_remedy(monkeypatch, caplog):
    def failing(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", failing)
    with pytest.raises(InputError, match=r"no kernel image.*cu126"):
        select_runtime("cuda")
    assert select_runtime().device.type == "cpu" and "cu126" in caplog.text


@pytest.mark.parametrize(("build", "remedy"), [("13.0", "580"), (None, "CUDA build")])
def test_a_card_that_torch_cannot_see_is_named_with_the_remedy(
    build, remedy, tmp_path, monkeypatch
):
    (tmp_path / "nvidia0").touch()
    monkeypatch.setattr(runtime, "_DEVICE_FILES", tmp_path)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", build)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    with pytest.raises(InputError, match=remedy):
        select_runtime("cuda")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(InputError, match="finds none"):
        select_runtime("cuda")
