import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from run_folders import table
from scipy import sparse
from scipy.special import expit
from sentencepiece import SentencePieceProcessor
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

import toolkit
from toolkit.analysis.scores import score
from toolkit.data.draws import Draws
from toolkit.data.labelled import load_labelled
from toolkit.data.labels import looks_multilabel
from toolkit.methods import create_method
from toolkit.methods.protocol import Examples, Setup


@pytest.fixture(scope="module")
def tagged(terms):
    """Each term alone, and joined with one of the next class."""
    other = terms.iloc[np.roll(np.arange(180), 60)].reset_index(drop=True)
    both = {
        "text": terms["text"] + " " + other["text"],
        "label": terms["label"] + ", " + other["label"],
    }
    return pd.concat([terms, pd.DataFrame(both)[::2]], ignore_index=True)


@pytest.mark.parametrize(
    ("labels", "multilabel"),
    [
        (["joy", "joy,love", "love"], True),
        (["a,b", "b,c", "c,a"], True),
        (["Food, drink", "Travel"], False),
        (["Food, drink", "food,Drink", "Travel"], False),
        (["1,000", "2,000", "500"], False),
        (["a", "b"], False),
    ],
)
def test_commas_part_labels_only_where_the_parts_recur(labels, multilabel):
    assert looks_multilabel(pd.Series(labels)) == multilabel


def test_order_spacing_and_case_make_no_new_label():
    rows = pd.DataFrame({"text": list("wxyz"), "label": ["a", "b", " B , a,", "a,b,a"]})
    read = {"text_column": None, "label_column": None}
    assert load_labelled(rows, **read).rows["label"].tolist() == ["a", "b", "a,b", "a,b"]
    listed = rows.assign(label=[["a"], ["b"], np.array(["b", "a"]), ("a", "b")])
    assert load_labelled(listed, **read).rows.equals(load_labelled(rows, **read).rows)
    assert load_labelled(rows, **read, labels="single").rows["label"].nunique() == 4


@pytest.mark.parametrize("average", ["macro", "micro"])
def test_f1_and_its_jackknife_equal_scikit_learns(average):
    rng = np.random.default_rng(0)
    members = (np.arange(1, 16)[:, None] >> np.arange(4) & 1).astype(float)
    truth, predicted, everything = *rng.integers(15, size=(2, 40)), np.arange(40)

    def theirs(rows):
        return f1_score(members[truth[rows]], members[predicted[rows]], average=average)

    ours = score(truth, predicted, f"{average}_f1", sparse.csr_array(members))
    assert ours.value == pytest.approx(theirs(everything))
    without = [theirs(everything != row) for row in everything]
    assert np.square(ours.influence).sum() == pytest.approx(39 * np.var(without))


def test_a_sweep_and_its_report(sweep, tagged):
    methods = "tfidf,fasttext,ulmfit,ulmfit-plus,baseline"
    run = sweep(data=tagged, methods=methods, sizes="all", balance="sab")
    report = json.loads(toolkit.write_report(run, format="json,xlsx,pdf")[0].read_bytes())
    reported = pd.DataFrame(report["scores"]).set_index(["method", "metric"])["value"]
    for row in run.results.itertuples():
        saved, marks = table(run, f"predictions/{row.method}-all-0"), MultiLabelBinarizer()
        truth = marks.fit_transform(saved["label"].str.split(","))
        given = marks.transform(saved["prediction"].str.split(","))
        assert given.sum(1).min() == 1 and row.micro_f1 > 0.7
        for average in ("macro", "micro"):
            expected = pytest.approx(f1_score(truth, given, average=average))
            assert (
                getattr(row, f"{average}_f1") == expected == reported[row.method, f"{average}_f1"]
            )
    assert sorted(entry["label"] for entry in report["classes"]) == ["금액", "날짜", "율"]


@pytest.mark.parametrize("size", [20, "all"])
def test_a_users_balance_turns_the_default_remedy_off_in_every_draw(tagged, size):
    draws = Draws(tagged, multilabel=True)
    assert draws.is_balanced(size) and not draws.is_balanced(size, "plain")


def test_train_predict_and_export(tagged):
    model = toolkit.train(
        tagged, "model", method="ulmfit", epochs=8, unlabeled="none", test=tagged[5::40]
    )
    answers = model.predict(["시작일시", "시작일시 할인비율"])
    assert answers["prediction"].tolist() == ["날짜", "날짜,율"]
    shares = model.probabilities("시작일시 할인비율")[0]
    product = (1 - shares[0]) * shares[1] * shares[2]
    assert answers["confidence"][1] == pytest.approx(product**model.record.confidence_power)
    session = onnxruntime.InferenceSession(
        toolkit.export("model", "onnx"), providers=["CPUExecutionProvider"]
    )
    pieces = SentencePieceProcessor("onnx/tokenizer.model")
    ids = np.array(pieces.encode(["시작일시 할인비율"], add_bos=True))
    _, theirs = session.run(None, {"input_ids": ids, "attention_mask": np.ones_like(ids)})
    np.testing.assert_allclose(theirs[0], shares, atol=0.05)


def test_the_baseline_starts_at_each_labels_share(tiny_bert, fp32):
    marks = (np.arange(20)[:, None] < [20, 10, 2]).astype(int)
    setup = Setup(fp32, baseline=str(tiny_bert), epochs=1)
    classifier = create_method("baseline", setup).fit(Examples(["일시"] * 20, marks), seed=0)
    assert expit(classifier.scores(["일시"]))[0] == pytest.approx([1, 0.5, 0.1], abs=0.02)


def test_confidence_matches_the_share_of_exact_matches():
    rng = np.random.default_rng(0)
    first = rng.integers(0, 12, 4000)
    second = np.where(rng.random(4000) < 0.15, rng.integers(0, 12, 4000), first)
    cues = np.where(rng.random(4000) < 0.45, first, rng.integers(0, 12, 4000))
    words = np.c_[cues, rng.integers(12, 900, (4000, 4))]
    texts = [" ".join(chr(0xAC00 + word) for word in row) for row in words]
    labels = [",".join(sorted({f"c{a}", f"c{b}"})) for a, b in zip(first, second, strict=True)]
    rows = pd.DataFrame({"text": texts, "label": labels})
    answers = toolkit.train(rows[:950], "model", method="tfidf").predict(rows[950:])
    accuracy = (answers["prediction"] == rows["label"][950:]).mean()
    assert answers["confidence"].mean() == pytest.approx(accuracy, abs=0.05)
