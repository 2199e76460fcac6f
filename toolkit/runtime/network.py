"""A neural classifier as an ONNX graph, behind its tokenizer."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

# onnxruntime reports to Microsoft unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

onnxruntime.disable_telemetry_events()  # for a program that had loaded it already

_BATCH_TOKENS = 2048
Encode = Callable[[Sequence[str]], list[list[int]]]


def open_encode(folder: Path, settings: Mapping[str, Any]) -> Encode:
    """The settings name a `file`, and say what the model adds to it."""
    file, longest, prefix = (
        folder / settings["file"],
        settings["longest"],
        settings.get("prefix", ""),
    )
    if file.suffix == ".json":
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_buffer(file.read_bytes())
        tokenizer.no_padding()
        tokenizer.enable_truncation(longest)
        return lambda texts: [
            one.ids for one in tokenizer.encode_batch([prefix + t for t in texts])
        ]

    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(model_proto=file.read_bytes())
    start, end, ids = settings["start"], settings["end"], settings.get("ids")
    room = longest and longest - len(start) - len(end)

    def encode(texts: Sequence[str]) -> list[list[int]]:
        cuts = pieces.encode(list(texts), num_threads=1 if len(texts) < 64 else -1)
        return [
            [*start, *([ids[p] for p in cut[:room]] if ids else cut[:room]), *end] for cut in cuts
        ]

    return encode


def open_session(graph: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    threads = os.environ.get("OMP_NUM_THREADS", "")
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
    # Python opens the file, as onnxruntime cannot take a Korean path in an ASCII locale.
    source = str(graph) if str(graph).isascii() else graph.read_bytes()
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


@dataclass
class NetworkScorer:
    session: onnxruntime.InferenceSession
    encode: Encode
    pad_id: int

    def scores(self, texts: Sequence[str]) -> NDArray[np.floating]:
        tokens = self.encode(texts)
        lengths = np.fromiter(map(len, tokens), np.int64)
        order, parts, start = np.argsort(-lengths, kind="stable"), [], 0
        while start < len(order):
            rows = order[start : start + max(1, _BATCH_TOKENS // lengths[order[start]])]
            rows = rows[lengths[rows] >= 0.85 * lengths[rows[0]]]  # little padding
            mask = np.arange(lengths[rows[0]]) < lengths[rows, None]
            ids = np.full(mask.shape, self.pad_id, np.int64)
            ids[mask] = list(chain.from_iterable(tokens[row] for row in rows))
            feed = {"input_ids": ids, "attention_mask": mask.astype(np.int64)}
            parts.append(self.session.run(["logits"], feed)[0])
            start += len(rows)
        return np.asarray(np.concatenate(parts)[np.argsort(order)])
