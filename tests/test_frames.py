"""Rows as they are held in a notebook."""

import numpy as np
import pandas as pd
import pytest

import toolkit
from toolkit import InputError
from toolkit.data.frames import as_source, as_sources
from toolkit.data.labelled import load_labelled

ROWS = pd.DataFrame({"text": ["가 나", "다 라", "마 바", "사 아"], "label": [*"abab"]})


def load(*frames, **columns):
    return load_labelled(list(frames), text_column=None, label_column=None, **columns)


def test_arrays_and_tables_of_one_column():
    assert as_source(ROWS[["text"]].to_numpy())["text"].tolist() == ROWS["text"].tolist()
    assert (
        as_source((ROWS[["text"]], ROWS["label"])).to_numpy().tolist() == ROWS.to_numpy().tolist()
    )
    with pytest.raises(InputError, match="not a table"):
        as_source(ROWS.assign(more=1).to_numpy())
    assert len(as_sources(["문의는 help@example.com", *ROWS["text"]])) == 1


def test_a_text_that_comes_again_at_another_time_is_another_row():
    first, later = ROWS.assign(day=1), ROWS.assign(day=2)
    assert len(load(first, later, time_column="day").rows) == 8
    once = load(first, later)
    assert len(once.rows) == 4 and {"key": "repeated_rows", "count": 4} in once.notes


def test_a_bad_time_is_named_with_its_own_file():
    ROWS.assign(day=[1, 2, "어제", 4]).to_csv("later.csv", index=False)
    with pytest.raises(InputError, match=r"line 4 of later\.csv"):
        load(ROWS.assign(day=0), "later.csv", time_column="day")


def test_october_as_a_number_follows_september():
    times = load(ROWS.assign(month=[2024.01, 2024.09, 2024.10, 2024.11]), time_column="month")
    assert times.rows["time"].dt.month.tolist() == [1, 9, 10, 11]


def test_a_model_takes_the_labels_type_and_never_predicts_from_them(terms):
    rows = terms.assign(label=terms["label"].factorize()[0])
    assert toolkit.train(rows.astype(str), "model", method="tfidf").classes == ["0", "1", "2"]
    model = toolkit.train(rows, "model", method="tfidf")
    assert model.classes == [0, 1, 2]
    assert np.mean(model.predict(rows[["text"]].to_numpy())["prediction"] == rows["label"]) > 0.9
    for predict in (model.predict, lambda frame: toolkit.predict(model, frame)):
        with pytest.raises(InputError, match="holds the labels"):
            predict(rows[["label"]])
