import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from openpyxl import load_workbook
from run_folders import table

import toolkit
from toolkit import InputError
from toolkit.active.features import Features
from toolkit.active.strategy import Chooser
from toolkit.analysis.estimate import Estimate
from toolkit.data.demo import load_demo
from toolkit.data.labelled import load_labelled
from toolkit.data.sides import with_sides
from toolkit.data.split import make_splits
from toolkit.labelling import project
from toolkit.labelling.progress_so_far import _within_reach


@pytest.fixture(scope="module")
def truth():
    rows = load_demo().rows
    rows = rows[rows["label"].isin(["날짜", "율", "금액", "명칭"])].sample(900, random_state=0)
    return rows.set_index("text")["label"]


@pytest.fixture
def sheet(truth):
    pd.DataFrame({"id": "007", "용어": truth.index}).to_csv("all.csv", index=False)
    return "all.csv"


def label(file, truth):
    book = load_workbook(file)
    for row in book.active.iter_rows(min_row=2):
        row[2].value = truth[row[1].value]
    book.save(file)


def test_the_loop_from_no_labels_by_its_own_commands(sheet, truth, tiny_lm, command, monkeypatch):
    stage_two, embedded = [], project.embedded
    monkeypatch.setattr(project, "embedded", lambda *a: stage_two.append(1) or embedded(*a))
    line, before = (
        f"suggest --data all.csv --count 60 --out round1.xlsx --lm {tiny_lm}",
        Path(sheet).read_bytes(),
    )
    for number in (1, 2, 3):
        code, out, err = command(line)
        assert code == 0, err
        rows = pd.read_excel(f"round{number}.xlsx", dtype=str)
        assert list(rows)[:3] == ["id", "용어", "label"] and set(rows["id"]) == {"007"}
        assert rows["label"].isna().all() and rows["suggested_label"].notna().all() == (number > 1)
        assert rows["selected_as"].value_counts().to_dict() == {"chosen": 45, "random": 15}
        label(f"round{number}.xlsx", truth)
        assert command(line)[0] == 2  # it holds labels now
        line = next(one for one in out.splitlines() if "toolkit suggest" in one).strip()[8:]
    assert "Going from 60 to 120 labels added" in out and "95% interval" in out
    assert stage_two == [1] and Path(sheet).read_bytes() == before
    [choices] = load_workbook("round3.xlsx").active.data_validations.dataValidation
    assert str(choices.sqref) == "C2:C61" and not choices.showErrorMessage

    files = [sheet, *(f"round{number}.xlsx" for number in (1, 2, 3))]
    rounds = pd.concat(map(pd.read_excel, files[1:]))
    assert rounds["용어"].is_unique
    random = set(rounds["용어"][rounds["selected_as"] == "random"])
    # With the sheets, with only those, and with their labels pasted into the old or a new file.
    pasted = pd.read_csv(sheet).merge(rounds[["용어", "label"]], how="left")
    for data in (files, files[1:], pasted, pasted.dropna()):
        splits = make_splits(load_labelled(data, text_column=None, label_column=None))
        scored = {text for one in splits for text in [*one.test["text"], *one.validation["text"]]}
        assert len(scored) > 35 and scored <= random
    assert (
        command(
            shlex.join(["train", *(f"--data={f}" for f in files), "--out=m", "--method=tfidf"])
        )[0]
        == 0
    )
    assert toolkit.Model("m").record.n_train == 180


def test_the_same_rows_in_any_order_give_the_same_round(truth, tiny_lm):
    rows = truth.reset_index().assign(label=lambda rows: rows["label"].where(rows.index < 80))
    first, second = (toolkit.suggest(one, count=20, lm=tiny_lm) for one in (rows, rows[::-1]))
    assert first.rows.equals(second.rows) and not set(first.rows["text"]) & set(truth.index[:80])


