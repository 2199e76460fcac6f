import json
import os
import socket
import subprocess
import sys
from pathlib import Path

# Each rank runs the real command. It checkpoints at every step, and can be made to die at one.
RANK = """
import os, sys
from toolkit.cli.main import main
from toolkit.training import checkpoint
from toolkit.ulmfit import pretrain
from toolkit.ulmfit.stream import Stream

checkpoint.SECONDS_BETWEEN_CHECKPOINTS = 0
batch_at, train = Stream.batch_at, pretrain.train_general

def dying(stream, step):
    if str(step) == os.environ["DIE_AT"] and os.environ["RANK"] == "0":
        os.kill(os.getpid(), 9)
    return batch_at(stream, step)

def recording(model, *rest):
    seen = train(model, *rest)
    with open("table-" + os.environ["RANK"], "wb") as file:
        file.write(model.table.detach().numpy().tobytes())
    return seen

Stream.batch_at, pretrain.train_general = dying, recording
main()
"""


def torchrun(corpus, out, die_at=""):
    Path("rank.py").write_text(RANK)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"--nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port} rank.py pretrain"
    options = f"--out {out} --tokens 49152 --vocab 800 --embedding 16 --hidden 24 --device cpu"
    return subprocess.run(
        [sys.executable, "-m", "torch.distributed.run", *launch.split(), corpus, *options.split()],
        env=os.environ | {"DIE_AT": die_at, "GLOO_SOCKET_IFNAME": socket.if_indextoname(1)},
        capture_output=True,
        text=True,
        timeout=200,
    )


def test_two_ranks_train_one_model_and_resume_after_a_kill(corpus):
    done = torchrun(corpus, "unbroken")
    assert done.returncode == 0, done.stderr
    assert "from step 0 of 6" in done.stderr
    assert done.stdout.count("Validation perplexity") == 1
    assert Path("table-0").read_bytes() == Path("table-1").read_bytes()
    assert json.loads(Path("unbroken/config.json").read_text())["tokens_seen"] == 49152

    assert torchrun(corpus, "resumed", die_at="3").returncode != 0
    assert "from step 3 of 6" in torchrun(corpus, "resumed").stderr
    weights = {Path(out, "model.safetensors").read_bytes() for out in ("unbroken", "resumed")}
    assert len(weights) == 1
