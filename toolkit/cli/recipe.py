"""toolkit recipe, toolkit plan and toolkit report"""

from typing import Annotated

import typer

import toolkit
from toolkit.cli import options
from toolkit.cli.options import option
from toolkit.methods import METHODS


def recipe(
    context: typer.Context,
    recipe: Annotated[
        str, typer.Argument(help="ulmfit, quick, ablation, zoo, imbalance or a TOML file.")
    ] = "ulmfit",
    data: Annotated[
        str | None, option("FILE", "Labelled rows. Default: built-in synthetic data.")
    ] = None,
    test: Annotated[str | None, option("FILE", "The test set. Default: 15% of the data.")] = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    time_column: options.TimeColumn = None,
    group_column: options.GroupColumn = None,
    folds: Annotated[int | None, option("K", "Test on every row, in K folds.")] = None,
    draws: Annotated[
        str | None, option("balanced|proportional", "Equal classes, or the data's own shares.")
    ] = None,
    sizes: Annotated[
        str | None, option("SIZES", "Labels per class: 50..300, 50..300:50 or 20,80,all.")
    ] = None,
    seeds: Annotated[int | None, option("N", "Run seeds 0 to N-1.")] = None,
    methods: Annotated[str | None, option("A,B", f"Of {', '.join(METHODS)}.")] = None,
    lm: options.Lm = None,
    baseline: options.Baseline = None,
    unlabeled: options.Unlabeled = None,
    epochs: options.Epochs = None,
    labels: options.Labels = None,
    vectors: options.Vectors = None,
    balance: options.Balance = None,
    patience: options.Patience = None,
    weight_decay: options.WeightDecay = None,
    l1: options.L1 = None,
    token_dropout: options.TokenDropout = None,
    subword_sampling: options.SubwordSampling = None,
    device: options.Device = None,
    jobs: Annotated[
        int | None, option("N", "Cells at once. Default: 1 on a CPU, up to 4 on each GPU.")
    ] = None,
    scheduler: Annotated[str | None, option("ADDRESS", "Run the cells on a Dask cluster.")] = None,
    metric: options.Metric = None,
    plateau: options.Plateau = None,
    target: options.Target = None,
    lang: options.Lang = None,
    out: Annotated[str | None, option("DIR", "The run folder. Default: under runs/.")] = None,
) -> None:
    """Sweep labels per class, compare methods and write a report.

    Options override the recipe. The same command again runs only what is missing.
    """
    from toolkit import progress

    if context.info_name == "plan":  # it takes the same options
        with progress.showing(bars=False):
            plan = toolkit.plan(**context.params)

        from toolkit.planning.text import print_plan

        return print_plan(plan)

    with progress.showing():
        run = toolkit.run_recipe(**context.params)

    from toolkit.report.terminal import print_result

    return print_result(run.read(), [run.report])


def report(
    context: typer.Context,
    run: Annotated[str, typer.Argument(help="A run folder.")],
    format: Annotated[
        str, option("A,B", "Of html, md, json, xlsx, pdf, png and svg. Default: html.")
    ] = "html",
    lang: options.Lang = None,
    metric: options.Metric = None,
    plateau: options.Plateau = None,
    target: options.Target = None,
) -> None:
    """Write a run's report from its saved predictions. Nothing is trained.

    Options that are left out stay as they were in the run.
    """
    from toolkit.report.terminal import print_result

    paths = toolkit.write_report(**context.params)
    say = toolkit.Run(run).read(lang=lang, metric=metric, plateau=plateau, target=target)
    print_result(say, paths)
