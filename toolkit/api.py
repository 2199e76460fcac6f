"""The functions behind the commands. torch is imported late, so bad input is answered quickly."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from toolkit.data.sizes import Size
from toolkit.data.table import Source
from toolkit.errors import InputError
from toolkit.run import Run
from toolkit.sweep.execute import sweep
from toolkit.sweep.inputs import load_inputs
from toolkit.sweep.recipe import checked, load_recipe
from toolkit.system import from_system

if TYPE_CHECKING:
    from toolkit.shipping.model import Model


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
    jobs: int | None = None,
    scheduler: str | None = None,
    metric: str | None = None,
    plateau: float | None = None,
    target: float | None = None,
    lang: str | None = None,
    out: str | Path | None = None,
) -> Run:
    """Run whatever cells of the recipe `out` still lacks, and keep its report current.

    Each option overrides the recipe's value. Bad input raises InputError before any training.
    If cells fail, the others are run and reported, and then CellsFailed is raised.
    """
    names, frames = _sources(data=data, test=test, unlabeled=unlabeled, lm=lm, baseline=baseline)
    resolved = load_recipe(
        recipe,
        **names,
        text_column=text_column,
        label_column=label_column,
        sizes=sizes,
        seeds=seeds,
        methods=methods,
        epochs=epochs,
        device=device,
        jobs=jobs,
        scheduler=scheduler,
        metric=metric,
        plateau=plateau,
        target=target,
        lang=lang,
    )
    inputs = load_inputs(resolved, frames)
    run = Run(out or Path("runs", f"{resolved.name}-{inputs.name}"))
    sweep(resolved, inputs, run, report=lambda: write_report(run))
    return run


def write_report(
    run: Run | str | Path,
    *,
    format: str | Sequence[str] = "html",
    lang: str | None = None,
    metric: str | None = None,
    plateau: float | None = None,
    target: float | None = None,
) -> list[Path]:
    """Write report.<format> into the run's folder, from its saved predictions."""
    from toolkit.report.exports import write_reports

    run = run if isinstance(run, Run) else Run(run)
    say = run.read(lang=lang, metric=metric, plateau=plateau, target=target)
    formats = format.split(",") if isinstance(format, str) else format
    return write_reports(say.findings, say.words, (name.strip().lower() for name in formats))


def train(
    data: Source,
    out: str | Path,
    *,
    method: str = "ulmfit",
    size: int | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    lm: str | Path | None = None,
    baseline: str | Path | None = None,
    unlabeled: Source | None = None,
    epochs: int | None = None,
    seed: int = 0,
    device: str = "auto",
) -> "Model":
    """Fit one classifier on all the labels, or on `size` of each class, and save it in `out`."""
    if seed < 0 or (size is not None and size < 1):
        raise InputError("--size starts at 1, and --seed at 0. Raise the one that is lower.")
    names, frames = _sources(data=data, unlabeled=unlabeled, lm=lm, baseline=baseline)
    options: dict[str, Any] = {
        "text_column": text_column,
        "label_column": label_column,
        "epochs": epochs,
    }
    options |= {"methods": [method], "sizes": [size or "all"], "device": device}
    recipe = checked({"name": "train"}, names | options, Path(out))
    if baseline is not None and method != "baseline":
        raise InputError("--baseline names an encoder to fine-tune. Add --method baseline.")
    inputs = load_inputs(recipe, frames, with_test=False)

    from toolkit.shipping.model import Model
    from toolkit.shipping.train import train_into

    train_into(Path(out).expanduser(), recipe, inputs, seed)
    return Model(out, device)


def predict(
    model: "Model | str | Path",
    source: Source | None = None,
    *,
    text: str | None = None,
    out: str | Path | None = None,
    text_column: str | None = None,
    device: str = "auto",
) -> pd.DataFrame | None:
    """The rows of `source`, or one `text`, with a prediction and a confidence.

    With `out` they are streamed into that file, and nothing is returned. "-" stands for standard
    input and output.
    """
    if (source is None) == (text is None):
        raise InputError("Give a file, - for standard input, or --text, and only one of them.")
    from toolkit.shipping import predict as rows
    from toolkit.shipping.model import Model

    source = pd.DataFrame({"text": [from_system(text or "")]}) if source is None else source
    if out is not None:
        rows.check_target(str(out), source)
    model = model if isinstance(model, Model) else Model(model, device)
    with rows.predicted_rows(model, source, text_column and from_system(text_column)) as predicted:
        if out is None:
            return rows.as_frame(predicted, source)
        rows.write(predicted, str(out))
    return None


def export(model: str | Path, out: str | Path, *, format: str = "onnx") -> Path:
    """Write a trained model as ONNX with its tokenizer, and return the graph's path."""
    if format != "onnx":
        raise InputError(f"--format cannot be {format!r}. Choose onnx.")
    from toolkit.shipping.model import Model
    from toolkit.shipping.onnx import export_onnx

    return export_onnx(Model(model, "cpu"), Path(out).expanduser())


def _sources(**given: Any) -> tuple[dict[str, Any], Mapping[str, pd.DataFrame]]:
    """Each source's name for the recipe, and those that are DataFrames."""
    frames = {name: value for name, value in given.items() if isinstance(value, pd.DataFrame)}
    names = {
        name: str(value)
        for name, value in given.items()
        if value is not None and name not in frames
    }
    return names | dict.fromkeys(frames, "DataFrame"), frames
