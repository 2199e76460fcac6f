"""The functions behind the commands. torch is imported late, so bad input is answered quickly."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from toolkit.data.table import Source
from toolkit.errors import InputError
from toolkit.options import SweepOptions, TrainingOptions
from toolkit.run import Run
from toolkit.sweep.execute import sweep
from toolkit.sweep.inputs import load_inputs
from toolkit.sweep.recipe import Recipe, load_recipe
from toolkit.system import from_system

if TYPE_CHECKING:
    from toolkit.planning.plan import Plan
    from toolkit.shipping.model import Model

_WITH_ENCODER = ("baseline", "bilstm-encoder")


def run_recipe(recipe: str | Path = "ulmfit", **options: Unpack[SweepOptions]) -> Run:
    """Run whatever cells of the recipe `out` still lacks, and keep its report current.

    Each option overrides the recipe's value. Bad input raises InputError before any training.
    If cells fail, the others are run and reported, and then CellsFailed is raised.
    """
    out = options.pop("out", None)
    resolved, frames = _resolve(recipe, options)
    inputs = load_inputs(resolved, frames)
    run = Run(out or Path("runs", f"{resolved.name}-{inputs.name}"))
    sweep(resolved, inputs, run, report=lambda: _refresh_reports(run))
    return run


def plan(recipe: str | Path = "ulmfit", **options: Unpack[SweepOptions]) -> "Plan":
    """Audit the data, and estimate what `run_recipe` would take. Nothing is written."""
    options.pop("out", None)
    resolved, frames = _resolve(recipe, options)
    inputs = load_inputs(resolved, frames)

    from toolkit.planning.plan import make_plan

    return make_plan(resolved, inputs)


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
    options = {"lang": lang, "metric": metric, "plateau": plateau, "target": target}
    given = format.split(",") if isinstance(format, str) else format
    say, formats = run.read(**options), [name.strip().lower() for name in given]
    paths = write_reports(say.findings, say.words, formats)
    run.remember_exports(dict.fromkeys(formats, options))
    return paths


def _refresh_reports(run: Run) -> None:
    """The page under the run's options, and each other format as it was last asked for."""
    from toolkit.report.exports import FORMATS, write_reports

    asked: dict[str, dict[str, Any]] = run.exports | {"html": {}}
    for name in FORMATS:
        if name == "html" or run.report.with_suffix(f".{name}").exists():
            say = run.read(**asked.get(name, {}))
            if say.findings.curves or name not in ("png", "svg"):
                write_reports(say.findings, say.words, [name])


def train(
    data: Source,
    out: str | Path,
    *,
    method: str = "ulmfit",
    size: int | None = None,
    seed: int = 0,
    recipe: str | Path = "ulmfit",
    test: Source | None = None,
    **options: Unpack[TrainingOptions],
) -> "Model":
    """Fit one classifier on all the labels, or on `size` of each class, and save it in `out`.

    `method` may be a variant of the `recipe`. With `test`, the model card has the score on it.
    """
    if seed < 0 or (size is not None and size < 1):
        raise InputError("--size starts at 1, and --seed at 0. Raise the one that is lower.")
    given = {**options, "data": data, "test": test, "methods": [method], "sizes": [size or "all"]}
    resolved, frames = _resolve(recipe, given)
    if options.get("baseline") and resolved.variant(method).method not in _WITH_ENCODER:
        raise InputError("--baseline names an encoder to fine-tune. Add --method baseline.")
    resolved = resolved.model_copy(
        update={"folds": None} | ({"test": None} if test is None else {})
    )
    inputs = load_inputs(resolved, frames, with_test=test is not None)

    from toolkit.shipping.model import Model
    from toolkit.shipping.train import train_into

    train_into(Path(out).expanduser(), resolved, frames, inputs, seed)
    return Model(out, resolved.device)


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
    from toolkit.shipping import output
    from toolkit.shipping import predict as rows
    from toolkit.shipping.model import Model

    source = pd.DataFrame({"text": [from_system(text or "")]}) if source is None else source
    if out is not None:
        output.check_target(str(out), source)
    model = model if isinstance(model, Model) else Model(model, device)
    with rows.predicted_rows(model, source, text_column and from_system(text_column)) as predicted:
        if out is None:
            return rows.as_frame(predicted, source)
        output.write(predicted, str(out))
    return None


def export(model: str | Path, out: str | Path, *, format: str = "onnx") -> Path:
    """Write a trained model as ONNX with its tokenizer, and return the graph's path."""
    if format != "onnx":
        raise InputError(f"--format cannot be {format!r}. Choose onnx.")
    from toolkit.shipping.model import Model
    from toolkit.shipping.onnx import export_onnx

    return export_onnx(Model(model, "cpu"), Path(out).expanduser())


def _resolve(
    recipe: str | Path, options: Mapping[str, Any]
) -> tuple[Recipe, dict[str, pd.DataFrame]]:
    """The recipe under these options, and those of them that are DataFrames."""
    frames = {name: value for name, value in options.items() if isinstance(value, pd.DataFrame)}
    paths = {name: str(value) for name, value in options.items() if isinstance(value, Path)}
    return load_recipe(recipe, **{**options, **paths, **dict.fromkeys(frames, "DataFrame")}), frames
