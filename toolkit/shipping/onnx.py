"""toolkit export: a model as ONNX, beside its tokenizer."""

import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from toolkit.errors import InputError, needing
from toolkit.methods import spec_of
from toolkit.methods.neural import NeuralScorer
from toolkit.shipping.model import Model
from toolkit.storage import atomic, claim_folder, digest, read_json, write_json
from toolkit.training.tokens import Tokens
from toolkit.ulmfit.classifier import TextClassifier, TwoWay
from toolkit.ulmfit.encoder import Encoder, SpeltTable

# onnxruntime reports to Microsoft unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

with needing("onnx", "ONNX export"):
    import onnx
    import onnxruntime

onnxruntime.disable_telemetry_events()  # for a program that had loaded it already

FORMAT = 2
GRAPH, RECORD = "model.onnx", "export.json"
_INPUTS, _OUTPUTS = ["input_ids", "attention_mask"], ["logits", "probabilities"]
_NOT_TOKENIZER = (".safetensors", "network.json")
_TOLERANCE = 1e-3


class _Graph(nn.Module):
    def __init__(self, network: nn.Module, temperature: float, multilabel: bool) -> None:
        super().__init__()
        self.network, self.temperature, self.multilabel = network, temperature, multilabel

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Both (batch, tokens) -> logits and probabilities, both (batch, classes)."""
        network, lengths = self.network, attention_mask.sum(1)
        if isinstance(network, TextClassifier | TwoWay):  # a graph cannot loop over chunks
            logits = network(input_ids, lengths, chunk=None)
        else:
            logits = network(input_ids, lengths)
        scaled = logits / self.temperature
        return logits, scaled.sigmoid() if self.multilabel else scaled.softmax(1)


def export_onnx(model: Model, out: Path) -> Path:
    scorer, method = model.scorer, model.record.identity.method
    if not isinstance(scorer, NeuralScorer) or not spec_of(method).onnx:
        raise InputError(f"{method} has no ONNX form. Train with --method ulmfit or baseline.")
    if any(
        isinstance(part, SpeltTable) and not isinstance(part, Encoder)
        for part in scorer.network.modules()
    ):
        raise InputError(
            "A model from `pretrain --architecture transformer` has no ONNX form. "
            "Use `toolkit predict`, or pretrain an LSTM."
        )
    record: dict[str, object] = {"format": FORMAT, "model": digest(model.record.files)}
    record["classes"] = model.record.classes
    record |= {"pad_id": scorer.tokenizer.pad_id, "longest": scorer.tokenizer.longest}
    record["multiple"] = multilabel = model.record.multilabel
    with claim_folder(out, RECORD, "model"):
        if (out / RECORD).exists() and read_json(out / RECORD) != record:
            raise InputError(f"{out} holds another export. Delete it, or choose another --out.")
        with atomic(out / GRAPH) as scratch:
            graph = _Graph(scorer.network, model.record.temperature, multilabel)
            _write(graph.eval(), scorer, scratch)
            _check(scorer, scratch)
            write_json(out / RECORD, record)  # not before, so that a refusal leaves nothing
        for name in model.record.files:
            if not name.endswith(_NOT_TOKENIZER):
                with atomic(out / name) as scratch:
                    shutil.copyfile(model.folder / name, scratch)
    return out / GRAPH


def _feed(scorer: NeuralScorer, words: list[int]) -> tuple[Tensor, Tensor]:
    """Ids and mask for texts of so many words."""
    tokens: Tokens = scorer.tokenizer.encode(["오늘 회의 시간 " * count for count in words])
    ids, lengths = tokens.padded(np.arange(len(words)), scorer.tokenizer.pad_id)
    return ids, (torch.arange(ids.shape[1]) < lengths[:, None]).long()


@contextmanager
def _tracing() -> Iterator[None]:
    try:
        yield
    except OSError:
        raise
    # The tracer fails in as many ways as there are architectures.
    except Exception as error:
        raise InputError(
            f"This model's architecture has no ONNX form ({type(error).__name__}). "
            "Use `toolkit predict`."
        ) from error


def _write(graph: _Graph, scorer: NeuralScorer, path: Path) -> None:
    free = {name: {0: "texts", 1: "tokens"} for name in _INPUTS}
    # The tracer warns of whatever might not generalise. The check that follows settles that.
    with warnings.catch_warnings(action="ignore"), _tracing():
        torch.onnx.export(
            graph,
            _feed(scorer, [2, 1]),
            str(path),
            input_names=_INPUTS,
            output_names=_OUTPUTS,
            dynamic_axes=free | {name: {0: "texts"} for name in _OUTPUTS},
            opset_version=17,
            dynamo=False,  # the newer exporter fixes an LSTM's length
        )
    onnx.checker.check_model(str(path))


def _check(scorer: NeuralScorer, path: Path) -> None:
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    for words in ([1], [40, 3, 9]):
        ids, mask = _feed(scorer, words)
        logits, _ = session.run(None, dict(zip(_INPUTS, (ids.numpy(), mask.numpy()), strict=True)))
        with torch.no_grad():
            expected = scorer.network(ids, mask.sum(1)).numpy()
        if not np.allclose(logits, expected, atol=_TOLERANCE, rtol=_TOLERANCE):
            raise InputError("This model's ONNX graph gives other scores. Use `toolkit predict`.")
