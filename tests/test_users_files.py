"""No command loses a row, changes a cell or replaces a file that is the user's."""

import io
import json
import os
import pickle
import subprocess
import sys
from datetime import date
from itertools import zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import Workbook, load_workbook

import toolkit
from toolkit import InputError
from toolkit.data.labelled import load_labelled

TEXTS = ["등록일시", "할인비율", "총 납부금액", "처리 일자"]
LONG_ID = 1234567890123456789


@pytest.fixture(scope="module")
def model(tmp_path_factory, terms):
    return toolkit.train(terms, tmp_path_factory.mktemp("tfidf"), method="tfidf")


@pytest.fixture
def piped(model, command, monkeypatch):
    def run(content):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content.encode())))
        code, out, error = command(f"predict {model.folder}")
        assert code == 0, error
        return pd.read_csv(io.StringIO(out), dtype=str, keep_default_na=False)

    return run


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("training.json", "train --method tfidf --data d/training.json"),
        ("run.json", "recipe quick --data d/run.json"),
        ("pretrain.json", "pretrain d/pretrain.json"),
    ],
)
def test_a_users_file_is_not_taken_for_our_marker(terms, command, name, line):
    Path("d").mkdir()
    terms.to_json(path := Path("d", name), orient="records", indent=1)
    content = path.read_bytes()
    code, _, error = command(f"{line} --out d")
    assert code == 2 and "holds other files" in error
    assert path.read_bytes() == content and list(Path("d").iterdir()) == [path]


@pytest.mark.parametrize("out", ["out.csv", "out.xlsx"])
def test_predict_replaces_only_its_own_untouched_output(model, out):
    Path(out).write_text("text,label\n가,나\n", "utf-8")
    with pytest.raises(InputError, match="Choose another --out"):
        toolkit.predict(model, text="등록일시", out=out)
    assert Path(out).read_text("utf-8") == "text,label\n가,나\n"
    Path(out).unlink()
    for text in TEXTS[:2]:
        toolkit.predict(model, text=text, out=out)
    with Path(out).open("ab") as corrected:
        corrected.write(b"\n")
    with pytest.raises(InputError, match="may hold your work"):
        toolkit.predict(model, text="등록일시", out=out)


@pytest.mark.parametrize(
    ("name", "content", "column", "texts"),
    [
        ("a.csv", "text\n등록일시\n\n할인비율\n", "text", ["등록일시", "", "할인비율"]),
        ("a.csv", "\n등록일시\n\n할인비율\n", "1", ["", "등록일시", "", "할인비율"]),
        ("a.csv", "".join(f"A0{n},{text}\n" for n, text in enumerate(TEXTS)), "2", TEXTS),
        ("a.csv", "등록일시,\n할인비율,가\n총 납부금액,가\n처리 일자,가\n", "1", TEXTS),
        ("a.csv", "등록일시,나\n할인비율,가\n총 납부금액,가\n처리 일자,가\n", "1", TEXTS),
        ("a.csv", "등록일시,질문\n할인비율,질문\n총 납부금액,질문\n처리 일자,질문\n", "1", TEXTS),
        ("a.txt", "주문번호\t후기\n1\t등록일시\n2\t할인비율\n", "후기", TEXTS[:2]),
        ("a.txt", "1\t등록일시\n2\t할인비율\n", "2", TEXTS[:2]),
        ("a.txt", "1,000원 할인\n2,500원 금액\n", "text", ["1,000원 할인", "2,500원 금액"]),
        ("a.txt", '["속보"] 등록일시\n가, 나\n', "text", ['["속보"] 등록일시', "가, 나"]),
        ("a.json", '{"text": "등록일시", "tags": [{"text": "가"}]}', "text", TEXTS[:1]),
        ("a.json", '{"title": "가", "data": [{"text": "등록일시"}]}', "text", TEXTS[:1]),
    ],
)
def test_every_input_row_gives_one_output_row(model, name, content, column, texts):
    Path(name).write_text(content, "utf-8")
    rows = toolkit.predict(model, name)
    assert rows[column].tolist() == texts
    assert rows["prediction"].equals(model.predict(texts)["prediction"])


