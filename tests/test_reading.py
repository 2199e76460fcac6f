import bz2
import gzip
import io
import json
import lzma
import random
import unicodedata
import zipfile
from pathlib import Path

import pandas as pd
import pytest
from openpyxl import Workbook

from toolkit import InputError
from toolkit.data import delimited, limits, table
from toolkit.data.labelled import load_labelled
from toolkit.data.reading import read_columns
from toolkit.words import english

ROWS = [
    ["재미있다, 정말", "긍정"],
    ['그냥 "그래"', "부정"],
    ["NA", "01"],
    ["두, 세\n줄", "1"],
    *([f"{word} 영화; 또|봄", label] for word in ("null", "None") for label in ("긍정", "부정")),
    *([f"문장 {n}", "긍정"] for n in range(6)),
]
CLEAN = pd.DataFrame(ROWS, columns=["text", "label"])
CSV = CLEAN.to_csv(index=False, lineterminator="\n")


def load(source, test=None, text=None, label=None):
    return load_labelled(source, test, text_column=text, label_column=label)


def notes(labelled):
    return " ".join(map(english.note, labelled.notes))


def saved(content, name="rows.csv"):
    Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return name


def workbook(**sheets):
    book, content = Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def zipped(**files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, text in files.items():
            archive.writestr(f"{name}.csv", text)
    return content.getvalue()


HEADED = [["text", "label"], *ROWS]
FORMS = {
    "plain.csv": CSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.txt": CLEAN.to_csv(index=False, sep="\t").encode("utf-16"),
    "cp949.csv": CSV.encode("cp949"),
    "a.csv.gz": gzip.compress(CSV.encode()),
    "a.csv.bz2": bz2.compress(CSV.encode()),
    "a.zip": zipped(rows=CSV),
    "crlf.csv": CLEAN.to_csv(index=False, lineterminator="\r\n"),
    "cr.csv": CSV.replace("\n", "\r").replace("세\r", "세\n"),
    "semicolons.csv": "sep=;\n" + CLEAN.to_csv(index=False, sep=";"),
    "bars.txt": CLEAN.to_csv(index=False, sep="|"),
    "index.csv": CLEAN.to_csv(index=True),
    "r.csv": CLEAN.to_csv(index=True, index_label=False),
    "empty rows.csv": "\n" + CSV + ",\n\n",
    "spaced.csv": CSV.replace("text,label", " Text , LABEL"),
    "korean.csv": CSV.replace("text,label", "문장,분류"),
    "unfamiliar.csv": CLEAN.to_csv(header=["고객의 말", "구분"]),
    "numbered.csv": CLEAN.to_csv(header=["0", "1"], index=False),
    "headless.csv": CLEAN.to_csv(index=False, header=False),
    "headless.tsv": CLEAN[["label", "text"]].to_csv(header=False, sep="\t"),
    "title.csv": "2026년 리뷰 모음,\n내보낸 날, 1월 2일\n\n" + CSV,
    "r with notes.csv": CLEAN.assign(memo="").to_csv(index_label=False),
    "trailing.csv": "id,text,label\n" + CLEAN.assign(end="").to_csv(header=False),
    "qualtrics.csv": 'ID,text,label\nID,의견,유형\n"{""ImportId"":""1""}",{},{}\n'
    + CLEAN.to_csv(header=False),
    "surveymonkey.csv": "ID,text,label\n,Open-Ended Response,Response\n"
    + CLEAN.to_csv(header=False),
    "comments.csv": CLEAN.to_csv(header=["Comments", "agreement"]),
    "bytes.parquet": CLEAN.map(str.encode).to_parquet(),
    "joined.csv": CSV.replace("NA,01\n", "NA,01\ntext,label\n"),
    "records.json": CLEAN.to_json(orient="records", force_ascii=False).encode("utf-8-sig"),
    "columns.json": CLEAN.to_json(),
    "index.json": CLEAN.to_json(orient="index"),
    "split.json": CLEAN.to_json(orient="split"),
    "table.json": CLEAN.to_json(orient="table"),
    "lists.json": json.dumps(CLEAN.to_dict("list")),
    "pairs.json": json.dumps(ROWS),
    "lines.json": CLEAN.to_json(orient="records", lines=True),
    "a.jsonl.xz": lzma.compress(CLEAN.to_json(orient="records", lines=True).encode()),
    "a.parquet": CLEAN.to_parquet(),
    "a.xlsx": workbook(rows=HEADED),
    "title.xlsx": workbook(rows=[["리뷰 모음"], [], *([None, *row] for row in HEADED)]),
    "headless.xlsx": workbook(rows=ROWS),
    "sheets.xlsx": workbook(about=[["작성", "1월"], ["판", 2]], rows=HEADED, blank=[]),
}


@pytest.mark.parametrize("name", FORMS)
def test_saved_forms_give_the_clean_rows(name):
    assert load(saved(FORMS[name], name)).rows[["text", "label"]].to_numpy().tolist() == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp949"])
def test_a_file_larger_than_the_sample_and_the_blocks(encoding, monkeypatch):
    monkeypatch.setattr(table, "_BLOCK_ROWS", 7)
    for size in range(100, 106):
        monkeypatch.setattr(delimited, "_SAMPLE_BYTES", size)
        assert load(saved(CSV.encode(encoding))).rows[["text", "label"]].to_numpy().tolist() == ROWS


@pytest.mark.parametrize("seed", range(20))
def test_whatever_pandas_writes_is_read_back(seed):
    rng = random.Random(seed)
    texts = ["가" + "".join(rng.choices("나 ,;|\t\"\n\r'#\\", k=9)) for _ in range(40)]
    rows = pd.DataFrame({"text": texts, "label": rng.choices("ab", k=40)})
    content = rows.to_csv(index=False, sep=rng.choice(",;|\t"), lineterminator="\r\n")
    assert load(saved(content)).rows["text"].tolist() == texts


def test_a_folder_for_each_class():
    for name, encoding in [("긍정/a", "utf-8"), ("긍정/더/b", "utf-16"), ("부정/c", "cp949")]:
        Path("data", name).parent.mkdir(parents=True, exist_ok=True)
        saved(f"{name[-1]} 영화\n".encode(encoding), f"data/{name}.txt")
    saved("", "data/.DS_Store"), saved("", "data/README.md")
    labelled = load("data")
    expected = [["a 영화", "긍정"], ["b 영화", "긍정"], ["c 영화", "부정"]]
    assert labelled.rows[["text", "label"]].to_numpy().tolist() == expected
    assert "class's folder: 1" in notes(labelled)


def test_a_file_on_the_hub(hub, tmp_path):
    hub["someone/reviews"] = tmp_path
    address = f"hf://datasets/someone/reviews@main/{saved(FORMS['a.parquet'], 'a.parquet')}"
    assert load(address).rows[["text", "label"]].to_numpy().tolist() == ROWS
    with pytest.raises(InputError, match="has no file"):
        load("hf://datasets/someone/reviews/b.csv")


def test_sheets_that_fit_equally_have_to_be_named():
    name = saved(workbook(train=HEADED, test=HEADED[:3]), "book.xlsx")
    with pytest.raises(InputError, match=r"'train', 'test'.*book.xlsx#train"):
        load(name)
    labelled = load(f"{name}#train", f"{name}#test")
    assert (len(labelled.rows), len(labelled.test)) == (len(ROWS), 2)


def test_a_workbooks_numbers_are_labels_as_they_show():
    rows = [["text", "label"], ["가", 1.0], ["나", "1"], ["다", "01"], [2.5, 2]]
    found = load(saved(workbook(rows=rows), "a.xlsx")).rows
    assert found[["text", "label"]].to_numpy().tolist() == [
        ["가", "1"],
        ["나", "1"],
        ["다", "01"],
        ["2.5", "2"],
    ]


def test_a_found_column_is_named_and_a_doubtful_one_is_asked_for():
    assert "'고객의 말'" in notes(load(saved(FORMS["unfamiliar.csv"])))
    both = saved(CLEAN.assign(b=CLEAN["text"]).to_csv(index=False, header=["Q", "label", "A"]))
    with pytest.raises(InputError, match=r"could be 'Q' .*, 'A' .*--text-column"):
        load(both)
    assert load(both, text="3").rows.equals(load(both, text="A").rows)


@pytest.mark.parametrize(
    "text", ['"나 시작', '"인용" 뒤의 말', '중간의 " 하나', "쉼표, 있는, 글", '"나, 다']
)
def test_a_stray_quote_or_separator_stays_in_its_text(text):
    rows = [["가", "a"], [text, "b"], ["다", "a"], ["라", "b"], ["마", "b"]]
    content = "text,label\n" + "".join(f"{text},{label}\n" for text, label in rows)
    assert load(saved(content)).rows[["text", "label"]].to_numpy().tolist() == rows


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "text,label\n", "No row"),
        ("a.csv", "text\n가\n나\n", "no column left for the label"),
        ("a.csv", "text,label,label\n가,a,b\n", "more than one column 'label'"),
        ("a.csv", 'text\tlabel\n가\ta\n"나\tb\n다\ta\n27"\tb\n5" 못\ta\n', "Line 3 .* stray quote"),
        ("a.csv", "text,label\n가,a\n나,a,b\n다,b\n라,b\n", "Line 3 .* 3 fields"),
        ("a.csv", b"\x89PNG\xff\xff\x80\x81" * 9, "not UTF-8"),
        ("a.csv", CSV.encode("cp949").replace("장 ".encode("cp949"), b"\xc0 "), "not UTF-8"),
        ("a.csv", "text,label,memo\n" + "가,a,\n나,b,\n" * 4 + "다,라,a\n", "Line 10 .* its text"),
        ("a.csv", "text,label\n가,a\nlabel,text\nb,나\n", "line 3 .* another order"),
        ("a.xls", "<html><table><tr><td>가", "HTML"),
        ("a.csv", "text,label\n" + "".join(f"가{n},{n / 10}\n" for n in range(50)), "scores"),
        ("a.csv", "text,label\n가,a\n나,미분류\n다,b\n", "--placeholders none"),
        ("a.jsonl", '{"text": "가", "label": [[0, 1, "LOC"]]}', "record 1 .* 'label' marks a part"),
        ("a.csv", CSV.encode("utf-16-le"), "not UTF-8"),
        ("a.csv.gz", gzip.compress(CSV.encode())[:-20], "Cannot read"),
        ("a.zip", zipped(a=CSV, b=CSV), "Unpack it first"),
        ("a.xlsx", FORMS["a.xlsx"][:-99], "does not open as a workbook"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "Save it as xlsx"),
        ("a.parquet", FORMS["a.parquet"][:-9], "does not open as Parquet"),
        ("a.json", '[{"text": ', "not valid JSON"),
        ("a.json", '{"train": [{"a": 1}], "test": [{"a": 1}]}', "lists train, test"),
        ("a.jsonl", '{"text": "가", "label": 1}\n{"text"\n', "Line 2"),
        ("a.jsonl", '{"text": ["a"], "label": "x"}', "record 1 of a.jsonl.*'text' holds a list"),
    ],
    ids=lambda value: value if isinstance(value, str) and value.isascii() else "",
)
def test_a_doubtful_file_is_refused_with_its_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        load(saved(content, name))


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("MOST_ROWS", "more than 3 rows"),
        ("MOST_CLASSES", "4 different labels"),
        ("LONGEST_TEXT", "characters in line 2"),
        ("MOST_BYTES", "unpacks to more"),
    ],
)
def test_input_past_a_limit_is_refused(limit, message, monkeypatch):
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(InputError, match=message):
        load(saved(FORMS["a.csv.gz"], "a.csv.gz"))


