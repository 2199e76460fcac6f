"""A recipe: a TOML file's settings under the caller's overrides."""

import re
import tomllib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from toolkit import progress
from toolkit.data.corpus import reading
from toolkit.data.files import HUB_PREFIX
from toolkit.declaration import checked, options_of
from toolkit.errors import InputError
from toolkit.methods import ESTIMATOR, IN_MEMORY, cheapest_first, check_method
from toolkit.options import Recipe, Training, listed, taken_by
from toolkit.system import expanded

_DEEPEST = 32
_NO_PATHS = [("unlabeled", "pool"), ("unlabeled", "none")]


def load_recipe(recipe: str | Path, **overrides: Any) -> Recipe:
    """A shipped recipe by name, or a TOML file. An override of None leaves the recipe's value."""
    if not isinstance(recipe, str | Path):
        raise InputError("The first argument names a recipe. Give your rows as data=.")
    shipped = {path.stem: path for path in Path(str(files("toolkit.recipes"))).glob("*.toml")}
    path = shipped.get(str(recipe), expanded(recipe))
    if path.suffix != ".toml":
        names = ", ".join(sorted(shipped))
        raise InputError(f"There is no recipe {str(recipe)!r}. Choose {names} or a .toml file.")
    settings = _read_toml(path)
    _anchor_paths(settings, path.parent)

    usual = Recipe.model_fields["methods"].default
    if "encoder" in settings:
        settings.setdefault("methods", [*usual, "embeddings"])
    if isinstance(variants := settings.get("variants"), dict):
        settings["methods"] = [*listed(settings.get("methods", usual)), *variants]
        for variant in variants.values():
            _anchor_paths(variant if isinstance(variant, dict) else {}, path.parent)
    # Naming a model asks for its curve, also from a recipe that has none.
    for name, method in (("baseline", "baseline"), ("encoder", "embeddings")):
        if overrides.get(name) is not None:
            settings["methods"] = [*listed(settings.get("methods", usual)), method]
    if isinstance(given := overrides.get("methods"), Mapping | list | tuple):
        overrides["methods"], objects = _named_methods(given)
        variants = {name: {"estimator": IN_MEMORY} for name in objects}
        settings |= {"variants": variants | settings.get("variants", {})} if objects else {}
        settings |= {"estimators": objects}
    found = checked(Recipe, {"name": path.stem, **settings, "origin": str(recipe)}, overrides, path)
    for name, variant in found.variants.items():
        if not variant.estimator:
            check_method(variant.method)
        elif variant.method != ESTIMATOR.name:
            raise InputError(f"The variant {name} has a method and an estimator. Remove one.")
    chosen = [check_method(name, list(found.variants)) for name in found.methods or [""]]
    ordered = cheapest_first(
        {name: found.variant(name).method for name in [*found.variants, *chosen]}
    )
    return found.model_copy(update={"methods": [name for name in ordered if name in chosen]})


def warn_of_unused(recipe: Recipe) -> None:
    """Of the models that no method loads, and the options that a variant's method lacks."""
    variants = {name: recipe.variant(name) for name in recipe.methods}
    taken = {option for one in variants.values() for option in taken_by(one.method)}
    taken |= {"lm"} if "active" in map(recipe.draws_of, variants) else set()
    for option in ("lm", "baseline", "encoder", "vectors"):
        if getattr(recipe, option) and option not in taken:
            progress.warn(f"--{option} is not used, as none of the methods takes it.")
    for name in (name for name in variants if name in recipe.variants):
        own, method = recipe.variants[name].model_fields_set, variants[name].method
        for option in sorted(own & set(Training.model_fields) - taken_by(method) - {"balance"}):
            progress.warn(f"The variant {name} sets {option}, which {method} does not take.")


def _named_methods(given: Any) -> tuple[list[str], dict[str, Any]]:
    """Names and {name: estimator}, in any mix. One of our own methods needs no estimator."""
    named: dict[str, Any] = {}
    for item in [given] if isinstance(given, Mapping) else given:
        if not isinstance(item, Mapping | str):
            raise InputError("Give each estimator a name, as in methods={'mine': pipeline}.")
        named |= item if isinstance(item, Mapping) else {item.strip(): None}
    return list(named), {name: one for name, one in named.items() if one not in (None, name)}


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


def _anchor_paths(settings: dict[str, Any], folder: Path) -> None:
    """Paths in a recipe file are relative to that file."""

    def anchored(value: Any, name: str, kind: str) -> Any:
        if isinstance(value, list):
            return [anchored(one, name, kind) for one in value]
        if not isinstance(value, str) or value.startswith(HUB_PREFIX):
            return value
        path = folder / expanded(value)
        on_the_hub = kind == "model" and not path.is_dir()
        return value if on_the_hub or (name, value) in _NO_PATHS else str(path)

    for name, option in options_of(Recipe).items():
        if option.path and name in settings:
            settings[name] = anchored(settings[name], name, option.path)
