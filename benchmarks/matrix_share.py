"""The share of a baseline cell's time that goes into matrix products, and their rate.

python benchmarks/matrix_share.py DATA
"""

import time
from pathlib import Path

import typer
from speed import matrix_rate
from tasks import tuning_split
from torch.profiler import profile

from toolkit.data.draws import Draws
from toolkit.data.labels import Classes
from toolkit.methods import create_method
from toolkit.methods.baseline import STAND_IN
from toolkit.methods.protocol import Setup
from toolkit.sweep.cell import fit_rows
from toolkit.training.runtime import select_runtime

PRODUCTS = ("aten::mm", "aten::addmm", "aten::bmm")


def main(data: Path, size: int = 50, epochs: int = 2, scored: int = 700) -> None:
    (pool, held_out), runtime = tuning_split(data, "ynat"), select_runtime("cpu")
    method = create_method("baseline", Setup(runtime, baseline=STAND_IN, epochs=epochs))
    drawn, classes = Draws(pool)(size, 0), Classes.of(pool["label"], False)
    print(f"A large matrix product: {matrix_rate(runtime):.0f} GFLOP/s")
    with profile(with_flops=True) as trace:
        started = time.perf_counter()
        fit_rows(method, drawn, classes, 0).scores(held_out["text"][:scored].tolist())
        seconds = time.perf_counter() - started
    events = sorted(trace.key_averages(), key=lambda event: -event.self_cpu_time_total)
    products = [event for event in events if event.key in PRODUCTS]
    busy = sum(event.self_cpu_time_total for event in products) / 1e6
    rate = sum(event.flops for event in products) / busy / 1e9
    print(f"The cell: {seconds:.0f} s, {busy / seconds:.0%} in products at {rate:.0f} GFLOP/s")
    for event in events[:8]:
        print(f"{event.self_cpu_time_total / 1e6 / seconds:4.0%} {event.key}")


if __name__ == "__main__":
    typer.run(main)
