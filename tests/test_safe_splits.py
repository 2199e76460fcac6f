from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from run_folders import predictions, table
from sklearn.metrics import f1_score

import toolkit
from toolkit import InputError
from toolkit.data import parts
from toolkit.data.draws import Draws
from toolkit.data.labelled import load_labelled
from toolkit.data.sides import clusters_of
from toolkit.data.split import make_splits
from toolkit.data.times import as_times
from toolkit.data.unlabeled import Unlabeled
from toolkit.shipping import trials
from toolkit.sweep.inputs import load_inputs
from toolkit.sweep.recipe import load_recipe
from toolkit.ulmfit import own_backbone


def make_split(labelled):
    return make_splits(labelled, 1)[0]


def tickets(seed):
    """Some texts recur, and the others name their customer and day."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame({"who": rng.integers(40, size=400), "day": rng.integers(60, size=400)})
    texts = [f"{who} {day} #{n}" if n % 20 else "감사" for n, who, day in rows.itertuples()]
    return rows.assign(text=texts, label=rng.integers(3, size=400))


def loaded(rows, test=None, **columns):
    return load_labelled(rows, test, text_column=None, label_column=None, **columns)


def values(split, place):
    named = (part["text"][part["text"] != "감사"] for part in split.parts.values())
    return [{int(text.split()[place]) for text in texts} for texts in named]


@pytest.mark.parametrize("seed", range(5))
def test_no_group_and_no_text_straddles_a_split_or_a_fold(seed):
    labelled = loaded(tickets(seed), group_column="who")
    folds = make_splits(labelled, 4)
    assert sum(len(split.test) for split in folds) == 400
    for split in [make_split(labelled), *folds]:
        for sets in (values(split, 0), [set(part["text"]) for part in split.parts.values()]):
            assert all(sets) and sum(map(len, sets)) == len(set.union(*sets))


@pytest.mark.parametrize("seed", range(5))
def test_the_past_trains_and_the_future_tests(seed):
    split = make_split(loaded(tickets(seed), time_column="day"))
    pool, validation, test = values(split, 1)
    assert max(pool) < min(validation) and max(validation) < min(test)
    assert 50 <= len(split.test) <= 70
    dropped = sum(stored.get("count", 0) for stored in split.notes if stored["key"] == "in_test")
    assert sum(map(len, split.parts.values())) + dropped == 400


def test_a_given_test_sets_groups_leave_the_pool():
    rows = tickets(0)
    pool, validation, test = values(make_split(loaded(rows[9:], rows[1:9], group_column="who")), 0)
    assert not test & (pool | validation)


@pytest.mark.parametrize(
    "ordered",
    [
        ["9", "10", "1e3"],
        ["2024.9", "2024.10", "2025.1"],
        ["2024-9-30", "2024/10/1 9:00", "2024-10-01T10:00:00"],
        ["2024년 9월 3일", "2024. 9. 10. 오전 11:00:00", "2024. 9. 10. 오후 1:00:00"],
        ["2024-01-01T08:00:00+09:00", "2024-01-01T01:00:00Z"],
        ["20240930", "20241001"],
        ["202001", "202012"],
        ["2023년 6월 1일 (목)", "2023년 6월 1일 9시 5분", "2023년 6월 1일 목요일 오후 1시"],
        ["1700000000.5", "1700000000.75"],
    ],
)
def test_times_sort_as_people_mean_them(ordered):
    assert as_times(pd.Series(ordered[::-1]), str).rank().tolist() == [*range(len(ordered), 0, -1)]


@pytest.mark.parametrize("cells", [["12012023", "06012024"], ["12.2023", "06.2024"]])
def test_digits_with_the_year_last_are_not_sorted_as_numbers(cells):
    with pytest.raises(InputError, match="with the year first"):
        as_times(pd.Series(cells), str)


@pytest.mark.parametrize("wrong", ["3/4/2024", "", "어제"])
def test_a_time_that_is_missing_or_ambiguous_is_named(wrong):
    rows = tickets(0).assign(day=["2024-01-05"] * 399 + [wrong])
    with pytest.raises(InputError, match="row 400"):
        loaded(rows, time_column="day")


def test_folds_test_every_row_once_and_keep_its_text_from_stage_two(sweep, terms, monkeypatch):
    read, adapt = [], own_backbone.adapt
    monkeypatch.setattr(
        own_backbone, "adapt", lambda *a, **k: read.append(set(a[1])) or adapt(*a, **k)
    )
    run = sweep(methods="tfidf,ulmfit", folds=3, sizes="5,all", epochs=2)
    saved = [table(run, f"predictions/ulmfit-all-{fold}") for fold in range(3)]
    assert sorted((joined := pd.concat(saved))["text"]) == sorted(terms["text"])
    for texts, tested in zip(read, saved, strict=True):
        assert not texts & set(tested["text"])
        assert tested["label"].nunique() == 3
    last = run.scores.query("method == 'ulmfit' and metric == 'macro_f1'").iloc[-1]
    assert last["value"] == pytest.approx(
        f1_score(joined["label"], joined["prediction"], average="macro")
    )
    assert "180 test rows" in run.read().sureness() and not run.read().warnings()
    with pytest.raises(InputError, match="other --folds"):
        sweep(methods="tfidf", folds=4, epochs=2)


def test_workers_give_each_fold_its_own_rows(terms):
    options = {"data": terms, "methods": "tfidf", "folds": 2, "sizes": "5"}
    together = toolkit.run_recipe(**options, jobs=2, out="together")
    assert predictions(together) == predictions(toolkit.run_recipe(**options, out="alone"))


def test_proportional_draws_are_nested_and_keep_every_class():
    pool = pd.DataFrame({"text": range(1000), "label": np.repeat(list("abc"), [900, 98, 2])})
    small, large = (Draws(pool, proportional=True)(size, 0) for size in (10, 100))
    assert small["label"].value_counts().tolist() == [27, 3, 1]
    assert large["label"].value_counts().tolist() == [270, 29, 1]
    assert set(small["text"]) < set(large["text"])


def test_train_holds_out_the_latest_rows_and_then_learns_from_all(terms):
    rows = pd.concat([terms.sample(frac=1, random_state=0), terms[:3].assign(label="새 갈래")])
    model = toolkit.train(rows.assign(day=range(183)), "model", method="tfidf", time_column="day")
    assert "새 갈래" in model.classes and model.record.n_train == 183
    # The trial model gets the latest 27 rows right, but for those of the class that it never saw.
    assert 20 / 27 <= model.record.held_out.scores["accuracy"] <= 24 / 27


def paraphrased(sentences=300, classes=4):
    """Three near-copies of each random sentence, under a random class."""
    rng = np.random.default_rng(0)
    stems = ["".join(map(chr, 0xAC00 + rng.integers(2000, size=25))) for _ in range(sentences)]
    rows = [(stem + end, f"c{n % classes}") for n, stem in enumerate(stems) for end in "요다죠"]
    return pd.DataFrame(rows, columns=["text", "label"])


def test_rare_classes_do_not_switch_off_the_guard_against_near_copies():
    rare = pd.DataFrame({"text": list("abcde"), "label": list("vwxyz")})
    rows = pd.concat([paraphrased(), rare])
    [split] = make_splits(load_labelled(rows, text_column=None, label_column=None), folds=1)
    assert not set(split.test["text"].str[:25]) & set(split.pool["text"].str[:25])
    assert "near_copies_leak" not in [stored["key"] for stored in split.notes]


@pytest.mark.parametrize("grouped", [False, True])
def test_repeated_test_rows_do_not_narrow_an_interval(grouped):
    rows = toolkit.example_data()
    data, test = rows[:600].assign(user=""), rows[600:800].assign(user=range(200))
    options = {"data": data, "methods": "tfidf", "sizes": "all", "seeds": 1}
    options |= {"group_column": "user"} if grouped else {}
    once, often = (
        toolkit.run_recipe(test=pd.concat([test] * times), out=f"run{times}", **options).scores
        for times in (1, 5)
    )
    assert Path("run5/split/groups.csv").exists() == grouped
    pd.testing.assert_frame_equal(once[["low", "high"]], often[["low", "high"]], atol=0.003)


def test_rows_beyond_a_full_test_set_are_reported(monkeypatch):
    monkeypatch.setitem(parts.MOST_ROWS, "test", 50)
    labelled = load_labelled(paraphrased(), text_column=None, label_column=None)
    [split] = make_splits(labelled, folds=1)
    [spare] = [stored["count"] for stored in split.notes if stored["key"] == "test_full"]
    assert spare + sum(map(len, split.parts.values())) == len(labelled.rows)


@pytest.mark.parametrize("folds", [1, 3])
def test_a_model_from_a_run_counts_each_group_once(folds, monkeypatch):
    rows = toolkit.example_data()[:1200].sample(frac=1, random_state=0)
    rows["user"] = [f"user {number % 200}" for number in range(len(rows))]
    options = {"methods": "tfidf", "sizes": "20", "seeds": 1, "folds": folds}
    run, seen = toolkit.run_recipe(data=rows, group_column="user", **options), []
    monkeypatch.setattr(trials, "clusters_of", lambda held: seen.append(held) or clusters_of(held))
    toolkit.train(out="model", from_run=run, method="tfidf")
    users = seen[0]["text"].map(rows.set_index("text")["user"])
    assert clusters_of(seen[0]).tolist() == users.factorize()[0].tolist()


@pytest.mark.parametrize(("option", "place"), [("group_column", 0), ("time_column", 1)])
def test_an_unlabelled_file_loses_the_groups_or_the_period_that_are_scored(option, place):
    rows, column = tickets(0), ("Who", "DAY")[place]
    recipe = load_recipe("quick", data="rows", folds=1, **{option: column})
    [fold] = load_inputs(recipe, {"data": rows, "unlabeled": tickets(1)}).folds
    read = {int(text.split()[place]) for text in fold.unlabeled if text != "감사"}
    assert read and read.isdisjoint(set.union(*values(fold.split, place)[1:]))


def test_an_unlabelled_file_loses_near_copies_unless_a_stored_run_has_read_them(terms, monkeypatch):
    options = {"data": terms, "methods": "tfidf", "sizes": "5", "folds": 1}
    options["unlabeled"] = (terms["text"] + ".").tolist()

    def leaked(run):
        read = table(run, "split/unlabeled")["text"].str.removesuffix(".")
        return table(run, "split/test")["text"].isin(read).sum()

    assert leaked(toolkit.run_recipe(out="new", seeds=1, **options)) == 0
    with monkeypatch.context() as older:
        apart_from = Unlabeled.apart_from
        older.setattr(Unlabeled, "apart_from", lambda *given: apart_from(*given[:2]))
        toolkit.run_recipe(out="old", seeds=1, **options)
    assert leaked(toolkit.run_recipe(out="old", seeds=2, **options)) > 0
