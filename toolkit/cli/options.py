"""Options that several commands share."""

from typing import Annotated, Any

import typer


def option(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, show_default=False)


_COLUMN = "A name, or a position from 1. Default: {0}, or the only column that fits."
TextColumn = Annotated[str | None, option("COLUMN", _COLUMN.format("text"))]
LabelColumn = Annotated[str | None, option("COLUMN", _COLUMN.format("label"))]
Lm = Annotated[
    str | None, option("DIR", "A model from `toolkit pretrain`. Default: the Korean one.")
]
Baseline = Annotated[str | None, option("ID|DIR", "A hub encoder or its folder. Default: KoBERT.")]
Unlabeled = Annotated[
    str | None, option("pool|none|FILE", "The text to read without labels. Default: pool.")
]
Epochs = Annotated[int | None, option("N", "Train every neural classifier for exactly N epochs.")]
Device = Annotated[str, option("auto|cpu|cuda", "Default: auto.")]
Metric = Annotated[str | None, option("macro_f1|accuracy", "Default: macro_f1.")]
Plateau = Annotated[
    float | None, option("POINTS", "The largest gain per doubling on a plateau. Default: 1.")
]
Target = Annotated[float | None, option("SCORE", "Estimate the labels needed for this, as 0.95.")]
Lang = Annotated[str | None, option("en|ko", "The report's language. Default: en.")]
ModelFolder = Annotated[str, typer.Argument(help="A folder that `toolkit train` has written.")]
