import shlex
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from run_folders import predictions

import toolkit
from toolkit import InputError
from toolkit.analysis.theory import pac_bayes_gap
from toolkit.methods import load_scorer
from toolkit.report.command import commands_for
from toolkit.sweep.recipe import load_recipe


def test_each_ablation_changes_what_it_names(terms, tiny_lm, brief_training):
    run = toolkit.run_recipe(
        "ablation", data=terms, lm=tiny_lm, sizes="20", seeds=1, epochs=10, folds=1
    )
    found = run.read().findings
    assert found.reference.method == "ulmfit-paper" and len(found.methods) == 9
    rates = {
        name: pd.DataFrame(method.details["rates"]["stage_3"]).set_index(0)
        for name, method in found.methods.items()
    }
    metadata = run.results.set_index("method")
    assert rates["ulmfit-paper"].iloc[0].astype(bool).tolist() == [False, False, False, True]
    assert rates["no-unfreezing"].to_numpy().all()
    assert rates["one-rate"].iloc[-1].nunique() == 1 < rates["ulmfit-paper"].iloc[-1].nunique()
    assert rates["no-slant"][4].nunique() == 1 < rates["ulmfit-paper"][4].nunique()
    assert metadata["weights_moved"]["head-only"] == 0 < metadata["weights_moved"]["ulmfit-paper"]
    assert metadata.index[metadata["n_unlabeled"] == 0].tolist() == ["from-scratch", "no-stage-2"]
    assert np.isnan(metadata["weights_moved"]["from-scratch"])
    size = metadata["model_bytes"]
    assert size["last-state"] < size["ulmfit-paper"] == size["both-ways"] / 2


def test_a_model_that_reads_both_ways_ships(terms, tiny_lm):
    Path("r.toml").write_text('variants.two = { method = "ulmfit", settings.backward = true }')
    model = toolkit.train(
        terms, "model", method="two", recipe="r.toml", lm=tiny_lm, epochs=12, test=terms[::20]
    )
    scorer = load_scorer("ulmfit", model.folder, "cpu")
    tokens, network = scorer.tokenizer.encode(terms["text"]), scorer.network.eval()
    for part, texts in ((network, tokens), (network.back, tokens.reversed())):
        best = part(*texts.padded(np.arange(180), 1)).argmax(1)
        assert np.mean(np.array(model.classes)[best] == terms["label"]) > 0.8
    assert toolkit.export("model", "onnx").exists()


def test_a_recipe_holds_several_encoders_and_its_command_repeats_it(sweep, tiny_bert, hub, command):
    shutil.copytree(tiny_bert, "second")
    Path("two.toml").write_text(
        'methods = ["baseline"]\n[variants]\n'
        'other = { method = "baseline", baseline = "second" }\n'
        'absent = { method = "baseline", baseline = "no/such", optional = true }\n'
        'weak = { method = "tfidf", settings.c = 0.001 }'
    )
    run = sweep(recipe="two.toml", data=None, sizes="2", epochs=40)
    assert run.results["model"].tolist() == ["TF-IDF + SVM, weak", "tiny-bert", "second"]
    assert "absent is missing" in run.read().warnings()[0]
    [line] = commands_for(run.read().findings)
    assert command(shlex.join([*shlex.split(line)[1:], "--out", "again"]))[0] == 0
    assert predictions(toolkit.Run("again")) == predictions(run)

    Path("two.toml").write_text(Path("two.toml").read_text().replace("0.001", "0.01"))
    with pytest.raises(InputError, match="other weights or settings for weak"):
        sweep(recipe="two.toml", data=None, sizes="2", epochs=40)


@pytest.mark.parametrize(
    ("variant", "message"),
    [
        ('"../up" = { method = "tfidf" }', "cannot be called"),
        ('tfidf = { method = "tfidf" }', "cannot be called"),
        ("a = { epochs = 2 }", "lacks variants.a.method"),
        ('a = { method = "svm" }', "no method 'svm'"),
        ('a = { method = "tfidf", seeds = 2 }', "sets 'variants.a.seeds'"),
        ('a = { method = "tfidf", settings.k = 2 }', "a: There is no settings.k. Choose from c."),
        ('a = { method = "tfidf", settings.c = "big" }', "settings.c cannot be 'big'"),
        ('a = { method = "ulmfit", settings.stage_3.batch_size = 0 }', "a number from 1"),
        ('a = { method = "tfidf" }', "tfidf and a are both"),
    ],
)
def test_a_wrong_variant_is_refused_before_training(variant, message):
    Path("r.toml").write_text(f'methods = ["tfidf"]\n[variants]\n{variant}')
    with pytest.raises(InputError, match=message):
        toolkit.run_recipe("r.toml", out="run")
    assert not Path("run").exists()


def test_a_variant_inherits_the_options_that_it_does_not_set():
    variant = load_recipe("imbalance", balance="focal", patience=3).variant("baseline-sab")
    assert (variant.method, variant.balance, variant.patience) == ("baseline", "sab", 3)


def test_the_pac_bayes_term_by_hand():
    # KL is 0.1^2 / (2 * 0.01^2) = 50, and ln(2 * 100 / 0.05) is 8.294.
    assert pac_bayes_gap(0.1, 10_000) == pytest.approx((58.294 / 20_000) ** 0.5, rel=1e-4)
