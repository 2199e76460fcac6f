"""Time, peak memory and score beside the stock scripts, each in a process of its own.

python benchmarks/speed.py DATA [stage_1 stage_2 stage_3 stage_3_long baseline kobert_shape sweep]
"""

import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context, set_start_method
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import pandas as pd
import torch
import typer
from huggingface_hub.constants import HF_HOME

from toolkit.methods.baseline import STAND_IN
from toolkit.training.runtime import Runtime, select_runtime

USUAL = ("stage_1", "stage_2", "stage_3", "stage_3_long", "baseline", "kobert_shape")
CONTENDERS = "toolkit,stock-bf16,stock"


def measure(work: str, *arguments: object) -> dict[str, float]:
    from works import Works

    set_start_method("fork", force=True)  # as in a plain script, for the peers' loader processes
    figures = getattr(Works(*arguments), work)()
    return figures | {"peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20}


def matrix_rate(runtime: Runtime, side: int = 2048, repeats: int = 20) -> float:
    """GFLOP/s in the runtime's precision."""
    with runtime.autocast():
        square = torch.randn(side, side, device=runtime.device) @ torch.eye(side).to(runtime.device)
        started = time.perf_counter()
        for _ in range(repeats):
            product = square @ square
        product[0, 0].item()
    return 2 * side**3 * repeats / (time.perf_counter() - started) / 1e9


def main(
    data: Path,
    works: Annotated[list[str] | None, typer.Argument()] = None,
    encoder: str = STAND_IN,
    contenders: str = CONTENDERS,
    scale: float = 1.0,
) -> None:
    runtime = select_runtime()
    print(f"{runtime.description}: {matrix_rate(runtime):,.0f} GFLOP/s in a matrix product")
    for work in works or USUAL:
        rows = {}
        for contender in contenders.split(","):
            with (
                TemporaryDirectory() as scratch,
                ProcessPoolExecutor(1, get_context("spawn")) as process,
            ):
                # No cached stage 2, and nothing left behind. The hub's cache stays where it is.
                os.environ.update(XDG_CACHE_HOME=scratch, TMPDIR=scratch, HF_HOME=HF_HOME)
                job = process.submit(measure, work, data, contender, encoder, scale)
                rows[contender] = job.result()
        table = pd.DataFrame(rows).T
        table["time ratio"] = table["seconds"] / table["seconds"].iloc[0]
        print(f"\n{work}\n{table.round(1).to_string()}", flush=True)


if __name__ == "__main__":
    typer.run(main)
