"""A trained model's README."""

from toolkit.methods import NO_WEIGHTS
from toolkit.report import numbers
from toolkit.report.document import Block, Bullets, Document, Heading, Paragraph, Table
from toolkit.report.markdown import as_markdown
from toolkit.report.opening import automation_lines
from toolkit.shipping.record import ClassifierRecord
from toolkit.words import Words

_ROWS_FOR_CALIBRATION = 100  # fewer are fitted too well by the temperature to show a gap


def measured(record: ClassifierRecord) -> str:
    """The scores, and the rows that they come from."""
    trial, say = record.held_out, Words(record.lang)

    def shown(metric: str) -> str:
        if not (interval := trial.intervals.get(metric)):  # older models have not kept one
            return f"{trial.scores[metric]:.1%}"
        return numbers.level(say, (trial.scores[metric], *interval))

    own = "own" if trial.n_train == record.n_train else "trial"
    key = "test" if trial.test else "folds" if trial.folds > 1 else own
    basis = say(f"card.{key}", rows=trial.rows, folds=trial.folds, n_train=trial.n_train)
    return say("card.scores", f1=shown("macro_f1"), accuracy=shown("accuracy"), basis=basis)


def model_card(record: ClassifierRecord) -> str:
    trial, say = record.held_out, Words(record.lang)
    versions = ", ".join(f"{name} {number}" for name, number in record.versions.items())
    counts = zip(record.classes, record.class_rows, strict=True)
    task = say("card.multilabel" if record.multilabel else "card.task", classes=len(record.classes))
    learnt = say("card.learnt", rows=record.n_train, texts=record.metadata["n_unlabeled"])
    if record.source != NO_WEIGHTS:
        learnt += " " + say("card.source", source=record.source)
    if record.text_column[1:]:
        task += " " + say("card.columns", names=[numbers.plain(n) for n in record.text_column])
    gap = say("card.calibration", gap=100 * trial.calibration_error)
    blocks: list[Block] = [
        Paragraph(f"{task} {learnt}"),
        Paragraph("toolkit predict THIS_FOLDER texts.csv --out predictions.csv", "code"),
        Heading(say("card.measured")),
        Paragraph(" ".join([measured(record), *[gap] * (trial.rows >= _ROWS_FOR_CALIBRATION)])),
        Heading(say("title.automation")),
        Bullets(automation_lines(record.automation, trial.rows, say)),
        Heading(say("card.limits")),
        Bullets(
            [
                say(f"card.{limit}")
                for limit in ("like_texts", "all_classes", "no_reject", "inherited")
            ]
        ),
        Heading(say("card.data")),
        Table(
            [say("card.class"), say("card.rows")],
            [[numbers.plain(label), f"{n:,}"] for label, n in counts],
        ),
        Bullets(
            [
                *(numbers.plain(say.note(n), 2000) for n in record.notes),
                say("card.made", versions=versions),
            ]
        ),
    ]
    return as_markdown(Document(say("card.title", model=record.model), record.lang, blocks))
