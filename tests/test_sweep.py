import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from run_folders import predictions, table
from sklearn.metrics import accuracy_score, f1_score

import toolkit
from toolkit import InputError, Run, write_report
from toolkit.cache import cache_folder
from toolkit.data.draws import Draws
from toolkit.methods import METHODS, create_method
from toolkit.methods.protocol import Examples, Setup
from toolkit.storage import claim_folder, read_json
from toolkit.sweep import inputs, worker
from toolkit.sweep.graph import Executor, Task, run_tasks
from toolkit.training.runtime import select_runtime
from toolkit.ulmfit import own_backbone

CORE = ["tfidf", "ulmfit-paper", "ulmfit", "ulmfit-plus", "baseline"]


@pytest.fixture
def cells_run(monkeypatch):
    names, run_cell = [], worker.run_cell

    def recording(one, *rest, **options):
        names.append(one.name)
        return run_cell(one, *rest, **options)

    monkeypatch.setattr(worker, "run_cell", recording)
    return names


@pytest.fixture
def stage_two_texts(monkeypatch):
    calls, adapt = [], own_backbone.adapt

    def recording(general, texts, *rest, **options):
        calls.append(list(texts))
        return adapt(general, texts, *rest, **options)

    monkeypatch.setattr(own_backbone, "adapt", recording)
    return calls


def test_the_run_folder_keeps_its_contract(sweep, cells_run, brief_training):
    run = sweep(
        sizes="5,all", seeds=2, methods="baseline,ulmfit,tfidf", epochs=3, out="내 실험/run 1"
    )
    assert cells_run == [
        f"{method}-{size}-{seed}"
        for seed in (0, 1)
        for method in ("tfidf", "ulmfit", "baseline")
        for size in (5, "all")
    ]
    results, test = pd.read_csv(run.folder / "results.csv"), table(run, "split/test")
    assert ",".join(results[:0]).startswith("method,model,size,seed,n_train,accuracy,macro_f1,sec")
    assert len(results) == 12
    for row in results.itertuples():
        saved = table(run, f"predictions/{row.method}-{row.size}-{row.seed}")
        assert saved[["text", "label"]].equals(test)
        pair = saved["label"], saved["prediction"]
        assert row.accuracy == pytest.approx(accuracy_score(*pair))
        assert row.macro_f1 == pytest.approx(f1_score(*pair, average="macro"))
        drawn = table(run, f"draws/{row.size}-{row.seed}")
        assert len(drawn) == row.n_train == len(drawn.merge(table(run, "split/pool")))


def test_only_missing_cells_run_and_they_equal_an_unbroken_run(sweep, cells_run):
    sweep(sizes="10", methods="ulmfit")
    sweep(sizes="10", methods="ulmfit")
    assert cells_run == ["ulmfit-10-0"]
    grown = sweep(seeds=2)
    assert len(cells_run) == len(set(cells_run)) == 16
    shutil.rmtree(cache_folder())
    assert predictions(grown) == predictions(sweep(seeds=2, out="unbroken"))


def test_an_interrupted_cell_is_run_again_and_the_report_is_current(sweep, monkeypatch, cells_run):
    save_table = Run.save_table

    def interrupted(run, name, rows):
        save_table(run, name, rows)
        if name == "predictions/tfidf-10-0":
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Run, "save_table", interrupted)
        sweep(methods="tfidf")
    assert "Cells still to run: 1 of 2" in Path("run/report.html").read_text("utf-8")
    assert "still to run" not in sweep(methods="tfidf").report.read_text("utf-8")
    assert cells_run == ["tfidf-5-0", "tfidf-10-0", "tfidf-10-0"]


def test_test_labels_and_texts_cannot_move_a_prediction(sweep, terms):
    data, test = terms.drop(terms.index[::3]), terms[::3]
    plain = predictions(sweep(data=data, test=test))
    assert all(len(set(predicted)) > 1 for predicted in plain.values())

    relabelled = test.assign(label=["new", *test["label"][:0:-1]])
    assert predictions(sweep(data=data, test=relabelled, out="labels")) == plain

    others = pd.DataFrame({"text": [f"낯선 글 {'뷁' * n}" for n in range(200)], "label": "율"})
    mixed = predictions(sweep(data=data, test=pd.concat([test[:30], others]), out="texts"))
    assert {k: v[:30] for k, v in mixed.items()} == {k: v[:30] for k, v in plain.items()}


