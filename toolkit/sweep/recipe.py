"""A recipe: a TOML file's settings under the caller's overrides."""

import re
import tomllib
from dataclasses import asdict
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from toolkit.data.corpus import reading
from toolkit.data.files import HUB_PREFIX
from toolkit.data.sizes import Size, parse_sizes
from toolkit.errors import InputError
from toolkit.methods import METHODS, cheapest_first, check_method
from toolkit.system import from_system
from toolkit.training.guards import Balance, Guards

_DEEPEST = 32


# In place of a least length, which pydantic cannot check on a path with undecoded bytes.
def _refuse_empty(value: str) -> str:
    if not value:
        raise ValueError("it is empty")
    return value


def _name_column(column: Any) -> Any:
    return from_system(str(column)) if isinstance(column, str | int) else column


def _expand_home(name: str) -> str:
    return str(Path(name).expanduser()) if name.startswith("~/") else name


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
Weights = Annotated[Text, AfterValidator(_expand_home)]


class Training(BaseModel):
    """The options that a variant may set anew."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    lm: Weights | None = None
    baseline: Weights | None = None
    vectors: Weights | None = None
    epochs: int | None = Field(None, ge=1)
    balance: Balance | None = None
    patience: int = Field(0, ge=0)
    weight_decay: float = Field(0.0, ge=0)
    l1: float = Field(0.0, ge=0)
    token_dropout: float = Field(0.0, ge=0, lt=1)
    subword_sampling: float = Field(0.0, ge=0, le=1)

    @property
    def guards(self) -> Guards:
        return Guards(**self.model_dump(include=set(asdict(Guards())), exclude_none=True))


class Variant(Training):
    method: Annotated[str, AfterValidator(check_method)]
    settings: dict[str, Any] = {}
    optional: bool = False  # if it cannot be set up, the other curves go on without it


class Recipe(Training):
    name: str
    origin: str = "ulmfit"  # as the command named it
    data: Text | None = None
    test: Text | None = None
    text_column: Column | None = None
    label_column: Column | None = None
    time_column: Column | None = None
    group_column: Column | None = None
    labels: Literal["auto", "single", "multiple"] = "auto"
    folds: int | None = Field(None, ge=2, le=100)
    draws: Literal["balanced", "proportional"] = "balanced"
    sizes: list[Size] = parse_sizes("50..300")
    seeds: int = Field(3, ge=1, le=1000)
    variants: dict[Annotated[str, AfterValidator(_check_variant_name)], Variant] = {}
    methods: list[str] = ["tfidf", "ulmfit", "ulmfit-plus", "baseline"]
    unlabeled: Text = "pool"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    jobs: int | None = Field(None, ge=1, le=256)
    scheduler: Text | None = None
    metric: Literal["macro_f1", "micro_f1", "accuracy"] = "macro_f1"
    plateau: float = Field(1.0, gt=0, lt=100)
    target: float | None = Field(None, gt=0, lt=1)
    lang: Literal["en", "ko"] = "en"

    @field_validator("sizes", mode="before")
    @classmethod
    def _expand_sizes(cls, sizes: Any) -> list[Size]:
        return parse_sizes(",".join(_items(sizes)))

    @field_validator("methods", mode="before")
    @classmethod
    def _order_methods(cls, methods: Any, info: ValidationInfo) -> list[str]:
        variants = info.data.get("variants", {})
        names = {check_method(name, list(variants)) for name in _items(methods) or [""]}
        bases = {name: name for name in METHODS}
        bases |= {name: variant.method for name, variant in variants.items()}
        return [name for name in cheapest_first(bases) if name in names]

    @property
    def seeds_run(self) -> int:
        """With folds a seed also picks its fold, so they come in whole rounds."""
        return -(-self.seeds // (self.folds or 1)) * (self.folds or 1)

    def variant(self, name: str) -> Variant:
        """A method or a variant, under the recipe's options."""
        own = self.variants[name].model_dump(exclude_unset=True) if name in self.variants else {}
        shared = self.model_dump(include=set(Training.model_fields))
        return Variant.model_validate(shared | {"method": name} | own)


def load_recipe(recipe: str | Path, **overrides: Any) -> Recipe:
    """A shipped recipe by name, or a TOML file. An override of None leaves the recipe's value."""
    shipped = {path.stem: path for path in Path(str(files("toolkit.recipes"))).glob("*.toml")}
    path = shipped.get(str(recipe), Path(recipe).expanduser())
    if path.suffix != ".toml":
        names = ", ".join(sorted(shipped))
        raise InputError(f"There is no recipe {str(recipe)!r}. Choose {names} or a .toml file.")
    settings = _read_toml(path)
    _anchor_paths(settings, path.parent)

    if isinstance(variants := settings.get("variants"), dict):
        usual = Recipe.model_fields["methods"].default
        settings["methods"] = [*_items(settings.get("methods", usual)), *variants]
        for variant in variants.values():
            _anchor_paths(variant if isinstance(variant, dict) else {}, path.parent)
    if overrides.get("baseline") is not None and "methods" in settings:
        # Naming an encoder asks for its curve, also from a recipe that has none.
        settings["methods"] = [*_items(settings["methods"]), "baseline"]
    return checked({"name": path.stem, **settings, "origin": str(recipe)}, overrides, path)


def _read_toml(path: Path) -> dict[str, Any]:
    with reading(path):
        text = path.read_text(encoding="utf-8-sig")
    too_deep = InputError(f"{path} is nested over {_DEEPEST} levels deep. Flatten it.")
    try:
        # The parser's time and memory grow with the square of a dotted key's length.
        if re.search(rf"""(?<![\w"'-])(?:[\w"'-]++\s*+\.\s*+){{{_DEEPEST}}}""", text):
            raise too_deep
        settings = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from error
    except RecursionError:
        raise too_deep from None
    level: list[Any] = [settings]
    for _ in range(_DEEPEST):
        parts = (part.values() if isinstance(part, dict) else part for part in level)
        level = [inner for part in parts for inner in part if isinstance(inner, dict | list)]
    if level:
        raise too_deep
    return settings


def checked(settings: dict[str, Any], options: dict[str, Any], path: Path) -> Recipe:
    """The settings from the file at `path`, under those options that are not None."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return Recipe(**settings | given)
    except ValidationError as error:
        problem = error.errors()[0]
        if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
            raise cause from None
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            kind = Variant if problem["loc"][1:] else Recipe
            known = ", ".join(field for field in kind.model_fields if field != "origin")
            source = "The call" if name in given else path
            raise InputError(f"{source} sets {name!r}, but the choice is {known}.") from None
        if problem["type"] == "missing":
            raise InputError(f"{path} lacks {name}. Add it.") from None
        where = f"--{name.replace('_', '-')}" if name in given else f"{name} in {path}"
        raise InputError(f"{where} cannot be {problem['input']!r}. {problem['msg']}.") from None


def _items(value: Any) -> list[str]:
    items = value if isinstance(value, list | tuple | range) else str(value).split(",")
    return [str(item).strip() for item in items]


def _anchor_paths(settings: dict[str, Any], folder: Path) -> None:
    """Paths in a recipe file are relative to that file."""
    for name in ("data", "test", "unlabeled", "lm", "baseline", "vectors"):
        value = settings.get(name)
        if not isinstance(value, str) or (name == "unlabeled" and value in ("pool", "none")):
            continue
        if value.startswith(HUB_PREFIX):
            continue
        path = folder / Path(value).expanduser()
        if name not in ("lm", "baseline") or path.is_dir():  # or else a name on the hub
            settings[name] = str(path)
