"""toolkit export: a model as an ONNX graph beside its tokenizer, or as a wheel."""

import shutil
from pathlib import Path
from typing import Any

from toolkit.errors import InputError
from toolkit.runtime.classifier import GRAPH
from toolkit.shipping.model import Model
from toolkit.storage import atomic, claim_folder, digest, read_json, write_json

FORMAT, RECORD = 2, "export.json"
_NOT_TOKENIZER = (".safetensors", "network.json", GRAPH)


def portable(model: Model, form: str) -> tuple[dict[str, Any] | None, Path]:
    """Its tokenizer and graph, or else an error that says what to use instead."""
    name = {"onnx": "an ONNX graph", "wheel": "a wheel"}[form]
    if form not in model.spec.exports:
        instead = (
            "--format wheel" if model.spec.exports else "`toolkit predict`, or train ulmfit-plus"
        )
        raise InputError(f"{model.spec.name} cannot be exported as {name}. Use {instead}.")
    if not model.graph or (form == "wheel" and not model.runs_without_torch):
        raise InputError(
            f"This model cannot be exported as {name}. "
            "Use `toolkit predict`, or train on the bundled model."
        )
    return model.graph


def export_onnx(model: Model, out: Path) -> Path:
    tokenizer, graph = portable(model, "onnx")
    assert tokenizer
    record = {
        "format": FORMAT,
        "model": digest(model.record.files),
        "classes": model.record.classes,
    }
    record |= {name: tokenizer[name] for name in ("pad_id", "longest")}
    record |= {"multiple": model.record.multilabel} | (
        {"prefix": p} if (p := tokenizer["prefix"]) else {}
    )
    with claim_folder(out, RECORD, "model"):
        if (out / RECORD).exists() and read_json(out / RECORD) != record:
            raise InputError(f"{out} holds another export. Delete it, or choose another --out.")
        write_json(out / RECORD, record)
        names = (
            name
            for name in model.record.files
            if not name.endswith(_NOT_TOKENIZER) and "/" not in name
        )
        for name, source in {GRAPH: graph, **{name: model.folder / name for name in names}}.items():
            with atomic(out / name) as scratch:
                shutil.copyfile(source, scratch)
    return out / GRAPH
