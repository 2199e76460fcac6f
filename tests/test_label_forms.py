"""Labels as people and their tools keep them. The rows are invented and model-labelled."""

import csv
import io
import json
import random
import zipfile

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook
from test_reading import notes, saved

import toolkit
from toolkit import InputError
from toolkit.data.frames import as_source
from toolkit.data.labelled import load_labelled

NAMES = ["배송", "품질", "환불"]
TEXTS = [f"{word} 문의 {n}번입니다" for n in range(4) for word in ("가방", "우산", "의자")]
ONE = [[NAMES[n % 3]] for n in range(12)]
SEVERAL = [*ONE[:6], *([NAMES[n % 3], NAMES[(n + 1 + n // 3) % 3]] for n in range(6))]


def load(source, text=None, label=None, **options):
    return load_labelled(source, text_column=text, label_column=label, **options)


def read(*given, **options):
    rows = load(*given, **options).rows
    assert rows["text"].tolist() == TEXTS
    return [label.split(",") for label in rows["label"]]


def table(cell, **more):
    return pd.DataFrame({**more, "text": TEXTS, "label": map(cell, SEVERAL)}).to_csv(index=False)


def lines(record):
    return "\n".join(json.dumps(record(*row)) for row in zip(TEXTS, SEVERAL, strict=True))


def flags(names):
    return {name: int(name in names) for name in NAMES}


def task(text, names):
    answer = {"from_name": "topic", "type": "choices", "value": {"choices": names}}
    skipped = {"result": [], "was_cancelled": True}
    return {"id": 1, "data": {"text": text}, "annotations": [{"result": [answer]}, skipped]}


FORMS = {
    "python.csv": table(str),
    "json.csv": table(json.dumps),
    "numpy.csv": table(lambda names: str(np.array(names))),
    "bare.csv": table(lambda names: f"[{', '.join(names)}]"),
    **{f"mark{n}.csv": table(mark.join) for n, mark in enumerate("|#;")},
    "studio.csv": table(
        lambda names: json.dumps({"choices": names}) if names[1:] else names[0],
        annotator=[1, 2] * 6,
    ).replace("label", "topic"),
    "studio.json": json.dumps(list(map(task, TEXTS, SEVERAL))),
    "doccano.jsonl": lines(lambda text, names: {"data": text, "label": names}),
    "flags.jsonl": lines(lambda text, names: {"in": {"form": text}, "out": flags(names)}),
    "columns.csv": pd.DataFrame(map(flags, SEVERAL)).assign(문장=TEXTS).to_csv(index=False),
    "fasttext.txt": "".join(
        f"{' '.join('__label__' + name for name in names)} {text}\n"
        for text, names in zip(TEXTS, SEVERAL, strict=True)
    ),
}


@pytest.mark.parametrize("name", FORMS)
def test_several_labels_are_read_with_no_option(name):
    assert read(saved(FORMS[name], name)) == list(map(sorted, SEVERAL))


@pytest.mark.parametrize("shown", [list, np.array])
def test_a_vector_has_a_class_for_each_place(shown):
    found = read(saved(table(lambda names: str(shown([*flags(names).values()])))))
    assert found == [sorted(str(NAMES.index(name)) for name in names) for names in SEVERAL]


def test_spaces_part_labels_only_on_request_and_a_compound_name_stays_whole():
    name = saved(table(" ".join))
    assert "--label-separator" in notes(load(name)) and not load(name).multilabel
    assert read(name, label_separator=" ") == list(map(sorted, SEVERAL))
    compounds = [f"{part}#{side}" for part in ("가방", "우산") for side in ("값", "품질")] * 3
    assert not load(pd.DataFrame({"text": TEXTS, "label": compounds})).multilabel


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        (["1", "1.0", "2.0", "01"], {}, ["1", "1", "2", "01"]),
        (["a", "-", "b", "?"], {}, ["a", "b"]),
        (["+", "-", "0", "-"], {}, ["+", "-", "0", "-"]),
        ([*"ababab", "미분류"], {}, [*"ababab"]),
        (["a", "미분류", "b"], {"placeholders": "none"}, ["a", "미분류", "b"]),
        (["a", "#NAME?", "b"], {}, ["a", "b"]),
    ],
)
def test_spellings_and_placeholders(labels, options, expected):
    rows = pd.DataFrame({"text": TEXTS[: len(labels)], "label": labels})
    assert load(rows, **options).rows["label"].tolist() == expected


def test_merged_cells_error_cells_and_a_header_of_two_rows():
    book = Workbook()
    for row in [["내용", "분류"], [None, "대분류", "소분류"], *([t, "a", "x"] for t in TEXTS)]:
        book.active.append(row)
    book.active.append(["#NAME?", "a", "x"])
    book.active["B9"] = "b"
    for cells in ("A1:A2", "B1:C1", "B3:B8", "B9:B14"):
        book.active.merge_cells(cells)
    book.save("a.xlsx")
    assert read("a.xlsx", "내용", "대분류") == [["a"]] * 6 + [["b"]] * 6
    assert "#NAME? in row 15" in notes(load("a.xlsx", "내용", "대분류"))


def ods(rows):
    spaces = (
        f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"'
        for n in ("office", "table", "text")
    )
    body = f'<office:body><office:spreadsheet><table:table table:name="s">{rows}</table:table>'
    with zipfile.ZipFile("a.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {' '.join(spaces)}>{body}"
            "</office:spreadsheet></office:body></office:document-content>",
        )
    return "a.ods"


def test_ods_has_merged_cells_and_a_limit():
    def cell(text, more=""):
        start = f'<table:table-cell office:value-type="string" {more}>'
        return f"{start}<text:p>{text}</text:p></table:table-cell>"

    def row(cells, more=""):
        return f"<table:table-row {more}>{cells}</table:table-row>"

    labels = [cell("a", 'table:number-rows-spanned="12"'), *["<table:covered-table-cell/>"] * 11]
    rows = (row(cell(text) + label) for text, label in zip(TEXTS, labels, strict=True))
    assert read(ods(row(cell("text") + cell("label")) + "".join(rows))) == [["a"]] * 12
    wide = cell("a", 'table:number-columns-repeated="9999"')
    with pytest.raises(InputError, match="over the limit"):
        load(ods(row(wide, 'table:number-rows-repeated="999999"')))


@pytest.mark.parametrize("seed", range(10))
def test_whatever_the_csv_module_writes_is_read_as_written(seed):
    rng, content = random.Random(seed), io.StringIO()
    parts = ["좋아요", ",a", ",b", "\n", '"', "\t"]
    rows = [["글" + "".join(rng.choices(parts, k=4)), rng.choice("ab")] for _ in range(40)]
    csv.writer(content).writerows([["text", "label"], *rows])
    assert load(saved(content.getvalue())).rows[["text", "label"]].to_numpy().tolist() == rows


def test_joined_files_windows_1252_and_rows_that_look_like_titles():
    part = "\ufeff" + pd.DataFrame({"text": TEXTS[:6], "label": "a"}).to_csv(index=False, quoting=1)
    assert len(load(saved(part + part)).rows) == 12
    text = "I don\u2019t like the caf\xe9"
    assert (
        load(saved(f"text,label\n{text},a\n{text}s,b\n".encode("cp1252"))).rows["text"][0] == text
    )
    rows = "용어,그룹\n주문일자,날짜\n결제일자,날짜\n본문,내용\n사유,내용\n배송일자,날짜\n"
    assert len(load(saved(rows), "1", "2").rows) == 5
    assert (
        len(
            load(
                saved("아직 없는 글,\n" + "".join(f"{text},a\n" for text in TEXTS)), "1", "2"
            ).blank
        )
        == 1
    )


def test_python_holders_of_rows():
    from datasets import Dataset

    labels = [names[0] for names in ONE]
    dataset = Dataset.from_dict({"text": TEXTS, "label": labels}).class_encode_column("label")
    for given in (
        dataset,
        (pd.Series(TEXTS), labels),
        [*zip(TEXTS, labels, strict=True)],
        [*dataset.to_pandas().assign(label=labels).to_dict("records")],
    ):
        assert read(as_source(given)) == ONE


def test_predict_remembers_joined_text_columns(terms):
    rows = terms.assign(title=terms["text"].str[-3:], body=terms["text"].str[:-3]).drop(
        columns="text"
    )
    model = toolkit.train(rows, "model", method="tfidf", text_column=["title", "body"])
    joined = model.predict(rows["title"] + "\n" + rows["body"])["prediction"]
    assert toolkit.predict(model, rows)["prediction"].equals(joined)
    assert toolkit.predict(model, ["일시\n등록"])["prediction"].item() == "날짜"


@pytest.mark.parametrize(
    "cell",
    [lambda names: "{" + ",".join(names) + "}", lambda names: repr(list(np.array(names)))],
    ids=["postgresql", "numpy"],
)
def test_lists_as_a_database_or_numpy_prints_them(cell):
    assert read(saved(table(cell))) == [sorted(names) for names in SEVERAL]


@pytest.mark.parametrize("marks", [("아니요", "네"), ("f", "t")])
def test_flags_in_other_words(marks):
    flags = {name: [marks[name in names] for names in SEVERAL] for name in NAMES}
    assert read(pd.DataFrame({"text": TEXTS, **flags})) == [sorted(names) for names in SEVERAL]


def test_ratings_with_a_decimal_comma_are_not_split_without_asking():
    ratings = pd.DataFrame({"text": TEXTS, "label": [3, 3.5, 4, 4.5] * 3})
    file = saved(ratings.to_csv(sep=";", decimal=",", index=False))
    with pytest.raises(InputError, match="--labels single"):
        load(file)
    assert set(load(file, labels="single").rows["label"]) == {"3,0", "3,5", "4,0", "4,5"}


def test_an_error_cell_gets_no_prediction(terms):
    model = toolkit.train(terms, "model", method="tfidf")
    predicted = toolkit.predict(model, pd.DataFrame({"text": ["#NAME?", "시작일시"]}))
    assert predicted["prediction"].isna().tolist() == [True, False]
