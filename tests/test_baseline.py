import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import (
    AutoConfig,
    AutoModelForSequenceClassification,
    AutoTokenizer,
    BertForSequenceClassification,
    ModernBertConfig,
    ModernBertForMaskedLM,
)

from toolkit import InputError
from toolkit.encoders.pretrained import PretrainedEncoder
from toolkit.encoders.shortcuts import QuickDropout, read_cls_alone
from toolkit.methods import baseline, create_method
from toolkit.methods.baseline import KOBERT, SETTINGS, STAND_IN
from toolkit.methods.protocol import Examples, Setup
from toolkit.training.batching import class_scores
from toolkit.ulmfit.choice import MULTILINGUAL


@pytest.mark.parametrize("files", [["spiece.model"], ["tokenizer_78b3253a26.model", "vocab.txt"]])
def test_kobert_gives_the_published_ids(kobert_layout, files):
    encoder = PretrainedEncoder(str(kobert_layout(*files)))
    published = [2, 4958, 6855, 2046, 7088, 1050, 7843, 54, 3]
    assert encoder.tokenizer.encode(["한국어 모델을 공유합니다."]).ids.tolist() == published
    long = encoder.tokenizer.encode(["한국어 " * 900]).ids
    assert (len(long), long[0], long[-1]) == (512, 2, 3)


def test_a_literal_pad_in_a_text_is_attended_to(kobert_layout, fp32):
    encoder = PretrainedEncoder(str(kobert_layout("spiece.model")))
    tokens, model = (
        encoder.tokenizer.encode(["한국어 [PAD] 모델 " * 9]),
        encoder.classifier(3).eval(),
    )
    assert 1 in tokens.ids
    unmasked = model.network(input_ids=torch.from_numpy(tokens.ids)[None]).logits.detach()
    scores = class_scores(model, tokens, pad_id=1, runtime=fp32)
    np.testing.assert_allclose(scores, unmasked, atol=1e-6)


def test_scores_equal_plain_transformers(tiny_bert, terms, fp32):
    encoder, texts = PretrainedEncoder(str(tiny_bert)), [*terms["text"], "실험 " * 600]
    model = encoder.classifier(3).eval()
    tokenizer = AutoTokenizer.from_pretrained(tiny_bert)
    inputs = tokenizer(texts, padding=True, truncation=True, max_length=512, return_tensors="pt")
    ours = class_scores(model, encoder.tokenizer.encode(texts), pad_id=0, runtime=fp32, longest=512)
    plain = BertForSequenceClassification(model.network.config).eval()
    plain.load_state_dict(model.network.state_dict())
    np.testing.assert_allclose(ours, plain(**inputs).logits.detach(), atol=1e-6)


@pytest.mark.parametrize("kind", ["bert", "roberta", "xlm-roberta"])
def test_the_last_feed_forward_reads_cls_alone_and_changes_no_score(kind):
    shape = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = AutoConfig.for_model(kind, vocab_size=50, num_hidden_layers=2, **shape)
    network = AutoModelForSequenceClassification.from_config(config).eval()
    ids = torch.arange(5, 19).view(2, 7)
    plain = network(ids).logits
    read_cls_alone(network)
    assert network.base_model(ids).last_hidden_state.shape == (2, 1, 16)
    torch.testing.assert_close(network(ids).logits, plain)


def test_quick_dropout_drops_at_its_rate_in_every_position():
    torch.manual_seed(0)
    dropout, ones = QuickDropout(0.1), torch.ones(50_001, 7)
    dropped = dropout(ones)
    assert dropped.unique().tolist() == pytest.approx([0, 1 / 0.9])
    by_place_in_the_word = (dropped.flatten()[:350_000].view(-1, 4) == 0).float().mean(0)
    assert by_place_in_the_word.tolist() == pytest.approx([0.1] * 4, abs=0.005)
    assert dropout.eval()(ones).equal(ones)


@pytest.mark.parametrize("padding", ["", " 정보" * 70])
def test_fine_tuning_learns_short_and_long_texts(tiny_bert, fp32, monkeypatch, padding):
    monkeypatch.setattr(baseline, "SETTINGS", baseline.Settings(peak=1e-2, least_steps=60))
    method = create_method("baseline", Setup(fp32, baseline=str(tiny_bert)))
    examples = Examples([text + padding for text in ["일시", "금액"] * 4], np.arange(8) % 2)
    scores = method.fit(examples, seed=0).scores(examples.texts)
    assert scores.argmax(1).tolist() == examples.labels.tolist()


def test_the_step_floor_and_equal_epochs():
    assert SETTINGS.steps(350, 7, None) == 150
    assert SETTINGS.steps(1200, 24, None) >= 400
    assert SETTINGS.steps(7594, 2, None) == 714
    assert SETTINGS.steps(7594, 2, epochs=10) == 2380


def test_a_checkpoints_own_head_is_not_reused(tmp_path, tiny_bert):
    folder = shutil.copytree(tiny_bert, tmp_path / "with-head")
    trained = BertForSequenceClassification.from_pretrained(tiny_bert, num_labels=3)
    trained.save_pretrained(folder)
    network = PretrainedEncoder(str(folder)).classifier(3).network
    assert network.bert.pooler.dense.weight.equal(trained.bert.pooler.dense.weight)
    assert not network.classifier.weight.equal(trained.classifier.weight)


