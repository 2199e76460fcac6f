"""Sheets from `suggest` and `audit`, as a team sends them back."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import toolkit
from toolkit import InputError
from toolkit.analysis.advice import Advice
from toolkit.data.demo import load_demo
from toolkit.data.labelled import load_labelled
from toolkit.data.sides import _UNLIKELY, _head_start, with_sides
from toolkit.data.split import make_splits
from toolkit.report import next_step


@pytest.fixture(scope="module")
def rows():
    rows = load_demo().rows[["text", "label"]]
    rows = rows[rows["label"].isin(["날짜", "율", "금액"])]
    return rows.sample(900, random_state=0, ignore_index=True)


def load(*files):
    return load_labelled(list(files), text_column=None, label_column=None)


def returned(rows):
    """As a filled-in sheet whose guesses were deleted."""
    lots = with_sides(load(rows))[0]["lot"].to_numpy()
    return rows.assign(selected_as=np.where(lots < 0.3, "random", "chosen"))


def keys_of(found):
    return [stored["key"] for stored in found.notes]


def exported(tasks, labels, form):
    def answer(task):
        return [{"result": [{"from_name": "label", "value": {"choices": [labels[task["text"]]]}}]}]

    tasks = [task["data"] for task in json.loads(Path(tasks).read_bytes())]
    if form == "full":
        return [{"id": 1, "annotations": answer(one), "drafts": [], "data": one} for one in tasks]
    return [one | {"label": labels[one["text"]], "annotation_id": 1} for one in tasks]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("form", ["full", "min"])
def test_an_audit_of_a_file_and_its_export_has_one_label_column(rows, tiny_lm, form, order):
    own = pd.DataFrame({"용어": rows["text"][:120], "분류": rows["label"][:30]})
    own.to_csv("own.csv", index=False)
    toolkit.suggest("own.csv", "tasks.json", count=40, lm=tiny_lm)
    labels = rows.set_index("text")["label"]
    Path("export.json").write_text(json.dumps(exported("tasks.json", labels, form)))
    files = ["own.csv", "export.json"][::order]
    sheet = toolkit.audit(files, lm=tiny_lm).rows
    assert not {"data", "annotations", "drafts"} & set(sheet)
    [column] = {"분류", "label"} & set(sheet)
    sheet.loc[0, column] = "새것"
    found = load(*files, sheet).rows
    assert len(found) == 70 and (found["label"] != labels[found["text"]].to_numpy()).sum() == 1
    assert {"분류", "label"} & set(toolkit.suggest(files, count=9, lm=tiny_lm).rows) == {column}


def test_an_audit_sheet_without_its_labels_erases_nothing(rows):
    sheet = rows.assign(label_before=rows["label"], label_doubt=0.0)
    for emptied in (sheet.drop(columns="label"), sheet.assign(label=rows["label"][:1])):
        with pytest.raises(InputError, match=r"would erase (899|900) labels"):
            load(rows, emptied)


def test_predictions_are_labels_only_when_they_are_named(rows):
    predicted = pd.DataFrame({"text": rows["text"], "prediction": rows["label"], "confidence": 0.9})
    assert len(load(predicted, rows[:50]).rows) == 50
    with pytest.raises(InputError, match="add --label-column prediction"):
        load(predicted)
    with pytest.raises(InputError, match=r"could be 'prediction' .*, 'channel'"):
        load(predicted.assign(channel=["app", "web"] * 450))
    reviewed = [rows[:50], predicted[50:]]
    assert len(load_labelled(reviewed, text_column=None, label_column="prediction").rows) == 900


def test_pasted_labels_are_recognised_among_many_earlier_ones(rows):
    ordered = with_sides(load(rows))[0].sort_values("lot")
    for seed in range(10):
        earlier = ordered.sample(400, random_state=seed)
        drawn = ordered.drop(earlier.index)[:25]
        for labelled, fair in ((earlier, True), (pd.concat([earlier, drawn]), False)):
            sheet = rows.assign(label=labelled["label"])
            assert with_sides(load(sheet))[0]["scorable"].all() == fair


def test_random_labels_have_no_head_start():
    rng = np.random.default_rng(0)
    files = (rng.random(rng.integers(0, 3000)) < rng.random() for _ in range(2000))
    assert max(map(_head_start, files)) < _UNLIKELY


@pytest.mark.parametrize(
    ("text", "saved"),
    [("@고객 문의", "'@고객 문의"), ("'-' 좋다", "-' 좋다"), ("첫 줄\r\n둘", "첫 줄_x000D_\n둘")],
)
@pytest.mark.parametrize("file", ["sheet.csv", "sheet.xlsx"])
def test_a_text_that_a_spreadsheet_altered_finds_its_row(rows, text, saved, file):
    first = rows["text"][0]
    sheet = returned(rows[:20]).replace(first, saved)
    (sheet.to_csv if file.endswith("csv") else sheet.to_excel)(file, index=False)
    found = load(rows[["text"]][:30].replace(first, text), file)
    assert len(found.blank) == 10 and "edited_texts" not in keys_of(found)
    assert found.rows["text"].iloc[0].split() == text.split()


def test_an_edited_text_is_reported(rows):
    sheet = returned(rows[:20]).replace(rows["text"][0], "고친 글")
    assert "edited_texts" in keys_of(load(rows[["text"]][:30], sheet))
    assert "edited_texts" not in keys_of(load(rows[["text"]][30:], sheet))


@pytest.mark.parametrize(
    ("typed", "read", "multilabel"),
    [
        ("율, 금액", "금액,율", True),
        ("율,", "율", False),
        ("먹을 것, 음료", "먹을 것, 음료", False),
    ],
)
def test_a_comma_between_known_classes_separates_labels_in_a_sheet(rows, typed, read, multilabel):
    sheet = returned(rows[:20])
    sheet.loc[0, "label"] = typed
    found = load(rows[["text"]], sheet)
    assert (found.rows["label"].iloc[0], found.multilabel) == (read, multilabel)


def test_a_comma_between_a_known_class_and_a_new_name_needs_a_choice(rows):
    sheet = returned(rows[:20])
    sheet.loc[0, "label"] = "율, 단 조건부"
    with pytest.raises(InputError, match="--labels single or --labels multiple"):
        load(rows[["text"]], sheet)
    assert not load(sheet.drop(columns="selected_as")).multilabel


def test_a_text_that_two_people_labelled_is_scored_once(rows, tiny_lm):
    first = returned(rows[:200])
    second = first.assign(label=first["label"].mask(first.index % 2 == 0, "율"))
    tested = pd.concat(split.test for split in make_splits(load(first, second)))
    assert tested["text"].is_unique
    assert tested["label"].tolist() == second.set_index("text")["label"][tested["text"]].tolist()
    progress = toolkit.suggest([rows[["text"]][:220], first, second], lm=tiny_lm).progress
    assert progress.scored <= (first["selected_as"] == "random").sum()


def test_the_gain_within_one_file_is_called_a_sample(rows, tiny_lm):
    partly = rows[:220].assign(label=rows["label"][:160])
    assert "a random 100 of these labels" in toolkit.suggest(partly, count=60, lm=tiny_lm).text


def test_a_file_of_chosen_rows_alone_asks_for_the_random_ones(rows):
    with pytest.raises(InputError, match=r"drawn at random \(0\)"):
        make_splits(load(rows[:60].assign(selected_as="chosen")))


def test_a_label_is_scored_if_the_one_that_disputes_it_lies_in_another_period(rows):
    new = rows[:300].assign(day=range(1000, 1300))
    old = rows[280:300].assign(day=range(20), label="다른 것")
    read = load_labelled([new, old], text_column=None, label_column=None, time_column="day")
    assert set(old["text"]) < set(make_splits(read)[0].test["text"])


def test_a_split_by_time_scores_no_chosen_row_and_learns_from_no_late_one(rows):
    sheet = returned(rows).assign(day=range(900)).set_index("text", drop=False).rename_axis(None)
    read = load_labelled(sheet, text_column=None, label_column=None, time_column="day")
    [split] = make_splits(read)
    scored, pool = (
        sheet.loc[[*split.validation["text"], *split.test["text"]]],
        sheet.loc[split.pool["text"]],
    )
    assert set(scored["selected_as"]) == {"random"} and pool["day"].max() < scored["day"].min()
    assert "chosen" in set(pool["selected_as"]) and "late_chosen_rows" in keys_of(split)


def test_a_sheet_keeps_the_ids_of_a_named_index(rows, tiny_lm):
    sheet = toolkit.audit(rows[:60].rename_axis("id"), lm=tiny_lm).rows
    assert rows["text"][sheet["id"]].tolist() == sheet["text"].tolist()


def filled(sheet, rows, text="text"):
    """The sheet with each row's true label in its empty column."""
    [empty] = [name for name in ("label", "유형") if name in sheet]
    return sheet.assign(**{empty: sheet[text].map(rows.set_index("text")["label"])})