def test_label_studio_gets_tasks_and_its_export_reads_back(sheet, truth, tiny_lm):
    toolkit.suggest(sheet, "tasks.json", count=12, lm=tiny_lm)
    tasks = json.loads(Path("tasks.json").read_bytes())
    assert all(set(task) == {"data"} for task in tasks)
    for task in tasks:
        answer = {"from_name": "label", "value": {"choices": [truth[task["data"]["text"]]]}}
        task["annotations"] = [{"result": [answer]}]
    Path("export.json").write_text(json.dumps(tasks))
    labelled = load_labelled([sheet, "export.json"], text_column="용어", label_column=None)
    assert (len(labelled.rows), len(labelled.blank), labelled.rows["chosen"].sum()) == (12, 888, 9)


def test_a_text_that_looks_like_a_formula_comes_back_as_itself(tiny_lm):
    rows = pd.DataFrame({"text": [f"={word} 일시" for word in "가나다라"], "label": None})
    toolkit.suggest(rows, "round.csv", count=4, lm=tiny_lm)
    assert "'=" in Path("round.csv").read_text("utf-8")
    pd.read_csv("round.csv").assign(label=[*"abab"]).to_csv("round.csv", index=False)
    with pytest.raises(InputError, match="Every row has a label"):
        toolkit.suggest([rows, "round.csv"], lm=tiny_lm)


def test_rows_with_no_label_are_read_unless_they_are_held_out(sweep, truth, monkeypatch):
    rows = truth.reset_index().assign(label=lambda rows: rows["label"].where(rows.index < 200))
    run = sweep(data=rows, methods="ulmfit", sizes="10")
    blank = run.results["n_unlabeled"].item() - len(table(run, "split/pool"))
    assert 0.6 * 700 < blank < 0.8 * 700


