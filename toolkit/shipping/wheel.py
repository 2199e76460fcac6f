"""A model as a Python package that needs neither torch nor the toolkit."""

import base64
import hashlib
import json
import keyword
import re
import sys
import zipfile
from datetime import UTC, datetime
from pathlib import Path

from toolkit import runtime
from toolkit.errors import InputError
from toolkit.runtime.classifier import CHARACTERS, GRAPH, LETTERS, LINEAR
from toolkit.shipping.export import portable
from toolkit.shipping.model import Model
from toolkit.shipping.record import CARD, RECORD
from toolkit.storage import atomic, digest

_TAKEN = {"toolkit", "numpy", "onnxruntime", "safetensors", "sentencepiece", "tokenizers", "pip"}
_PACKAGE = """\
\"""A text classifier. `predict(texts)` returns a list of (label, confidence).\"""

import json
from pathlib import Path

from .runtime.classifier import Classifier, open_scorer

_FOLDER = Path(__file__).with_name("model")
_SETTINGS = json.loads((_FOLDER / "settings.json").read_bytes())
_CLASSIFIER = Classifier(open_scorer(_FOLDER, _SETTINGS.pop("tokenizer")), **_SETTINGS)

classes = _CLASSIFIER.classes
predict = _CLASSIFIER.predict
probabilities = _CLASSIFIER.probabilities
"""


def export_wheel(model: Model, out: Path, name: str | None) -> Path:
    name = _checked_name(name, model.folder)
    (tokenizer, graph), record = portable(model, "wheel"), model.record
    settings = record.model_dump(
        include={"multilabel", "temperature", "label_type", "confidence_power"}
    )
    settings |= {"names": record.classes, "tokenizer": tokenizer}
    needs = ["numpy>=2", "safetensors>=0.5"]
    files = {n: model.folder / n for n in (CHARACTERS, LETTERS) if n in record.files}
    files |= {LINEAR: model.folder / LINEAR} if CHARACTERS in files else {}
    if tokenizer:
        files |= {GRAPH: graph, tokenizer["file"]: model.folder / tokenizer["file"]}
        library = (
            "tokenizers>=0.22" if tokenizer["file"].endswith(".json") else "sentencepiece>=0.2"
        )
        needs += ["onnxruntime>=1.20", library]

    # A later model gets a higher version, so that pip prefers it and replaces the installed one.
    saved = datetime.fromtimestamp((model.folder / RECORD).stat().st_mtime, UTC)
    version = f"1.{saved:%Y%m%d%H%M%S}+{digest(record.files, settings)[:8]}m"
    card = (model.folder / CARD).read_bytes() if (model.folder / CARD).exists() else b""
    header = [f"Name: {name}", f"Version: {version}", "Requires-Python: >=3.10"]
    header += [
        *(f"Requires-Dist: {need}" for need in needs),
        "Description-Content-Type: text/markdown",
    ]
    info = f"{name}-{version}.dist-info"
    content: dict[str, bytes | Path] = {
        f"{name}/__init__.py": _PACKAGE.encode(),
        f"{name}/{CARD}": card,
        **{
            f"{name}/runtime/{p.name}": p
            for p in sorted(Path(runtime.__file__).parent.glob("*.py"))
        },
        **{f"{name}/model/{file}": path for file, path in files.items()},
        f"{name}/model/settings.json": json.dumps(settings).encode(),
        f"{info}/METADATA": "\n".join(["Metadata-Version: 2.1", *header, "", ""]).encode() + card,
        f"{info}/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    target = out / f"{name}-{version}-py3-none-any.whl"
    if out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Name a folder for --out.")
    with (
        atomic(target) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as wheel,
    ):
        listed = []
        for path, source in content.items():
            wheel.writestr(
                path, data := source.read_bytes() if isinstance(source, Path) else source
            )
            checksum = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).decode().rstrip("=")
            listed.append(f"{path},sha256={checksum},{len(data)}\n")
        wheel.writestr(f"{info}/RECORD", "".join([*listed, f"{info}/RECORD,,\n"]))
    return target


def _checked_name(name: str | None, folder: Path) -> str:
    def usable(word: str) -> bool:
        free = word not in {*_TAKEN, *sys.stdlib_module_names} and not keyword.iskeyword(word)
        return free and bool(re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", word))

    if name is None:
        name = re.sub(r"[^a-z0-9]+", "_", folder.absolute().name.lower()).strip("_")
        return name if usable(name) else "text_classifier"
    if not usable(name):
        raise InputError(
            f"--name cannot be {name!r}. Use small letters, digits and underscores, and a name "
            "that no other package has."
        )
    return name
