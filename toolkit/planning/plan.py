"""toolkit plan: the audit, and each method's size and time."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from toolkit import progress
from toolkit.memory import free_memory
from toolkit.methods import spec_of
from toolkit.methods.protocol import Method, Unavailable
from toolkit.options import Recipe
from toolkit.planning.audit import Audit, audit, coverage
from toolkit.planning.forecast import cell_seconds, preparation_seconds
from toolkit.runtime.text import composed
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.variants import build_method
from toolkit.training.runtime import select_runtime
from toolkit.words import Note, Words

_TEXTS_TOKENISED = 2000


@dataclass(frozen=True)
class Plan:
    audit: Audit
    methods: pd.DataFrame  # a row a method
    notes: list[str]
    hardware: str
    lang: str = "en"

    @property
    def seconds(self) -> float:
        """For the whole sweep, a cell at a time, with nothing cached."""
        return float(self.methods["seconds"].sum()) if len(self.methods) else 0.0


def make_plan(recipe: Recipe, inputs: Inputs) -> Plan:
    runtime, fold = select_runtime(recipe.device), inputs.folds[0]
    sizes = inputs.distinct(recipe.sizes)
    notes: list[Note] = list(inputs.notes)
    rows, prepared = [], dict[str | None, Path]()
    with TemporaryDirectory() as scratch:
        for number, name in enumerate(recipe.methods):
            try:
                method = build_method(recipe, name, inputs)
            except Unavailable as reason:
                notes.append(reason.note)
                continue
            # Never the cache: what a dry run leaves there would pass for a trained model.
            folder = prepared.setdefault(method.preparation, Path(scratch, str(number)))
            progress.say(f"Timing a few steps of {method.model}")
            shared = len(inputs.folds) * preparation_seconds(method, folder)
            cells = recipe.seeds_run * sum(
                cell_seconds(method, fold, sizes, extends=spec_of(name).extends in recipe.methods)
            )
            counts = [fold.draws.rows(size) for size in sizes]
            row = {"method": name, "model": method.model, "seconds": shared + cells}
            row["rule_of_thumb"] = method.spec.rule_of_thumb
            rows.append(row | _describe(method, inputs, counts))
            notes += method.notes
            free_memory()
    lines = list(dict.fromkeys(map(Words(recipe.lang).note, notes)))
    return Plan(audit(inputs), pd.DataFrame(rows), lines, runtime.description, recipe.lang)


def _describe(method: Method, inputs: Inputs, counts: list[int]) -> dict[str, Any]:
    pool, classes = inputs.split.pool, len(inputs.split.classes)
    parameters, tokenizer, longest = method.outline(classes)
    texts = composed(pool["text"].sample(min(len(pool), _TEXTS_TOKENISED), random_state=0))
    steps = [method.steps(rows, classes) for rows in counts]
    if tokenizer and method.setup.max_tokens and "max_tokens" in method.spec.options:
        longest = min(filter(None, (longest, tokenizer.longest, method.setup.max_tokens)))
    read = coverage(tokenizer, texts, longest) if tokenizer else {}
    return {"steps": steps, **parameters, **read}
