"""What one would write with pandas, scikit-learn and onnxruntime. Each loads only what it uses.

python benchmarks/stock_scripts.py sweep|train|predict|predict_onnx FILE
"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def _pipeline():
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.pipeline import make_pipeline
    from sklearn.svm import LinearSVC

    grams = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 3), sublinear_tf=True)
    return make_pipeline(grams, LinearSVC())


def sweep(file: str) -> None:
    from sklearn.metrics import f1_score

    rows = pd.read_csv(file)
    test = rows.sample(min(10_000, round(0.15 * len(rows))), random_state=0)
    for seed in range(3):
        pool = rows.drop(test.index).sample(frac=1, random_state=seed)
        for size in (50, 100, 200, 300):
            drawn = pool.groupby("label").head(size)
            predicted = _pipeline().fit(drawn["text"], drawn["label"]).predict(test["text"])
            f1_score(test["label"], predicted, average="macro")


def train(file: str) -> None:
    import joblib

    rows = pd.read_csv(file)
    joblib.dump(_pipeline().fit(rows["text"], rows["label"]), "pipeline.joblib")


def predict(file: str) -> None:
    import joblib

    rows = pd.read_csv(file)
    rows.assign(prediction=joblib.load("pipeline.joblib").predict(rows["text"])).to_csv("own.csv")


def predict_onnx(file: str) -> None:
    """With the graph from `toolkit export`, in batches of like length."""
    from onnxruntime import InferenceSession
    from sentencepiece import SentencePieceProcessor

    rows, graph = pd.read_csv(file), InferenceSession("onnx/model.onnx")
    classes = np.array(json.loads(Path("onnx/export.json").read_bytes())["classes"])
    ids = SentencePieceProcessor("onnx/tokenizer.model").encode(list(rows["text"]), add_bos=True)
    lengths, best = np.array([len(text) for text in ids]), np.zeros(len(ids), int)
    for batch in np.array_split(lengths.argsort(), 1 + len(ids) // 64):
        mask = np.arange(lengths[batch].max()) < lengths[batch, None]
        padded = np.zeros(mask.shape, np.int64)
        padded[mask] = np.concatenate([ids[row] for row in batch])
        inputs = {"input_ids": padded, "attention_mask": mask.astype(np.int64)}
        best[batch] = graph.run(["logits"], inputs)[0].argmax(1)
    rows.assign(prediction=classes[best]).to_csv("own.csv")


if __name__ == "__main__":
    globals()[sys.argv[1]](sys.argv[2])
