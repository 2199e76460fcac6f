"""The functions behind the commands. They import late, so that help and errors come quickly."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from toolkit.declaration import MODELS, REPORT, TRAINING, Option, checked, takes
from toolkit.errors import InputError
from toolkit.methods import BEST, METHODS, spec_of
from toolkit.options import (
    LABELLING_OPTIONS,
    Fitting,
    Predicting,
    Pretraining,
    Recipe,
    Reporting,
    listed,
)
from toolkit.system import expanded, from_system

if TYPE_CHECKING:
    from pandas import DataFrame

    from toolkit.data.table import Source
    from toolkit.labelling.audit import LabelAudit
    from toolkit.labelling.project import Project
    from toolkit.labelling.suggest import Suggestion
    from toolkit.planning.plan import Plan
    from toolkit.report.comparing import Comparison
    from toolkit.run import Run
    from toolkit.shipping.model import Model

_RECIPES = "ulmfit, quick, active, ablation, zoo, imbalance or a TOML file."
_MODEL = Option("MODEL", "A folder that `toolkit train` has written.", argument=True)
RecipeName = Annotated[str | Path, Option("RECIPE", _RECIPES, argument=True)]
_DATA = Option("FILE...", "The rows, with labels on some or all.", path="table")
Data = Annotated["Source", _DATA]
RunFolder = Annotated[str | Path | None, Option("DIR", "The run folder. Default: under runs/.")]
ModelFolder = Annotated[str | Path, Option("DIR", "The model's folder.")]


@takes(Fitting, *LABELLING_OPTIONS, "device")
def suggest(
    data: Data,
    out: Annotated[
        str | Path | None, Option("FILE", "An .xlsx or .csv sheet, or .json for Label Studio.")
    ] = None,
    *,
    count: Annotated[int, Option("N", "Rows to label in this round. Default: 100.")] = 100,
    **options: Any,
) -> "Suggestion":
    """Pick the rows to label next, and report the score so far.

    Give every earlier round's sheet as data too. The same files give the same rows.
    """
    from toolkit.labelling.suggest import suggest_rows

    if count < 1:
        raise InputError(f"--count cannot be {count}. Give a number from 1.")
    project, sources = _open_project(data, out, options, (".json",), needs_labels=False)
    return suggest_rows(project, sources, count, str(out) if out else None)


@takes(Fitting, *LABELLING_OPTIONS, "device")
def audit(
    data: Data,
    out: Annotated[str | Path | None, Option("FILE", "An .xlsx or .csv sheet to correct.")] = None,
    **options: Any,
) -> "LabelAudit":
    """Rank the labelled rows, with the likeliest errors first."""
    from toolkit.labelling.audit import audit_rows

    project, sources = _open_project(data, out, options, (), needs_labels=True)
    return audit_rows(project, sources, str(out) if out else None)


@takes(Recipe)
def run_recipe(recipe: RecipeName = "ulmfit", *, out: RunFolder = None, **options: Any) -> "Run":
    """Train each method on several numbers of labels per class, and write a report.

    Options override the recipe, and the same call again runs only what is missing. Bad input is
    refused before any training. If cells fail, the others are still run and reported.
    """
    from toolkit.run import Run
    from toolkit.sweep.execute import sweep
    from toolkit.sweep.inputs import default_folder, read_data, split_inputs
    from toolkit.sweep.recipe import warn_of_unused

    resolved, frames = _resolve(recipe, options)
    labelled = read_data(resolved, frames)
    run = Run(out or default_folder(resolved, labelled))
    inputs = split_inputs(resolved, frames, labelled, run)
    if _has_usual_sizes(recipe, options):
        resolved = inputs.with_enough_sizes(resolved, run)
    warn_of_unused(resolved)
    sweep(inputs.folded(resolved), inputs, run, report=run.refresh_reports)
    return run


@takes(Recipe)
def plan(
    recipe: RecipeName = "ulmfit",
    *,
    out: Annotated[
        str | Path | None, Option("DIR", "Ignored, so that you can reuse a `recipe` command.")
    ] = None,
    **options: Any,
) -> "Plan":
    """Check the data, and estimate a sweep's time. Nothing is written."""
    from toolkit.planning.plan import make_plan
    from toolkit.sweep.inputs import load_inputs
    from toolkit.sweep.recipe import warn_of_unused

    resolved, frames = _resolve(recipe, options)
    inputs = load_inputs(resolved, frames)
    if _has_usual_sizes(recipe, options):
        resolved = inputs.with_enough_sizes(resolved)
    warn_of_unused(resolved)
    return make_plan(inputs.folded(resolved), inputs)


