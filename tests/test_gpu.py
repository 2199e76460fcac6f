import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch

import toolkit
from toolkit.memory import free_memory
from toolkit.methods import baseline, create_method
from toolkit.methods.protocol import Examples, Setup
from toolkit.training.runtime import select_runtime

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA card"),
]


@pytest.fixture
def fit(terms, tiny_bert, monkeypatch):
    monkeypatch.setattr(baseline, "SETTINGS", baseline.Settings(peak=1e-2))
    examples = Examples(terms["text"].tolist(), terms["label"].factorize()[0])

    def fitted(name, epochs):
        runtime = select_runtime("cuda")
        method = create_method(name, Setup(runtime, baseline=str(tiny_bert), epochs=epochs))
        return method.fit(examples, seed=0).scores(examples.texts)

    return fitted


@pytest.mark.parametrize("precision", [{}, {"bf16": False, "fp16": True}], ids=["own", "fp16"])
def test_every_method_learns_without_repacking_warnings(neural_method, precision, terms, recwarn):
    examples = Examples(terms["text"].tolist(), terms["label"].factorize()[0])
    runtime = replace(select_runtime("cuda"), **precision)
    method = neural_method(runtime, unlabeled=examples.texts, epochs=20)
    method.prepare()
    scores = method.fit(examples, seed=0).scores(examples.texts)
    assert np.mean(scores.argmax(1) == examples.labels) > 0.8
    assert not [warning for warning in recwarn if "contiguous" in str(warning.message)]


@pytest.mark.parametrize("name", ["ulmfit", "baseline"])
def test_more_steps_do_not_wait_for_the_card_more_often(fit, name):
    def waits(epochs):
        with warnings.catch_warnings(record=True, action="always") as caught:
            torch.cuda.set_sync_debug_mode("warn")
            try:
                fit(name, epochs)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        return sum("synchroniz" in str(warning.message) for warning in caught)

    assert 0 < waits(10) < waits(2) + 10


def test_memory_is_freed_between_cells(fit):
    held = []
    for _ in range(3):
        fit("ulmfit", epochs=1)
        free_memory()
        held.append(torch.cuda.memory_allocated())
    assert held[2] <= held[1]


def test_a_sweep_runs_several_cells_on_a_card(sweep):
    results = sweep(methods="ulmfit,ulmfit-plus", device="cuda", jobs=2).results
    assert len(results) == 4 and results["worker"].str.contains("cuda:").all()


@pytest.mark.parametrize("method", ["ulmfit-plus", "baseline"])
def test_a_model_trained_on_a_gpu_loads_on_a_cpu(terms, tiny_bert, method):
    weights = {"baseline": tiny_bert} if method == "baseline" else {}
    on_gpu = toolkit.train(terms, "model", method=method, device="cuda", epochs=5, **weights)
    on_cpu = toolkit.Model("model", device="cpu")
    texts = [*terms["text"], "긴 글 " * 200]
    np.testing.assert_allclose(on_cpu.probabilities(texts), on_gpu.probabilities(texts), atol=0.1)


def test_stage_one_lowers_the_perplexity(corpus):
    small = {"tokens": 100_000, "vocab": 800, "embedding": 16, "hidden": 24}
    assert toolkit.pretrain([corpus], "lm", device="cuda", **small)["perplexity"] < 400