@pytest.mark.parametrize("name", CORE)
def test_a_texts_scores_do_not_depend_on_its_neighbours(name, terms, tiny_bert):
    texts = terms["text"].tolist()
    method = create_method(
        name, Setup(select_runtime(), texts[:40], baseline=str(tiny_bert), epochs=1)
    )
    method.prepare()
    classifier = method.fit(Examples(texts[::9], np.arange(20) % 3), seed=0)
    texts[::-8] = [" ".join(texts[: 20 + 5 * number]) for number in range(23)]  # several chunks
    # A row's place in a matrix can change its last bit. Another batch shape changes far more.
    among, apart = classifier.scores(texts)[::-17], classifier.scores(texts[::-17])
    np.testing.assert_allclose(among, apart, rtol=0, atol=1e-6)


def test_labels_outside_the_draw_cannot_move_a_prediction(sweep, monkeypatch):
    first = sweep(sizes="5")
    drawn = table(first, "draws/5-0")
    make_splits, ids = inputs.make_splits, read_json(first.folder / "ids" / "5-0.json")["rows"]

    def with_other_labels(*given, **options):
        [split] = make_splits(*given, **options)
        split.pool.loc[~split.pool["text"].isin(drawn["text"]), "label"] = "율"
        split.validation["label"] = "율"
        return [split]

    monkeypatch.setattr(inputs, "make_splits", with_other_labels)
    monkeypatch.setattr(worker, "draw", lambda *_: ids)
    assert predictions(sweep(sizes="5", out="relabelled")) == predictions(first)


def test_stage_two_reads_the_pool_once_and_is_cached_by_content(sweep, stage_two_texts):
    run = sweep(methods="ulmfit", seeds=2)
    pool = table(run, "split/pool")["text"].tolist()
    assert set(run.results["n_unlabeled"]) == {len(pool)}
    sweep(methods="ulmfit", out="elsewhere")
    assert stage_two_texts == [pool]

    next(cache_folder().rglob("model.safetensors")).write_bytes(b"damaged")
    assert predictions(sweep(methods="ulmfit", seeds=2, out="rebuilt")) == predictions(run)
    assert stage_two_texts == [pool, pool]


def test_plus_shares_stage_two_and_pseudo_labels_only_the_rest_of_the_pool(sweep, stage_two_texts):
    run = sweep(methods="ulmfit,ulmfit-plus", sizes="5,all")
    assert len(stage_two_texts) == 1
    plus = run.results.query("method == 'ulmfit-plus'")
    assert plus["n_pseudo_labeled"].tolist() == [len(stage_two_texts[0]) - 15, 0]
    alone = sweep(methods="ulmfit-plus", unlabeled="none", out="alone").results
    assert not alone[["n_unlabeled", "n_pseudo_labeled"]].to_numpy().any()


def test_without_unlabelled_text_stage_two_reads_each_cells_rows(sweep, stage_two_texts):
    run = sweep(methods="ulmfit", unlabeled="none")
    assert stage_two_texts == [table(run, f"draws/{n}-0")["text"].tolist() for n in (5, 10)]
    assert set(run.results["n_unlabeled"]) == {0}


def test_held_out_text_is_kept_out_of_an_unlabelled_file(sweep, terms, stage_two_texts):
    Path("more.txt").write_text("\n".join([*terms["text"], "새 글"]), "utf-8")
    run = sweep(methods="ulmfit", unlabeled="more.txt")
    assert stage_two_texts == [[*table(run, "split/pool")["text"], "새 글"]]


