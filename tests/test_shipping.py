import io
import json
import os
import pickle
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from openpyxl import load_workbook
from scipy.special import softmax
from sentencepiece import SentencePieceProcessor
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from transformers import AutoModelForSequenceClassification, AutoTokenizer

import toolkit
from toolkit import InputError
from toolkit.data import table
from toolkit.data.labels import Classes
from toolkit.encoders.pretrained import PretrainedEncoder
from toolkit.methods import baseline, create_method, load_scorer
from toolkit.methods.calibration import calibration_error, fit_temperature
from toolkit.methods.protocol import Examples, Setup

TEXTS = ["등록일시", "처리 비율", "총 납부금액 " * 40, "😀"]


@pytest.fixture(scope="module")
def models(tmp_path_factory, terms, tiny_lm, tiny_bert):
    folder = tmp_path_factory.mktemp("models")
    weights = {"ulmfit": {"lm": tiny_lm}, "baseline": {"baseline": tiny_bert}, "tfidf": {}}
    rows = terms.rename(columns={"text": "용어"})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        patch.setattr(baseline, "SETTINGS", baseline.Settings(peak=1e-2))
        return {
            name: toolkit.train(rows, folder / name, method=name, epochs=12, **options)
            for name, options in weights.items()
        }


def in_fp32(model, fp32):
    return load_scorer(model.record.identity.method, model.folder, fp32)


@pytest.mark.parametrize("name", ["tfidf", "ulmfit-paper", "ulmfit", "ulmfit-plus", "baseline"])
def test_a_saved_classifier_gives_the_trained_ones_scores(name, terms, tiny_lm, tiny_bert, fp32):
    texts = terms["text"].tolist()
    method = create_method(name, Setup(fp32, texts, str(tiny_lm), str(tiny_bert), epochs=2))
    method.prepare()
    trained = method.fit(Examples(texts[::5], np.arange(36) % 2), seed=0)
    trained.save(Path("saved"), Classes(["a", "b"]))
    loaded = load_scorer(name, Path("saved"), fp32)
    np.testing.assert_allclose(loaded.scores(TEXTS), trained.scores(TEXTS), atol=1e-6)
    assert {path.suffix for path in Path("saved").iterdir()} <= {".json", ".safetensors", ".model"}


def test_train_uses_every_label_or_so_many_and_says_so(models, terms):
    model = models["ulmfit"]
    assert model.record.class_rows == [60, 60, 60]
    assert (model.predict(terms["text"])["prediction"] == terms["label"]).mean() > 0.8
    assert "180 labelled rows" in (model.folder / "README.md").read_text("utf-8")
    assert toolkit.train(terms, "few", method="tfidf", size=7).record.class_rows == [7, 7, 7]


def test_a_model_is_never_overwritten_and_damage_is_named(terms):
    folder = toolkit.train(terms, "model", method="tfidf").folder
    written = (folder / "classifier.json").stat().st_mtime_ns
    toolkit.train(terms, "model", method="tfidf")
    with pytest.raises(InputError, match="holds another model"):
        toolkit.train(terms[1:], "model", method="tfidf")
    assert (folder / "classifier.json").stat().st_mtime_ns == written
    (folder / "ngrams.json").write_text("[]")
    with pytest.raises(InputError, match=r"ngrams\.json is missing or damaged"):
        toolkit.Model(folder)


def test_temperature_scaling_recovers_a_known_temperature():
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(4000, 5))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(1)
    assert fit_temperature(3 * logits, labels) == pytest.approx(3, rel=0.06)
    assert calibration_error(softmax(logits, 1).max(1), logits.argmax(1) == labels) < 0.03
    assert calibration_error(softmax(3 * logits, 1).max(1), logits.argmax(1) == labels) > 0.15
    perfect = np.eye(2)[np.arange(18) % 2]
    assert softmax(perfect / fit_temperature(perfect, np.arange(18) % 2), 1).max() == pytest.approx(
        0.95, abs=1e-3
    )


