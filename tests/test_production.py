"""From the report to a package: the first screen, `train --from`, the wheel and automation."""

import json
import logging
import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from packaging.version import Version
from scipy.stats import binomtest

import toolkit
from toolkit import InputError
from toolkit.analysis.automation import automation
from toolkit.data.demo import load_demo
from toolkit.methods import load_scorer
from toolkit.runtime.decisions import probabilities_of

STORED = Path(__file__).with_name("stored")
TEXTS = [
    "등록일시",
    "처리 비율",
    "총 납부금액 " * 400,
    "😀",
    "",
    "\u1100\u1173\u11b7\u110b\u1162\u11a8",
]
SERVE = """
import importlib.util, json, socket, sys
from concurrent.futures import ThreadPoolExecutor
socket.socket = None
import my_model
texts = json.load(sys.stdin)
with ThreadPoolExecutor(4) as threads:
    answers = list(threads.map(my_model.predict, [texts] * 8))
print(json.dumps([answers, [n for n in ("torch", "toolkit") if importlib.util.find_spec(n)]]))
"""


@pytest.fixture(scope="module")
def rows():
    return load_demo().rows.groupby("label").head(110)


def test_the_wheel_installs_small_and_predicts_as_the_toolkit_does(terms, tiny_lm, command):
    model = toolkit.train(terms, "model", lm=tiny_lm, epochs=3, test=terms[::9])
    assert model.record.identity.method == "ulmfit-plus"
    code, out, _ = command("export model --format wheel --name my_model --out dist")
    assert code == 0
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "empty"], check=True)
    install = [sys.executable, "-m", "pip", "--python", "empty/bin/python", "install", "-q"]
    subprocess.run([*install, out.strip()], check=True)
    assert sum(path.lstat().st_size for path in Path("empty").rglob("*")) < 250e6
    assert "labelled rows" in next(Path("empty").rglob("my_model/README.md")).read_text("utf-8")

    serve = ["empty/bin/python", "-I", "-c", SERVE]
    answers, present = json.loads(subprocess.check_output(serve, input=json.dumps(TEXTS).encode()))
    expected = model.pairs(TEXTS)
    assert present == [] and expected[4][0] is None and expected[5] == model.pairs(["금액"])[0]
    for answer in answers:
        assert [label for label, _ in answer] == [label for label, _ in expected]
        np.testing.assert_allclose([a[1] for a in answer], [e[1] for e in expected], atol=1e-5)


@pytest.mark.parametrize("name", ["tfidf", "ulmfit", "ulmfit-plus", "baseline", "embeddings"])
def test_the_runtime_agrees_with_torch_and_never_loads_it(name, terms, tiny_lm, tiny_setfit, fp32):
    weights = {"baseline": STORED / "classifier-2-baseline"} if name == "baseline" else {}
    weights |= {"lm": tiny_lm, "encoder": tiny_setfit["encoder"], "epochs": 1}
    model = toolkit.train(terms, "model", method=name, test=terms[::9], **weights)
    scores = load_scorer(name, model.folder, fp32).scores(TEXTS[:4]) / model.record.temperature
    np.testing.assert_allclose(
        model.probabilities(TEXTS[:4]), probabilities_of(scores, False), atol=1e-3
    )
    script = "import sys, toolkit; toolkit.predict('model', text='a'); print(sorted(sys.modules))"
    assert "'torch'" not in subprocess.check_output([sys.executable, "-c", script], text=True)


@pytest.mark.parametrize("name", ["json", "My Model", "numpy", "class", "../up"])
def test_a_name_that_cannot_be_imported_is_refused(name):
    with pytest.raises(InputError, match="--name cannot be"):
        toolkit.export(STORED / "classifier-2-tfidf", "dist", format="wheel", name=name)
    assert not Path("dist").exists()


