"""The time and peak memory of a Python process."""

import subprocess
import sys
import time
from pathlib import Path


def timed(*arguments: object) -> tuple[float, float]:
    """Seconds and GB."""
    started, quiet = time.perf_counter(), subprocess.DEVNULL
    # Through GNU time, as a child of this process would start with its memory to its name.
    command = ["/usr/bin/time", "-f", "%M", "-o", "peak", sys.executable, *map(str, arguments)]
    subprocess.run(command, stdout=quiet, stderr=quiet, check=True)
    return time.perf_counter() - started, int(Path("peak").read_text()) / 2**20
