"""A trained model's README."""

from toolkit.report.document import Block, Bullets, Document, Heading, Paragraph, Table
from toolkit.report.markdown import as_markdown
from toolkit.report.numbers import plain
from toolkit.shipping.record import ClassifierRecord
from toolkit.words import english


def measured(record: ClassifierRecord) -> str:
    """The scores, and the rows that they come from."""
    trial = record.held_out

    def shown(metric: str) -> str:
        if not (interval := trial.intervals.get(metric)):  # older models have not kept one
            return f"{trial.scores[metric]:.1%}"
        return f"{trial.scores[metric]:.1%} (95% interval {interval[0]:.1%} to {interval[1]:.1%})"

    rows, trained = f"{trial.rows:,}", f"trained on {trial.n_train:,} rows"
    if trial.test:
        basis = f"this model on the {rows} test rows"
    elif trial.folds > 1:
        basis = f"{trial.folds}-fold cross-validation on {rows} rows, with models {trained}"
    else:
        tested = "this model" if trial.n_train == record.n_train else "a trial model"
        basis = f"{tested}, {trained}, on {rows} held-out rows"
    return f"Macro-F1 {shown('macro_f1')} and accuracy {shown('accuracy')}, from {basis}."


def model_card(record: ClassifierRecord) -> str:
    trial = record.held_out
    versions = ", ".join(f"{name} {number}" for name, number in record.versions.items())
    counts = zip(record.classes, record.class_rows, strict=True)
    blocks: list[Block] = [
        Paragraph(
            f"Sorts a text into one{' or more' * record.multilabel} of "
            f"{len(record.classes):,} classes. It learnt from "
            f"{record.n_train:,} labelled rows and {record.metadata['n_unlabeled']:,} texts "
            f"without their labels, starting from {record.source}."
        ),
        Paragraph("toolkit predict THIS_FOLDER texts.csv --out predictions.csv", "code"),
        Heading("Measured"),
        Paragraph(
            f"{measured(record)} On those rows the confidence is "
            f"{100 * trial.calibration_error:.1f} points from the accuracy on average."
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
        Bullets([*(plain(english.note(n), 2000) for n in record.notes), f"Made with {versions}."]),
    ]
    return as_markdown(Document(f"{record.model} text classifier", "en", blocks))
