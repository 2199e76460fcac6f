"""Predictions that were made elsewhere, matched to a run's test rows and kept in its folder."""

import re

import pandas as pd

from toolkit.data.cells import text_key
from toolkit.data.columns import NoColumn
from toolkit.data.label_column import LabelOptions, as_classes, class_names
from toolkit.data.labels import each_label, parts_of, renamed
from toolkit.data.reading import read_columns
from toolkit.data.spreadsheet import revived
from toolkit.data.table import Source
from toolkit.errors import InputError
from toolkit.report import numbers
from toolkit.sweep.folder import RunFolder
from toolkit.words import english


def add_predictions(run: RunFolder, name: str, source: Source) -> list[str]:
    """Keep them in the run, in the order of its test rows, and say what did not match."""
    if not re.fullmatch(r"\w[\w .+-]{0,39}", name):
        raise InputError(f"--add cannot name a model {name!r}. Write NAME=FILE, with a plain name.")
    record, test = run.record, run.table("split/test", "text", "label")
    wanted = {"text": None, "label": "prediction"}
    try:
        rows = read_columns(source, wanted, {"text": record.text_column}).rows
    except NoColumn as error:  # its message names options that `compare` does not have
        raise InputError(
            f"The file for {name} needs the columns `text` and `prediction`."
        ) from error
    mode = LabelOptions("multiple" if record.multilabel else "single", placeholders="none")
    labels, _ = as_classes(rows["label"], mode, [])
    spelt = class_names([*record.classes, *each_label(labels.drop_duplicates(), record.multilabel)])
    known = {spelt[label]: label for label in record.classes}
    own = {old: known.get(new, new) for old, new in spelt.items()}
    labels = renamed(labels, own, record.multilabel)

    # A file from `predict` has an apostrophe before a text that looks like a formula.
    keys, tested = (table["text"].map(revived).map(text_key) for table in (rows, test))
    given = labels[keys.isin(set(tested)) & (labels != "")].groupby(keys)
    if not len(given):
        raise InputError(f"{name} has none of the test texts. Predict {run.folder}/split/test.csv.")
    found = tested.map(given.first()).fillna("")
    run.save_table(f"outside/{name}", test.assign(prediction=found))

    names = {one: parts_of(one) if record.multilabel else [one] for one in set(found) - {""}}
    unknown = {part for parts in names.values() for part in parts} - set(record.classes)
    wrong = found.isin([one for one, parts in names.items() if unknown.intersection(parts)])
    differing = keys.isin(given.nunique().loc[lambda count: count > 1].index)
    listed = english.listing(sorted(unknown))
    but = " in accuracy and micro-F1, but not in macro-F1" if record.multilabel else ""
    findings = {
        "Test rows with no prediction, counted as errors": test["text"][found == ""],
        f"Predictions of unknown labels ({listed}), counted as errors{but}": test["text"][wrong],
        "Texts with several predictions, of which the first counts": (
            rows["text"][differing].drop_duplicates()
        ),
        "Rows that are not in the test set": rows["text"][~keys.isin(set(tested))],
    }
    return [
        *(f"{name}: {what}: {_some(texts)}." for what, texts in findings.items() if len(texts)),
        f"{name}: Its score holds only if it was not trained on the test rows. `toolkit train` "
        "trains on them too, unless they come from a --test file.",
    ]


def _some(texts: "pd.Series[str]") -> str:
    examples = ", ".join(repr(numbers.plain(text, 30)) for text in texts[:3])
    return f"{len(texts):,}, such as {examples}"
