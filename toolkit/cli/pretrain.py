"""toolkit pretrain"""

import os
from typing import Annotated

import typer

import toolkit


def pretrain(
    context: typer.Context,
    corpus: Annotated[
        list[str], typer.Argument(help="UTF-8 text files, plain or compressed, a paragraph a line.")
    ],
    out: Annotated[str, typer.Option(metavar="DIR", help="The model's folder.")],
    tokens: Annotated[
        int | None, typer.Option(help="Tokens to train on. Default: one pass.")
    ] = None,
    vocab: Annotated[int, typer.Option(help="The most pieces in the vocabulary.")] = 32_000,
    embedding: Annotated[int, typer.Option(help="Width of the embeddings and top layer.")] = 256,
    hidden: Annotated[int, typer.Option(help="Width of the other, or inner, layers.")] = 512,
    layers: Annotated[int, typer.Option(help="LSTM layers or Transformer blocks.")] = 2,
    architecture: Annotated[str, typer.Option(metavar="lstm|transformer")] = "lstm",
    batch_size: int = 64,
    teacher: str | None = None,
    spelling: float = 0.0,
    lm: str | None = None,
    seed: Annotated[int, typer.Option(help="For the weights and the order of the text.")] = 0,
    device: Annotated[str, typer.Option(metavar="auto|cpu|cuda")] = "auto",
) -> None:
    """Train a tokenizer and a language model, for use with --lm.

    The same command again resumes from the last checkpoint.
    """
    from toolkit import progress

    if int(os.environ.get("RANK", 0)):  # under torchrun, the first process speaks for all
        toolkit.pretrain(**context.params)
        return
    with progress.showing():
        config = toolkit.pretrain(**context.params)
    print(
        f"Validation perplexity {config['perplexity']:.1f} over {config['shape']['vocabulary']:,} "
        f"pieces, after {config['tokens_seen']:,} tokens. Use it with --lm {out}"
    )