def test_a_table_with_no_header_cannot_bring_held_out_text_in(sweep, terms, stage_two_texts):
    terms.to_csv("more.txt", sep="\t", header=False, index=False)
    run = sweep(methods="ulmfit", unlabeled="more.txt")
    read = [line.partition("\t")[0] for line in stage_two_texts[0]]
    assert read == table(run, "split/pool")["text"].tolist()


def test_macro_f1_is_over_the_classes_in_the_test_set(sweep, terms):
    test = pd.DataFrame({"text": ["가 일시", "나 비율", "다 금액"], "label": ["날짜", "율", "율"]})
    run = sweep(methods="tfidf", test=test, sizes="all")
    assert predictions(run) == {"tfidf-all-0": ["날짜", "율", "금액"]}
    assert run.results["macro_f1"].item() == pytest.approx((1 + 2 / 3) / 2)


def test_a_folder_refuses_another_experiment(sweep, terms, tiny_bert, tmp_path):
    run = sweep(sizes="5")
    before = {path: path.read_bytes() for path in run.folder.rglob("*.*")}
    for change, message in [
        ({"data": terms[1:]}, "other --data"),
        ({"test": terms[::9]}, "another --test"),
        ({"unlabeled": "none"}, "other --unlabeled"),
        ({"epochs": 1}, r"25 for epochs, not 1"),
        ({"lm": None}, "other weights or settings for ulmfit"),
        ({"baseline": shutil.copytree(tiny_bert, tmp_path / "b")}, "tiny-bert as baseline, not b"),
    ]:
        with pytest.raises(InputError, match=message):
            sweep(**change)
    assert before == {path: path.read_bytes() for path in run.folder.rglob("*.*")}


@pytest.mark.parametrize("name", ["results.csv", "run.json"])
def test_someone_elses_folder_is_left_alone(sweep, name):
    Path("run").mkdir()
    Path("run", name).write_text("{}")
    with pytest.raises(InputError, match="Choose"):
        sweep(methods="tfidf")
    assert Path("run", name).read_text() == "{}"


def test_a_folder_in_use_is_refused(sweep):
    with (
        claim_folder(Path("run"), "run.json", "hashes"),
        pytest.raises(InputError, match="Another process"),
    ):
        sweep(methods="tfidf")


def test_files_of_one_name_get_folders_of_their_own(sweep, terms):
    folders = set()
    for rows in (terms, terms[1:]):
        rows.to_csv("train.csv", index=False)
        folders.add(sweep(data="train.csv", methods="tfidf", out=None).folder)
    assert len(folders) == 2
    assert all(folder.match("runs/ulmfit-train-*") for folder in folders)


def test_odd_texts_and_a_one_row_class_go_through_every_method(sweep, terms, brief_training):
    texts = ["😀😀", "ㅋㅋ", "가\r나", "\u200b", "등록 일자 " * 3000]
    odd = pd.DataFrame({"text": texts, "label": ["율", "율", "율", "율", "홀로"]})
    test = odd.assign(text=["", "NA", "다\r라", "=1+1", "먼 길 " * 3000])
    run = sweep(data=pd.concat([terms, odd]), test=test, sizes="all", epochs=1, methods=CORE)
    for method in CORE:
        assert table(run, f"predictions/{method}-all-0")["text"].tolist() == test["text"].tolist()


def test_a_draw_is_made_once_and_its_ids_are_the_users_rows(sweep, terms, monkeypatch):
    calls, draw = [], Draws.__call__
    monkeypatch.setattr(Draws, "__call__", lambda *given: calls.append(given[1:]) or draw(*given))
    sweep(methods="tfidf", sizes="5")
    run = sweep(methods="tfidf,tfidf-logreg", sizes="5")
    ids = json.loads((run.folder / "ids" / "5-0.json").read_bytes())["rows"]
    assert calls == [(5, 0)]
    assert terms.loc[ids, "text"].tolist() == table(run, "draws/5-0")["text"].tolist()