@pytest.mark.parametrize(
    "content",
    [
        "주문번호,후기\n1001,등록일시\n1002,할인비율\n",
        json.dumps([{"후기": text} for text in TEXTS[:2]], indent=2),
        "\ufeff" + json.dumps({"후기": TEXTS[:2]}, indent=2),
        '{ "후기": "등록일시"}\n{ "후기": "할인비율"}\n',
    ],
)
def test_a_piped_table_is_read_as_a_table(piped, content):
    rows = piped(content)
    assert rows["후기"].tolist() == TEXTS[:2] and rows["prediction"].tolist() == ["날짜", "율"]


def test_long_ids_keep_their_digits(model):
    rows = [{"id": LONG_ID, "text": "등록일시"}, {"id": None, "text": "할인비율"}]
    Path("rows.json").write_text(json.dumps(rows))
    assert toolkit.predict(model, "rows.json")["id"].tolist() == [LONG_ID, None]
    toolkit.predict(model, "rows.json", out="out.xlsx")
    assert load_workbook("out.xlsx").active["A2"].value == str(LONG_ID)


def test_a_workbooks_cells_keep_their_types(model):
    book = Workbook()
    book.active.append(["text", "count", "share", "day", "paid", "code", "note"])
    book.active.append(["등록일시", 3, 0.25, date(2024, 3, 9), True, "007", None])
    book.save("in.xlsx")
    toolkit.predict(model, "in.xlsx", out="out.xlsx")
    given, written = (
        list(load_workbook(name).active.values)[1] for name in ("in.xlsx", "out.xlsx")
    )
    assert [(cell, type(cell)) for cell in written[:7]] == [(cell, type(cell)) for cell in given]


def test_a_csv_file_is_safe_in_a_spreadsheet_and_standard_output_is_exact(model, piped):
    content = "text,=memo\n=1+1,-5\n@SUM(A1),+1-1\n"
    Path("in.csv").write_text(content)
    toolkit.predict(model, "in.csv", out="out.csv")
    lines = [line.split(",")[:2] for line in Path("out.csv").read_text("utf-8").splitlines()]
    assert lines == [["\ufefftext", "'=memo"], ["'=1+1", "-5"], ["'@SUM(A1)", "'+1-1"]]
    assert piped(content).iloc[:, :2].to_csv(index=False, lineterminator="\n") == content


def test_a_path_may_start_at_home(model, corpus, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(home := tmp_path / "home"))
    toolkit.predict(model, text="등록일시", out="~/p.csv")
    toolkit.pretrain(corpus, "~/lm", tokens=100, vocab=800, embedding=4, hidden=4)
    assert {path.name for path in home.iterdir()} == {"p.csv", "lm"} and not Path("~").exists()


def test_a_killed_writers_scratch_file_goes_and_a_live_ones_stays(model):
    script = "from toolkit.storage import *\nwith atomic(Path('a')) as s: s.touch(); os._exit(9)"
    subprocess.run([sys.executable, "-c", script])
    [dead] = Path().glob(".partial-*")
    start, _, end = dead.name.rsplit("-", 2)
    (live := Path(f"{start}-{os.getpid()}-{end}")).touch()
    toolkit.predict(model, text="등록일시", out="out.csv")
    assert list(Path().glob(".partial-*")) == [live]


@pytest.mark.parametrize("values", [[0, 1, 2], [False, True], [0.5, 1.0], ["0", "1"], ["01", "1"]])
def test_predictions_have_the_labels_own_type(terms, values):
    names = dict(zip(terms["label"].unique(), values, strict=False))
    rows = terms[terms["label"].isin(names)]
    rows = rows.assign(label=rows["label"].map(names))
    trained = toolkit.train(rows, "model", method="tfidf")
    assert trained.classes == values
    for predicted in (trained.predict(rows["text"]), toolkit.predict(trained, rows)):
        assert (predicted["prediction"] == rows["label"]).mean() > 0.9


