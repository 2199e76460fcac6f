"""Every option that a recipe can hold, and those of `pretrain`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from toolkit.data.sizes import Size, parse_sizes
from toolkit.declaration import DATA, HARDWARE, MODELS, REPORT, SWEEP, TRAINING, option
from toolkit.errors import InputError
from toolkit.methods import ESTIMATOR, METHODS, spec_of
from toolkit.system import from_system
from toolkit.training.regularization import Balance, Regularization

_COLUMN = "A name, a dotted path or a position from 1. Repeat it {}. Default: detected."


def listed(value: Any) -> list[str]:
    several = isinstance(value, Iterable) and not isinstance(value, str | Mapping)
    items = value if several else str(value).split(",")
    return [str(item).strip() for item in items]


# In place of a least length, which pydantic cannot check on a path with undecoded bytes.
def _refuse_empty(value: str) -> str:
    if not value:
        raise ValueError("it is empty")
    return value


def _name_column(column: Any) -> Any:
    return from_system(str(column)) if isinstance(column, str | int) else column


def _expand_home(name: Any) -> Any:
    name = str(name) if isinstance(name, Path) else name
    return str(Path(name).expanduser()) if str(name).startswith("~/") else name


def _check_variant_name(name: str) -> str:
    # It becomes part of file names, also where those ignore case.
    if name in METHODS or not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
        raise InputError(
            f"A variant cannot be called {name!r}. Use up to 40 small letters, digits and hyphens, "
            "and not a method's name."
        )
    return name


Text = Annotated[str, AfterValidator(_refuse_empty)]
Column = Annotated[Text, BeforeValidator(_name_column)]
_AS_LIST = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
Columns = Annotated[list[Column], _AS_LIST]
Files = Annotated[list[Text], _AS_LIST]
Weights = Annotated[Text, BeforeValidator(_expand_home)]
Sizes = Annotated[list[Size], BeforeValidator(lambda sizes: parse_sizes(",".join(listed(sizes))))]
DrawKind = Literal["balanced", "proportional", "active"]
Device = Literal["auto", "cpu", "cuda"]
# What `suggest` and `audit` share with a recipe, and so what a report passes on to them.
LABELLING_OPTIONS = (
    "text_column",
    "label_column",
    "group_column",
    "time_column",
    "test",
    "labels",
    "label_separator",
    "placeholders",
    "lm",
)
_DEVICE = option("auto", "auto|cpu|cuda", "Where the models run.", HARDWARE)


class Options(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Training(Options):
    """The options that a variant may set anew."""

    lm: Weights | None = option(
        None,
        "ID|DIR",
        "ULMFiT's general model. Default: one that fits the language.",
        MODELS,
        "model",
    )
    baseline: Weights | None = option(
        None, "ID|DIR", "A hub encoder or its folder. Default: KoBERT.", MODELS, "model"
    )
    encoder: Weights | None = option(
        None, "ID|DIR", "The sentence encoder of `embeddings`. Adds that method.", MODELS, "model"
    )
    vectors: Weights | None = option(
        None, "FILE", "fastText's .bin or .vec. Default: train them.", MODELS, "file"
    )
    epochs: int | None = option(
        None, "N", "Train each neural classifier for N epochs.", TRAINING, ge=1
    )
    max_tokens: int | None = option(
        None, "N", "Train each neural classifier on a text's first N tokens.", TRAINING, ge=8
    )
    balance: Balance | None = option(
        None, "NAME", "For imbalance: plain, oversample, focal, class-balanced or sab.", TRAINING
    )
    patience: int = option(
        0, "N", "Stop after N of 20 checks without a lower held-out loss.", TRAINING, ge=0
    )
    weight_decay: float = option(0.0, "X", "AdamW's weight decay.", TRAINING, ge=0)
    l1: float = option(0.0, "X", "An L1 penalty on the weights.", TRAINING, ge=0)
    token_dropout: float = option(
        0.0, "SHARE", "The share of tokens to drop in training.", TRAINING, ge=0, lt=1
    )
    subword_sampling: float = option(
        0.0,
        "SHARE",
        "The share of texts to tokenize differently in training.",
        TRAINING,
        ge=0,
        le=1,
    )

    @property
    def regularization(self) -> Regularization:
        names = set(asdict(Regularization()))
        return Regularization(**self.model_dump(include=names, exclude_none=True))


def taken_by(method: str) -> set[str]:
    """The options of `Training` that this method's own training takes."""
    taken = set(spec_of(method).options)
    guards = set(asdict(Regularization())) if "regularization" in taken else set()
    return taken - {"regularization"} | guards


class Variant(Training):
    method: str
    estimator: Text | None = None  # the import path of the user's own, as in module:name
    draws: DrawKind | None = None  # if not the recipe's
    settings: dict[str, Any] = {}
    optional: bool = False  # if it cannot be set up, the other curves go on without it

    @model_validator(mode="before")
    @classmethod
    def _name_the_method(cls, given: Any) -> Any:
        own = isinstance(given, dict) and given.get("estimator")
        return {"method": ESTIMATOR.name, **given} if own else given


class Predicting(Options):
    text_column: Columns | None = option(None, "COLUMN...", _COLUMN.format("to join several"))
    device: Device = _DEVICE