def test_a_run_records_what_each_method_was_asked_for(sweep):
    sweep(methods="ulmfit", sizes="5", token_dropout=0.1)
    methods = sweep(methods="tfidf", sizes="5", epochs=3).record.methods
    assert methods["ulmfit"].identity.settings == {"token_dropout": 0.1, "epochs": 25}
    assert methods["ulmfit"].options.token_dropout == 0.1 and not methods["tfidf"].identity.settings


def test_a_new_revision_takes_no_more_cells_and_is_not_passed_over(sweep, monkeypatch):
    sweep(methods="tfidf")
    monkeypatch.setitem(METHODS, "tfidf", replace(METHODS["tfidf"], revision=2))
    assert "SVM has changed since" in sweep(methods="tfidf,tfidf-logreg").read().warnings()[0]
    with pytest.raises(InputError, match=r"revision 1 of tfidf, not 2.*choose another --out"):
        sweep(methods="tfidf", seeds=2)


def test_a_method_that_this_toolkit_lacks_is_reported(sweep, monkeypatch):
    run = sweep(methods="tfidf,tfidf-logreg")
    monkeypatch.delitem(METHODS, "tfidf")
    assert "TF-IDF + SVM" in write_report(run, format="md,json")[0].read_text("utf-8")


def test_a_task_waits_for_another_and_shares_its_failure():
    first, broken = Task(int, ("3",)), Task(int, ("x",))
    goals = [Task(pow, (first, 2)), Task(abs, (broken,)), Task(pow, (2, first))]
    done = list(run_tasks(Executor(), goals))
    assert [task for task, _ in done] == [first, goals[0], broken, *goals[1:]]
    assert (done[1][1], done[4][1]) == (9, 8) and done[3][1] is done[2][1]


def test_ulmfit_plus_takes_over_the_network_and_predicts_as_it_does_alone(sweep, monkeypatch):
    alone, calls, fine_tune = sweep(methods="ulmfit-plus", out="alone"), [], own_backbone.fine_tune
    monkeypatch.setattr(own_backbone, "fine_tune", lambda *a: calls.append(1) or fine_tune(*a))
    both = sweep(methods="ulmfit,ulmfit-plus")
    assert len(calls) == 2 and predictions(alone).items() <= predictions(both).items()
    cost = both.results.set_index(["method", "size"])["train_seconds"]
    assert (cost["ulmfit-plus"] > cost["ulmfit"]).all()


def test_max_tokens_bounds_what_training_reads_and_names_another_curve(sweep, terms, monkeypatch):
    seen, fine_tune = [], own_backbone.fine_tune
    monkeypatch.setattr(own_backbone, "fine_tune", lambda *a: seen.append(a[1]) or fine_tune(*a))
    options = {"data": terms.assign(text=(terms["text"] + " ") * 9), "methods": "ulmfit"}
    sweep(**options, max_tokens=10)
    assert [task.tokens.lengths.max() for task in seen] == [10, 10]
    with pytest.raises(InputError, match="max_tokens"):
        sweep(**options)


def test_the_report_names_the_networks_that_did_not_train_on_whole_texts(sweep, terms):
    long = terms.assign(text=(terms["text"] + " ") * 9)
    page = sweep(data=long, max_tokens=9, sizes="10").report.read_text("utf-8")
    cut = (
        "trained on at most 9 tokens of a text, and 100.0% of its training texts reach that length."
    )
    assert f"ULMFiT {cut} Its network predicts from the whole text." in page
    assert f"tiny-bert {cut} It predicts from the first 512 tokens." in page
    assert "tokens of a text" not in sweep(sizes="10", out="short").report.read_text("utf-8")


def test_a_cell_that_extends_a_network_can_fail_without_the_networks_own(sweep, monkeypatch):
    monkeypatch.setattr("toolkit.methods.ulmfit_plus.SelfTraining", lambda *_, **__: 1 / 0)
    with pytest.raises(toolkit.CellsFailed, match="1 of 2 cells"):
        sweep(methods="ulmfit,ulmfit-plus", sizes="10")
    assert toolkit.Run("run").results["method"].tolist() == ["ulmfit"]
    assert "in extend" in Path("run/failures/ulmfit-plus-10-0.json").read_text("utf-8")