def test_the_chooser_sees_no_label_that_it_has_not_chosen_and_finds_a_rare_class():
    rng = np.random.default_rng(0)
    labels = np.repeat([*"abc"], [990, 990, 20])
    vectors = rng.normal(size=(2000, 8)) + 4 * (labels[:, None] == np.array([*"abcdefgh"]))
    vectors = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
    chooser = Chooser(Features(["글"] * 2000, vectors), np.arange(2000) // 2)
    rows = chooser.simulate(labels.__getitem__, 80, seed=0)
    others = np.where(np.isin(np.arange(2000), rows), labels, "c")
    assert chooser.simulate(others.__getitem__, 80, seed=0) == rows
    assert chooser.simulate(labels.__getitem__, 50, seed=0) == rows[:50]
    assert len(set(np.array(rows) // 2)) == 80 and (labels[rows] == "c").sum() >= 3


def test_the_active_recipe_stores_its_draws_and_says_what_choosing_saves(sweep, truth):
    run = sweep(recipe="active", data=truth.reset_index(), baseline=None, sizes="10,20", epochs=10)
    chosen, random = table(run, "draws/active-20-0"), table(run, "draws/20-0")
    assert len(chosen) == len(random) and set(chosen["text"]) != set(random["text"])
    assert set(table(run, "draws/active-10-0")["text"]) < set(chosen["text"])
    assert "Choosing saves" in run.answer


def test_the_report_counts_the_rows_that_a_balanced_draw_would_cost(sweep, truth):
    rows = truth.reset_index()
    rare = rows["label"] == "율"
    run = sweep(data=pd.concat([rows[~rare], rows[rare][:30]]), methods="tfidf", sizes="10")
    pool = table(run, "split/pool")["label"]
    expected = 10 * len(pool) / (pool == "율").sum()
    assert run.read().findings.rows_to_label("tfidf", 10 * pool.nunique()) == round(expected)
    assert "To collect them from unlabelled rows" in run.report.read_text("utf-8")


def test_audit_puts_flipped_labels_first_and_its_sheet_reads_back(truth, tiny_lm):
    rows = truth.reset_index()
    rows.loc[:44, "label"] = np.where(rows["label"][:45] == "율", "날짜", "율")
    rows = pd.concat([rows, rows[-1:].assign(label="다른 것")])
    found = toolkit.audit(rows, "audit.xlsx", lm=tiny_lm)
    top = found.rows[:45]
    assert top["text"].isin(truth.index[:45]).mean() > 0.7
    assert (top["suggested_label"].to_numpy() == truth[top["text"]]).mean() > 0.7
    assert (found.rows["label_problem"] == "a copy has another label").sum() == 2
    again = load_labelled("audit.xlsx", text_column=None, label_column=None).rows
    assert sorted(again[["text", "label"]].to_numpy().tolist()) == sorted(rows.to_numpy().tolist())


def test_audit_names_classes_that_cannot_be_told_apart(truth, tiny_lm):
    rows = truth.reset_index()
    rows.loc[(rows["label"] == "날짜") & (rows.index % 2 == 0), "label"] = "일자"
    pairs = toolkit.audit(rows, lm=tiny_lm).inseparable
    assert pairs[["first", "second"]].to_numpy().tolist() == [["날짜", "일자"]]


def test_an_audited_sheet_corrects_the_other_files(terms, tiny_lm):
    terms.assign(label=terms["label"].where(terms.index % 2 == 0)).to_csv("part.csv", index=False)
    sheet = toolkit.audit("part.csv", lm=tiny_lm).rows
    sheet.loc[sheet.index[:5], "label"] = "고침"
    sheet.to_csv("audit.csv", index=False)
    for files in (["part.csv", "audit.csv"], ["audit.csv", "part.csv"]):
        found = load_labelled(files, text_column=None, label_column=None)
        assert (len(found.rows), len(found.blank), sum(found.rows["label"] == "고침")) == (
            90,
            90,
            5,
        )


def test_the_last_rows_of_a_file_can_be_suggested(terms, tiny_lm):
    last = [
        toolkit.suggest(terms.assign(label=terms["label"].drop(n)), lm=tiny_lm) for n in range(6)
    ]
    assert [found.rows["text"].item() for found in last] == terms["text"][:6].tolist()
    assert {found.rows["selected_as"].item() for found in last} == {"chosen", "random"}


def test_an_audit_of_files_with_other_column_names_corrects_both(truth, tiny_lm):
    rows = truth.reset_index()
    rows[:100].to_csv("a.csv", index=False)
    rows[100:200].set_axis(["문장", "분류"], axis=1).to_csv("b.csv", index=False)
    sheet = toolkit.audit(["a.csv", "b.csv"], lm=tiny_lm).rows
    sheet.assign(label="new").to_csv("corrected.csv", index=False)
    read = load_labelled(["a.csv", "b.csv", "corrected.csv"], text_column=None, label_column=None)
    assert read.rows["label"].tolist() == ["new"] * 200


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    "other",
    [
        {},
        {"id": range(300)},
        {"region": ["서울", "부산"] * 149 + [""] * 2},
        {"channel": ["web", "app"] * 150},
    ],
)
def test_a_file_of_texts_brings_no_labels_of_its_own(truth, order, other):
    pd.DataFrame({"text": truth.index[:300], **other}).to_csv("texts.csv", index=False)
    truth[300:400].to_csv("labels.csv")
    read = load_labelled(["texts.csv", "labels.csv"][::order], text_column=None, label_column=None)
    assert set(read.rows["label"]) == set(truth) and len(read.blank) == 300


def test_a_new_label_column_beside_an_old_one(truth, tiny_lm):
    rows = toolkit.suggest(truth[:200].reset_index(), label_column="mood", lm=tiny_lm, count=9).rows
    assert rows["mood"].isna().all() and rows["label"].notna().all()


def test_a_nearly_full_column_is_taken_for_labels_only_when_it_is_named(truth, tiny_lm):
    rows = pd.DataFrame({"text": truth.index[:300], "region": ["서울", "부산"] * 140 + [""] * 20})
    with pytest.raises(InputError, match=r"filled in 93% .* --label-column label"):
        toolkit.suggest(rows, lm=tiny_lm, count=9)
    fresh, named = (
        toolkit.suggest(rows, label_column=name, lm=tiny_lm, count=9).rows
        for name in ("label", "region")
    )
    assert fresh["region"].isin(["서울", "부산"]).any() and fresh["label"].isna().all()
    assert not named["region"].isin(["서울", "부산"]).any()


def load(*files, **columns):
    return load_labelled(list(files), **{"text_column": None, "label_column": None} | columns)


@pytest.mark.parametrize("order", [1, -1])
def test_two_likely_label_columns_with_no_class_in_common_need_a_choice(truth, order):
    rows = truth.reset_index()
    files = [rows[:300].assign(category=["web", "app"] * 150).drop(columns="label"), rows[:100]][
        ::order
    ]
    with pytest.raises(InputError, match=r"'category' .* shares no class"):
        load(*files)
    assert len(load(*files, label_column="label").rows) == 100


@pytest.mark.parametrize("name", ["비고", "Comments"])
def test_a_column_of_remarks_is_not_the_one_being_labelled(truth, name):
    rows = pd.DataFrame({"text": truth.index[:100], name: ["확인", "급함", "", "", ""] * 20})
    assert load(rows, needs_labels=False).rows.empty


def test_pasted_labels_are_recognised_despite_skipped_rows_and_random_ones_never(truth):
    rows = with_sides(load(truth.reset_index()))[0].sort_values("lot")
    for seed in range(20):
        chosen = rows[rows["lot"] > 0.3].sample(150, random_state=seed)
        pasted = pd.concat([rows[1:50], chosen]).sample(frac=0.9, random_state=seed)
        for labelled, expected in ((pasted, False), (rows.sample(200, random_state=seed), True)):
            sheet = rows[["text"]].assign(label=labelled["label"])
            assert with_sides(load(sheet))[0]["scorable"].all() == expected


def test_an_audit_replaces_only_the_labels_that_were_changed_in_it(terms, tiny_lm):
    rows = terms[["text", "label"]]
    sheet = toolkit.audit(rows, lm=tiny_lm).rows
    fixed, cleared, edited, later = sheet["text"][:4]
    sheet.loc[[0, 1], "label"] = "고침", None
    sheet.loc[2, ["text", "label"]] = "다른 글", "고침"
    again = rows[rows["text"] == cleared]
    found = load(rows.assign(label=rows["label"].mask(rows["text"] == later, "나중")), sheet, again)
    labels = found.rows.set_index("text")["label"]
    assert labels[[fixed, cleared, later]].tolist() == ["고침", again["label"].item(), "나중"]
    assert edited in labels and (found.rows["file"] == 0).sum() == len(rows) - 1
    counts = {stored["key"]: stored.get("count") for stored in found.notes}
    assert counts["corrections"] == counts["cleared"] == counts["unmatched_corrections"] == 1

    second = toolkit.audit([rows, sheet], lm=tiny_lm).rows
    second.loc[second["text"] == fixed, "label"] = "또"
    for last in (second, second.drop(columns="label_before")):
        assert load(rows, sheet, last).rows.set_index("text")["label"][fixed] == "또"
    assert "label_doubt" not in toolkit.suggest(sheet, lm=tiny_lm).rows


def test_rows_left_blank_are_offered_last_and_conflicts_are_reported(truth, tiny_lm, caplog):
    rows = truth[:60].reset_index().assign(label=None)
    first = toolkit.suggest(rows, count=40, lm=tiny_lm).rows
    first.loc[first.index[:2], "label"] = "가"
    second = toolkit.suggest([rows, first, first[:1].assign(label="나")], count=40, lm=tiny_lm)
    assert not set(second.rows["text"]) & set(first["text"]) and "no label: 38." in second.text
    assert "more than one label" in caplog.text
    assert len(toolkit.suggest([rows, first, second.rows], count=9, lm=tiny_lm).rows) == 9


def test_a_forecast_stays_under_100_percent():
    accuracy, gain = (
        Estimate(*figures, 1, 1, 0, 0) for figures in [(0.97, 0.9, 0.99), (0.11, 0.02, 0.2)]
    )
    capped = _within_reach(gain, accuracy)
    assert (capped.low, capped.value, capped.high) == pytest.approx((0.01, 0.03, 0.1))


def audited(rows, changes=(), shown=None):
    """A sheet as `audit` writes it, with new labels for some of its rows."""
    shown = rows["label"] if shown is None else shown
    sheet = rows.assign(label=shown, label_before=shown, label_doubt=0.0)
    for row, label in dict(changes).items():
        sheet.loc[row, "label"] = label
    return sheet


def numbered(labels):
    return pd.DataFrame({"text": [f"글 {n}" for n in range(len(labels))], "label": labels})


def test_an_audit_sheet_goes_with_a_test_file_and_settles_stray_lists():
    rows = numbered(["a", "b"] * 10 + ["a,b"])
    found = load(rows, audited(rows, {20: "a"}), test=numbered(["b", "a"]))
    assert not found.multilabel and found.test["label"].tolist() == ["b", "a"]


def test_the_commas_of_a_sheet_stand_beside_the_users_own_separator():
    rows = numbered(["a", "b", "c", "a|b", "c|a"] * 4)
    found = load(
        rows, audited(rows, {0: "b,c"}, rows["label"].replace({"a|b": "a,b", "c|a": "a,c"}))
    )
    assert found.rows["label"].tolist()[:5] == ["b,c", "b", "c", "a,b", "a,c"]


def test_corrections_survive_a_spreadsheet_that_drops_leading_zeros():
    rows = numbered(["01", "02"] * 5)
    found = load(rows, audited(rows, {0: "2"}, rows["label"].str[1]))
    assert found.rows["label"].tolist() == ["02", *rows["label"][1:]]


def test_a_second_correction_of_the_same_label_is_kept_and_reported():
    rows = numbered(["a", "b", "c"] * 5)
    found = load(rows, audited(rows, {0: "b"}), audited(rows, {0: "c"}))
    assert found.rows["label"][found.rows["text"] == "글 0"].tolist() == ["b", "c"]
    assert "unmatched_corrections" in [stored["key"] for stored in found.notes]


@pytest.mark.parametrize("deleted", [[], ["label_before"]])
@pytest.mark.parametrize(("changes", "expected"), [({}, ["a", "b"]), ({1: "a"}, ["a", "a"])])
def test_an_audit_settles_copies_that_disagree(deleted, changes, expected):
    rows = numbered(["a", "b"] * 5).replace("글 1", "글 0")
    found = load(rows, audited(rows, changes).drop(columns=deleted)).rows
    assert found["label"][found["text"] == "글 0"].tolist() == expected


def test_labels_written_as_fractions_in_a_second_file_are_kept():
    rows = numbered(["1", "2", "3"] * 20)
    other = rows[30:].assign(queue=rows["label"] + ".0").drop(columns="label")
    assert load(rows[:30], other).rows["label"].tolist() == rows["label"].tolist()


@pytest.mark.parametrize(("rare", "enough"), [(0, True), (5, False)])
def test_labelling_stops_only_when_rare_classes_have_settled_too(rare, enough, monkeypatch):
    rng, shares = np.random.default_rng(0), np.array([80, 80, *[1] * rare])
    labels = rng.choice(len(shares), 4000, p=shares / shares.sum())
    cues = 100 * labels[:, None] + rng.integers(0, np.where(labels < 2, 4, 40)[:, None], (4000, 3))
    words = np.c_[cues, rng.integers(1000, 3000, (4000, 6))]
    texts = [" ".join(chr(0xAC00 + word) for word in row) for row in words]
    rows = pd.DataFrame({"text": texts, "label": [f"c{n}" for n in labels[:500]] + [""] * 3500})
    monkeypatch.setattr(project.Project, "_embedded", lambda *_: np.zeros((4000, 1), np.float32))
    found = toolkit.suggest(rows, "next.csv")
    assert found.progress.enough == enough and found.progress.accuracy.value > 0.95
    assert "DataFrame" not in found.text
