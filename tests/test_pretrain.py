import gzip
import json
import lzma
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import tokenizers
import torch
from safetensors.numpy import save_file
from tokenizers.models import WordLevel

import toolkit
from toolkit import InputError, pretrain
from toolkit.encoders.sentences import SentenceEncoder
from toolkit.training import checkpoint
from toolkit.ulmfit.choice import BUNDLED
from toolkit.ulmfit.corpus import Lines, open_corpus, prepare_corpus
from toolkit.ulmfit.distillation import draw_spans
from toolkit.ulmfit.language_model import LanguageModel
from toolkit.ulmfit.perplexity import perplexity
from toolkit.ulmfit.stream import Stream
from toolkit.ulmfit.tokenizer import Tokenizer

SMALL = {"tokens": 40_000, "vocab": 800, "embedding": 16, "hidden": 24}


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def test_training_lowers_the_perplexity(tmp_path, corpus, tiny_lm):
    barely = pretrain([corpus], tmp_path / "lm", **SMALL | {"tokens": 1})
    longer = json.loads((tiny_lm / "config.json").read_text())
    assert longer["perplexity"] < barely["perplexity"] < barely["shape"]["vocabulary"]
    assert longer["tokens_seen"] >= 100_000


def test_compressed_parts_give_the_same_model(tmp_path, corpus):
    lines = corpus.read_bytes().splitlines(keepends=True)
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"".join(lines[:99])))
    (tmp_path / "b.xz").write_bytes(lzma.compress(b"".join(lines[99:])))
    pretrain(str(corpus), "plain", **SMALL)
    pretrain(["a.gz", "b.xz"], "packed", **SMALL)
    assert weights(tmp_path / "plain") == weights(tmp_path / "packed")


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, corpus, monkeypatch):
    pretrain([corpus], "unbroken", **SMALL)
    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    batch_at, steps = Stream.batch_at, []

    def interrupted_once(stream, step):
        steps.append(step)
        if steps == [0, 1, 2, 3]:
            raise KeyboardInterrupt
        return batch_at(stream, step)

    monkeypatch.setattr(Stream, "batch_at", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        pretrain([corpus], "resumed", **SMALL)
    with pytest.raises(InputError, match="different hidden"):
        pretrain([corpus], "resumed", **SMALL | {"hidden": 8})
    pretrain([corpus], "resumed", **SMALL)
    assert steps[:6] == [0, 1, 2, 3, 3, 4]
    assert weights(tmp_path / "resumed") == weights(tmp_path / "unbroken")
    assert not (tmp_path / "resumed" / "checkpoint").exists()


def test_a_small_corpus_gets_a_smaller_vocabulary(tmp_path):
    (tmp_path / "few.txt").write_text("가나 다라\n마바 사아\n자차 카타\n", "utf-8")
    assert pretrain(["few.txt"], "lm", embedding=8, hidden=8)["shape"]["vocabulary"] < 400


def test_a_refused_vocabulary_can_be_corrected_in_place(corpus):
    with pytest.raises(InputError, match="Raise --vocab"):
        pretrain([corpus], "lm", **SMALL | {"vocab": 300})
    assert pretrain([corpus], "lm", **SMALL)["shape"]["vocabulary"] == 800


def test_the_bundled_model_is_small_and_knows_korean(fp32):
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 40_000_000
    model = LanguageModel.load(BUNDLED)
    sentence = "그는 대학교를 졸업한 뒤 서울에서 교사로 일하였다."
    backwards = " ".join(reversed(sentence.split()))
    fluent, garbled = (
        perplexity(model, model.tokenizer.encode([text] * 3), fp32)
        for text in (sentence, backwards)
    )
    assert fluent < garbled / 3


def test_a_saved_model_opens_with_its_weights(tmp_path, tiny_lm):
    model = LanguageModel.load(tiny_lm)
    model.save(tmp_path / "again")
    again = LanguageModel.load(tmp_path / "again")
    torch.testing.assert_close(dict(again.named_parameters()), dict(model.named_parameters()))
    assert again.metadata == model.metadata


def test_spans_are_whole_words_of_one_line():
    lines = [" ".join(f"줄{line}말{word}" for word in range(30)) for line in range(20)]
    tokenizer = Tokenizer.train(lines, 300)
    spans = tokenizer.decode(draw_spans(tokenizer.encode(lines), tokenizer, 300, [0]))
    long = [span for span in spans if span.count(" ") > 1]
    assert len(long) > 100 and all(any(f" {s} " in f" {line} " for line in lines) for s in long)


def test_the_student_learns_what_its_teacher_finds_alike(corpus, tiny_bert, terms, fp32):
    texts = terms["text"].tolist()

    def similarities(vectors):
        return np.corrcoef(vectors - vectors.mean(0))[np.triu_indices(len(vectors), 1)]

    def agreement(out, **options):
        pretrain(corpus, out, **SMALL | {"tokens": 60_000, "batch_size": 8}, **options)
        model = LanguageModel.load(Path(out))
        ids = model.tokenizer.processor.encode(texts, add_bos=True)
        student = np.stack([model.table.detach()[text].mean(0) for text in ids])
        return np.corrcoef(similarities(student), similarities(teacher))[0, 1]

    teacher = SentenceEncoder(str(tiny_bert)).vectors(texts, fp32)
    alone = agreement("alone")
    assert agreement("taught", teacher=tiny_bert, distil="spans") > alone + 0.1
    assert agreement("started", teacher=tiny_bert, distil="pieces") > alone + 0.05


def test_a_static_teacher_brings_its_neighbours_into_a_kept_tokenizers_table(corpus, tiny_lm):
    old = LanguageModel.load(tiny_lm)
    names = ["[UNK]", *{piece.lstrip("▁"): 0 for piece in old.tokenizer.pieces()}]
    vectors = np.random.default_rng(0).normal(size=(len(names), 8)).astype(np.float32)
    vectors[[names.index("일자"), names.index("금액")]] = 10
    Path("static").mkdir()
    Path("static/config.json").write_text('{"model_type": "model2vec"}')
    save_file({"embeddings": vectors}, "static/model.safetensors")
    words = WordLevel({name: number for number, name in enumerate(names)}, "[UNK]")
    tokenizers.Tokenizer(words).save("static/tokenizer.json")

    options = {"tokens": 1, "tokenizer": "kept", "teacher": "static", "distil": "pieces"}
    pretrain(corpus, "taught", lm=tiny_lm, **options)
    new = LanguageModel.load(Path("taught"))
    pair = [old.tokenizer.pieces().index(piece) for piece in ("일자", "금액")]
    before, after = (torch.cosine_similarity(*m.table[pair], dim=0) for m in (old, new))
    assert new.tokenizer.serialized == old.tokenizer.serialized and before < 0.9 < after
    with pytest.raises(toolkit.InputError, match="Name one with --lm"):
        pretrain(corpus, "nothing", **options)


def test_training_goes_on_from_a_model_under_a_new_tokenizer(corpus, tiny_lm):
    few = {"tokens": 1, "vocab": 780}
    further = pretrain(corpus, "further", **few, lm=tiny_lm)
    assert further["shape"].items() >= {"vocabulary": 780, "embedding": 16}.items()
    old, new = LanguageModel.load(tiny_lm), LanguageModel.load(Path("further"))
    rows = [model.table[model.tokenizer.pieces().index("일자")] for model in (old, new)]
    torch.testing.assert_close(*rows, atol=2e-3, rtol=0)


def test_a_held_out_line_is_never_trained_on(corpus, tmp_path):
    once, twice = Lines.of([corpus]), Lines.of([corpus, corpus])
    assert once.held_out[-math.ceil(len(once.lengths) / 51) :].all()
    Path("marked.txt").write_text("".join(f"line {n}\n</doc>\n" for n in range(499)))
    assert Lines.of([Path("marked.txt")]).held_out[::2].sum() == 9
    prepare_corpus([corpus, corpus], twice, tmp_path, 800, 0)
    tokenizer, training, held_out = open_corpus(tmp_path)
    assert len(held_out) and set(tokenizer.decode(held_out)).isdisjoint(tokenizer.decode(training))

    for name in ("tokens.int32", "index.safetensors", "tokenizer.model"):
        whole = (tmp_path / name).read_bytes()
        (tmp_path / name).write_bytes(whole[:1000])
        prepare_corpus([corpus, corpus], twice, tmp_path, 800, 0)
        assert (tmp_path / name).stat().st_size == len(whole)


@pytest.mark.parametrize(
    ("name", "cause"), [("a.csv", "table"), ("a.jsonl.gz", "table"), ("a.tar.gz", "archive")]
)
def test_a_corpus_that_is_not_prose_is_refused(name, cause):
    Path(name).write_text("1,a\n2,b\n")
    with pytest.raises(InputError, match=cause):
        pretrain([name], "lm")


def test_a_damaged_model_does_not_pass_for_finished(corpus, tiny_lm):
    Path(shutil.copytree(tiny_lm, "lm"), "model.safetensors").unlink()
    with pytest.raises(InputError, match="delete the folder"):
        pretrain([corpus], "lm", **SMALL | {"tokens": 100_000})