def test_numbered_classes_from_a_csv_file_match_however_it_is_read(terms):
    terms.assign(label=terms["label"].factorize()[0]).to_csv("rows.csv", index=False)
    trained = toolkit.train("rows.csv", "model", method="tfidf")
    for source in ("rows.csv", pd.read_csv("rows.csv"), pd.read_csv("rows.csv", dtype=str)):
        rows = toolkit.predict(trained, source)
        assert (rows["prediction"] == rows["label"]).mean() > 0.9


def test_a_model_takes_a_frames_texts_and_gives_no_text_no_class(model):
    frame = pd.DataFrame({"id": [1, 2], "text": TEXTS[:2]}, index=["a", "b"])
    assert model.predict(frame)["prediction"].to_dict() == {"a": "날짜", "b": "율"}
    texts = ["", None, np.nan, " \u200b", "등록일시"]
    assert model.predict(texts).isna().to_numpy().tolist() == [[True] * 2] * 4 + [[False] * 2]
    assert np.isnan(model.probabilities(texts)).all(1).tolist() == [True] * 4 + [False]


def test_half_an_emoji_is_no_error(model, terms, tiny_lm):
    Path("rows.json").write_text('[{"text": "\\ud83d 일시", "\\ud83d": "\\ud83d"}]')
    assert len(toolkit.predict(model, "rows.json")) == 1
    toolkit.predict(model, "rows.json", out="out.xlsx")
    assert len(toolkit.predict(model, text="\ud83d 일시")) == 1
    state = np.random.RandomState(0)
    estimator = toolkit.UlmfitClassifier(lm=tiny_lm, epochs=1, random_state=state)
    estimator.fit(["\ud83d", *terms["text"][1::9]], ["율", *terms["label"][1::9]])
    assert np.isfinite(estimator.predict_proba(["\ud83d", "\u200b"])).all()


def test_a_report_and_a_card_that_were_edited_are_kept(terms):
    options = {"data": terms, "methods": "tfidf", "seeds": 1, "folds": 1, "out": "run"}
    [report] = toolkit.write_report(toolkit.run_recipe(sizes="5", **options), format="md")
    report.write_text("my remarks")
    toolkit.run_recipe(sizes="5,10", **options)
    assert [path.read_text() for path in Path("run").glob("*edited*")] == ["my remarks"]
    assert "TF-IDF" in report.read_text("utf-8")

    toolkit.train(terms, "model", method="tfidf")
    Path("model/README.md").write_text("my card")
    renamed = terms.rename(columns={"text": "body"})
    model = toolkit.train(renamed, "model", method="tfidf", lang="ko", text_column="body")
    assert model.record.text_column == ["body"]
    assert Path("model/README-edited-1.md").read_text() == "my card"


def test_an_abandoned_attempt_leaves_nothing_in_the_next_run(terms, monkeypatch):
    options = {"methods": "tfidf", "sizes": "10", "seeds": 1, "folds": 1, "out": "run"}
    wrong = toolkit.example_data()[:400]
    with monkeypatch.context() as patch, pytest.raises(toolkit.CellsFailed):
        patch.setattr("toolkit.sweep.cell.LEAST_INFORMEDNESS", 2)
        toolkit.run_recipe(data=wrong, test=wrong[:50], **options)
    uneven = terms[40:]
    run = toolkit.run_recipe(data=uneven, draws="proportional", **options)
    counts = pd.read_csv("run/draws/10-0.csv")["label"].value_counts()
    assert counts.max() > 2 * counts.min()
    assert toolkit.train(from_run=run, out="all").record.n_train == len(uneven)
    drawn = toolkit.train(from_run=run, out="ten", size=10).record.class_rows
    assert max(drawn) > 2 * min(drawn)


def test_a_rare_grade_is_no_broken_line():
    grades = {"label": [1, 2, 3, 4] * 50 + [5], "votes": [2, *[0] * 9] * 20 + [2]}
    pd.DataFrame({"text": [f"후기 {n}번" for n in range(201)], **grades}).to_csv(
        "a.csv", index=False
    )
    assert len(load_labelled("a.csv", text_column=None, label_column=None).rows) == 201


