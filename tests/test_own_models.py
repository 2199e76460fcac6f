"""Sentence encoders, scikit-learn estimators, and predictions that were made elsewhere."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file, save_file
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import toolkit
from toolkit import InputError
from toolkit.encoders.sentences import SentenceEncoder
from toolkit.methods import create_method, embeddings
from toolkit.methods.description import described
from toolkit.methods.protocol import Setup
from toolkit.report.comparing import _new_names
from toolkit.sweep.recipe import load_recipe

SMALL = {"sizes": "5,10", "seeds": 2, "folds": 1}


def bayes(alpha=0.1):
    return make_pipeline(TfidfVectorizer(analyzer="char"), MultinomialNB(alpha=alpha))


@pytest.fixture
def run(terms):
    return toolkit.run_recipe(data=terms, methods="tfidf", out="run", **SMALL)


@pytest.mark.parametrize("pooling", ["mean", "cls", "max"])
def test_vectors_are_those_of_sentence_transformers(pooling, tiny_bert, terms, fp32):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer

    theirs = SentenceTransformer(
        modules=[Transformer(str(tiny_bert)), Pooling(32, pooling)],
        prompts={"query": "내용 "},
        default_prompt_name="query",
        device="cpu",
    )
    theirs.save("encoder", create_model_card=False)
    texts = [*terms["text"][::20], "총 납부금액 " * 300]
    ours = create_method("embeddings", Setup(fp32, encoder="encoder")).vectors(texts)
    np.testing.assert_allclose(ours, theirs.encode(texts, normalize_embeddings=True), atol=1e-5)


def test_a_hub_encoder_comes_with_its_dense_layer(hub, tiny_bert, fp32):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Dense, Pooling, Transformer

    modules = [Transformer(str(tiny_bert)), Pooling(32, "mean"), Dense(32, 8)]
    (theirs := SentenceTransformer(modules=modules, device="cpu")).save(
        "encoder", create_model_card=False
    )
    hub["some/dense"], texts = Path("encoder").absolute(), ["등록일시", "총 납부금액"]
    ours = create_method("embeddings", Setup(fp32, encoder="some/dense")).vectors(texts)
    np.testing.assert_allclose(ours, theirs.encode(texts, normalize_embeddings=True), atol=1e-5)


def test_a_sweep_encodes_each_text_once(terms, tiny_setfit, monkeypatch, brief_training):
    seen, vectors = [], SentenceEncoder.vectors
    monkeypatch.setattr(embeddings, "_VECTORS", {})
    monkeypatch.setattr(
        SentenceEncoder, "vectors", lambda *given: seen.extend(given[1]) or vectors(*given)
    )
    options = SMALL | {"folds": 2, "encoder": tiny_setfit["encoder"]}
    run = toolkit.run_recipe(data=terms, methods="embeddings", **options)
    assert len(run.results) == 4 and len(seen) == len(set(seen)) > 100


def test_an_estimator_gets_the_same_draws_and_predicts_as_it_does_alone(terms):
    run = toolkit.run_recipe(data=terms, methods={"mine": bayes()}, out="run", **SMALL)
    draw, found = (pd.read_csv(f"run/{n}.csv") for n in ("draws/10-1", "predictions/mine-10-1"))
    alone = bayes().fit(draw["text"], draw["label"]).predict(found["text"])
    assert found["prediction"].tolist() == alone.tolist()
    assert not any(path.read_bytes()[:1] == b"\x80" for path in run.folder.rglob("*.*"))

    wider = SMALL | {"seeds": 3, "jobs": 2}
    toolkit.run_recipe(data=terms, methods=["tfidf", {"mine": bayes()}], out="run", **wider)
    assert run.results.groupby("method").size().to_dict() == {"mine": 6, "tfidf": 6}
    with pytest.raises(InputError, match="alpha"):
        toolkit.run_recipe(data=terms, methods={"mine": bayes(1.0)}, out="run", **SMALL)


def test_a_recipe_names_an_estimator_and_its_report_never_imports_it(terms):
    Path("our_models.py").write_text("from test_own_models import bayes\n")
    Path("own.toml").write_text(
        'methods = ["tfidf"]\n[variants.mine]\nestimator = "our_models:bayes"'
    )
    run = toolkit.run_recipe("own.toml", data=terms, out="run", **SMALL)
    assert set(run.results["method"]) == {"tfidf", "mine"}
    Path("our_models.py").write_text("raise SystemExit(9)")
    subprocess.run([sys.executable, "-m", "toolkit", "report", "run"], check=True)


def test_what_is_no_estimator_is_refused(terms):
    with pytest.raises(InputError, match="not a scikit-learn classifier"):
        toolkit.run_recipe(data=terms, methods={"mine": object()}, **SMALL)


def test_outside_predictions_are_matched_by_text_and_faults_are_named(run, command):
    test = pd.read_csv("run/split/test.csv")
    given = test.assign(prediction=test["label"])
    given.loc[:1, "prediction"] = "모름"
    given[:-3].sample(frac=1, random_state=0).drop(columns="label").to_csv("llm.csv", index=False)
    code, out, _ = command("compare run --add LLM=llm.csv")
    assert code == 0
    assert "no prediction, counted as errors: 3," in out and "모름" in out and "errors: 2," in out
    given.loc[len(test) - 3 :, "prediction"] = ""
    score = f1_score(
        test["label"], given["prediction"], labels=test["label"].unique(), average="macro"
    )
    assert f"{100 * score:.1f}%" in out and "LLM" in run.report.read_text("utf-8")
    with pytest.raises(InputError, match="none of the test texts"):
        toolkit.compare(run, add={"x": pd.DataFrame({"text": ["?"], "prediction": ["율"]})})


def test_runs_are_paired_on_the_test_rows_that_they_share(run, terms):
    more = toolkit.run_recipe(data=terms, methods="tfidf", out="more", **SMALL | {"sizes": "30"})
    found = toolkit.compare([run, more])
    means = [one.results.groupby("n_train")["macro_f1"].mean().iloc[-1] for one in (run, more)]
    assert found.scores["value"].tolist() == pytest.approx(means, abs=1e-4)
    assert found.scores["difference"].iloc[1] == pytest.approx(means[1] - means[0], abs=1e-4)
    assert "too few" not in found.text

    shared = pd.read_csv("run/split/test.csv")[:4]
    test = pd.concat([shared, pd.read_csv("run/split/pool.csv")[::4]])
    other = toolkit.run_recipe(data=terms, test=test, methods="tfidf", out="other", **SMALL)
    found = toolkit.compare([run, other])
    assert found.shared_rows == 4 and "too few" in found.text


def test_a_difference_agrees_with_the_scores_beside_it(run, terms):
    more = toolkit.run_recipe(data=terms, methods="tfidf", out="more", **SMALL | {"seeds": 4})
    scores = toolkit.compare([run, more]).scores
    assert scores["value"].diff().iloc[1] == pytest.approx(scores["difference"].iloc[1], abs=1e-9)


def test_the_output_of_predict_is_matched_though_it_guards_against_formulas(terms):
    rows = terms.assign(text="=" + terms["text"])
    run = toolkit.run_recipe(data=rows, methods="tfidf", out="run", **SMALL)
    toolkit.predict(toolkit.train(from_run=run, out="model"), "run/split/test.csv", out="own.csv")
    assert "no prediction" not in toolkit.compare(run, add={"own": "own.csv"}).text


def test_the_main_recipe_goes_on_without_its_encoder_unless_one_is_named(sweep):
    run = sweep(recipe="ulmfit", sizes="10")
    assert set(run.results["method"]) == {"tfidf", "ulmfit", "ulmfit-plus", "baseline"}
    assert "`embeddings` is missing" in run.read().warnings()[0]
    with pytest.raises(InputError, match="Check --encoder"):
        sweep(recipe="ulmfit", encoder="absent/model")


def test_naming_an_encoder_adds_its_method_to_a_recipe_that_lists_none():
    Path("own.toml").write_text("seeds = 1")
    assert "embeddings" in load_recipe("own.toml", encoder="some/model").methods


def test_renamed_classes_are_no_gain_between_runs(run, terms):
    renamed = terms.assign(label="class " + terms["label"])
    options = run.record.recipe.model_dump(include={"sizes", "seeds", "folds"})
    other = toolkit.run_recipe(data=renamed, methods="tfidf", out="renamed", **options)
    found = toolkit.compare([run, other])
    assert found.scores["difference"].iloc[-1] == pytest.approx(0) and "renamed or" in found.text


def test_outside_predictions_without_their_column_name_no_option_that_compare_lacks(run, command):
    Path("theirs.csv").write_text("text,answer\n금액,a\n")
    code, _, error = command(f"compare {run.folder} --add x=theirs.csv")
    assert code == 2 and "needs the columns `text` and `prediction`" in error


def test_a_deleted_label_is_not_taken_for_a_renamed_one():
    old, new = pd.Series(["b,u", "b,u", "b,x", "x"]), pd.Series(["b", "b", "b,y", "y"])
    assert _new_names(old, new, pd.Index(["b", "y"]), multilabel=True) == {"x": "y"}


OWN_CODE = """
from functools import lru_cache
from sklearn.base import BaseEstimator
from sklearn.feature_extraction.text import TfidfVectorizer
WIDTH, SKIPPED, CALLS, SEEN = 2, ["은"], 0, []

