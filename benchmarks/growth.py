"""Time and peak memory of whole commands, at the usual size and at ten times that or more.

python benchmarks/growth.py DATA [CASE...]
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import numpy as np
import pandas as pd
import typer
from huggingface_hub.constants import HF_HOME
from tasks import read
from timing import timed

import toolkit
from toolkit.data.corpus import read_lines

SWEEP = "recipe growth.toml --data rows.csv --out run"
LABELLING = [
    "suggest --data texts.csv --lm lm --out round1.xlsx",
    "suggest --data texts.csv --data labels.csv --lm lm --out round2.xlsx",
    "audit --data texts.csv --data labels.csv --lm lm --out audit.xlsx",
]
FORMS = [
    *(
        f"recipe quick --methods tfidf --sizes 20 --seeds 1 --data rows.{form} --out {form}"
        for form in ("csv", "xlsx", "jsonl", "parquet")
    ),
    "compare csv xlsx",
]
EMBEDDINGS = "recipe quick --methods embeddings --data rows.csv --out run"
# Stage 2 has a budget, so a tenth of it shows as well that its cost stops growing.
RECIPE = """
methods = ["tfidf"]
sizes = "20"
seeds = 1
epochs = 4
variants.plus = { method = "ulmfit-plus", settings.stage_2.most_tokens = 300_000 }
"""


def headlines(data: Path, rows: int, joined: int = 1, classes: int = 7) -> None:
    """Each text is `joined` random headlines and a number, under a random class."""
    rng, texts = np.random.default_rng(0), read(data, "ynat", "train")["text"].to_numpy(object)
    made = [f"{' '.join(row)} {n}" for n, row in enumerate(rng.choice(texts, (rows, joined)))]
    table = pd.DataFrame({"text": made, "label": rng.integers(classes, size=rows)})
    table.to_csv("rows.csv", index=False)
    Path("growth.toml").write_text(RECIPE)


def partly_labelled(data: Path, rows: int) -> None:
    """With a tiny language model, as only the first round loads one."""
    headlines(data, rows)
    table = pd.read_csv("rows.csv", dtype=str)
    table[["text"]].to_csv("texts.csv", index=False)
    table[:500].to_csv("labels.csv", index=False)
    Path("corpus.txt").write_text("\n".join(table["text"][:3000]), "utf-8")
    tiny = {"vocab": 8000, "embedding": 40, "layers": 1}
    toolkit.pretrain("corpus.txt", "lm", tokens=1, **tiny)


def corpus(data: Path, megabytes: int) -> None:
    text = "\n".join(read_lines(sorted(data.glob("kowiki/train-*")))).encode()
    part = text[: text.index(b"\n", 100_000_000) + 1]
    with Path("corpus.txt").open("wb") as file:
        file.writelines([part] * (megabytes // 100))


def in_every_form(data: Path, rows: int) -> None:
    headlines(data, rows)
    table = pd.read_csv("rows.csv", dtype=str)
    table.to_excel("rows.xlsx", index=False)
    table.to_parquet("rows.parquet")
    table.to_json("rows.jsonl", orient="records", lines=True, force_ascii=False)


CASES = {
    "usual": (lambda data: headlines(data, 45_000), ["--help", SWEEP, SWEEP]),
    "450,000 rows": (lambda data: headlines(data, 450_000), [SWEEP]),
    "texts ten times as long": (lambda data: headlines(data, 45_000, joined=10), [SWEEP]),
    "200 classes": (lambda data: headlines(data, 45_000, classes=200), [SWEEP]),
    "labelling 20,000": (lambda data: partly_labelled(data, 20_000), LABELLING),
    "labelling 200,000": (lambda data: partly_labelled(data, 200_000), LABELLING),
    "forms 20,000": (lambda data: in_every_form(data, 20_000), FORMS),
    "forms 200,000": (lambda data: in_every_form(data, 200_000), FORMS),
    "embeddings": (lambda data: headlines(data, 2000), [EMBEDDINGS]),
    "1 GB corpus": (lambda data: corpus(data, 1000), ["pretrain corpus.txt --out lm --tokens 1"]),
}


def measured(line: str) -> str:
    seconds, peak = timed("-m", "toolkit", *line.split())
    return f"{line.split()[0]} {seconds:.1f} s, {peak:.1f} GB"


def main(data: Path, cases: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    data = data.absolute()
    for case in cases or CASES:
        prepare, lines = CASES[case]
        with TemporaryDirectory() as scratch:
            os.chdir(scratch)
            os.environ["HF_HOME"] = HF_HOME  # the hub's cache stays where it is
            os.environ["XDG_CACHE_HOME"] = str(Path(scratch, "cache"))
            prepare(data)
            print(f"{case}: {'; '.join(map(measured, lines))}", flush=True)


if __name__ == "__main__":
    typer.run(main)