@takes(Reporting)
def write_report(
    run: Annotated["Run | str | Path", Option("RUN", "A run folder.", argument=True)],
    *,
    format: Annotated[
        str | Sequence[str],
        Option("A,B", "Any of html, md, json, xlsx, pdf, png, svg and summary. Default: html."),
    ] = "html",
    **options: Any,
) -> list[Path]:
    """Write a run's report from its saved predictions. Nothing is trained.

    Options that are left out stay as they were in the run.
    """
    from toolkit.run import Run

    run = run if isinstance(run, Run) else Run(run)
    return run.write_reports([name.lower() for name in listed(format)], options)


@takes(Reporting, "metric")
def compare(
    runs: Annotated[
        "Run | str | Path | Sequence[Run | str | Path]",
        Option("RUN...", "One or more run folders.", argument=True),
    ],
    *,
    add: Annotated[
        "Mapping[str, Source] | Sequence[str] | None",
        Option("NAME=FILE...", "Predictions made elsewhere, with the columns text and prediction."),
    ] = None,
    **options: Any,
) -> "Comparison":
    """Compare runs, or add another model's predictions to a run."""
    from toolkit.data.frames import as_source
    from toolkit.report.comparing import compare_runs
    from toolkit.report.outside import add_predictions
    from toolkit.run import Run

    given = [runs] if isinstance(runs, Run | str | Path) else runs
    opened = [one if isinstance(one, Run) else Run(one) for one in given]
    named = [add] if isinstance(add, str) else add or ()
    pairs = (
        named.items() if isinstance(named, Mapping) else [one.partition("=")[::2] for one in named]
    )
    if any(isinstance(file, str) and not file for _, file in pairs) or not (pairs or opened[1:]):
        raise InputError("Name two runs or more, or add predictions with --add NAME=FILE.")
    lines, findings = [], []
    for run in opened:
        if not run.finished_cells():
            raise InputError(f"{run.folder} has no finished cell. Run its recipe first.")
        for name, file in pairs:
            lines += add_predictions(run, from_system(name), as_source(file))
        if pairs:
            run.refresh_reports()
        findings.append((said := run.read(**options)).findings)
        lines += [*said.savings(), f"Report: {run.report}"] if pairs else []
    found = compare_runs(findings)
    return replace(found, text="\n".join([*lines, *[found.text] * (len(opened) > 1)]))