def test_a_folder_that_lacks_weights_or_a_tokenizer_is_refused(tmp_path, tiny_bert):
    folder = shutil.copytree(tiny_bert, tmp_path / "broken")
    weights = load_file(tiny_bert / "model.safetensors")
    save_file({f"other.{k}": v for k, v in weights.items()}, folder / "model.safetensors")
    with pytest.raises(InputError, match="weights do not hold"):
        PretrainedEncoder(str(folder))
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(InputError, match="no tokenizer"):
        PretrainedEncoder(str(folder))


@pytest.mark.parametrize("content", [b"", b"version 1 of a pointer to a large file"])
def test_damaged_weights_are_refused(tmp_path, tiny_bert, content):
    folder = shutil.copytree(tiny_bert, tmp_path / "damaged")
    (folder / "model.safetensors").unlink()
    (folder / "pytorch_model.bin").write_bytes(content)
    with pytest.raises(InputError, match="does not load"):
        PretrainedEncoder(str(folder))


def test_kobert_is_the_default_also_with_older_weight_files(sweep, hub, kobert_layout):
    folder = hub[KOBERT] = kobert_layout("spiece.model")
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()
    run = sweep(baseline=None, methods="baseline")
    assert set(run.results["model"]) == {"KoBERT"}


def test_the_stand_in_runs_under_its_own_name_to_the_end(sweep, hub, tiny_bert, caplog):
    hub[STAND_IN] = tiny_bert
    sweep(baseline=None, methods="baseline")
    assert "KoBERT could not be downloaded" in caplog.text
    assert "HTTP 404" in caplog.text
    hub[KOBERT] = tiny_bert
    run = sweep(baseline=None, methods="baseline", seeds=2)
    assert run.results["model"].tolist() == ["xlm-roberta-base"] * 4


def test_a_run_that_began_with_multilingual_bert_keeps_it(sweep, hub, tiny_bert, monkeypatch):
    hub[MULTILINGUAL] = hub[STAND_IN] = tiny_bert
    with monkeypatch.context() as patch:
        patch.setattr("toolkit.methods.baseline.STAND_IN", MULTILINGUAL)
        sweep(baseline=None, methods="baseline", sizes="5")
    run = sweep(baseline=None, methods="baseline")
    assert run.results["model"].tolist() == ["bert-base-multilingual-cased"] * 2


def test_with_no_encoder_the_other_curves_finish_and_the_report_says_so(sweep, hub, tiny_bert):
    run = sweep(baseline=None, methods="tfidf,baseline")
    assert set(run.results["method"]) == {"tfidf"}
    page = run.report.read_text("utf-8")
    assert page.index("The baseline is missing") < page.index("--baseline") < page.index("<li>")

    run = sweep(methods="tfidf,baseline")
    assert set(run.results["model"]) == {"TF-IDF + SVM", "tiny-bert"}
    assert "is missing" not in run.report.read_text("utf-8")


def test_a_named_model_is_never_replaced(sweep, hub, tiny_bert, tmp_path):
    hub[STAND_IN] = tiny_bert
    with pytest.raises(InputError, match="Check --baseline"):
        sweep(baseline=KOBERT)
    assert not list(tmp_path.glob("run/*/*"))


@pytest.mark.parametrize("config", [None, {"tokenizer_class": "BertTokenizer"}])
def test_a_bare_word_list_keeps_hangul_and_capitals(tiny_bert, config):
    folder = Path(shutil.copytree(tiny_bert, "bare", ignore=shutil.ignore_patterns("tokenizer*")))
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "금액", "Won", "won"]
    (folder / "vocab.txt").write_text("\n".join(pieces), "utf-8")
    if config:
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
    encoder = PretrainedEncoder("bare")
    encoder.tokenizer.save(Path(shutil.copytree(folder, "saved")))
    for tokenizer in (encoder.tokenizer, PretrainedEncoder("saved", repair=False).tokenizer):
        assert tokenizer.encode(["금액 Won"]).ids.tolist() == [2, 5, 6, 3]


def test_a_tokenizer_that_adds_no_cls_gets_one(tiny_bert):
    folder = Path(shutil.copytree(tiny_bert, "unmarked"))
    for name, change in {
        "tokenizer.json": {"post_processor": None},
        "tokenizer_config.json": {"tokenizer_class": "PreTrainedTokenizerFast"},
    }.items():
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_bytes()) | change))
    assert 2 not in AutoTokenizer.from_pretrained(folder)("금액")["input_ids"]
    encoder, expected = PretrainedEncoder("unmarked"), PretrainedEncoder(str(tiny_bert))
    encoder.tokenizer.save(Path(shutil.copytree(folder, "saved")))
    for tokenizer in (encoder.tokenizer, PretrainedEncoder("saved", repair=False).tokenizer):
        assert (tokenizer.encode(["금액"]).ids == expected.tokenizer.encode(["금액"]).ids).all()


def test_modernberts_pretrained_head_is_kept(tiny_bert):
    shape = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
    marks = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "cls", "sep")}
    config = ModernBertConfig(vocab_size=900, num_hidden_layers=1, **shape, **marks)
    pretrained = ModernBertForMaskedLM(config)
    pretrained.save_pretrained(shutil.copytree(tiny_bert, "modern"))
    network = PretrainedEncoder("modern").classifier(3).network
    assert network.head.dense.weight.equal(pretrained.head.dense.weight)


@pytest.mark.parametrize("method", ["baseline", "bilstm-encoder", "ulmfit"])
def test_a_model_that_cannot_read_the_texts_is_not_scored(sweep, terms, tiny_bert, method):
    foreign = terms.assign(text=[f"слово {number}" for number in range(len(terms))])
    with pytest.raises(InputError, match="tiny-bert cannot read these texts: 100%"):
        sweep(data=foreign, methods=method, lm=tiny_bert)
