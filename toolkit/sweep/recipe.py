"""A recipe: a TOML file's settings under the caller's overrides."""

import tomllib
from importlib.resources import files
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from toolkit.data.corpus import reading
from toolkit.data.sizes import Size, parse_sizes
from toolkit.errors import InputError
from toolkit.methods import METHODS


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_min_length=1)

    name: str
    data: str | None = None
    test: str | None = None
    text_column: str = "text"
    label_column: str = "label"
    sizes: list[Size] = parse_sizes("50..300")
    seeds: int = Field(3, ge=1, le=1000)
    methods: list[str] = ["tfidf", "ulmfit", "ulmfit-plus", "baseline"]
    lm: str | None = None
    baseline: str | None = None
    unlabeled: str = "pool"
    epochs: int | None = Field(None, ge=1)
    device: str = "auto"
    metric: Literal["macro_f1", "accuracy"] = "macro_f1"
    plateau: float = Field(1.0, gt=0, lt=100)

    @field_validator("sizes", mode="before")
    @classmethod
    def _expand_sizes(cls, sizes: Any) -> list[Size]:
        return parse_sizes(",".join(_items(sizes)))

    @field_validator("methods", mode="before")
    @classmethod
    def _order_methods(cls, methods: Any) -> list[str]:
        names = _items(methods) or [""]
        if unknown := [name for name in names if name not in METHODS]:
            raise InputError(
                f"There is no method {unknown[0]!r}. Choose from {', '.join(METHODS)}."
            )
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

    given = {name: value for name, value in overrides.items() if value is not None}
    if "baseline" in given and "methods" in settings:
        # Naming an encoder asks for its curve, also from a recipe that has none.
        settings["methods"] = [*_items(settings["methods"]), "baseline"]
    try:
        return Recipe(**{"name": path.stem, **settings, **given})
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
        path = folder / Path(value).expanduser()
        if name != "baseline" or path.is_dir():
            settings[name] = str(path)