@takes(Fitting)
def train(
    data: Annotated["Source | None", _DATA] = None,
    out: Annotated[str | Path | None, Option("DIR", "The model's folder.")] = None,
    *,
    from_run: Annotated[
        "Run | str | Path | None",
        Option(
            "RUN",
            "Take the data, the recommended method and its settings from a run.",
            flag="--from",
        ),
    ] = None,
    method: Annotated[
        str | None, Option("NAME", f"One of {', '.join(METHODS)}. Default: {BEST}.")
    ] = None,
    recipe: Annotated[
        str | Path | None, Option("NAME|FILE", "A recipe that has the method as a variant.", MODELS)
    ] = None,
    size: Annotated[int | None, Option("N", "Labels per class. Default: all.", TRAINING)] = None,
    seed: Annotated[int, Option("N", "For the draw and the training. Default: 0.", TRAINING)] = 0,
    lang: Annotated[
        str | None, Option("en|ko", "The model card's language. Default: en.", REPORT)
    ] = None,
    **options: Any,
) -> "Model":
    """Train one classifier to keep, and write its model card."""
    if (data is None) == (from_run is None) or out is None:
        raise InputError("Give either --data or --from, and --out for the model's folder.")
    if size is not None and size < 1:
        raise InputError(f"--size cannot be {size}. Give a number from 1.")
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed cannot be {seed}. Give a number from 0 to {2**32 - 1}.")
    from toolkit.run import Run
    from toolkit.shipping.from_run import inputs_of, recipe_of
    from toolkit.shipping.model import Model
    from toolkit.shipping.train import train_into
    from toolkit.shipping.trials import folded_if_few
    from toolkit.sweep.inputs import load_inputs
    from toolkit.sweep.recipe import warn_of_unused

    given = {**options, "sizes": [size or "all"], "lang": lang}
    if from_run is None:
        given |= {"data": data, "methods": [method or BEST]}
        resolved, frames = _resolve(recipe or "ulmfit", given)
        spec = spec_of(resolved.variant(resolved.methods[0]).method)
        if options.get("baseline") and "baseline" not in spec.options:
            raise InputError("--baseline names an encoder to fine-tune. Add --method baseline.")
        if options.get("encoder") and method is None:
            raise InputError("--encoder names a sentence encoder. Add --method embeddings.")
        untested = {"test": None} if options.get("test") is None else {}
        resolved = resolved.model_copy(update={"folds": None} | untested)
        inputs = load_inputs(resolved, frames, with_test=resolved.test is not None)
        tested, measured = folded_if_few(resolved, frames, inputs), None
        warn_of_unused(resolved)
    else:
        asked = options | {"recipe": recipe, "device": None}
        if others := [name for name, value in asked.items() if value is not None]:
            flag = others[0].replace("_", "-")
            raise InputError(f"--from takes --{flag} from the run. Leave that option out.")
        run = from_run if isinstance(from_run, Run) else Run(from_run)
        resolved = recipe_of(run, method, given)
        inputs = inputs_of(run, resolved.methods[0])
        tested = inputs if inputs.labelled.test is None else None
        measured = run.record.methods[resolved.methods[0]]
    train_into(expanded(out), resolved, inputs, tested, seed, measured)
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
    from toolkit.data import output
    from toolkit.data.frames import as_source
    from toolkit.shipping import predict as rows
    from toolkit.shipping.model import Model

    given = checked(Predicting, {}, options)
    source = as_source([from_system(text or "")] if source is None else source)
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
    model: Annotated["Model | str | Path", _MODEL],
    out: Annotated[str | Path, Option("DIR", "The folder to write into.")],
    *,
    format: Annotated[
        str | None,
        Option("wheel|onnx", "A Python package, or a graph. Default: onnx, if the method has one."),
    ] = None,
    name: Annotated[
        str | None, Option("NAME", "The package's name. Default: the model folder's.")
    ] = None,
) -> Path:
    """Write a model in a form that runs without torch."""
    if format not in ("onnx", "wheel", None):
        raise InputError(f"--format cannot be {format!r}. Choose onnx or wheel.")
    if name and format == "onnx":
        raise InputError("--name names a package. Use --format wheel.")
    from toolkit.shipping.export import export_onnx
    from toolkit.shipping.model import Model
    from toolkit.shipping.wheel import export_wheel

    loaded, folder = (
        Model(model.folder if isinstance(model, Model) else model, "cpu"),
        expanded(out),
    )
    format = format or ("onnx" if "onnx" in loaded.spec.exports and not name else "wheel")
    return export_onnx(loaded, folder) if format == "onnx" else export_wheel(loaded, folder, name)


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
    return pretrain_into(expanded(out), [expanded(f) for f in files], settings)


def example_data() -> "DataFrame":
    """The built-in rows, as `text` and `label`. They are synthetic and model-labelled."""
    from toolkit.data.demo import load_demo

    return load_demo().rows[["text", "label"]].sample(frac=1, random_state=0, ignore_index=True)


def _has_usual_sizes(recipe: str | Path, options: Mapping[str, Any]) -> bool:
    return options.get("sizes") is None and Path(recipe).suffix != ".toml"


def _open_project(
    data: "Source",
    out: str | Path | None,
    options: Mapping[str, Any],
    more: Sequence[str],
    *,
    needs_labels: bool,
) -> tuple["Project", list[Any]]:
    from toolkit.data.output import SHEETS, check_target
    from toolkit.labelling.project import Project

    recipe, frames = _resolve("ulmfit", {**options, "data": data})
    if "-" in [*(recipe.data or ()), out]:
        raise InputError("This command cannot use - for --data or --out. Give file names.")
    if out:
        inputs = [*frames["data"], *([frames["test"]] if "test" in frames else ())]
        check_target(str(out), *inputs, suffixes=(*SHEETS, *more))
    return Project.read(recipe, frames, needs_labels=needs_labels), frames["data"]


def _resolve(recipe: str | Path, options: Mapping[str, Any]) -> tuple[Recipe, dict[str, Any]]:
    """The recipe under these options, and the tables among them as they are to be read."""
    from toolkit.data.frames import as_one_source, as_sources
    from toolkit.sweep.recipe import load_recipe

    tables, named = dict[str, Any](), dict(options)
    for name in (name for name in ("data", "test", "unlabeled") if options.get(name) is not None):
        given = options[name]
        sources = as_sources(given) if name == "data" else [as_one_source(given, name)]
        names = [source if isinstance(source, str) else "DataFrame" for source in sources]
        tables[name], named[name] = (sources, names) if name == "data" else (sources[0], names[0])
    return load_recipe(recipe, **named), tables
