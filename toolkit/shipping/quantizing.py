"""A graph's LSTM layers in 8-bit integers, with which a CPU predicts faster.

onnxruntime scales an LSTM's inputs and states by their range in the batch, so a text's scores would
depend on its neighbours. Each layer here gets two further columns that stay at the ends of the
widest range, which fixes the scale.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from toolkit.runtime.classifier import GRAPH, open_scorer
from toolkit.storage import atomic

MOST_ERROR = 0.03  # the root mean square, in calibrated logits: under a point of confidence
_NARROWEST = 128  # a smaller layer gains no time
_LARGEST_WEIGHT = 63  # with all 8 bits, the sums would overflow on processors without VNNI
_SATURATED = 20.0  # its sigmoid and its tanh round to 1
_DOMAIN = "com.microsoft"


def quantize_if_close(
    folder: Path, tokenizer: dict[str, Any], texts: Sequence[str], temperature: float
) -> None:
    """The folder's graph stays in full precision if the scores for these texts would move."""
    model = onnx.load_from_string((folder / GRAPH).read_bytes())
    if not _quantize(model):
        return
    exact = open_scorer(folder, tokenizer)
    with suppress(_TooCoarse), atomic(folder / GRAPH) as scratch:
        scratch.write_bytes(model.SerializeToString())
        errors = open_scorer(folder, tokenizer, scratch).scores(texts) - exact.scores(texts)
        if not np.sqrt(np.mean(errors**2)) / temperature <= MOST_ERROR:
            raise _TooCoarse


class _TooCoarse(Exception):
    pass


class _Builder:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.graph, self.nodes = graph, list[onnx.NodeProto]()

    def constant(self, value: Any) -> str:
        name = f"int8/constant_{len(self.graph.initializer)}"
        self.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
        return name

    def node(self, kind: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"int8/{kind}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, inputs, [output], **attributes))
        return output

    def between(self, name: str, bound: float) -> str:
        """(tokens, batch, width) -> the same, with -bound before each row and +bound after it."""
        for pads, value in (([0, 0, 1, 0, 0, 0], -bound), ([0, 0, 0, 0, 0, 1], bound)):
            name = self.node("Pad", name, self.constant(pads), self.constant(np.float32(value)))
        return name

    def integers(self, weights: NDArray[np.float32]) -> Iterator[str]:
        """(1, 4 * hidden, width) -> integers with the further columns, their scales and zeros."""
        gates = weights.reshape(4, -1, weights.shape[-1])
        wide = np.pad(gates, ((0, 0), (1, 1), (1, 1))).reshape(1, -1, gates.shape[-1] + 2).mT
        scales = np.abs(wide).max(1).clip(1e-9) / _LARGEST_WEIGHT
        values = np.round(wide / scales).astype(np.int8)
        return map(self.constant, (values, scales, np.zeros(scales.shape, np.int8)))

    def lstm(self, node: onnx.NodeProto, arrays: dict[str, Any], bound: float) -> None:
        inputs, of_inputs, of_states, bias, _, hidden, cell = node.input
        (w, *w_scale), (r, *r_scale) = (self.integers(arrays[n]) for n in (of_inputs, of_states))
        # ONNX orders the gates as input, output, forget and cell, and has two biases for each.
        biases = np.pad(arrays[bias].reshape(8, -1), ((0, 0), (1, 1)))
        biases[:4, [0, -1]], biases[3, 0] = _SATURATED, -_SATURATED
        states = self.node(
            "DynamicQuantizeLSTM",
            *(self.between(inputs, bound), w, r, self.constant(biases.reshape(1, -1)), ""),
            *(self.between(hidden, 1), self.between(cell, _SATURATED), "", *w_scale, *r_scale),
            domain=_DOMAIN,
            hidden_size=biases.shape[1],
        )
        start, end, axis = (self.constant([n]) for n in (1, -1, 3))
        self.node("Slice", states, start, end, axis, output=node.output[0])


def _quantize(model: onnx.ModelProto) -> bool:
    """False unless the graph has one table of embeddings, under LSTM layers that are wide."""
    graph = model.graph
    arrays = {one.name: numpy_helper.to_array(one) for one in graph.initializer}
    layers = [node for node in graph.node if node.op_type == "LSTM"]
    gathered = {node.input[0] for node in graph.node if node.op_type == "Gather"}
    tables = [arrays[name] for name in gathered & arrays.keys()]
    if len(tables) != 1 or not layers or arrays[layers[0].input[2]].shape[-1] < _NARROWEST:
        return False
    built = _Builder(graph)
    for node in graph.node:
        if node.op_type == "LSTM":
            built.lstm(node, arrays, float(np.abs(tables[0]).max()) if node == layers[0] else 1)
        else:
            built.nodes.append(node)
    used = {name for node in built.nodes for name in node.input}
    kept = [one for one in graph.initializer if one.name in used]
    graph.CopyFrom(helper.make_graph(built.nodes, graph.name, graph.input, graph.output, kept))
    model.opset_import.append(helper.make_opsetid(_DOMAIN, 1))
    return True
