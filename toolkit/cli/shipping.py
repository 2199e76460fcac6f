"""toolkit train, toolkit predict and toolkit export"""

import sys
from typing import Annotated

import typer

import toolkit
from toolkit.cli import options
from toolkit.cli.options import option
from toolkit.methods import METHODS
from toolkit.system import printable


def train(
    context: typer.Context,
    data: Annotated[str, option("FILE", "Labelled rows.")],
    out: Annotated[str, option("DIR", "The model's folder.")],
    method: Annotated[str, option("NAME", f"Of {', '.join(METHODS)}. Default: ulmfit.")] = "ulmfit",
    size: Annotated[int | None, option("N", "Labels per class. Default: all.")] = None,
    test: Annotated[str | None, option("FILE", "Rows to score the model on.")] = None,
    text_column: options.TextColumn = None,
    label_column: options.LabelColumn = None,
    time_column: options.TimeColumn = None,
    group_column: options.GroupColumn = None,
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
    recipe: Annotated[str, option("NAME|FILE", "The recipe that defines --method.")] = "ulmfit",
    seed: Annotated[int, option("N", "Default: 0.")] = 0,
    device: options.Device = None,
) -> None:
    """Train one classifier to keep.

    It comes with a calibrated confidence and a model card.
    """
    from toolkit import progress

    with progress.showing():
        model = toolkit.train(**context.params)

    from toolkit.shipping.card import measured

    print(f"{measured(model.record)}\nThe model and its card are in {printable(str(model.folder))}")


def predict(
    context: typer.Context,
    model: options.ModelFolder,
    source: Annotated[
        str | None,
        typer.Argument(metavar="[FILE]", help="A table or lines. Default: standard input."),
    ] = None,
    text: Annotated[str | None, option("TEXT", "One text, in place of a file.")] = None,
    out: Annotated[
        str | None, option("FILE", "A .csv, .tsv or .xlsx file. Default: standard output.")
    ] = None,
    text_column: options.TextColumn = None,
    device: options.Device = "auto",
) -> None:
    """Add a prediction and a confidence to each row."""
    from toolkit import progress

    piped = source is None and text is None and not sys.stdin.isatty()
    context.params.update(source="-" if piped else source, out=out or "-")
    with progress.showing(bars=False):
        toolkit.predict(**context.params)


def export(
    context: typer.Context,
    model: options.ModelFolder,
    out: Annotated[str, option("DIR", "The folder for the graph and its tokenizer.")],
    format: Annotated[str, option("onnx", "Default: onnx.")] = "onnx",
) -> None:
    """Write a ULMFiT or baseline model as ONNX.

    The graph is checked against onnxruntime.
    """
    print(toolkit.export(**context.params))
