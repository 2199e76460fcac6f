"""The functions behind the commands."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from toolkit.data.columns import Source
from toolkit.data.sizes import Size
from toolkit.sweep.folder import Run
from toolkit.sweep.inputs import load_inputs
from toolkit.sweep.recipe import load_recipe


def run_recipe(
    recipe: str | Path = "ulmfit",
    *,
    data: Source | None = None,
    test: Source | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    sizes: str | Sequence[Size] | None = None,
    seeds: int | None = None,
    methods: str | Sequence[str] | None = None,
    lm: str | Path | None = None,
    baseline: str | Path | None = None,
    unlabeled: Source | None = None,
    epochs: int | None = None,
    device: str | None = None,
    metric: str | None = None,
    plateau: float | None = None,
    out: str | Path | None = None,
) -> Run:
    """Run whatever cells of the recipe `out` still lacks, and keep its report current.

    Each option overrides the recipe's value. Bad input raises InputError before any training.
    """
    sources = {"data": data, "test": test, "unlabeled": unlabeled, "lm": lm, "baseline": baseline}
    frames = {name: value for name, value in sources.items() if isinstance(value, pd.DataFrame)}
    resolved = load_recipe(
        recipe,
        **{
            name: "DataFrame" if name in frames else str(value)
            for name, value in sources.items()
            if value is not None
        },
        text_column=text_column,
        label_column=label_column,
        sizes=sizes,
        seeds=seeds,
        methods=methods,
        epochs=epochs,
        device=device,
        metric=metric,
        plateau=plateau,
    )
    inputs = load_inputs(resolved, frames)
    run = Run(Path(out or Path("runs", f"{resolved.name}-{inputs.name}")))

    # Imported this late so that bad input is answered without the seconds that torch takes.
    from toolkit.report.page import write_page
    from toolkit.sweep.execute import sweep

    sweep(resolved, inputs, run, on_change=write_page)
    return run
