"""A recipe: a TOML file's settings under the caller's overrides."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from toolkit.data.corpus import reading
from toolkit.data.files import HUB_PREFIX
from toolkit.data.sizes import Size, parse_sizes
from toolkit.errors import InputError
from toolkit.methods import METHODS, check_method
from toolkit.system import from_system


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    data: str | None = None
    test: str | None = None
    text_column: str | None = None
    label_column: str | None = None
    sizes: list[Size] = parse_sizes("50..300")
    seeds: int = Field(3, ge=1, le=1000)
    methods: list[str] = ["tfidf", "ulmfit", "ulmfit-plus", "baseline"]
    lm: str | None = None
    baseline: str | None = None
    unlabeled: str = "pool"
    epochs: int | None = Field(None, ge=1)
    device: Literal["auto", "cpu", "cuda"] = "auto"
    jobs: int | None = Field(None, ge=1, le=256)
    scheduler: str | None = None
    metric: Literal["macro_f1", "accuracy"] = "macro_f1"
    plateau: float = Field(1.0, gt=0, lt=100)
    target: float | None = Field(None, gt=0, lt=1)
    lang: Literal["en", "ko"] = "en"

    @field_validator("text_column", "label_column", mode="before")
    @classmethod
    def _name_column(cls, column: Any) -> Any:
        return from_system(str(column)) if isinstance(column, str | int) else column

    # In place of a least length, which pydantic cannot check on a path with undecoded bytes.
    @field_validator(
        "data", "test", "unlabeled", "lm", "baseline", "scheduler", "text_column", "label_column"
    )
    @classmethod
    def _refuse_empty(cls, value: str | None) -> str | None:
        if value == "":
            raise ValueError("it is empty")
        return value

    @field_validator("lm", "baseline")
    @classmethod
    def _expand_home(cls, name: str | None) -> str | None:
        return str(Path(name).expanduser()) if name and name.startswith("~/") else name

    @field_validator("sizes", mode="before")
    @classmethod
    def _expand_sizes(cls, sizes: Any) -> list[Size]:
        return parse_sizes(",".join(_items(sizes)))

    @field_validator("methods", mode="before")
    @classmethod
    def _order_methods(cls, methods: Any) -> list[str]:
        names = [check_method(name) for name in _items(methods) or [""]]
        return [name for name in METHODS if name in names]


def load_recipe(recipe: str | Path, **overrides: Any) -> Recipe:
    """A shipped recipe by name, or a TOML file. An override of None leaves the recipe's value."""
    shipped = {path.stem: path for path in Path(str(files("toolkit.recipes"))).glob("*.toml")}
    path = shipped.get(str(recipe), Path(recipe))
    if path.suffix != ".toml":
        names = ", ".join(sorted(shipped))
        raise InputError(f"There is no recipe {str(recipe)!r}. Choose {names} or a .toml file.")
    try:
        with reading(path):
            settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from error
    _anchor_paths(settings, path.parent)

    if overrides.get("baseline") is not None and "methods" in settings:
        # Naming an encoder asks for its curve, also from a recipe that has none.
        settings["methods"] = [*_items(settings["methods"]), "baseline"]
    return checked({"name": path.stem, **settings}, overrides, path)


def checked(settings: dict[str, Any], options: dict[str, Any], path: Path) -> Recipe:
    """The settings from the file at `path`, under those options that are not None."""
    given = {name: value for name, value in options.items() if value is not None}
    try:
        return Recipe(**settings | given)
    except ValidationError as error:
        problem = error.errors()[0]
        if isinstance(cause := problem.get("ctx", {}).get("error"), InputError):
            raise cause from None
        name = str(problem["loc"][0])
        if problem["type"] == "extra_forbidden":
            known = ", ".join(Recipe.model_fields)
            raise InputError(f"{path} sets {name!r}, but a recipe knows only {known}.") from None
        where = f"--{name.replace('_', '-')}" if name in given else f"{name} in {path}"
        raise InputError(f"{where} cannot be {problem['input']!r}. {problem['msg']}.") from None


def _items(value: Any) -> list[str]:
    items = value if isinstance(value, list | tuple | range) else str(value).split(",")
    return [str(item).strip() for item in items]


def _anchor_paths(settings: dict[str, Any], folder: Path) -> None:
    """Paths in a recipe file are relative to that file."""
    for name in ("data", "test", "unlabeled", "lm", "baseline"):
        value = settings.get(name)
        if not isinstance(value, str) or (name == "unlabeled" and value in ("pool", "none")):
            continue
        if value.startswith(HUB_PREFIX):
            continue
        path = folder / Path(value).expanduser()
        if name != "baseline" or path.is_dir():
            settings[name] = str(path)
