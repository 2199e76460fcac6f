"""Each format version has a folder under stored/. Add one for a new version; never change one."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import toolkit
from toolkit.report.exports import FORMATS
from toolkit.shipping import model
from toolkit.sweep import folder
from toolkit.ulmfit import language_model

STORED = Path(__file__).with_name("stored")
# What each gave when it was saved.
PROBABILITIES = {
    "2-tfidf": [[0.03, 0.929, 0.041], [0.018, 0.013, 0.97]],
    "2-ulmfit-plus": [[0.059, 0.905, 0.035], [0.067, 0.058, 0.875]],
    "2-baseline": [[0.035, 0.478, 0.487], [0.881, 0.06, 0.059]],
    "2-ulmfit-masked": [[0.078, 0.818, 0.104], [0.812, 0.05, 0.138]],
}


def test_every_current_version_has_an_example():
    versions = {"run": folder, "classifier": model, "language-model": language_model}
    assert all(list(STORED.glob(f"{name}-{home.FORMAT}*")) for name, home in versions.items())


def test_a_stored_run_reports_in_every_format():
    run = toolkit.Run(shutil.copytree(STORED / "run-2", "run"))
    assert len(run.results) == 8 and "macro-F1 is 61.1" in run.answer
    assert all(path.stat().st_size for path in toolkit.write_report(run, format=FORMATS))


def test_a_stored_run_goes_on_with_the_draws_and_methods_that_it_began_with():
    run = toolkit.Run(shutil.copytree(STORED / "run-2", "run"))
    before = run.results
    for name in ("cells/tfidf-8-1.json", "cells/ulmfit-4-0.json"):
        (run.folder / name).unlink()
    inputs = {"data": STORED / "rows.csv", "lm": STORED / "language-model-1"}
    toolkit.run_recipe("quick", **inputs, sizes="4,8", epochs=10, out=run.folder)
    assert len(run.results) == len(before)
    for name in ("split/pool", "draws/8-1", "draws/4-0", "predictions/tfidf-8-1"):
        again, stored = (
            pd.read_csv(home / f"{name}.csv") for home in (run.folder, STORED / "run-2")
        )
        pd.testing.assert_frame_equal(again, stored)


@pytest.mark.parametrize("name", PROBABILITIES)
def test_a_stored_classifier_predicts_as_it_did(name):
    shares = toolkit.Model(STORED / f"classifier-{name}").probabilities(["등록일시", "할인비율"])
    np.testing.assert_allclose(shares, PROBABILITIES[name], atol=0.02)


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