def test_train_from_a_run_ships_what_was_measured(sweep, terms, caplog, monkeypatch):
    terms.rename(columns={"text": "용어", "label": "갈래"}).to_csv("rows.csv", index=False)
    columns = {"text_column": "용어", "label_column": "갈래"}
    run = sweep(data="rows.csv", methods="ulmfit", sizes="10", l1=1e-6, **columns)
    Path("rows.csv").unlink()
    cached = sorted(Path("cache").glob("toolkit/*/*"))
    with caplog.at_level(logging.INFO, "toolkit"):
        model = toolkit.train(from_run=run, out="model")
    assert model.record.identity == run.record.methods["ulmfit"].identity
    assert cached and sorted(Path("cache").glob("toolkit/*/*")) == cached
    assert model.record.class_rows == [60, 60, 60] and model.record.text_column == ["용어"]
    with pytest.raises(InputError, match="takes --epochs from the run"):
        toolkit.train(from_run=run, out="other", epochs=2)
    with pytest.raises(InputError, match="takes --recipe from the run"):
        toolkit.train(from_run=run, out="other", recipe="ablation")
    with pytest.raises(InputError, match="Choose from ulmfit"):
        toolkit.train(from_run=run, out="other", method="tfidf")


def test_the_first_screen_counts_the_users_labels_in_whole_numbers(rows):
    options = {"methods": "tfidf,tfidf-logreg", "sizes": "10,20,40,all", "seeds": 3, "folds": 1}
    run = toolkit.run_recipe(data=rows, out="run", target=0.99, **options)
    assert f"{len(rows):,}" in run.answer
    assert not re.search(r"\d\.\d+ (labels|rows)", run.answer)
    korean = "\n".join(run.read(lang="ko").answer())
    assert re.search(r"\d%\(95% 신뢰구간 [\d.]+~[\d.]+%\)입니다", korean)
    for lang in ("en", "ko"):
        [path] = toolkit.write_report(run, format="summary", lang=lang)
        assert path.name == "summary.pdf"
        assert len(re.findall(rb"/Type\s*/Page\b", path.read_bytes())) == 1


def test_of_two_methods_that_cannot_be_told_apart_the_cheaper_is_recommended(terms):
    Path("twins.toml").write_text('[variants.twin]\nmethod = "tfidf-logreg"\n')
    run = toolkit.run_recipe("twins.toml", data=terms, methods="twin,tfidf", sizes="10,20", folds=1)
    assert run.read().findings.recommendation.method == "tfidf"


def test_a_threshold_keeps_its_promise_on_new_rows():
    rng, kept, made = np.random.default_rng(0), 0, 0
    for _ in range(200):
        confidence = rng.uniform(0.5, 1, 600)
        for level in automation(confidence, rng.random(600) < confidence, np.arange(600)):
            if level.threshold:
                made += 1
                kept += (level.threshold + 1) / 2 >= level.precision  # the true precision
    assert made > 200 and kept / made > 0.9


def test_the_share_has_the_exact_interval_and_few_rows_promise_nothing():
    confidence, right = np.linspace(1, 0.5, 200), np.arange(200) < 100
    level = automation(confidence, right, np.arange(200))[0]
    interval = binomtest(round(level.share * 200), 200).proportion_ci()
    assert (level.low, level.high) == pytest.approx(interval) and 0.5 <= level.share < 0.55
    assert not any(
        level.threshold for level in automation(confidence[:20], right[:20], np.arange(20))
    )


@pytest.mark.parametrize("wrong", [0, 100])
def test_copies_of_test_rows_promise_no_more_than_the_rows_themselves(wrong):
    confidence, right = np.linspace(1, 0.5, 200), np.arange(200) < 200 - wrong
    rows = np.arange(200).repeat(5)
    once, copied = (
        automation(confidence, right, np.arange(200)),
        automation(confidence[rows], right[rows], rows),
    )
    assert [bool(level.threshold) for level in copied] == [True, True, False]
    for one, other in zip(once, copied, strict=True):
        assert (other.threshold, other.low, other.high) == pytest.approx(
            (one.threshold, one.low, one.high)
        )


def test_the_model_card_is_written_in_the_language_asked_for(terms):
    toolkit.train(terms, "model", method="tfidf")
    model = toolkit.train(terms, "model", method="tfidf", lang="ko")
    assert "95% 신뢰구간" in (model.folder / "README.md").read_text("utf-8")