def test_positions_mean_the_first_files_columns_in_every_sheet(rows, tiny_lm):
    own = pd.DataFrame({"번호": range(120), "내용": rows["text"][:120], "유형": rows["label"][:30]})
    own.to_csv("own.csv", index=False)
    columns = {"text_column": "2", "label_column": "3"}
    first = toolkit.suggest("own.csv", count=20, lm=tiny_lm, **columns).rows
    files = ["own.csv", filled(first, rows, "내용")]
    toolkit.suggest(files, "tasks.json", count=20, lm=tiny_lm, **columns)
    labels = rows.set_index("text")["label"]
    Path("export.json").write_text(json.dumps(exported("tasks.json", labels, "full")))
    files.append("export.json")
    audit = toolkit.audit(files, lm=tiny_lm, **columns).rows.assign(suggested_label="새것")
    for given in (files, [*files, audit]):
        found = load_labelled(given, **columns).rows
        assert len(found) == 70 and found["label"].tolist() == labels[found["text"]].tolist()
    with pytest.raises(InputError, match="no column '3'"):
        load_labelled(audit[["번호", "내용", "suggested_label"]], **columns)


def test_a_sheet_of_flags_keeps_its_labels_whatever_file_follows(rows, tiny_lm):
    flags = pd.get_dummies(rows["label"], dtype=int).astype(str)
    own = rows[["text"]].join(flags[:40]).fillna("")[:60]
    sheet = returned(rows[60:120])[["text", "selected_as"]].join(flags)
    assert len(load(own, sheet, rows[120:150]).rows) == 130

    named = {"text_column": None, "label_column": list(flags)}
    audit = toolkit.audit([own, sheet], lm=tiny_lm, **named).rows
    assert len(load_labelled([own, sheet, audit], **named).rows) == 100


