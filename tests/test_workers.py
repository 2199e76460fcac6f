import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
import torch
from distributed import Client
from run_folders import predictions
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

from toolkit import InputError
from toolkit.methods import baseline
from toolkit.methods.identity import Identity
from toolkit.sweep import cluster, processes, worker
from toolkit.sweep.folder import Cell
from toolkit.sweep.graph import Executor, Task, run_tasks
from toolkit.sweep.inputs import load_inputs
from toolkit.sweep.recipe import load_recipe
from toolkit.training.runtime import Runtime

ALL = {"recipe": "all.toml", "methods": "tfidf,ulmfit,ulmfit-plus,quick"}


@pytest.fixture
def one_thread(sweep, monkeypatch):
    """This process computes as a worker will: with one thread and the real settings."""
    monkeypatch.setattr(baseline, "SETTINGS", baseline.Settings())
    Path("all.toml").write_text('variants.quick = { method = "baseline", settings.peak = 0.01 }')
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def dask(tmp_path):
    """A scheduler and two workers, each with a folder and a cache of its own."""
    address, started = f"tcp://127.0.0.1:{free_port()}", {}
    local = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    manual = (Path(__file__).parents[1] / "docs" / "gpu.md").read_text("utf-8")
    documented = re.search(r"dask worker \S+ (.*)", manual)[1]
    lines = {"scheduler": f"scheduler --port {address.rpartition(':')[2]} {local}"}
    for name in ("one", "two"):
        lines[name] = f"worker {address} --name {name} {documented} {local}"
    with ExitStack() as stack:
        for name, line in lines.items():
            (home := tmp_path / name).mkdir()
            started[name] = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-m", "dask", *line.split()],
                    cwd=home,
                    env=os.environ | {"XDG_CACHE_HOME": str(home), "OMP_NUM_THREADS": "1"},
                    stderr=subprocess.DEVNULL,
                )
            )
            stack.callback(started[name].kill)
        client = stack.enter_context(Client(address, timeout=60, set_as_default=False))
        client.wait_for_workers(2, timeout=60)
        yield SimpleNamespace(address=address, processes=started, client=client)


def test_a_cluster_gives_the_local_predictions_though_a_worker_is_killed(
    sweep, one_thread, dask, tiny_lm, tiny_bert
):
    # Dask's nanny is what sets the threads of torch to one.
    workers = dask.client.scheduler_info()["workers"].values()
    assert [(worker["memory_limit"], worker["nanny"]) for worker in workers] == [(0, None)] * 2

    def kill_one_at_work():
        while not list(Path().glob("cluster/cells/ulmfit-*.json")):
            time.sleep(0.01)
        dask.processes["one"].kill()

    # Under relative names, which mean nothing in the workers' folders.
    weights = {"lm": shutil.copytree(tiny_lm, "lm"), "baseline": shutil.copytree(tiny_bert, "bert")}
    threading.Thread(target=kill_one_at_work, daemon=True).start()
    mine = make_pipeline(CountVectorizer(analyzer="char"), MultinomialNB())
    options = ALL | weights | {"methods": [*ALL["methods"].split(","), {"mine": mine}], "seeds": 2}
    remote = sweep(**options, scheduler=dask.address, out="cluster")
    assert dask.processes["one"].wait(5) == -9
    assert set(remote.results["worker"]) == {"one", "two"}
    assert len(list(Path().glob("*/toolkit/stage2/*"))) == 1
    local = sweep(**options)
    assert predictions(remote) == predictions(local)
    assert remote.results["model"].equals(local.results["model"])


def test_an_unreachable_scheduler_is_one_error_and_leaves_nothing(sweep, monkeypatch):
    monkeypatch.setattr(cluster, "SECONDS_TO_CONNECT", 0.5)
    with pytest.raises(InputError, match="No Dask scheduler answers"):
        sweep(methods="tfidf", scheduler=f"tcp://127.0.0.1:{free_port()}")
    assert not Path("run").exists()


def test_processes_give_the_same_predictions_and_open_no_port(sweep, one_thread, monkeypatch):
    ports, stop = [], processes.Processes.__exit__

    def looking(workers, *rest):
        family = [psutil.Process(), *psutil.Process().children(recursive=True)]
        ports.append([c for p in family for c in p.net_connections() if c.status == "LISTEN"])
        stop(workers, *rest)

    monkeypatch.setattr(processes.Processes, "__exit__", looking)
    together = sweep(**ALL, jobs=2, out="together")
    assert ports == [[]]
    assert set(together.results["worker"]) == {"local-0", "local-1"}
    assert predictions(together) == predictions(sweep(**ALL))
    # Each network was trained once, and stage 2 was found in the cache.
    cells = together.results.set_index(["method", "size"])
    assert cells["worker"]["ulmfit"].equals(cells["worker"]["ulmfit-plus"])
    assert len(list(Path("cache/toolkit/stage2").iterdir())) == 1


@pytest.mark.parametrize(
    ("cores", "gigabytes", "networks", "weights", "jobs"),
    [
        (2, 16, 12, 0, 2),
        (2, 16, 3, 0, 1),
        (2, 8, 12, 10**9, 1),
        (16, 64, 12, 0, 5),
        (16, 16, 24, 10**9, 2),
    ],
)
def test_a_cpu_runs_as_many_cells_as_pay_and_fit(
    cores, gigabytes, networks, weights, jobs, monkeypatch
):
    monkeypatch.setattr(torch, "get_num_threads", lambda: cores)
    monkeypatch.setattr(processes, "total_memory", lambda: gigabytes * 2**30)
    assert processes.jobs_on_cpu(networks, weights) == jobs


def test_a_long_task_has_the_cores_to_itself():
    class Threads(Executor):
        slots, shares_cores, submit = 2, True, ThreadPoolExecutor(2).submit

    def work(name):
        events.append(name)
        time.sleep(0.02)
        events.append(name)
        return threading.current_thread() is threading.main_thread()

    events, tasks = [], [Task(work, (name,), long=name == "long") for name in ("a", "long", "b")]
    assert [here for _, here in run_tasks(Threads(), tasks)].count(True) == 1
    assert events == ["a", "a", "long", "long", "b", "b"]


def test_a_worker_with_other_settings_is_refused():
    recipe = load_recipe("quick")
    record = SimpleNamespace(model="TF-IDF + SVM", identity=Identity(method="tfidf", revision=0))
    job = worker.Job(recipe, load_inputs(recipe, {}), {"tfidf": record})
    with pytest.raises(InputError, match="Install the same toolkit"):
        worker.prepare(job, Cell("tfidf", 5, 0), None)


@pytest.mark.parametrize(
    ("gigabytes", "cores", "jobs", "slots"),
    [
        (80, 16, None, [0, 1] * 4),
        (15, 16, None, [0, 1] * 2),
        (80, 2, None, [0, 1]),
        (4, 8, 3, [0, 1, 0]),
    ],
)
def test_cells_spread_over_the_cards(gigabytes, cores, jobs, slots, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (gigabytes * 2**30, 80 * 2**30))
    monkeypatch.setattr(processes, "cpu_count", lambda: cores)
    assert processes.cards_of_slots(Runtime(torch.device("cuda"), bf16=True), jobs) == slots


def test_a_process_that_holds_a_large_model_is_kept():
    def hold(megabytes):
        vars(worker).setdefault("held", []).append(b"x" * megabytes * 10**6)
        time.sleep(1.1)  # loky looks for leaks once a second
        return os.getpid()

    with processes.Processes([None]) as workers:
        assert len({workers.submit(hold, size).result() for size in (0, 400, 0)}) == 1
