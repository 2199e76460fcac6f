"""A saved network as an ONNX graph, which is checked against torch before it is kept."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from toolkit.methods import load_scorer
from toolkit.methods.neural import NeuralScorer
from toolkit.runtime.classifier import Sum
from toolkit.runtime.network import NetworkScorer, open_encode, open_session
from toolkit.storage import atomic
from toolkit.training.runtime import Runtime
from toolkit.ulmfit.classifier import TextClassifier, TwoWay
from toolkit.ulmfit.encoder import Encoder, SpeltTable

_INPUTS, _OUTPUTS = ["input_ids", "attention_mask"], ["logits", "probabilities"]
_PROBES = ["오늘 회의 시간 " * count for count in (40, 3, 9, 1)] + ["Is it OK?!  😀"]
_TOLERANCE = 2e-3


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


def write_graph(
    method: str, folder: Path, temperature: float, multilabel: bool, target: Path
) -> dict[str, Any] | None:
    """Return the settings of the runtime's tokenizer, or None for a model that has no graph."""
    loaded = load_scorer(method, folder, Runtime(torch.device("cpu"), bf16=False))
    scorer = loaded.parts[0] if isinstance(loaded, Sum) else loaded
    assert isinstance(scorer, NeuralScorer)
    tokenizer: Any = scorer.tokenizer
    parts = list(scorer.network.modules())
    chunked = any(isinstance(part, SpeltTable) and not isinstance(part, Encoder) for part in parts)
    if chunked:
        return None
    settings = {"pad_id": tokenizer.pad_id, "longest": tokenizer.longest, "prefix": scorer.prefix}

    def encode(texts: Sequence[str]) -> list[list[int]]:
        tokens = tokenizer.encode(texts)
        return [ids.tolist() for ids in np.split(tokens.ids, tokens.starts[1:])]

    # fastai's word rules are not in the runtime, so such a model has a graph and no `file`.
    settings |= tokenizer.for_runtime() if hasattr(tokenizer, "for_runtime") else {}
    try:
        with atomic(target) as scratch:
            _trace(_Graph(scorer.network, temperature, multilabel).eval(), scorer, scratch)
            used = open_encode(folder, settings) if "file" in settings else encode
            found = NetworkScorer(open_session(scratch), used, tokenizer.pad_id)
            if not np.allclose(
                found.scores(_PROBES), scorer.scores(_PROBES), _TOLERANCE, _TOLERANCE
            ):
                raise ValueError("the graph gives other scores")
    except OSError:
        raise
    # The tracer fails in as many ways as there are architectures.
    except Exception:
        return None
    return dict(settings)


def _trace(graph: _Graph, scorer: NeuralScorer, path: Path) -> None:
    ids, lengths = scorer.tokenizer.encode(_PROBES[1:4]).padded(
        np.arange(3), scorer.tokenizer.pad_id
    )
    free = {name: {0: "texts", 1: "tokens"} for name in _INPUTS}
    # The tracer warns of whatever might not generalise. The check that follows settles that.
    with warnings.catch_warnings(action="ignore"), path.open("wb") as file:
        torch.onnx.export(
            graph,
            (ids, (torch.arange(ids.shape[1]) < lengths[:, None]).long()),
            file,  # type: ignore[arg-type]
            input_names=_INPUTS,
            output_names=_OUTPUTS,
            dynamic_axes=free | {name: {0: "texts"} for name in _OUTPUTS},
            opset_version=17,
            dynamo=False,  # the newer exporter fixes an LSTM's length
        )
