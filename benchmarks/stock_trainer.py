"""The text classification guide of transformers, with our baseline's rate and batch size."""

from tempfile import mkdtemp

import numpy as np
import pandas as pd
import torch
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    DataCollatorWithPadding,
    Trainer,
    TrainingArguments,
)


class Guide:
    def __init__(self, encoder: str, *, bf16: bool) -> None:
        self.encoder, self.tokenizer = encoder, AutoTokenizer.from_pretrained(encoder)
        self.options = {"bf16": True, "train_sampling_strategy": "group_by_length"} if bf16 else {}

    def _encoded(self, texts: list[str]) -> list[dict]:
        ids = self.tokenizer(texts, truncation=True)["input_ids"]
        return [{"input_ids": row} for row in ids]

    def train_classifier(self, rows: pd.DataFrame, steps: int) -> None:
        labels, self.classes = rows["label"].factorize(sort=True)
        examples = zip(self._encoded(rows["text"].tolist()), labels.tolist(), strict=True)
        self.trainer = Trainer(
            AutoModelForSequenceClassification.from_pretrained(
                self.encoder, num_labels=len(self.classes)
            ),
            TrainingArguments(
                mkdtemp(),
                learning_rate=5e-5,
                warmup_steps=steps // 10,
                max_steps=steps,
                per_device_train_batch_size=32,
                per_device_eval_batch_size=32,
                save_strategy="no",
                disable_tqdm=True,
                use_cpu=not torch.cuda.is_available(),
                **self.options,
            ),
            DataCollatorWithPadding(self.tokenizer),
            [example | {"label": label} for example, label in examples],
        )
        self.trainer.train()

    def predict(self, texts: list[str]) -> list[str]:
        rows = self._encoded(texts)
        order = np.arange(len(rows))
        if self.options:
            # Grouping by length would shuffle the predictions too, and not say how.
            self.trainer.args.train_sampling_strategy = "random"
            order = np.argsort([len(row["input_ids"]) for row in rows])
        scores = self.trainer.predict([rows[place] for place in order]).predictions
        return self.classes[scores.argmax(1)[order.argsort()]].tolist()