def test_the_round_that_takes_the_last_rows_offers_no_other(rows, tiny_lm):
    rows[:60].assign(label=rows["label"][:58]).to_csv("own.csv", index=False)
    text = toolkit.suggest("own.csv", "round1.csv", count=50, lm=tiny_lm).text
    assert "toolkit recipe" in text and "toolkit suggest" not in text


@pytest.mark.parametrize("files", [1, 2])
def test_the_reports_next_command_keeps_labels_with_an_unusual_name(rows, files, monkeypatch):
    monkeypatch.setattr(next_step, "advise", lambda *_: Advice("double"))
    own = pd.DataFrame({"내용": rows["text"], "민원코드": rows["label"].factorize()[0]})
    names = [f"old{number}.csv" for number in range(files)]
    for number, name in enumerate(names):
        own[number::files].to_csv(name, index=False)
    run = toolkit.run_recipe(data=names, methods="tfidf", sizes="20", seeds=1, folds=1, out="run")
    assert "--label-column '민원코드'" in next_step.next_command(run.read().findings)


@pytest.mark.parametrize(
    ("header", "options"),
    [
        (False, {"label_column": None}),
        (["text", "label", "label"], {"label_column": "3"}),
        (["text", "id", ""], {"label_column": "3"}),
    ],
    ids=["no header", "a repeated name", "no name"],
)
def test_a_label_column_without_a_name_of_its_own_survives_the_loop(rows, tiny_lm, header, options):
    truth = pd.Series(rows["label"].factorize()[0].astype(str), rows["text"])
    own = rows[:120].assign(label="옛것", new=truth[:120].to_numpy())
    own.loc[40:, "new"] = ""
    own = own if header else own.drop(columns="label")
    own.to_csv("own.tsv", sep="\t", index=False, header=header)
    toolkit.suggest("own.tsv", "offered.xlsx", count=20, lm=tiny_lm, **options)
    sheet = pd.read_excel("offered.xlsx", dtype=str, engine="calamine")
    [empty] = sheet.columns[sheet.isna().all()]
    sheet.assign(**{empty: sheet.iloc[:, 0].map(truth)}).to_excel("round1.xlsx", index=False)
    files = ["own.tsv", "round1.xlsx"]
    toolkit.audit(files, "audit.xlsx", lm=tiny_lm, **options)
    for given in (files, [*files, "audit.xlsx"]):
        found = load_labelled(given, text_column=None, **options).rows
        assert len(found) == 60 and found["label"].tolist() == truth[found["text"]].tolist()


def test_earlier_labels_beside_new_texts_are_never_passed_over(rows):
    old, new = rows[:100].set_axis(["내용", "유형"], axis=1), rows[100:200][["text"]]
    options = {"text_column": None, "needs_labels": False}
    with pytest.raises(InputError, match=r"'유형'.* may hold labels"):
        load_labelled([old, new], label_column=None, **options)
    assert len(load_labelled([old, new], label_column="유형", **options).rows) == 100
    assert load_labelled([old, new], label_column="label", **options).rows.empty
    old.to_csv("old.tsv", sep="\t", index=False, header=False)
    assert len(load_labelled(["old.tsv", new], label_column=None, **options).rows) == 100


def test_suggest_keeps_the_users_split_and_offers_no_test_text(rows, tiny_lm):
    own = rows[:120].assign(label=rows["label"][:30], day=range(120))
    own.to_csv("own.csv", index=False)
    rows[30:100].to_csv("test.csv", index=False)
    options = {"test": "test.csv", "time_column": "day", "lm": tiny_lm}
    found = toolkit.suggest("own.csv", "round1.csv", count=10, **options)
    assert set(found.rows["text"]) < set(rows["text"][100:120])
    assert found.text.count("--test test.csv") == found.text.count("--time-column day") == 2


@pytest.mark.parametrize(("order", "columns"), [(1, ["text"]), (-1, ["text", "label"])])
def test_a_pipe_among_the_files_is_read_whole(rows, order, columns, monkeypatch):
    piped = rows[100:200][columns].to_csv(index=False).encode()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(piped)))
    found = load_labelled([rows[:100], "-"][::order], text_column="1", label_column=None)
    assert len(found.rows) + len(found.blank) == 200