def test_predict_keeps_order_and_columns_across_blocks(models, terms, command, monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_ROWS", 7)
    texts = [*terms["text"][::9], "", "NA", '두 "줄"\n글']
    rows = pd.DataFrame({"id": "007", "용어": texts, "prediction": "=1+1", "메모": "가, 나"})
    rows.to_csv("new.csv", index=False, encoding="cp949")
    model = models["ulmfit"]
    assert command(f"predict {model.folder} new.csv --out out.csv")[:2] == (0, "")
    out = pd.read_csv("out.csv", dtype=str, keep_default_na=False)
    assert list(out) == ["id", "용어", "input_prediction", "메모", "prediction", "confidence"]
    assert out.iloc[:, :4].to_numpy().tolist() == rows.replace("=1+1", "'=1+1").to_numpy().tolist()
    alone = [model.predict([text])["prediction"].item() if text else "" for text in texts]
    assert out["prediction"].tolist() == alone

    toolkit.predict(model, "new.csv", out="out.xlsx")
    first = list(load_workbook("out.xlsx").active.iter_rows())[1]
    assert [cell.data_type for cell in first] == [*"sssss", "n"]
    frame = toolkit.predict(model, rows[:5].set_axis(list("vwxyz")))
    assert frame["prediction"].to_dict() == dict(zip("vwxyz", alone, strict=False))


def test_predict_takes_standard_input_or_one_text(models, command, monkeypatch):
    folder = models["tfidf"].folder
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BytesIO("등록일시\n\n비율, 가\n".encode()))
    )
    out = pd.read_csv(io.StringIO(command(f"predict {folder}")[1]), keep_default_na=False)
    assert out["text"].tolist() == ["등록일시", "", "비율, 가"]
    assert out["prediction"].tolist() == ["날짜", "", "율"]
    assert command(f"predict {folder} --text 등록일시")[1].split()[1].startswith("등록일시,날짜,")


def test_a_failed_prediction_leaves_the_old_file(models):
    toolkit.predict(models["tfidf"], text="old", out="out.csv")
    old = Path("out.csv").read_bytes()
    Path("bad.jsonl").write_text('{"text": "가"}\n{"text": [1]}\n', "utf-8")
    with pytest.raises(InputError, match="holds a list"):
        toolkit.predict(models["tfidf"], "bad.jsonl", out="out.csv")
    assert Path("out.csv").read_bytes() == old


@pytest.mark.parametrize("name", ["ulmfit", "baseline"])
def test_one_model_serves_several_threads(name, models, terms):
    model, parts = models[name], [terms["text"][start::8] for start in range(8)]
    with ThreadPoolExecutor(4) as threads:
        together = list(threads.map(model.probabilities, parts))
    np.testing.assert_array_equal(
        np.vstack(together), np.vstack([*map(model.probabilities, parts)])
    )


def test_a_trained_baseline_opens_in_plain_transformers(models, fp32):
    folder = models["baseline"].folder
    network = AutoModelForSequenceClassification.from_pretrained(folder)
    inputs = AutoTokenizer.from_pretrained(folder)(TEXTS, padding=True, return_tensors="pt")
    ours = in_fp32(models["baseline"], fp32).scores(TEXTS)
    np.testing.assert_allclose(network(**inputs).logits.detach(), ours, atol=1e-4)
    assert list(network.config.id2label.values()) == models["baseline"].classes


@pytest.mark.parametrize("files", [["spiece.model"], ["tokenizer_78b3253a26.model", "vocab.txt"]])
def test_a_saved_kobert_gets_the_right_ids_from_auto_tokenizer(kobert_layout, shared, files):
    encoder = PretrainedEncoder(str(kobert_layout(*files)))
    encoder.save(encoder.classifier(2), Path("saved"), Classes(["a", "b"]))
    texts = ["한국어 모델을 공유합니다.", "  두  칸\t😀 ＡＢＣ "]  # noqa: RUF001
    texts += pd.read_csv(shared / "nsmc" / "train.csv", nrows=300)["text"].tolist()
    theirs = AutoTokenizer.from_pretrained("saved")(texts)["input_ids"]
    ours = PretrainedEncoder("saved").tokenizer.encode(texts)
    assert theirs[0] == [2, 4958, 6855, 2046, 7088, 1050, 7843, 54, 3]
    assert ours.ids.tolist() == encoder.tokenizer.encode(texts).ids.tolist()
    pairs = list(zip(theirs, map(list, np.split(ours.ids, ours.starts[1:])), strict=True))
    # The two libraries break the tie between "." + "..." and "..." + "." differently.
    assert all(sorted(one) == sorted(other) for one, other in pairs)
    assert np.mean([one == other for one, other in pairs]) > 0.97


