"""What each family of methods predicts in fp32.

After raising a method's revision, record its predictions with `python tests/golden.py`. Cases
whose revision has not changed are never recorded again.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch

from toolkit.data.labels import Classes
from toolkit.methods import create_method
from toolkit.methods.protocol import Examples, Setup
from toolkit.training.regularization import Regularization
from toolkit.training.runtime import Runtime

STORED = Path(__file__).with_name("stored")
FILE = STORED / "golden.json"
TEXTS = ["등록일시", "할인비율", "총 납부금액 " * 30]
LSTM = {"lm": str(STORED / "language-model-1"), "epochs": 8}
BERT = str(STORED / "classifier-2-baseline")
SENTENCES = str(STORED / "classifier-2-setfit" / "encoder")
# So few rows would otherwise leave the encoder almost as it is.
FULL_RATE = {"stage_3": {"enough_rows": 1}}
CASES = {
    "tfidf": {},
    "tfidf-logreg": {},
    "fasttext": {},
    "bilstm": {"epochs": 2},
    "bilstm-fasttext": {"epochs": 2},
    "bilstm-encoder": {"baseline": BERT, "epochs": 2},
    "ulmfit-paper": LSTM,
    "ulmfit": LSTM | {"settings": FULL_RATE},
    "ulmfit-plus": LSTM,
    "ulmfit-plus multilabel": LSTM,
    "ulmfit regularized": LSTM | {"regularization": Regularization("sab", 3, 0.1, 1e-4, 0.1, 0.5)},
    "ulmfit both-ways": LSTM | {"settings": {"backward": True}},
    "ulmfit decoder": LSTM | {"lm": str(STORED / "language-model-1-decoder")},
    "ulmfit masked": LSTM | {"lm": BERT},
    "setfit": {"settings": {"encoder": SENTENCES, "most_steps": 6, "peak": 1e-3}},
    "embeddings": {"encoder": SENTENCES},
    "baseline": {"baseline": BERT, "epochs": 8},
    "baseline multilabel": {"baseline": BERT, "epochs": 8},
}


def outcome(case):
    name, multilabel = case.split()[0], case.endswith("multilabel")
    rows = pd.read_csv(STORED / ("rows-multilabel.csv" if multilabel else "rows.csv"))
    texts, labels = (
        rows["text"].tolist(),
        Classes.of(rows["label"], multilabel).numbered(rows["label"]),
    )
    runtime, options = Runtime(torch.device("cpu"), bf16=False), CASES[case]
    method = create_method(name, Setup(runtime, texts * 4, multilabel=multilabel, **options))
    with TemporaryDirectory() as folder:
        method.prepare(Path(folder))
        classifier = method.fit(
            Examples(texts[::2] + texts[1::6], labels[[*range(0, 60, 2), *range(1, 60, 6)]]), seed=0
        )
    by_default = create_method(
        name, Setup(runtime, multilabel=multilabel, **options | {"epochs": None})
    )
    return {
        "revision": method.identity.revision,
        "steps": [by_default.steps(rows, 20) for rows in (40, 40_000)],
        "scores": classifier.scores(TEXTS).astype(float).round(5).ravel().tolist(),
        "perplexity": classifier.details(TEXTS).get("perplexity", []),
        "weights_moved": classifier.metadata.get("weights_moved", 0),
    }


if __name__ == "__main__":
    golden = json.loads(FILE.read_bytes())
    for case in CASES:
        if (found := outcome(case))["revision"] != golden.get(case, {}).get("revision"):
            golden[case] = found
    lines = (f'  "{case}": {json.dumps(golden[case])}' for case in CASES)
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
