"""The command that repeats a run."""

import shlex
from pathlib import Path

from toolkit.analysis.findings import Findings
from toolkit.options import Recipe

_NOT_REPEATED = ("name", "origin", "variants", "scheduler", "jobs", "lang")


def command_for(found: Findings) -> str:
    """With every cell in the folder, which may have grown over several commands."""
    recipe, results = found.record.recipe.model_dump(), found.cell_results
    recipe |= {"metric": found.metric, "plateau": 100 * found.threshold, "target": found.target}
    if not results.empty:
        sizes = results.sort_values("n_train")["size"].unique().tolist()
        recipe["sizes"] = list(dict.fromkeys([*sizes, *recipe["sizes"]]))
        recipe["methods"] = list(dict.fromkeys([*results["method"], *recipe["methods"]]))
        recipe["seeds"] = max(recipe["seeds"], int(results["seed"].max()) + 1)
    if baseline := found.record.methods.get("baseline"):
        recipe["baseline"] = baseline.source

    # Only variants need the recipe's own file.
    parts = [
        "toolkit",
        "recipe",
        without_home(recipe["origin"]) if recipe["variants"] else "ulmfit",
    ]
    for name, value in recipe.items():
        if name in _NOT_REPEATED or value is None:
            continue
        if name in ("sizes", "methods", "seeds") or value != Recipe.model_fields[name].default:
            text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
            parts += [f"--{name.replace('_', '-')}", without_home(text)]
    return shlex.join(parts)


def without_home(path: str) -> str:
    """A report gets passed around, and need not carry its maker's user name."""
    home = f"{Path('~').expanduser()}/"
    return f"~/{path.removeprefix(home)}" if path.startswith(home) else path