def test_with_folds_the_first_screen_counts_every_label_once(terms):
    run = toolkit.run_recipe(data=terms[:173], methods="tfidf", sizes="5,10")
    assert "You have 173 labels" in run.answer


def test_train_from_a_run_learns_from_the_rows_that_its_split_left_out(terms):
    rows = pd.concat([terms, terms]).sample(frac=1, random_state=0).assign(day=range(360))
    run = toolkit.run_recipe(data=rows, methods="tfidf", sizes="5", seeds=1, time_column="day")
    assert sum(run.record.rows.values()) < 360 and "You have 360 labels" in run.answer
    assert toolkit.train(from_run=run, out="model").record.n_train == 360


def test_a_later_model_gets_a_higher_version(terms):
    versions = []
    for day, name in enumerate("abcd"):
        toolkit.train(terms.assign(label=terms["label"] + name), name, method="tfidf")
        os.utime(f"{name}/classifier.json", (86_400 * day,) * 2)
        versions.append(Version(toolkit.export(name, "dist", name="same").name.split("-")[1]))
    assert versions == sorted(set(versions))


def test_the_card_names_untested_classes_and_no_rows_that_only_trials_left_out(terms):
    lone = pd.DataFrame({"text": ["바람 소리"], "label": "기타"})
    rows = pd.concat([terms, terms[:40], lone], ignore_index=True)
    model = toolkit.train(rows.assign(g=rows.index), "model", method="tfidf", group_column="g")
    card = Path("model/README.md").read_text()
    assert model.record.n_train == len(rows) and "left out" not in card
    assert "Classes with no test row: 기타" in card


def test_a_first_row_that_was_taken_for_the_header_is_not_in_the_wheel(terms):
    terms.set_axis(["010-1234-5678 환불해 주세요", "환불"], axis=1).to_csv("a.csv", index=False)
    toolkit.train("a.csv", "model", method="tfidf")
    with zipfile.ZipFile(toolkit.export("model", "dist")) as wheel:
        assert not any(b"010-1234" in wheel.read(name) for name in wheel.namelist())


def test_an_error_cell_gets_no_prediction_and_a_file_is_no_text():
    model = toolkit.Model(STORED / "classifier-3-tfidf")
    assert model.predict(["#N/A", "등록일시"])["prediction"].isna().tolist() == [True, False]
    with pytest.raises(InputError, match=r"toolkit\.predict"):
        model.predict(Path("texts.csv"))


def test_a_position_in_the_training_file_chooses_no_column_of_another(terms):
    terms[["label", "text"]].to_csv("bare.tsv", sep="\t", header=False, index=False)
    model = toolkit.train("bare.tsv", "model", method="tfidf")
    expected = model.predict(terms["text"].tolist())["prediction"].tolist()
    terms[["text"]].assign(date="2024-01-01").to_csv("dated.csv", index=False)
    for source in ("dated.csv", "bare.tsv"):
        assert toolkit.predict(model, source)["prediction"].tolist() == expected
    Path("lines.txt").write_text("계약 금액, 합계\n등록 일자\n사용 여부\n")
    assert toolkit.predict(model, "lines.txt")["text"][0] == "계약 금액, 합계"


def test_a_model_of_two_text_columns_refuses_one_and_its_card_names_both(terms):
    rows = terms[["label"]].assign(title=terms["text"], body=terms["text"] + " 설명")
    model = toolkit.train(rows, "model", method="tfidf", text_column=["title", "body"])
    with pytest.raises(InputError, match="no column 'body'"):
        model.predict(rows[["title"]])
    assert "the columns title" in Path("model/README.md").read_text("utf-8")
    assert toolkit.export(model, "dist", format="wheel").suffix == ".whl"


def test_a_model_from_a_run_has_not_learnt_the_groups_of_the_test_file(terms):
    rows = terms[["text", "label"]].assign(user=np.arange(len(terms)) % 60)
    test = rows[:12].assign(text=rows["text"] + " 추가")
    options = {"data": rows, "test": test, "group_column": "user"}
    run = toolkit.run_recipe(methods="tfidf", sizes="5", seeds=1, **options)
    assert toolkit.train(out="model", from_run=run).record.n_train == 0.8 * len(rows)