def test_very_long_and_noisy_texts_are_read_whole():
    texts = ["ㅋ" * 200_000, "😀😀😀", "^^;;@#$%~!!"]
    content = "text,label\n" + "".join(f"{text},a\n" for text in texts)
    assert load(saved(content)).rows["text"].tolist() == texts
    assert load(saved('{"text": "가\\ud83d", "label": 1}', "a.jsonl")).rows["text"].item() == "가?"


def test_rows_left_out_are_counted():
    rows = pd.DataFrame({"text": ["a", " ", None, "d", "e", ""], "label": [1, 1, 2, None, 2, None]})
    labelled = load(rows)
    assert labelled.rows[["text", "label"]].to_numpy().tolist() == [["a", "1"], ["e", "2"]]
    counts = {note["key"]: note["count"] for note in labelled.notes}
    assert counts == {"empty_rows": 1, "no_text": 2, "blank_rows": 1}


def test_spellings_of_a_label_merge_into_the_commonest_in_training():
    labels = ["spam", "Spam", "Spam", "Spam ", "날짜", unicodedata.normalize("NFD", "날짜")]
    test = pd.DataFrame({"text": list("vwxyz"), "label": ["SPAM"] * 5})
    labelled = load(pd.DataFrame({"text": list("abcdef"), "label": labels}), test)
    assert labelled.rows["label"].tolist() == ["Spam"] * 4 + ["날짜"] * 2
    assert set(labelled.test["label"]) == {"Spam"}
    assert "'spam' → 'Spam'" in notes(labelled)


