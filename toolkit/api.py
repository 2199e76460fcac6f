"""The functions behind the commands. They import late, so that help and errors come quickly."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from toolkit.declaration import MODELS, TRAINING, Option, checked, takes
from toolkit.errors import InputError
from toolkit.methods import METHODS, spec_of
from toolkit.options import Fitting, Predicting, Pretraining, Recipe, Reporting, listed
from toolkit.system import from_system

if TYPE_CHECKING:
    from pandas import DataFrame

    from toolkit.data.table import Source
    from toolkit.planning.plan import Plan
    from toolkit.run import Run
    from toolkit.shipping.model import Model

_RECIPES = "ulmfit, quick, ablation, zoo, imbalance or a TOML file."
_MODEL = Option("MODEL", "A folder that `toolkit train` has written.", argument=True)
RecipeName = Annotated[str | Path, Option("RECIPE", _RECIPES, argument=True)]
RunFolder = Annotated[str | Path | None, Option("DIR", "The run folder. Default: under runs/.")]
ModelFolder = Annotated[str | Path, Option("DIR", "The model's folder.")]


@takes(Recipe)
def run_recipe(recipe: RecipeName = "ulmfit", *, out: RunFolder = None, **options: Any) -> "Run":
    """Sweep labels per class, compare methods and write a report.

    Options override the recipe, and the same call again runs only what is missing. Bad input is
    refused before any training. If cells fail, the others are still run and reported.
    """
    from toolkit.run import Run
    from toolkit.sweep.execute import sweep
    from toolkit.sweep.inputs import load_inputs

    resolved, frames = _resolve(recipe, options)
    inputs = load_inputs(resolved, frames)
    run = Run(out or Path("runs", f"{resolved.name}-{inputs.name}"))
    sweep(resolved, inputs, run, report=run.refresh_reports)
    return run


@takes(Recipe)
def plan(recipe: RecipeName = "ulmfit", *, out: RunFolder = None, **options: Any) -> "Plan":
    """Audit the data, and estimate a sweep's time. Nothing is written."""
    from toolkit.planning.plan import make_plan
    from toolkit.sweep.inputs import load_inputs

    resolved, frames = _resolve(recipe, options)
    return make_plan(resolved, load_inputs(resolved, frames))


@takes(Reporting)
def write_report(
    run: Annotated["Run | str | Path", Option("RUN", "A run folder.", argument=True)],
    *,
    format: Annotated[
        str | Sequence[str],
        Option("A,B", "Of html, md, json, xlsx, pdf, png and svg. Default: html."),
    ] = "html",
    **options: Any,
) -> list[Path]:
    """Write a run's report from its saved predictions. Nothing is trained.

    Options that are left out stay as they were in the run.
    """
    from toolkit.run import Run

    run = run if isinstance(run, Run) else Run(run)
    return run.write_reports([name.lower() for name in listed(format)], options)


@takes(Fitting)
def train(
    data: Annotated["Source", Option("FILE", "Labelled rows.", path="table")],
    out: ModelFolder,
    *,
    method: Annotated[str, Option("NAME", f"Of {', '.join(METHODS)}. Default: ulmfit.")] = "ulmfit",
    recipe: Annotated[
        str | Path, Option("NAME|FILE", "A recipe that has the method as a variant.", MODELS)
    ] = "ulmfit",
    size: Annotated[int | None, Option("N", "Labels per class. Default: all.", TRAINING)] = None,
    seed: Annotated[int, Option("N", "For the draw and the training. Default: 0.", TRAINING)] = 0,
    **options: Any,
) -> "Model":
    """Train one classifier to keep, with a calibrated confidence and a model card."""
    from toolkit.shipping.model import Model
    from toolkit.shipping.train import train_into

    if seed < 0 or (size is not None and size < 1):
        raise InputError("--size starts at 1, and --seed at 0. Raise the one that is lower.")
    given = {**options, "data": data, "methods": [method], "sizes": [size or "all"]}
    resolved, frames = _resolve(recipe, given)
    spec = spec_of(resolved.variant(method).method)
    if options.get("baseline") and "baseline" not in spec.options:
        raise InputError("--baseline names an encoder to fine-tune. Add --method baseline.")
    untested = {"test": None} if options.get("test") is None else {}
    resolved = resolved.model_copy(update={"folds": None} | untested)
    train_into(Path(out).expanduser(), resolved, frames, seed)
    return Model(out, resolved.device)


@takes(Predicting)
def predict(
    model: Annotated["Model | str | Path", _MODEL],
    source: Annotated[
        "Source | None",
        Option("[FILE]", "A table or lines; - is standard input.", path="table", argument=True),
    ] = None,
    *,
    text: Annotated[str | None, Option("TEXT", "One text, in place of a file.")] = None,
    out: Annotated[
        str | Path | None, Option("FILE", "A .csv, .tsv or .xlsx file; - is standard output.")
    ] = None,
    **options: Any,
) -> "DataFrame | None":
    """Add a prediction and a confidence to each row.

    Without `out`, the command prints the rows and the function returns them.
    """
    if (source is None) == (text is None):
        raise InputError("Give a file, - for standard input, or --text, and only one of them.")
    from pandas import DataFrame

    from toolkit.shipping import output
    from toolkit.shipping import predict as rows
    from toolkit.shipping.model import Model

    given = checked(Predicting, {}, options)
    source = DataFrame({"text": [from_system(text or "")]}) if source is None else source
    if out is not None:
        output.check_target(str(out), source)
    model = model if isinstance(model, Model) else Model(model, given.device)
    with rows.predicted_rows(model, source, given.text_column) as predicted:
        if out is None:
            return rows.as_frame(predicted, source)
        output.write(predicted, str(out))
    return None


@takes()
def export(
    model: Annotated[str | Path, _MODEL],
    out: Annotated[str | Path, Option("DIR", "The folder for the graph and its tokenizer.")],
    *,
    format: Annotated[str, Option("onnx", "Default: onnx.")] = "onnx",
) -> Path:
    """Write a ULMFiT or baseline model as ONNX, checked against onnxruntime."""
    if format != "onnx":
        raise InputError(f"--format cannot be {format!r}. Choose onnx.")
    from toolkit.shipping.model import Model
    from toolkit.shipping.onnx import export_onnx

    return export_onnx(Model(model, "cpu"), Path(out).expanduser())


@takes(Pretraining)
def pretrain(
    corpus: Annotated[
        str | Path | Sequence[str | Path],
        Option("FILE...", "UTF-8 text, plain or compressed, a paragraph a line.", argument=True),
    ],
    out: ModelFolder,
    **options: Any,
) -> dict[str, Any]:
    """Train a tokenizer and a language model, for use with --lm.

    The same call again resumes from the last checkpoint. Under torchrun, the processes share the
    work and must all see `out`.
    """
    settings = checked(Pretraining, {}, options)
    from toolkit.ulmfit.pretrain import pretrain_into

    files = [corpus] if isinstance(corpus, str | Path) else corpus
    return pretrain_into(Path(out).expanduser(), [Path(f).expanduser() for f in files], settings)


def _resolve(
    recipe: str | Path, options: Mapping[str, Any]
) -> tuple[Recipe, dict[str, "DataFrame"]]:
    """The recipe under these options, and those of them that are DataFrames."""
    from pandas import DataFrame

    from toolkit.sweep.recipe import load_recipe

    frames = {name: value for name, value in options.items() if isinstance(value, DataFrame)}
    paths = {name: str(value) for name, value in options.items() if isinstance(value, Path)}
    return load_recipe(recipe, **{**options, **paths, **dict.fromkeys(frames, "DataFrame")}), frames
