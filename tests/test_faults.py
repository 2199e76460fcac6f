import errno
import json
import os
import pickle
import resource
import signal
import subprocess
import sys
import time
import zipfile
import zlib
from pathlib import Path

import numpy as np
import pytest
import torch
from openpyxl import Workbook
from run_folders import predictions

import toolkit
from toolkit import CellsFailed, InputError, cache
from toolkit.cache import cache_folder
from toolkit.methods import tfidf
from toolkit.ulmfit import own_backbone

PROGRAM = [sys.executable, "-m", "toolkit"]


def test_killed_and_stopped_runs_resume_to_the_unbroken_ones_predictions(terms, tiny_lm, command):
    terms.to_csv("rows.csv", index=False)
    line = (
        f"recipe quick --data rows.csv --lm {tiny_lm} --sizes 5,10,20 --epochs 12 --folds 1 --out"
    )
    stops = [(signal.SIGKILL, 3, -9), (signal.SIGINT, 5, 130), (signal.SIGTERM, 10, 143)]
    for stop, cells, code in stops:
        with subprocess.Popen(
            # With seeds to spare, so that it cannot finish before the signal comes.
            [*PROGRAM, *line.split(), "broken", "--seeds", "500"],
            stderr=subprocess.PIPE,
            text=True,
            # A shell hands its background jobs an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            while len(list(Path().glob("broken/cells/*.json"))) < cells and process.poll() is None:
                time.sleep(0.005)
            process.send_signal(stop)
            assert "Traceback" not in process.communicate()[1]
            assert process.returncode == code
    Path("broken/cells/.partial-left").touch()
    assert command(f"{line} broken")[0] == 0
    assert not list(Path("broken").rglob(".partial-*"))
    cache_folder().rename("old-cache")
    assert command(f"{line} unbroken")[0] == 0
    assert (
        predictions(toolkit.Run("broken")).items() >= predictions(toolkit.Run("unbroken")).items()
    )


@pytest.mark.parametrize("writes", [0, 2, 7, 8, 9])
def test_a_full_disk_is_one_line_and_the_run_resumes(writes, terms, command, monkeypatch):
    terms.to_csv("rows.csv", index=False)
    line, room = "recipe quick --data rows.csv --methods tfidf --sizes 5,9 --seeds 1", [writes]

    def filling(_):
        room[0] -= 1
        if room[0] < 0:
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", filling)
        code, _, error = command(f"{line} --out full")
    assert code == 1 and "no room to write" in error.splitlines()[-1]
    assert command(f"{line} --out full")[0] == command(f"{line} --out roomy")[0] == 0
    assert predictions(toolkit.Run("full")) == predictions(toolkit.Run("roomy"))


def test_a_cell_that_diverges_is_shown_and_the_rest_go_on(terms, command, monkeypatch):
    terms.to_csv("rows.csv", index=False)
    line, fit = (
        "recipe quick --data rows.csv --methods tfidf --sizes 5,9 --folds 1 --out run",
        tfidf.TfIdf.fit,
    )

    def diverging(method, examples, seed):
        fitted = fit(method, examples, seed)
        fitted.scorer.bias *= np.nan if (len(examples.texts), seed) == (15, 0) else 1
        return fitted

    with monkeypatch.context() as patch:
        patch.setattr(tfidf.TfIdf, "fit", diverging)
        code, _, error = command(line)
    run = toolkit.Run("run")
    assert (code, len(run.results)) == (1, 3)
    assert "1 of 4 cells failed: tfidf-5-0" in error and "Traceback" not in error
    assert "tfidf-5-0. FloatingPointError" in run.report.read_text("utf-8")
    assert command(line)[0] == 0
    assert (len(run.results), run.failures) == (4, {})


def test_a_failed_stage_two_fails_its_own_cells_only(sweep, monkeypatch):
    monkeypatch.setattr(own_backbone, "adapt", lambda *_, **__: 1 / 0)
    with pytest.raises(CellsFailed, match="2 of 4"):
        sweep(methods="tfidf,ulmfit")
    assert set(toolkit.Run("run").results["method"]) == {"tfidf"}


def test_a_cache_entry_with_one_changed_byte_is_rebuilt(sweep):
    sweep(methods="ulmfit", sizes="5")
    path = next(cache_folder().rglob("model.safetensors"))
    sound = path.read_bytes()
    path.write_bytes(sound[:-1] + bytes([sound[-1] ^ 1]))
    sweep(methods="ulmfit", sizes="5", out="again")
    assert path.read_bytes() == sound


def test_a_finished_sweep_loads_no_model_unless_its_weights_changed(sweep, terms, tiny_lm):
    terms.to_csv("rows.csv", index=False)
    lm = Path("lm")
    lm.mkdir()
    for path in tiny_lm.glob("[!.]*"):
        (lm / path.name).write_bytes(path.read_bytes())
    options = {
        "data": "rows.csv",
        "lm": "lm",
        "sizes": "5",
        "seeds": 1,
        "epochs": 20,
        "out": "run",
        "folds": 1,
    }
    run = toolkit.run_recipe("quick", **options)
    written = run.report.stat().st_mtime_ns
    flags = [part for name, value in options.items() for part in (f"--{name}", str(value))]
    line = [sys.executable, "-X", "importtime", *PROGRAM[1:], "recipe", "quick", *flags]
    done = subprocess.run(line, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "Use " in done.stdout and not imported & {"torch", "sklearn", "matplotlib"}
    assert run.report.stat().st_mtime_ns == written

    (lm / "model.safetensors").write_bytes(b"other")
    with pytest.raises(InputError, match="not a whole language model"):
        toolkit.run_recipe("quick", **options)


@pytest.mark.parametrize("then", ["pass", "time.sleep(60)"])
def test_a_stop_that_a_library_swallows_still_ends_the_program(then):
    script = f"""
import signal, time
from toolkit.cli import stopping
stopping.SECONDS_TO_STOP = 0.1
with stopping.stopping_on_signals():
    try:
        signal.raise_signal(signal.SIGTERM)
    except:
        {then}
"""
    assert subprocess.run([sys.executable, "-c", script], timeout=30).returncode == 143


def test_weights_that_hold_code_are_refused_without_running_it(sweep, tiny_bert):
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("sprung"),)

    Path("trap").mkdir()
    for path in tiny_bert.glob("*.json"):
        Path("trap", path.name).write_bytes(path.read_bytes())
    torch.save({"weight": Trap()}, "trap/pytorch_model.bin")
    with pytest.raises(InputError, match="does not load"):
        sweep(baseline="trap")
    assert not Path("sprung").exists()
    pickle.loads(pickle.dumps(Trap()))
    assert Path("sprung").exists()


def huge_line():
    packer = zlib.compressobj(1, wbits=31)
    member = packer.compress(b"a" * 2**24) + packer.flush()
    Path("bomb.csv.gz").write_bytes(member * 600)
    return "bomb.csv.gz", "unpacks to more than 1 GB"


def far_cell():
    book = Workbook()
    book.active["A1"], book.active["XFD1048576"] = "text", "label"
    book.save("far.xlsx")
    return "far.xlsx", "1,048,576 rows by 16,384 columns"


def sparse_objects():
    objects = {f"r{row}": {f"{row}-{key}": 0 for key in range(1500)} for row in range(1500)}
    Path("sparse.json").write_text(json.dumps(objects))
    return "sparse.json", "over 2,000 fields"


def endless_rows():
    with zipfile.ZipFile("rows.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("rows.csv", b"text,label\n" + b"a,b\n" * 20_000_000)
    return "rows.zip", "more than 2,000,000 rows"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
@pytest.mark.parametrize("make", [huge_line, far_cell, sparse_objects, endless_rows])
def test_oversized_input_is_refused_under_a_cap(make):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    name, message = make()
    done = subprocess.run(
        [*PROGRAM, "recipe", "quick", "--data", name],
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        text=True,
        preexec_fn=cap,
    )
    assert done.returncode == 2 and message in done.stderr


def test_korean_names_work_in_an_ascii_locale(terms, tiny_lm):
    Path("내 실험").mkdir()
    terms.set_axis(["용어", "갈래"], axis=1).assign(x=1).to_csv("내 실험/자료.csv", index=False)
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    data = ["--data", "내 실험/자료.csv", "--text-column", "용어", "--label-column", "갈래"]
    for line in (
        ["recipe", "quick", *data, "--methods", "tfidf", "--sizes", "5", "--out", "내 실험/run 1"],
        ["report", "내 실험/run 1", "--format", "md,json,xlsx,pdf", "--lang", "ko"],
        [
            "train",
            *data,
            "--method",
            "ulmfit",
            "--lm",
            str(tiny_lm),
            "--size",
            "4",
            "--epochs",
            "1",
            "--unlabeled",
            "none",
            "--out",
            "내 실험/모델",
        ],
        ["predict", "내 실험/모델", "--text", "등록일시"],
    ):
        done = subprocess.run([*PROGRAM, *line], env=ascii_only, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
    assert "등록일시," in done.stdout.decode()
    assert "내 실험/자료.csv" in Path("내 실험/run 1/report.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("cells/tfidf-5-0.json", "{"),
        ("cells/tfidf-5-0.json", "[]"),
        ("cells/._tfidf-5-0.json", "\0\5\26\7"),
        ("failures/._tfidf-5-0.json", "\0\5\26\7"),
        ("details/tfidf-5-0.json", "{"),
        ("predictions/tfidf-5-0.csv", "text,label,prediction,margin\n"),
        ("split/test.csv", ""),
    ],
)
def test_a_damaged_or_stray_file_is_redone_or_skipped(sweep, name, content):
    run = sweep(methods="tfidf", sizes="5")
    sound, scores = predictions(run), run.scores
    (run.folder / name).parent.mkdir(exist_ok=True)
    (run.folder / name).write_text(content)
    assert predictions(sweep(methods="tfidf", sizes="5")) == sound and run.scores.equals(scores)


def test_a_cache_that_cannot_be_written_to_costs_only_time(sweep, monkeypatch, caplog):
    Path("a file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(Path("a file").absolute()))
    assert len(sweep(methods="ulmfit", sizes="5").results) == 1 and "not cached" in caplog.text


def test_the_cache_drops_the_entries_used_longest_ago(monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 25)
    for age, name in enumerate("abcd", 1):
        ((entry := cache_folder() / "stage2" / name).mkdir(parents=True))
        (entry / "weights").write_bytes(bytes(10))
        os.utime(entry, (0, time.time() - age * 10_000))
    cache.cache_entry("stage2", "d")
    assert sorted(path.name for path in cache_folder().glob("stage2/*")) == ["a", "d"]


@pytest.mark.parametrize(
    "line",
    ["a = " + "[" * 5000 + "]" * 5000, "a." * 50_000 + "a = 1", "a = " + "[" * 99 + "]" * 99],
    ids=["lists", "dots", "shallower"],
)
def test_a_deeply_nested_recipe_is_refused(line):
    Path("deep.toml").write_text(line)
    with pytest.raises(InputError, match="levels deep"):
        toolkit.run_recipe("deep.toml")