def test_a_test_row_without_a_label_is_named():
    with pytest.raises(InputError, match="no label in line 3"):
        load(CLEAN, saved("text,label\n가,a\n나,\n"))


@pytest.mark.parametrize(
    ("name", "content", "texts"),
    [
        ("a.txt", '가, 나\n\n"다\n', ["가, 나", '"다']),
        ("a.txt", "제목\n내용\n".encode("cp949"), ["제목", "내용"]),
        ("a.csv", 'text\n가, 나\n"다, 라"\n', ["가, 나", "다, 라"]),
        ("a.csv", "가 나\n다 라\n", ["가 나", "다 라"]),
        ("a.csv", ",text\n0,가\n1,나\n", ["가", "나"]),
        ("a.txt", CSV, CLEAN["text"].tolist()),
        ("a.json", '["가", "나"]', ["가", "나"]),
    ],
)
def test_texts_alone_come_from_lines_or_a_column(name, content, texts):
    assert read_columns(saved(content, name), {"text": None}).rows["text"].tolist() == texts


def test_published_files_give_their_known_readings(shared):
    def shape(pattern, **columns):
        rows = load(next((shared / "as-saved").glob(pattern)), **columns).rows
        return len(rows), rows["label"].nunique()

    assert shape("ChatbotData.csv", text="Q") == (11_823, 3)
    assert shape("dataset.txt") == (5_825, 2)
    with pytest.raises(InputError, match="--label-column"):
        shape("paraKQC_v1.txt")
    assert shape("paraKQC_v1.txt", label="2")[0] == 10_000
    terms = {"text": "공통표준용어명", "label": "공통표준도메인명"}
    assert shape("mois-*.csv", **terms)[0] == 13_176
    assert shape("*.xlsx", **terms)[0] == 9_039


def test_a_first_sentence_with_a_rare_label_is_data_among_other_rare_labels():
    labels = ["환불", "문의", "교환", "칭찬", *["배송", "결제"] * 8]
    content = "".join(f"주문 {n}번을 확인해 주세요,{label}\n" for n, label in enumerate(labels))
    rows = read_columns(saved(content, "a.csv"), {"text": None, "label": None}).rows
    assert rows["label"].tolist() == labels
