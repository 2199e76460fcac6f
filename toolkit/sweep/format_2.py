"""The hash by which format 2 knew a method. format_2.json has the settings that existed then."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from toolkit.methods.protocol import Method
from toolkit.methods.settings import flattened
from toolkit.storage import digest, read_json

_RENAMED = {"least_lanes": "least_batch_size"}
_TF_IDF = {"analyzer": "char_wb", "ngram_range": (1, 3), "sublinear_tf": True}


def fingerprint(method: Method) -> str | None:
    """None for a method that would not have predicted so then."""
    identity, old = method.identity, read_json(Path(__file__).with_suffix(".json"))
    family, weights = identity.method.partition("-")[0], identity.weights_hash
    known = [*flattened(old.get(family, {})), *old["guards"], "epochs", "stage_2.least_batch_size"]
    if identity.revision != 1 or family not in old or set(identity.settings) - set(known):
        return None
    settings = _as_then(asdict(method.settings), old[family])
    if "fasttext" in identity.method:
        weights = weights or old["trained_vectors"]
    if family == "tfidf":
        own = digest(_TF_IDF, method.spec.display, settings)
    elif family == "ulmfit":
        origin = digest(weights, settings | {"stage_3": old["ulmfit"]["stage_3"]})
        own = digest(origin, settings["stage_3"])
        own = digest(own, old["blend"]) if identity.method == "ulmfit-plus" else own
    else:
        settings |= {"encoder": ""} if family == "setfit" else {}
        settings |= {"start": "odds"} if family == "baseline" and method.setup.multilabel else {}
        own = digest(weights, settings)
    setup = method.setup
    return digest(own, setup.epochs, _as_then(asdict(setup.regularization), old["guards"]))


def _as_then(now: Any, then: Any) -> Any:
    if not isinstance(then, dict):
        return now
    return {name: _as_then(now[_RENAMED.get(name, name)], then[name]) for name in then}
