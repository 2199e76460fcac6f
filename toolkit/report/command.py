"""The command that repeats a run."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from toolkit.analysis.findings import Findings
from toolkit.options import Recipe, taken_by

_NOT_REPEATED = ("name", "origin", "variants", "scheduler", "jobs", "lang")


def commands_for(found: Findings) -> list[str]:
    """With every cell in the folder. Methods that had other options get a line of their own."""
    recipe, results = found.record.recipe.model_dump(), found.cell_results
    recipe |= {"metric": found.metric, "plateau": 100 * found.threshold, "target": found.target}
    if not results.empty:
        sizes = results.sort_values("n_train")["size"].unique().tolist()
        recipe["sizes"] = list(dict.fromkeys([*sizes, *recipe["sizes"]]))
        recipe["methods"] = list(dict.fromkeys([*results["method"], *recipe["methods"]]))
        recipe["seeds"] = max(recipe["seeds"], int(results["seed"].max()) + 1)
    if baseline := found.record.methods.get("baseline"):
        recipe["baseline"] = baseline.source
    lines, commands = [], list[dict[str, Any]]([recipe | {"methods": []}])
    for name in recipe["methods"]:
        own, stored = {}, found.record.methods.get(name)
        if stored and name not in recipe["variants"]:
            if name != stored.method:
                lines.append(f"# {name} is a variant from an earlier recipe.")
                continue
            own = stored.options.model_dump(include={"balance", *taken_by(name)})
            own |= {"baseline": stored.source} if name == "baseline" else {}
        fitting = [one for one in commands if own.items() <= one.items()]
        if not fitting:
            commands.append(recipe | own | {"methods": []})
        (fitting or commands[-1:])[0]["methods"].append(name)
    return [*(_command(one) for one in commands if one["methods"]), *lines]


def _command(recipe: Mapping[str, Any]) -> str:
    # Only variants need the recipe's own file.
    parts = [
        "toolkit",
        "recipe",
        without_home(recipe["origin"]) if recipe["variants"] else "ulmfit",
    ]
    fields = Recipe.model_fields
    given = {
        name: value
        for name, value in recipe.items()
        if name in ("sizes", "methods", "seeds") or value != fields[name].default
        if name not in _NOT_REPEATED
    }
    return shlex.join([*parts, *map(without_home, as_arguments(given))])


def as_arguments(options: Mapping[str, Any]) -> list[str]:
    parts = []
    for name, value in options.items():
        value = ",".join(map(str, value)) if name in ("sizes", "methods") else value
        for one in value if isinstance(value, list) else [value]:
            parts += [f"--{name.replace('_', '-')}", str(one)]
    return parts


def without_home(path: str) -> str:
    """A report gets passed around, and need not carry its maker's user name."""
    home = f"{Path('~').expanduser()}/"
    return f"~/{path.removeprefix(home)}" if path.startswith(home) else path
