from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn
from transformers import AlbertConfig, AlbertModel, AutoTokenizer

import toolkit
from toolkit.data.labels import Classes
from toolkit.methods import create_method, load_scorer
from toolkit.methods.baseline import Settings
from toolkit.methods.protocol import Examples, Setup
from toolkit.zoo import vectors
from toolkit.zoo.bilstm import WIDTH, BiLstm

UNSEEN = ["", "낯선 말 😀", "__label__1 \0 가\n나", "총 납부금액 " * 400]


@pytest.fixture
def settings(tiny_setfit):
    return {"setfit": tiny_setfit}


@pytest.mark.parametrize(
    "name", ["tfidf-logreg", "fasttext", "bilstm", "bilstm-fasttext", "bilstm-encoder", "setfit"]
)
def test_a_method_learns_repeats_itself_and_saves(name, terms, tiny_bert, settings, fp32):
    texts, classes = terms["text"].tolist(), Classes.of(terms["label"], False)
    setup = Setup(fp32, texts, baseline=str(tiny_bert), epochs=6, settings=settings.get(name, {}))
    rows, held_out = terms.drop(terms.index[::4]), terms[::4]
    method = create_method(name, setup)
    examples = Examples(rows["text"].tolist(), classes.numbered(rows["label"]))
    method.prepare()
    trained = method.fit(examples, seed=0)
    predicted = classes.predicted(trained.scores(held_out["text"].tolist()))
    assert np.mean(predicted == held_out["label"]) > 0.55  # where a guess gets a third
    scores = trained.scores(UNSEEN)
    np.testing.assert_array_equal(method.fit(examples, seed=0).scores(UNSEEN), scores)
    np.testing.assert_allclose(trained.scores(UNSEEN[1:2]), scores[1:2], atol=1e-4)
    trained.save(Path("모델"), classes)
    np.testing.assert_allclose(
        load_scorer(name, Path("모델"), fp32).scores(UNSEEN), scores, atol=1e-5
    )
    assert not [path for path in Path("모델").rglob("*") if path.suffix in (".pkl", ".pt")]


def test_the_bilstm_equals_torchs_packed_one():
    ours = BiLstm(torch.randn(50, 8), 2).eval()
    theirs = nn.LSTM(8, WIDTH, 2, batch_first=True, bidirectional=True)
    for suffix, layers in (("", ours.ahead), ("_reverse", ours.back)):
        for number, layer in enumerate(layers):
            for name, weight in layer.named_parameters():
                getattr(theirs, f"{name[:-1]}{number}{suffix}").data.copy_(weight)
    ids, lengths = torch.randint(50, (3, 7)), torch.tensor([7, 4, 1])
    packed = nn.utils.rnn.pack_padded_sequence(ours.norm(ours.table(ids)), lengths, True)
    expected, _ = nn.utils.rnn.pad_packed_sequence(theirs(packed)[0], True)
    torch.testing.assert_close(ours.read(ids, lengths) * (expected != 0), expected)


def test_a_users_vectors_are_used_and_the_scores_are_the_librarys(fp32):
    Path("mine.vec").write_text("4 2\n사과 1 0\n배 0.9 0.1\n버스 0 1\n기차 0.1 0.9\n", "utf-8")
    setup = Setup(fp32, vectors="mine.vec", settings={"longest_gram": 1})
    method = create_method("fasttext", setup)
    method.prepare()
    assert sorted(method.vectors.shared.get_words()) == ["기차", "배", "버스", "사과"]
    assert vectors.table_of(method.vectors.shared, ["버스", "없음"]).tolist() == [[0, 1], [0, 0]]
    trained = method.fit(Examples(["사과", "버스"] * 9, np.arange(18) % 2), seed=0)
    scores = trained.scores(["배", "기차"])
    assert scores.argmax(1).tolist() == [0, 1]
    _, theirs = trained.scorer.model.predict(["배", "기차"])
    np.testing.assert_allclose(torch.tensor(scores).softmax(1).amax(1), np.ravel(theirs), atol=1e-3)


def test_setfits_pairs_are_bounded(fp32, settings):
    method = create_method("setfit", Setup(fp32, settings=settings["setfit"]))
    assert [method.steps(rows, 2) for rows in (8, 1_000_000)] == [10, 80]


def test_albert_with_a_bare_word_list_is_a_baseline(sweep, tiny_bert, monkeypatch):
    # Its shared layers are unstable at the rate that suits the other small encoders.
    monkeypatch.setattr("toolkit.methods.baseline.SETTINGS", Settings(peak=2e-3))
    words = AutoTokenizer.from_pretrained(tiny_bert).get_vocab()
    shape = {"embedding_size": 16, "hidden_size": 32, "num_attention_heads": 2}
    config = AlbertConfig(vocab_size=len(words), num_hidden_layers=2, intermediate_size=32, **shape)
    torch.manual_seed(0)
    AlbertModel(config).save_pretrained("albert")
    Path("albert/vocab.txt").write_text("\n".join(sorted(words, key=words.get)), "utf-8")
    Path("albert/tokenizer_config.json").write_text('{"do_lower_case": false}')
    run = sweep(baseline="albert", methods="tfidf,baseline", sizes="5,20", epochs=40)
    # From random weights its test score is luck, but it fits its rows only if it can read them.
    assert run.results["train_macro_f1"].iloc[-1] > 0.9
    page = toolkit.write_report(run, format="md")[0].read_text("utf-8")
    assert "200 to 500" in page and "PAC-Bayes term" in page


def test_the_bilstm_on_fasttext_learns_texts_of_one_word(terms):
    options = {"methods": "bilstm-fasttext", "sizes": "all", "seeds": 1, "epochs": 8, "folds": 1}
    assert toolkit.run_recipe(data=terms, **options).results["macro_f1"].item() > 0.8
