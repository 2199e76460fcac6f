"""A trained model's README."""

from collections.abc import Mapping
from typing import Any

from toolkit.report.document import Block, Bullets, Document, Heading, Paragraph, Table
from toolkit.report.markdown import as_markdown
from toolkit.report.numbers import plain
from toolkit.words import english


def model_card(record: Mapping[str, Any]) -> str:
    trial = record["held_out"]
    tested = "This model" if trial["n_train"] == record["n_train"] else "A trial model"
    versions = ", ".join(f"{name} {number}" for name, number in record["versions"].items())
    counts = zip(record["classes"], record["class_rows"], strict=True)
    blocks: list[Block] = [
        Paragraph(
            f"Sorts a text into one{' or more' * record['multiple']} of "
            f"{len(record['classes']):,} classes. It learnt from "
            f"{record['n_train']:,} labelled rows and {record['n_unlabeled']:,} texts without "
            f"their labels, starting from {record['source']}."
        ),
        Paragraph("toolkit predict THIS_FOLDER texts.csv --out predictions.csv", "code"),
        Heading("Measured"),
        Paragraph(
            f"{tested}, trained on {trial['n_train']:,} rows, has a macro-F1 of "
            f"{trial['macro_f1']:.1%} and an accuracy of {trial['accuracy']:.1%} on "
            f"{trial['rows']:,} rows held out of its training. The confidence is scaled on those "
            f"rows, where it is then {100 * trial['calibration_error']:.1f} points from the "
            "accuracy on average."
        ),
        Heading("Limits"),
        Bullets(
            [
                "Scores and confidence hold for texts like those it was trained on.",
                "Every text gets one of the classes, also a text that belongs to none.",
                "It carries the errors and biases of its labels and its pretrained weights, whose "
                "licence applies too. Its weights can give away parts of its training text.",
            ]
        ),
        Heading("Data"),
        Table(["Class", "Labelled rows"], [[plain(label), f"{n:,}"] for label, n in counts]),
        Bullets(
            [*(plain(english.note(n), 2000) for n in record["notes"]), f"Made with {versions}."]
        ),
    ]
    return as_markdown(Document(f"{record['model']} text classifier", "en", blocks))
