import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

# Before anything imports the hub's client: no test may reach the network.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_HUB_CACHE"] = str(
    Path(__file__).with_name("no-models")
)  # nor use a downloaded model
os.environ["HF_HUB_DISABLE_IMPLICIT_TOKEN"] = "1"
os.environ["OMP_NUM_THREADS"] = "1"  # so that a sweep stays in this process, with its patches
os.environ["no_proxy"] = "127.0.0.1"
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import pytest
import torch
from mock_hub import MockHub
from transformers import BertConfig, BertModel, BertTokenizer

import toolkit
from toolkit.cli.main import main
from toolkit.data.demo import load_demo
from toolkit.methods import baseline, create_method
from toolkit.methods.protocol import Setup
from toolkit.training.runtime import Runtime

SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(autouse=True)
def own_folders(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return SHARED


@pytest.fixture(scope="session")
def fp32():
    return Runtime(torch.device("cpu"), bf16=False)


@pytest.fixture(scope="session")
def terms():
    """Sixty built-in terms of each of three classes."""
    rows = load_demo().rows
    rows = rows[rows["label"].isin(["날짜", "율", "금액"])]
    return rows.groupby("label").head(60).reset_index(drop=True)


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    path = tmp_path_factory.mktemp("말뭉치 폴더") / "corpus.txt"
    path.write_text("\n".join(load_demo().rows["text"].sample(frac=1, random_state=0)), "utf-8")
    return path


@pytest.fixture(scope="session")
def tiny_lm(tmp_path_factory, corpus):
    folder = tmp_path_factory.mktemp("tiny-lm")
    toolkit.pretrain([corpus], folder, tokens=100_000, vocab=800, embedding=16, hidden=24)
    return folder


@pytest.fixture(scope="session")
def decoder(tmp_path_factory, corpus):
    folder = tmp_path_factory.mktemp("decoder")
    small = {"tokens": 100_000, "vocab": 800, "embedding": 16, "hidden": 24}
    assert (
        toolkit.pretrain([corpus], folder, architecture="transformer", **small)["perplexity"] < 400
    )
    return folder


def save_random_bert(folder, vocabulary, pad_id):
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=vocabulary,
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        pad_token_id=pad_id,
    )
    BertModel(config).save_pretrained(folder)


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory, corpus):
    folder = tmp_path_factory.mktemp("models") / "tiny-bert"
    letters = sorted(set(corpus.read_text("utf-8")) - {"\n"})
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{c}" for c in letters)]
    save_random_bert(folder, len(pieces), 0)
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    BertTokenizer(vocab=vocabulary, do_lower_case=False).save_pretrained(folder)
    return folder


@pytest.fixture(scope="session")
def tiny_setfit(tmp_path_factory, tiny_bert):
    """SetFit's settings for a small random sentence encoder."""
    from sentence_transformers import SentenceTransformer

    folder = str(tmp_path_factory.mktemp("models") / "sentences")
    SentenceTransformer(str(tiny_bert), device="cpu").save(folder, create_model_card=False)
    return {"encoder": folder, "peak": 1e-2, "most_steps": 80}


@pytest.fixture(
    params=[
        *("ulmfit-paper", "ulmfit", "ulmfit-plus", "ulmfit decoder", "ulmfit tiny_bert"),
        *("baseline", "bilstm", "bilstm-encoder", "bilstm-fasttext", "setfit"),
    ]
)
def neural_method(request, tiny_lm, tiny_bert):
    """Makes each method that trains with torch, in small, for a runtime."""
    name, _, lm = request.param.partition(" ")
    if name == "bilstm-fasttext":
        pytest.importorskip("fasttext")
    settings = {"baseline": {"peak": 1e-2}, "ulmfit": {"stage_3": {"enough_rows": 1}}}.get(name, {})
    options = {
        "lm": str(request.getfixturevalue(lm) if lm else tiny_lm),
        "baseline": str(tiny_bert),
        "settings": request.getfixturevalue("tiny_setfit") if name == "setfit" else settings,
    }
    return lambda runtime, **more: create_method(name, Setup(runtime, **options, **more))


@pytest.fixture
def kobert_layout(tmp_path, shared):
    """Makes a small random model beside the named files of KoBERT's real tokenizer."""

    def make(*files):
        folder = tmp_path / "kobert-layout"
        save_random_bert(folder, 8002, 1)
        for name in files:
            shutil.copyfile(shared / "kobert-tokenizer" / name, folder / name)
        return folder

    return make


@pytest.fixture
def hub(monkeypatch, tmp_path):
    """A hub on this machine. It holds the folders that are put into it by name."""
    with MockHub() as served:
        for name, value in {
            "ENDPOINT": served.address,
            "HUGGINGFACE_CO_URL_TEMPLATE": served.address
            + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub-cache"),
            "HF_HUB_OFFLINE": False,
        }.items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        monkeypatch.setattr("toolkit.hub.SECONDS_BEFORE_ATTEMPTS", (0, 0, 0))
        yield served


@pytest.fixture
def brief_training(monkeypatch):
    """For tests that train too briefly for every model to learn, and look at something else."""
    monkeypatch.setattr("toolkit.sweep.cell.LEAST_INFORMEDNESS", -1)


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs a command line in this process, and returns its exit code and output."""

    def run(line):
        monkeypatch.setattr(sys, "argv", ["toolkit", *shlex.split(line)])
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run


@pytest.fixture
def sweep(terms, tiny_lm, tiny_bert, monkeypatch):
    """`run_recipe` with every method in small."""
    # At the real rate the random encoder would predict one class, whatever it was shown.
    monkeypatch.setattr(baseline, "SETTINGS", baseline.Settings(peak=1e-2))

    def run(**options):
        defaults = {"data": terms, "lm": tiny_lm, "baseline": tiny_bert, "out": "run"}
        defaults |= {"sizes": "5,10", "seeds": 1, "epochs": 25, "folds": 1}
        if "recipe" not in options:
            defaults["methods"] = "tfidf,ulmfit,ulmfit-plus,baseline"
        return toolkit.run_recipe(**defaults | options)

    return run
