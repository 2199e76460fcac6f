import os
import shlex
import shutil
import signal
import sys
from pathlib import Path

# Before anything imports the hub's client: no test may reach the network.
os.environ["HF_HUB_OFFLINE"] = "1"

import pytest
import torch
from transformers import BertConfig, BertModel, BertTokenizer

import toolkit
from toolkit.cli.main import main
from toolkit.data.demo import load_demo
from toolkit.methods import baseline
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
def hub(monkeypatch):
    """A stand-in for the hub, which holds the folders put into this dictionary."""
    models = {}

    def download(name, **_):
        if name not in models:
            raise ConnectionError(name)
        return str(models[name])

    monkeypatch.setattr("toolkit.hub.HfApi.repo_info", staticmethod(download))
    monkeypatch.setattr("toolkit.hub.snapshot_download", download)
    return models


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
        defaults |= {"sizes": "5,10", "seeds": 1, "epochs": 25}
        return toolkit.run_recipe(**defaults | options)

    return run