def count():
    global CALLS
    CALLS += 1

@lru_cache
def folded(text, longest=99):
    return text[:longest].lower()

def grams(text):
    out = [str(CALLS)[:0]]
    out.extend(folded(text[n : n + WIDTH]) for n in range(len(text)) if text[n] not in SKIPPED)
    return out

class Mine(BaseEstimator):
    LEAST = 1

    def fit(self, texts, labels):
        count()
        SEEN.extend(texts)
        return TfidfVectorizer(analyzer=grams, min_df=self.LEAST).fit(texts)
"""


@pytest.mark.parametrize(
    "edit",
    [
        ("= 2,", "= 3,"),
        ("은", "는"),
        (".lower()", ".upper()"),
        ("99", "9"),
        ("LEAST = 1", "LEAST = 2"),
        ("min_df", "max_df"),
    ],
)
def test_an_edit_of_an_estimators_code_is_noticed_and_its_use_is_not(edit):
    def defined(code):
        exec(code, names := {"__name__": "__main__"})
        return names["Mine"]()

    before = described(mine := defined(OWN_CODE))
    mine.fit(["가나다"], [0])
    assert before == described(mine) != described(defined(OWN_CODE.replace(*edit)))


def test_the_report_says_that_an_estimator_gets_no_correction_for_uneven_classes(terms):
    options = SMALL | {"methods": {"mine": bayes()}, "seeds": 1}
    even = toolkit.run_recipe(data=terms, out="even", **options)
    uneven = toolkit.run_recipe(data=terms[40:], out="uneven", **options | {"sizes": "all"})
    assert "class_weight" in uneven.report.read_text("utf-8")
    assert "class_weight" not in even.report.read_text("utf-8")


def test_an_encoder_whose_weights_are_missing_is_refused(tiny_bert):
    weights = Path(shutil.copytree(tiny_bert, "wrapped"), "model.safetensors")
    save_file({f"module.{name}": one for name, one in load_file(weights).items()}, weights)
    with pytest.raises(InputError, match="its weights do not hold"):
        SentenceEncoder("wrapped")
