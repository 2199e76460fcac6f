import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
LAYERS = "words data training encoders ulmfit ngrams zoo methods sweep analysis report"
LAYERS += " planning shipping cli"


def test_imports_point_only_up_the_layers():
    for depth, layer in enumerate(layers := LAYERS.split()):
        source = "".join(path.read_text("utf-8") for path in ROOT.glob(f"toolkit/{layer}/*.py"))
        assert source
        assert not set(re.findall(r"from toolkit\.(\w+)", source)) & set(layers[depth + 1 :])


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