@pytest.mark.parametrize("name", ["ulmfit", "baseline"])
def test_onnx_gives_the_same_scores_at_other_shapes(name, models, fp32, command):
    assert command(f"export {models[name].folder} --format onnx --out onnx")[0] == 0
    session = onnxruntime.InferenceSession("onnx/model.onnx", providers=["CPUExecutionProvider"])
    record = json.loads(Path("onnx/export.json").read_text("utf-8"))
    for texts in (TEXTS, TEXTS[:1]):
        if name == "ulmfit":
            ids = SentencePieceProcessor("onnx/tokenizer.model").encode(texts, add_bos=True)
        else:
            ids = AutoTokenizer.from_pretrained("onnx")(texts)["input_ids"]
        ids, mask = (
            torch.nn.utils.rnn.pad_sequence(rows, True, padding).numpy()
            for rows, padding in [
                ([torch.tensor(row) for row in ids], record["pad_id"]),
                ([torch.ones(len(row), dtype=int) for row in ids], 0),
            ]
        )
        logits, shares = session.run(None, {"input_ids": ids, "attention_mask": mask})
        np.testing.assert_allclose(logits, in_fp32(models[name], fp32).scores(texts), atol=1e-3)
        np.testing.assert_allclose(shares, models[name].probabilities(texts), atol=0.05)
    with pytest.raises(InputError, match="as an ONNX graph"):
        toolkit.export(models["tfidf"].folder, "other", format="onnx")
    assert toolkit.export(models["tfidf"].folder, "other").suffix == ".whl"


def test_a_model_loads_from_a_copy_with_nothing_else(terms, tiny_bert, hub):
    encoder = shutil.copytree(tiny_bert, "encoder")
    options = {"method": "baseline", "baseline": encoder, "epochs": 1, "test": terms[::9]}
    expected = toolkit.train(terms, "model", **options).probabilities(TEXTS)
    copy = shutil.copytree("model", "내 모델")
    for folder in ("model", encoder):
        shutil.rmtree(folder)
    np.testing.assert_array_equal(toolkit.Model(copy).probabilities(TEXTS), expected)


def test_the_estimator_works_in_scikit_learn(terms, tiny_lm):
    estimator = toolkit.UlmfitClassifier("ulmfit-plus", lm=tiny_lm, epochs=3)
    assert cross_val_score(estimator, terms["text"], terms["label"], cv=2).min() > 0.7
    numbers = terms["label"].factorize()[0] * 5
    fitted = clone(estimator).fit(terms[["text"]], numbers)
    assert set(fitted.predict(terms["text"])) == {0, 5, 10}
    with pytest.raises(InputError, match="labels in y are missing"):
        estimator.fit(["가", "나", "다"], pd.Series(["x", None, "y"]))
    again = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(again.predict_proba(TEXTS), fitted.predict_proba(TEXTS))


def test_a_decoder_is_refused_by_export_and_leaves_nothing(decoder, terms):
    toolkit.train(terms, "model", method="ulmfit", lm=decoder, test=terms[::9], epochs=1)
    with pytest.raises(InputError, match="as an ONNX graph"):
        toolkit.export("model", "onnx")
    assert not Path("onnx").exists()


def test_onnxruntime_is_loaded_with_its_telemetry_off():
    script = """
import os, sys
class Watch:
    def find_spec(name, *_):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
            os._exit(0)
sys.meta_path.insert(0, Watch)
import toolkit.runtime.network
"""
    unset = {name: value for name, value in os.environ.items() if not name.startswith("ORT_")}
    assert subprocess.check_output([sys.executable, "-c", script], env=unset).strip() == b"1"