class Fitting(Training, Predicting):
    """What `train` shares with a sweep."""

    label_column: Columns | None = option(
        None, "COLUMN...", _COLUMN.format("if each class has a column")
    )
    test: Text | None = option(
        None, "FILE", "Rows to score on. Default: hold some out.", DATA, "table"
    )
    time_column: Column | None = option(None, "COLUMN", "Hold out the latest rows.", DATA)
    group_column: Column | None = option(
        None, "COLUMN", "Keep each group on one side of the split.", DATA
    )
    labels: Literal["auto", "single", "multiple"] = option(
        "auto", "auto|single|multiple", "Whether a row can have several labels.", DATA
    )
    label_separator: Text | None = option(
        None, "S", "What stands between a row's labels. Default: , | # or ;", DATA
    )
    placeholders: Text = option("auto", "A,B", "Labels that mean no label yet; or none.", DATA)
    unlabeled: Text = option(
        "pool", "pool|none|FILE", "The text to read without labels.", DATA, "table"
    )


class Reporting(Options):
    metric: Literal["macro_f1", "micro_f1", "accuracy"] = option(
        "macro_f1", "NAME", "macro_f1, micro_f1 or accuracy.", REPORT
    )
    plateau: float = option(
        1.0,
        "POINTS",
        "A curve is flat if doubling the labels adds less than this.",
        REPORT,
        gt=0,
        lt=100,
    )
    target: float | None = option(
        None, "SCORE", "Estimate the labels needed for this, such as 0.95.", REPORT, gt=0, lt=1
    )
    lang: Literal["en", "ko"] = option("en", "en|ko", "The report's language.", REPORT)


class Recipe(Reporting, Fitting):
    name: str
    origin: str = "ulmfit"  # as the command named it
    data: Files | None = option(
        None,
        "FILE...",
        "The rows, with labels on some or all. Default: built-in data.",
        path="table",
    )
    sizes: Sizes = option(
        parse_sizes("50..300"),
        "SIZES",
        "Labels per class: 50..300, 50..300:50 or 20,80,all. Default: 50..300.",
    )
    folds: int | None = option(
        None,
        "K",
        "Test on every row, in K folds; 1 for one split. Default: 5 for few rows.",
        DATA,
        ge=1,
        le=100,
    )
    methods: Annotated[list[str], BeforeValidator(listed)] = option(
        ["tfidf", "ulmfit", "ulmfit-plus", "baseline"],
        "A,B",
        f"Any of {', '.join(METHODS)}. Default: the recipe's.",
        SWEEP,
    )
    seeds: int = option(3, "N", "Run seeds 0 to N-1.", SWEEP, ge=1, le=1000)
    draws: DrawKind = option(
        "balanced", "KIND", "balanced, proportional to the data, or active.", SWEEP
    )
    jobs: int | None = option(
        None,
        "N",
        "Models to train at once. Default: up to one per CPU core, or 4 per GPU.",
        HARDWARE,
        ge=1,
        le=256,
    )
    scheduler: Text | None = option(None, "ADDRESS", "Train on a Dask cluster.", HARDWARE)
    variants: dict[Annotated[str, AfterValidator(_check_variant_name)], Variant] = {}
    estimators: dict[str, Any] = Field({}, exclude=True)  # by variant; never stored

    @property
    def seeds_run(self) -> int:
        """With folds a seed also picks its fold, so they come in whole rounds."""
        return -(-self.seeds // (self.folds or 1)) * (self.folds or 1)

    @property
    def from_files(self) -> bool:
        """Whether a command could name its data, unlike a DataFrame."""
        return "DataFrame" not in [*(self.data or ()), self.test]

    def draws_of(self, name: str) -> DrawKind:
        return self.variant(name).draws or self.draws

    def variant(self, name: str) -> Variant:
        """A method or a variant, under the recipe's options."""
        own = self.variants[name].model_dump(exclude_unset=True) if name in self.variants else {}
        shared = self.model_dump(include=set(Training.model_fields))
        return Variant.model_validate(shared | {"method": name} | own)


class Pretraining(Options):
    tokens: int | None = option(
        None, "N", "Tokens to train on. Default: one pass.", ge=1, le=10**13
    )
    vocab: int = option(
        32_000, "N", "The most pieces in the vocabulary.", MODELS, ge=300, le=500_000
    )
    embedding: int = option(
        256, "N", "Width of the embeddings and top layer.", MODELS, ge=1, le=8192
    )
    hidden: int = option(512, "N", "Width of the hidden layers.", MODELS, ge=1, le=8192)
    layers: int = option(2, "N", "LSTM layers or Transformer blocks.", MODELS, ge=1, le=16)
    architecture: Literal["lstm", "transformer"] = option(
        "lstm", "NAME", "lstm or transformer.", MODELS
    )
    lm: Weights | None = option(
        None, "DIR", "An earlier model to continue training.", MODELS, "model"
    )
    tokenizer: Literal["new", "kept"] = option(
        "new", "new|kept", "Learn a tokenizer, or keep that of --lm.", MODELS
    )
    teacher: Annotated[list[Weights], _AS_LIST] | None = option(
        None, "ID|DIR...", "A sentence encoder to distil. Repeat it for several.", TRAINING, "model"
    )
    distil: Literal["pieces", "spans"] = option(
        "pieces",
        "pieces|spans",
        "Learn the teacher's pieces alone, or spans of text too.",
        TRAINING,
    )
    batch_size: int = option(64, "N", "Windows of 64 tokens in a step.", TRAINING, ge=1, le=65_536)
    spelling: float = option(
        0.0, "X", "How strongly pieces that share letters learn together.", TRAINING, ge=0
    )
    seed: int = option(
        0, "N", "For the weights and the order of the text.", TRAINING, ge=0, lt=2**32
    )
    device: Device = _DEVICE
