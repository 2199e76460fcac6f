"""toolkit predict: any table, a block at a time, with two more columns."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from typing import Any

import pandas as pd

from toolkit import progress
from toolkit.data.added_columns import PREDICTED
from toolkit.data.cells import Names, as_text, hint_for
from toolkit.data.frames import exact_column
from toolkit.data.output import Rows
from toolkit.data.reading import texts_of
from toolkit.data.table import Source, open_table
from toolkit.shipping.model import Model
from toolkit.words import english


@contextmanager
def predicted_rows(model: Model, source: Source, text_column: Names) -> Iterator[Rows]:
    """The header, then each row. An empty text or an error cell gets no prediction."""
    usual = model.record.text_column
    with open_table(source, [hint_for(text_column, usual)], limited=False) as opened:
        sample, table = opened.peek()
        columns = model.text_columns(table, sample, text_column)
        # Beside labels that are text, as all are in a CSV file, a prediction has to be text too.
        labels = [n for n, name in enumerate(table.header) if name in model.record.label_column]
        textual = any(isinstance(cells[n], str) for _, cells in sample for n in labels)

        def rows() -> Rows:
            for block in table.blocks:
                pairs = model.pairs(texts_of(table, block, columns))
                for (_, cells), (label, confidence) in zip(block, pairs, strict=True):
                    given = as_text(label) if textual and label is not None else label
                    yield [*cells, given, round(confidence, 4)]

        yield chain([[*_apart(table.header), *PREDICTED]], rows())
        for stored in table.notes:
            progress.warn(english.note(stored))


def _apart(names: Iterable[Any]) -> list[Any]:
    def free(name: str) -> str:
        return free(f"input_{name}") if name in taken else name

    taken = list(names)
    return [free(name) if name in PREDICTED else name for name in taken]


def as_frame(rows: Rows, source: Source) -> pd.DataFrame:
    header = next(rows)
    columns = list(zip(*rows, strict=True)) or [()] * len(header)
    if not isinstance(source, pd.DataFrame):
        return pd.concat(map(exact_column, columns), axis=1).set_axis(exact_column(header), axis=1)
    # The caller's own index and types.
    added = {name: exact_column(columns[n - 2]).array for n, name in enumerate(PREDICTED)}
    return source.set_axis(_apart(source.columns), axis=1).assign(**added)
