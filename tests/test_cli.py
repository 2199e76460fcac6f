import inspect
import os
import pydoc
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
import torch
from typer.main import get_command

import toolkit
from toolkit.cli.main import app
from toolkit.sweep.recipe import load_recipe


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("recipe nothing", "no recipe 'nothing'"),
        ("recipe absent.toml", "absent.toml does not exist"),
        ("recipe typo.toml", "sets 'seed'"),
        ("recipe ulmfit --data absent.csv", "absent.csv does not exist"),
        ("recipe ulmfit --data .", "no folders of .txt files"),
        ("recipe ulmfit --data empty.csv", "is empty"),
        ("recipe ulmfit --data one.csv", "only one class"),
        ("recipe ulmfit --data one.csv --label-column topic", "no column 'topic'"),
        ("recipe ulmfit --test one.csv", "needs --data"),
        ("recipe ulmfit --sizes 300..50", "runs backwards"),
        ("recipe ulmfit --seeds 0", "--seeds cannot be 0"),
        ("recipe ulmfit --epochs -1", "--epochs cannot be -1"),
        ("recipe ulmfit --methods svm", "no method 'svm'"),
        ("recipe ulmfit --device tpu", "--device cannot be 'tpu'"),
        ("recipe ulmfit --device cuda", "needs a GPU"),
        ("recipe ulmfit --lm ./absent", "not a whole language model"),
        ("recipe ulmfit --lm absent/model", "Check --lm"),
        ("recipe ulmfit --balance smote", "--balance cannot be 'smote'"),
        ("recipe ulmfit --token-dropout 1", "--token-dropout cannot be 1"),
        ("recipe ulmfit --folds 3", "--folds needs --data"),
        ("recipe ulmfit --methods fasttext --vectors one.csv", "not fastText's .bin or .vec"),
        ("plan --data one.csv", "only one class"),
        ("pretrain one.csv --out lm --architecture cnn", "'lstm' or 'transformer'"),
        ("recipe ulmfit --baseline absent/model", "Check --baseline"),
        ("recipe ulmfit --unlabeled absent.txt", "absent.txt does not exist"),
        ("recipe ulmfit --out one.csv", "Cannot write"),
        ("recipe ulmfit --target 95", "--target cannot be 95"),
        ("recipe ulmfit --lang fr", "--lang cannot be 'fr'"),
        ("recipe ulmfit --data ''", "--data cannot be ''"),
        ("recipe ulmfit --data hf://datasets/a/b/c.csv", "did not deliver a/b"),
        ("report absent", "no run.json"),
        ("train --data one.csv --out model", "only one class"),
        ("train --data one.csv --out model --method svm", "no method 'svm'"),
        ("train --data one.csv --out model --size 0", "--size cannot be 0"),
        ("predict . one.csv", "is not a model"),
        ("predict . one.csv --text x", "only one of them"),
        ("predict . one.csv --out one.csv", "would replace the input"),
        ("export . --out x --format tf", "Choose onnx"),
        ("pretrain absent.txt --out lm", "absent.txt does not exist"),
        ("pretrain empty.csv --out lm", "fewer than two lines"),
        ("pretrain one.csv --out lm --hidden 0", "--hidden cannot be 0"),
        ("pretrain one.csv --out lm --seed -1", "--seed cannot be -1"),
        ("pretrain one.csv --out lm --vocab 2", "--vocab cannot be 2"),
        ("recipe quick --baseline absent/model", "Check --baseline"),
        ("pretrain one.csv --out lm --device tpu", "--device cannot be 'tpu'"),
        ("pretrain one.csv --out .", "holds other files"),
    ],
)
def test_bad_input_gets_one_line_and_exit_code_2(command, hub, monkeypatch, line, message):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    Path("empty.csv").touch()
    Path("one.csv").write_text("text,label\na,x\nb,x\n")
    Path("typo.toml").write_text("seed = 3")
    code, out, err = command(line)
    assert (code, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not list(Path().glob("runs/*"))


def test_a_first_run_with_the_bundled_model_in_an_ascii_locale():
    small = ["--seeds", "1", "--unlabeled", "none", "--epochs", "12"]
    done = subprocess.run(
        [sys.executable, "-m", "toolkit", "recipe", "quick", "--sizes", "5,10", *small],
        env=os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "More labels will help" in done.stdout
    assert "synthetic and model-labelled" in done.stdout
    assert "[4/4] ULMFiT" in done.stderr
    assert not {"\x1b", "\r"} & set(done.stdout + done.stderr)
    assert toolkit.Run(Path("runs/quick-demo")).results["macro_f1"].min() > 0.3


def test_the_version_is_the_packages(command):
    assert command("--version")[:2] == (0, f"toolkit {version('toolkit')}\n")


def test_help_loads_neither_torch_nor_pandas():
    line = [sys.executable, "-X", "importtime", "-m", "toolkit", "recipe", "--help"]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "pandas"}


@pytest.mark.parametrize("name", get_command(app).commands)
def test_a_command_has_the_options_and_defaults_of_its_function(name):
    function = {"recipe": "run_recipe", "report": "write_report"}.get(name, name)
    options = {option.name: option for option in get_command(app).commands[name].params}
    parameters = inspect.signature(getattr(toolkit, function)).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    assert set(options) == set(defaults)
    for option in options.values():
        assert option.required or option.default == defaults[option.name]


def test_a_recipe_file_has_paths_of_its_own_and_yields_to_options():
    Path("work").mkdir()
    Path("work/mine.toml").write_text(
        'data = "a.csv"\nsizes = [9, "all"]\nseeds = 5\nbaseline = "x/y"'
    )
    recipe = load_recipe("work/mine.toml", seeds=2, sizes=None)
    assert (recipe.name, recipe.data, recipe.baseline) == ("mine", ["work/a.csv"], "x/y")
    assert (recipe.sizes, recipe.seeds) == ([9, "all"], 2)


def test_help_shows_every_parameter_and_the_main_options_first(command):
    page = pydoc.render_doc(toolkit.run_recipe, renderer=pydoc.plaintext)
    assert "token_dropout: 'float' = None" in page and "**" not in page
    assert "token_dropout: The share of tokens to drop in training. Default: 0.0." in page
    first = command("recipe --help")[1].partition("Main options:")[2].partition("\n\n")[0]
    expected = {"--data", "--text-column", "--label-column", "--sizes", "--out", "--help"}
    assert set(re.findall(r"^  (--[a-z-]+)", first, re.MULTILINE)) == expected
