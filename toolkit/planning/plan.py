"""toolkit plan: the audit, and each method's size and time."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from toolkit import progress
from toolkit.data.draws import Draws
from toolkit.data.sizes import Size
from toolkit.data.split import Split
from toolkit.errors import InputError
from toolkit.memory import free_memory
from toolkit.methods import spec_of
from toolkit.methods.protocol import Method, Unavailable
from toolkit.options import Recipe
from toolkit.planning.audit import Audit, audit, coverage
from toolkit.planning.forecast import cell_seconds, preparation_seconds
from toolkit.runtime.text import composed
from toolkit.sweep.graph import FATAL
from toolkit.sweep.inputs import Inputs
from toolkit.sweep.resuming import check_names
from toolkit.sweep.tasks import CHOOSER
from toolkit.sweep.variants import build_method
from toolkit.training.runtime import select_runtime
from toolkit.words import Words

_TEXTS_TOKENISED = 2000


@dataclass(frozen=True)
class Plan:
    audit: Audit
    methods: pd.DataFrame  # a row a method
    notes: list[str]
    hardware: str
    lang: str = "en"
    seeds: int = 1

    @property
    def cells(self) -> int:
        return self.seeds * sum(map(len, self.methods.get("sizes", ())))

    @property
    def seconds(self) -> float:
        """For the whole sweep, a cell at a time, with nothing cached."""
        return float(self.methods["seconds"].sum()) if len(self.methods) else 0.0


def make_plan(recipe: Recipe, inputs: Inputs) -> Plan:
    hardware, sizes = select_runtime(recipe.device).description, inputs.sizes_by_method(recipe)
    notes, rows = inputs.notes_for(recipe, sizes), []
    models = dict[str, str]()
    with TemporaryDirectory() as scratch:
        prepared = dict[str | None, Path]()

        def prepare(method: Method) -> float:
            # Never the cache: what a dry run leaves there would pass for a trained model.
            folder = prepared.setdefault(method.preparation, Path(scratch, str(len(prepared))))
            return len(inputs.folds) * preparation_seconds(method, folder)

        for name in recipe.methods:
            try:
                method = build_method(recipe, name, inputs)
            except Unavailable as reason:
                notes.append(reason.note)
                continue
            check_names(models := models | {name: method.model})
            progress.say(f"Timing a few steps of {method.model}")
            seconds = prepare(method)
            if recipe.draws_of(name) == "active":
                seconds += prepare(build_method(recipe, CHOOSER, inputs))
            draws = inputs.folds[0].drawing(recipe.draws_of(name))
            seconds += _sweep_seconds(method, name, recipe, inputs.split, draws, sizes[name])
            counts = [draws.rows(size) for size in sizes[name]]
            row: dict[str, Any] = {"method": name, "model": method.model, "seconds": seconds}
            row |= {
                "rule_of_thumb": method.spec.rule_of_thumb,
                "sizes": sizes[name],
                "rows": counts,
            }
            rows.append(row | _describe(method, inputs, counts))
            notes += method.notes
            free_memory()
    lines = list(dict.fromkeys(map(Words(recipe.lang).note, notes)))
    return Plan(audit(inputs), pd.DataFrame(rows), lines, hardware, recipe.lang, recipe.seeds_run)


def _sweep_seconds(
    method: Method, name: str, recipe: Recipe, split: Split, draws: Draws, sizes: list[Size]
) -> float:
    balanced = draws.is_balanced(sizes[-1], recipe.variant(name).balance)
    extends = spec_of(name).extends in recipe.methods
    try:
        cells = cell_seconds(method, split, draws, sizes, balanced=balanced, extends=extends)
    except FATAL:
        raise
    except Exception as error:  # the user's estimator or settings can fail in any way
        reason = f"{type(error).__name__}: {error}".partition("\n")[0].rstrip(".")
        raise InputError(f"{name} fails on this data ({reason}). Check its settings.") from error
    return recipe.seeds_run * sum(cells)


def _describe(method: Method, inputs: Inputs, counts: list[int]) -> dict[str, Any]:
    pool, classes = inputs.split.pool, len(inputs.split.classes)
    parameters, tokenizer, longest = method.outline(classes)
    texts = composed(pool["text"].sample(min(len(pool), _TEXTS_TOKENISED), random_state=0))
    steps = [method.steps(rows, classes) for rows in counts]
    if tokenizer and method.setup.max_tokens and "max_tokens" in method.spec.options:
        longest = min(filter(None, (longest, tokenizer.longest, method.setup.max_tokens)))
    read = coverage(tokenizer, texts, longest) if tokenizer else {}
    return {"steps": steps, **parameters, **read}
