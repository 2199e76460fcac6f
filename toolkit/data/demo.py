"""The built-in data: synthetic, model-labelled Korean data-dictionary terms in 14 groups."""

import random
import tomllib
from pathlib import Path

import pandas as pd

from toolkit.data.labelled import Labelled
from toolkit.words import note

ROWS_PER_CLASS, TEST_ROWS_PER_CLASS = 400, 75


def load_demo() -> Labelled:
    words = tomllib.loads(Path(__file__).with_name("demo_words.toml").read_text(encoding="utf-8"))
    subjects, actions, tails = (words[name].split() for name in ("subjects", "actions", "tails"))
    rng, taken = random.Random(0), set()

    def pick(options: list[str], share: float = 1.0) -> str:
        # Zipf's law, so that each larger sample still brings new words.
        word = rng.choices(options, [1 / (rank + 2) for rank in range(len(options))])[0]
        return word if rng.random() < share else ""

    def compose(stems: list[str], per_class: int) -> pd.DataFrame:
        rows: list[tuple[str, str]] = []
        for label, endings in words["endings"].items():
            goal = len(rows) + per_class
            while len(rows) < goal:
                ending = pick(endings.split())
                term = pick(stems, 0.9) + pick(actions, 0.6) + ending + pick(tails, 0.15)
                if term not in taken and len(term) > 2:
                    taken.add(term)
                    rows.append((term, label))
        return pd.DataFrame(rows, columns=["text", "label"])

    # Every fifth subject occurs in the test set alone.
    seen = [subject for rank, subject in enumerate(subjects, 1) if rank % 5]
    test = compose(subjects, TEST_ROWS_PER_CLASS)
    return Labelled(compose(seen, ROWS_PER_CLASS), test, [note("demo")])