def test_a_name_that_starts_with_a_tilde_and_a_seed_too_large(command):
    assert command("recipe --data '~$rows.csv'")[0] == 2
    assert "--seed cannot be" in command("train --data a.csv --out m --seed 202701071500")[2]


def test_a_model_takes_missing_values_its_own_output_and_another_process(terms):
    model = pickle.loads(pickle.dumps(toolkit.train(terms, "model", method="tfidf")))
    assert model.pairs(pd.Series(["시작일자", None]).convert_dtypes())[1][0] is None
    rows = terms[:3]
    for _ in range(3):
        rows = toolkit.predict(model, rows)
    assert rows.columns.is_unique


def load(*files, **options):
    return load_labelled(list(files), text_column=None, label_column=None, **options)


@pytest.mark.parametrize("needs_labels", [True, False])
@pytest.mark.parametrize("order", [1, -1])
def test_a_full_column_of_the_known_classes_holds_labels(terms, order, needs_labels):
    rows = terms[["text", "label"]]
    files = [rows[::2], rows[1::2].set_axis(["고객의견", "유형"], axis=1)]
    assert len(load(*files[::order], needs_labels=needs_labels).rows) == len(terms)


def test_files_without_a_header_may_differ_in_the_order_of_their_columns(terms):
    terms[["label", "text"]][::2].to_csv("a.csv", header=False, index=False)
    terms[["text", "label"]][1::2].to_csv("b.csv", header=False, index=False)
    assert load("a.csv", test="b.csv").test["text"].tolist() == terms["text"][1::2].tolist()
    assert sorted(load("a.csv", "b.csv").rows["text"]) == sorted(terms["text"])


def test_a_label_column_that_has_just_been_begun_wins_over_a_full_one(terms):
    labels = [f"class {n % 9}" if n < 12 else None for n in range(len(terms))]
    rows = pd.DataFrame({"채널": ["앱", "웹"] * 90, "내용": terms["text"].tolist(), "분류": labels})
    assert len(load(rows).rows) == 12
    for constant in (None, "문의"):
        with pytest.raises(InputError, match=r"could be '채널'.* '분류'"):
            load(rows.assign(분류=constant))


def test_a_title_is_not_preferred_to_a_longer_text(terms):
    rows = terms[["label"]].assign(제목=terms["text"], 문의내용=terms["text"] * 3)
    with pytest.raises(InputError, match=r"could be '제목'.* '문의내용'"):
        load(rows)


@pytest.mark.parametrize(("name", "mark"), [("배송(속도, 포장)", ", "), ("배송, 포장", ";")])
def test_a_comma_within_a_name_parts_no_labels(terms, name, mark):
    answers = [name, "가격", "품질", f"{name}{mark}가격", f"가격{mark}품질", f"품질{mark}{name}"]
    found = load(terms[["text"]].assign(label=answers * 30))
    assert found.multilabel and len({*",".join(found.rows["label"]).split(",")}) == 3


def test_a_title_above_a_sheet_with_few_labels(terms):
    book, labels = Workbook(), terms["label"].sample(frac=1, random_state=0)[:40].tolist()
    for row in [["문의 정리"], ["내용", "유형"], *zip_longest(terms["text"], labels)]:
        book.active.append(row)
    book.save("titled.xlsx")
    assert load("titled.xlsx").rows["label"].tolist() == labels


def test_totals_and_database_nulls_are_no_classes(terms):
    rows = terms[["text", "label"]]
    extra = [
        ("합계", "1,180"),
        (rows["label"].iloc[0], "30"),
        ("빈 글", "\\N"),
        ("딴 글", "[NULL]"),
    ]
    found = load(pd.concat([rows, pd.DataFrame(extra, columns=rows.columns)]))
    assert (len(found.rows), len(found.blank)) == (len(rows), 2)
    assert "119" in set(load(rows.replace(rows["label"].iloc[0], "119")).rows["label"])
