"""Options that several commands share."""

from typing import Annotated, Any

import typer


def option(metavar: str, description: str) -> Any:
    return typer.Option(metavar=metavar, help=description, show_default=False)


_COLUMN = "A name, or a position from 1. Default: {0}, or the only column that fits."
TextColumn = Annotated[str | None, option("COLUMN", _COLUMN.format("text"))]
LabelColumn = Annotated[str | None, option("COLUMN", _COLUMN.format("label"))]
TimeColumn = Annotated[str | None, option("COLUMN", "Hold out the latest rows.")]
GroupColumn = Annotated[str | None, option("COLUMN", "Keep each group on one side of a split.")]
Lm = Annotated[
    str | None, option("ID|DIR", "ULMFiT's general model. Default: one that fits the language.")
]
Baseline = Annotated[str | None, option("ID|DIR", "A hub encoder or its folder. Default: KoBERT.")]
Unlabeled = Annotated[
    str | None, option("pool|none|FILE", "The text to read without labels. Default: pool.")
]
Epochs = Annotated[int | None, option("N", "Train every neural classifier for exactly N epochs.")]
Labels = Annotated[
    str | None, option("auto|single|multiple", "Whether commas part several labels. Default: auto.")
]
Vectors = Annotated[str | None, option("FILE", "fastText's .bin or .vec. Default: train them.")]
Balance = Annotated[
    str | None, option("NAME", "For imbalance: plain, oversample, focal, class-balanced or sab.")
]
Patience = Annotated[int | None, option("N", "Stop early after N checks without a better loss.")]
WeightDecay = Annotated[float | None, option("X", "AdamW's weight decay. Default: 0.")]
L1 = Annotated[float | None, option("X", "An L1 penalty on the weights. Default: 0.")]
TokenDropout = Annotated[float | None, option("SHARE", "Tokens to drop in training. Default: 0.")]
SubwordSampling = Annotated[
    float | None, option("SHARE", "Texts to cut into other pieces in training. Default: 0.")
]
Device = Annotated[str | None, option("auto|cpu|cuda", "Default: auto.")]
Metric = Annotated[str | None, option("macro_f1|micro_f1|accuracy", "Default: macro_f1.")]
Plateau = Annotated[
    float | None, option("POINTS", "The largest gain per doubling on a plateau. Default: 1.")
]
Target = Annotated[float | None, option("SCORE", "Estimate the labels needed for this, as 0.95.")]
Lang = Annotated[str | None, option("en|ko", "The report's language. Default: en.")]
ModelFolder = Annotated[str, typer.Argument(help="A folder that `toolkit train` has written.")]
