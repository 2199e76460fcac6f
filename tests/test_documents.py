"""Long texts: the encoder trains on windows, and the head on whole texts."""

import numpy as np
import pytest
import torch
from simulated_card import simulated_card

import toolkit
from toolkit.methods import create_method
from toolkit.methods.protocol import Examples, Setup
from toolkit.training.augment import random_windows
from toolkit.training.dry_run import DryRun
from toolkit.training.regularization import Regularization
from toolkit.training.tokens import Tokens
from toolkit.ulmfit.classifier import CHUNK, TextClassifier


@pytest.fixture(scope="module")
def documents(terms):
    """Each has 60 terms, of which a third are of its own class."""
    rng, texts = np.random.default_rng(0), terms["text"].to_numpy()

    def document(label):
        own = rng.choice(texts[terms["label"] == label], 20)
        return " ".join(rng.permutation([*own, *rng.choice(texts, 40)]))

    return terms.assign(text=terms["label"].map(document))[::2]


def test_a_window_is_the_start_marker_and_a_run_of_the_text():
    lengths = np.random.default_rng(0).integers(1, 30, 200)
    tokens, seen = Tokens.from_lists([range(length) for length in lengths]), set()
    for seed in range(20):
        windows = random_windows(tokens, 10, [seed])
        assert windows.lengths.tolist() == lengths.clip(max=10).tolist()
        for start, length, whole in zip(windows.starts, windows.lengths, lengths, strict=True):
            marker, *run = windows.ids[start : start + length]
            assert marker == 0 and set(np.diff(run)) <= {1} and max(run, default=0) < whole
            seen.update(run)
    assert seen == set(range(1, 29))


def test_only_documents_get_windows(terms, documents, tiny_lm):
    def changes(rows, name="ulmfit", **options):
        setup = Setup("cpu", lm=str(tiny_lm), sample=rows["text"].tolist(), **options)
        return create_method(name, setup).identity.settings

    assert changes(documents) == {"stage_2.most_tokens": 1_000_000, "stage_3.window": CHUNK}
    assert changes(terms) == changes(documents, "ulmfit-paper") == {}
    assert changes(documents, max_tokens=100) == {"max_tokens": 100}
    assert "stage_3.window" not in changes(documents, settings={"stage_3": {"window": 0}})


@pytest.mark.parametrize("guards", [Regularization(), Regularization("sab", 5, 0, 0, 0.1, 0.5)])
def test_the_encoder_trains_on_windows_and_the_model_learns(
    documents, tiny_lm, guards, monkeypatch
):
    widths, pool = {True: set(), False: set()}, TextClassifier.pool

    def watched(model, ids, *rest):
        widths[torch.is_grad_enabled()].add(ids.shape[1])
        return pool(model, ids, *rest)

    monkeypatch.setattr(TextClassifier, "pool", watched)
    texts, labels = documents["text"].tolist(), documents["label"].factorize()[0]
    setup = Setup("cpu", [], str(tiny_lm), epochs=30, regularization=guards, sample=texts)
    fitted = create_method("ulmfit", setup).fit(Examples(texts[::2], labels[::2]), seed=0)
    assert widths[True] == {CHUNK} and max(widths[False]) > 2 * CHUNK
    assert np.mean(fitted.scores(texts[1::2]).argmax(1) == labels[1::2]) > 0.7


def test_the_report_says_how_documents_were_read(sweep, documents):
    page = sweep(data=documents, methods="ulmfit", sizes="10", unlabeled="none").report.read_text(
        "utf-8"
    )
    assert "ULMFiT fine-tuned its encoder on random windows of 70 tokens" in page


def test_a_model_of_documents_from_a_gpu_predicts_alike_on_a_cpu(documents, tiny_lm):
    options = {"method": "ulmfit", "lm": tiny_lm, "unlabeled": "none", "size": 5, "epochs": 3}
    with simulated_card(bf16=True):
        model = toolkit.train(documents, "model", test=documents[::30], **options)
        there = model.probabilities(documents["text"][:5])
    here = toolkit.Model("model", "cpu").probabilities(documents["text"][:5])
    assert model.record.identity.settings["stage_3.window"] == CHUNK
    np.testing.assert_allclose(there, here, atol=0.05)


def test_plan_counts_the_steps_of_the_encoder_and_of_the_head():
    dry_run = DryRun()
    for seconds, steps in ((9.0, 50), (2.0, 100), (0.5, 100)):
        dry_run.record([seconds], steps)
    assert dry_run.step_seconds == 2.5
