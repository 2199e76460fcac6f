"""The public tasks, and the rows of each that settings are chosen on."""

from pathlib import Path

import numpy as np
import pandas as pd

TASKS = ("ynat", "stylekqc", "nsmc", "shopping", "apeach", "massive", "terms", "petitions")
HELD_OUT_ROWS = 3000
BLOCK = {"stylekqc": 50}  # its neighbouring rows are paraphrases, which must stay on one side


def read(data: Path, task: str, part: str) -> pd.DataFrame:
    rows = pd.read_csv(data / task / f"{part}.csv", dtype=str, keep_default_na=False)
    return rows[["text", "label"]]


def tuning_split(data: Path, task: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """train.csv as rows to learn from and rows to score. test.csv is never opened."""
    rows, block = read(data, task, "train"), BLOCK.get(task, 1)
    count = min(HELD_OUT_ROWS, len(rows) // 3)
    chosen = np.random.default_rng(0).permutation(len(rows) // block)[: count // block]
    held = np.isin(np.arange(len(rows)) // block, chosen)
    pool, held_out = rows[~held], rows[held]
    return pool[~pool["text"].isin(held_out["text"])], held_out
