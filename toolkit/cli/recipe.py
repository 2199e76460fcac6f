"""toolkit recipe"""

from typing import Annotated, Any

import typer

import toolkit
from toolkit.methods import METHODS


def _option(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, show_default=False)


def recipe(
    context: typer.Context,
    recipe: Annotated[str, typer.Argument(help="ulmfit, quick or a TOML file.")],
    data: Annotated[
        str | None, _option("FILE", "Labelled CSV or TSV. Default: built-in synthetic data.")
    ] = None,
    test: Annotated[str | None, _option("FILE", "The test set. Default: 15% of the data.")] = None,
    text_column: Annotated[str | None, _option("NAME", "Default: text.")] = None,
    label_column: Annotated[str | None, _option("NAME", "Default: label.")] = None,
    sizes: Annotated[
        str | None, _option("SIZES", "Labels per class: 50..300, 50..300:50 or 20,80,all.")
    ] = None,
    seeds: Annotated[int | None, _option("N", "Run seeds 0 to N-1.")] = None,
    methods: Annotated[str | None, _option("A,B", f"Of {', '.join(METHODS)}.")] = None,
    lm: Annotated[
        str | None, _option("DIR", "A model from `toolkit pretrain`. Default: the Korean one.")
    ] = None,
    baseline: Annotated[
        str | None, _option("ID|DIR", "A hub encoder or its folder. Default: KoBERT.")
    ] = None,
    unlabeled: Annotated[
        str | None, _option("pool|none|FILE", "The text for stage 2. Default: pool.")
    ] = None,
    epochs: Annotated[
        int | None, _option("N", "Train every neural classifier for exactly N epochs.")
    ] = None,
    device: Annotated[str | None, _option("auto|cpu|cuda", "Default: auto.")] = None,
    metric: Annotated[str | None, _option("macro_f1|accuracy", "Default: macro_f1.")] = None,
    plateau: Annotated[
        float | None, _option("POINTS", "The largest gain per doubling on a plateau. Default: 1.")
    ] = None,
    out: Annotated[str | None, _option("DIR", "The run folder. Default: under runs/.")] = None,
) -> None:
    """Sweep labels per class, compare methods and write a report.

    Options override the recipe. The same command again runs only what is missing.
    """
    from toolkit import progress

    with progress.showing():
        run = toolkit.run_recipe(**context.params)

    from toolkit.report.terminal import print_result

    print_result(run)
