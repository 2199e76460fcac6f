import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from importlib.metadata import distributions
from itertools import chain
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

ROOT = Path(__file__).parents[1]


def test_imports_keep_to_the_layers():
    linter = Path(sys.executable).with_name("lint-imports")
    subprocess.run([linter, "--no-cache"], cwd=ROOT, check=True)


def test_prediction_loads_no_large_library():
    script = f"""
import sys, toolkit
toolkit.predict({str(ROOT / "tests/stored/classifier-3-ulmfit-plus")!r}, text="일시")
assert not {{"torch", "scipy", "sklearn"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_tf_idf_trains_and_predicts_without_torch():
    script = f"""
import sys, toolkit
toolkit.train({str(ROOT / "tests/stored/rows.csv")!r}, "model", method="tfidf").predict("일시")
toolkit.run_recipe(methods="tfidf", sizes="5", seeds=1)
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_the_wheel_holds_every_file(tmp_path):
    source, expected = tmp_path / "source", set()
    for folder, inside in (("toolkit", "toolkit"), ("recipes", "toolkit/recipes")):
        copy = shutil.copytree(ROOT / folder, source / folder, ignore=lambda *_: ["__pycache__"])
        expected |= {f"{inside}/{path.relative_to(copy).as_posix()}" for path in copy.rglob("*.*")}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", source]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(Path("dist").iterdir())) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("toolkit/")} == expected


def test_every_dependency_has_a_tested_version_within_its_bounds():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pins = dict(re.fullmatch(r"([a-z0-9-]+)==([\w.]+)", line).groups() for line in lines)
    wanted = chain(project["dependencies"], *project["optional-dependencies"].values())
    for requirement in map(Requirement, wanted):
        assert requirement.name == "toolkit" or pins[requirement.name] in requirement.specifier


def test_the_pinned_versions_install_on_the_oldest_python_that_we_allow():
    pins = set((ROOT / "constraints.txt").read_text().lower().split())
    pinned = [one for one in distributions() if f"{one.name.lower()}=={one.version}" in pins]
    if not pinned:
        pytest.skip("needs the pinned versions")
    needs = {one.name: SpecifierSet(one.metadata.get("Requires-Python") or "") for one in pinned}
    assert [name for name, versions in needs.items() if "3.11.0" not in versions] == []
