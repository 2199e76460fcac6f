"""Each format version has a folder under stored/. Add one for a new version; never change one."""

import json
import shutil
from pathlib import Path

import golden
import numpy as np
import pandas as pd
import pytest
import torch

import toolkit
from toolkit.methods import create_method
from toolkit.methods.protocol import Setup
from toolkit.report.exports import FORMATS
from toolkit.shipping import record as model_record
from toolkit.sweep import record as run_record
from toolkit.ulmfit import language_model

STORED = Path(__file__).with_name("stored")
PROBABILITIES = json.loads((STORED / "probabilities.json").read_bytes())  # in fp32, when saved
GOLDEN = json.loads(golden.FILE.read_bytes())
RUNS = {
    "run-2": {"recipe": "quick", "sizes": "4,8", "epochs": 10},
    "run-2-folds": {"recipe": "quick", "sizes": "4,8", "folds": 2, "epochs": 20},
    "run-2-multilabel": {
        "data": "rows-multilabel.csv",
        "sizes": "8",
        "seeds": 1,
        "epochs": 30,
        "methods": "tfidf,ulmfit,ulmfit-plus,baseline",
    },
    "run-3": {"recipe": "quick", "sizes": "4,8", "epochs": 20, "folds": 1},
    "run-2-every-method": {"recipe": "every-method.toml"},
}


@pytest.fixture
def stored(monkeypatch):
    """A copy of the examples as the working folder, on a CPU that computes in fp32."""
    monkeypatch.setattr(torch.cpu, "get_capabilities", dict)
    monkeypatch.chdir(shutil.copytree(STORED, Path("stored").absolute()))


@pytest.mark.parametrize("case", golden.CASES)
def test_predictions_move_only_with_the_revision(case):
    found, recorded = golden.outcome(case), GOLDEN[case]
    assert found["revision"] == recorded["revision"], "Run tests/golden.py to record it."
    assert found["steps"] == recorded["steps"]
    np.testing.assert_allclose(found["scores"], recorded["scores"], atol=2e-3)
    for name in ("perplexity", "weights_moved"):
        np.testing.assert_allclose(found[name], recorded[name], rtol=5e-4)


def test_every_current_version_has_an_example():
    versions = {"run": run_record, "classifier": model_record, "language-model": language_model}
    assert all(list(STORED.glob(f"{name}-{home.FORMAT}*")) for name, home in versions.items())


def test_a_stored_run_reports_in_every_format():
    run = toolkit.Run(shutil.copytree(STORED / "run-2", "run"))
    assert len(run.results) == 8 and "61.1%" in run.answer
    assert all(path.stat().st_size for path in toolkit.write_report(run, format=FORMATS))


@pytest.mark.parametrize("name", RUNS)
def test_a_stored_run_goes_on_with_the_predictions_that_it_began_with(name, stored):
    run = toolkit.Run(name)
    before, answer = run.results, run.answer
    for method in before["method"].unique():  # one cell of each is made again
        if (before["method"] == method).sum() > 1:
            max(run.folder.glob(f"cells/{method}-[0-9]*.json")).unlink()
    weights = {"lm": "language-model-1", "baseline": "classifier-2-baseline"}
    given = {"data": "rows.csv", **weights, **RUNS[name]}
    if given.get("recipe") == "quick":
        del given["baseline"]
    toolkit.run_recipe(**given, out=name)
    assert len(run.results) == len(before) and run.answer == answer
    # That one has come to read single words by letter.
    outdated = [method for method, one in run.record.methods.items() if one.fingerprint]
    assert outdated == ["bilstm-fasttext"] * ("every" in name)
    assert len(run.read().warnings()) == len(outdated)
    for path in (STORED / name).glob("[sdp]*/*.csv"):
        again, then = pd.read_csv(run.folder / path.relative_to(STORED / name)), pd.read_csv(path)
        again = again[then.columns]  # format 2 had no confidence
        # run-2 was made in bf16.
        pd.testing.assert_frame_equal(again, then, atol=0.05 if name == "run-2" else 0.011)


def test_a_stored_run_refuses_other_settings(stored):
    options = {"data": "rows.csv", "lm": "language-model-1", "out": "run-2", **RUNS["run-2"]}
    with pytest.raises(toolkit.InputError, match="other weights or settings for ulmfit"):
        toolkit.run_recipe(**options, methods="ulmfit", l1=0.1)


@pytest.mark.parametrize("name", PROBABILITIES)
def test_a_stored_classifier_predicts_as_it_did(name, stored):
    shares = toolkit.Model(f"classifier-{name}").probabilities(["등록일시", "할인비율"])
    np.testing.assert_allclose(shares, PROBABILITIES[name], atol=1e-4)


def test_a_stored_language_model_trains_a_classifier():
    options = {"lm": STORED / "language-model-1", "method": "ulmfit-plus", "epochs": 20}
    trained = toolkit.train(STORED / "rows.csv", "model", **options)
    assert trained.predict(["등록일시", "할인비율"])["prediction"].tolist() == ["날짜", "율"]


@pytest.mark.parametrize(("version", "message"), [(99, "newer toolkit"), (1, "before the first")])
def test_another_version_is_named(version, message):
    path = Path(shutil.copytree(STORED / "run-2", "run"), "run.json")
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format": version}))
    with pytest.raises(toolkit.InputError, match=message):
        toolkit.write_report("run")


def test_a_curve_of_another_bundled_model_reports_but_takes_no_more_cells(stored, monkeypatch):
    options = {"data": "rows.csv", "methods": "ulmfit", "seeds": 1, "folds": 1, "epochs": 20}
    with monkeypatch.context() as patch:
        for module in ("methods.ulmfit", "sweep.resuming"):
            patch.setattr(f"toolkit.{module}.BUNDLED", Path("language-model-1"))
        answer = toolkit.run_recipe(**options, sizes="8", out="old").answer
    assert toolkit.run_recipe(**options, sizes="8", out="old").answer == answer
    with pytest.raises(toolkit.InputError, match="To start a new run, choose another --out"):
        toolkit.run_recipe(**options, sizes="4,8", out="old")


def test_the_bundled_models_own_settings_leave_the_papers_alone(fp32):
    ours, papers = (create_method(name, Setup(fp32)) for name in ("ulmfit", "ulmfit-paper"))
    assert (ours.steps(40, 2), ours.settings.stage_2.peak) == (100, 0.003)
    assert (papers.steps(40, 2), papers.settings.stage_2.peak) == (200, 0.004)
    assert ours.identity.weights == "korean-3" and not ours.identity.settings
