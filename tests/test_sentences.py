"""Each sentence of the report, in the situations where it would be false."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from run_folders import table
from sklearn.linear_model import LogisticRegression

import toolkit
from toolkit import CellsFailed
from toolkit.analysis.advice import advise
from toolkit.analysis.curves import Curve
from toolkit.analysis.estimate import Point, difference
from toolkit.analysis.scores import score
from toolkit.data.labels import log_priors
from toolkit.methods import create_method, linear, tfidf
from toolkit.methods.protocol import Examples, Setup
from toolkit.report.next_step import next_command
from toolkit.report.sentences import Sentences
from toolkit.report.tables import theory
from toolkit.words import english


def noisy_rows(counts, seed=0, signal=0.25):
    """Texts of random syllables, of which some lean towards the text's class."""
    rng = np.random.default_rng(seed)

    def text(number):
        own = rng.random(12) < signal
        codes = np.where(own, 60 * number + rng.integers(0, 60, 12), rng.integers(0, 400, 12))
        return " ".join(chr(0xAC00 + code) for code in codes)

    rows = [(text(n), f"class {n}") for n, count in enumerate(counts) for _ in range(count)]
    return pd.DataFrame(rows, columns=["text", "label"]).sample(frac=1, random_state=seed)


def sweep_tfidf(rows, **options):
    return toolkit.run_recipe(
        **{"data": rows, "methods": "tfidf", "out": "run", "folds": 1} | options
    )


def page(run, lang="en"):
    return toolkit.write_report(run, format="md", lang=lang)[0].read_text("utf-8").replace("\\", "")


@pytest.mark.parametrize("method", ["tfidf", "tfidf-logreg"])
def test_a_class_that_runs_short_does_not_lower_the_curve(method):
    run = sweep_tfidf(noisy_rows([3000, 150]), test=noisy_rows([700, 700], 1), methods=method)
    means = run.results.groupby("size")["macro_f1"].mean()
    assert means[300] > means[100] and "falling" not in page(run)


def test_a_network_gives_a_short_class_its_due(tiny_lm):
    rows, test = noisy_rows([700, 50], signal=0.15), noisy_rows([200, 200], 1, signal=0.15)
    options = {"methods": "ulmfit-plus", "lm": tiny_lm, "unlabeled": "none", "epochs": 4}
    run = sweep_tfidf(rows, test=test, sizes="300", seeds=1, **options)
    assert (table(run, "predictions/ulmfit-plus-300-0")["prediction"] == "class 1").mean() > 0.3


def test_a_fall_at_the_whole_uneven_pool_does_not_blame_the_labels():
    rows, test = noisy_rows([3000, 150]), noisy_rows([700, 700], 1)
    text = page(sweep_tfidf(rows, test=test, sizes="100,all", balance="plain"))
    assert "no longer equally large" in text
    assert "synthetic" not in text and "check the labels" not in text


def test_five_test_rows_show_no_ceiling():
    rows, test = noisy_rows([200] * 5, signal=0.5), noisy_rows([1] * 5, 3, signal=1)
    assert "near 100%" not in page(sweep_tfidf(rows, test=test, sizes="1,100"))


def test_seeds_on_the_whole_pool_do_not_narrow_the_interval():
    rows = noisy_rows([60, 60])
    one, three = (sweep_tfidf(rows, sizes="all", seeds=n, out=f"run{n}") for n in (1, 3))
    pd.testing.assert_frame_equal(one.scores, three.scores.assign(seeds=1), atol=1e-4)
    assert "same rows" in page(three) and "other training rows may remove" not in page(three)
    assert "other training rows may remove" in page(sweep_tfidf(rows, sizes="20"))


@pytest.mark.parametrize(("signal", "seeds"), [(0.0, 3), (0.9, 1)])
def test_one_model_or_models_at_chance_name_no_label_errors(signal, seeds):
    run = sweep_tfidf(noisy_rows([400, 400], signal=signal), sizes="100", seeds=seeds)
    assert "cannot point to label errors" in page(run) and "confidently" not in page(run)


def test_a_label_error_is_given_with_its_line_in_the_users_file():
    rows = noisy_rows([400, 400], signal=0.7).reset_index(drop=True)
    rows.loc[::20, "label"] = rows["label"].map({"class 0": "class 1", "class 1": "class 0"})
    rows.to_csv("rows.csv", index=False)
    run = sweep_tfidf("rows.csv", sizes="200")
    found = json.loads(toolkit.write_report(run, format="json")[0].read_bytes())["suspects"]
    assert found and all(rows["text"][one["row"] - 2] == one["text"] for one in found)
    assert all((one["row"] - 2) % 20 == 0 for one in found) and "Line in the file" in page(run)


def test_with_folds_the_advice_counts_seeds_and_validation_rows_are_learnt_from():
    text = page(sweep_tfidf(noisy_rows([60, 60]), sizes="10,20", folds=5))
    assert "--seeds 15 before you decide" in text and "no model learnt from them" not in text
    advised = toolkit.Run("run").read().findings.methods["tfidf"].verdict.seeds_needed
    assert f"--seeds {5 * advised} should settle it" in text


def test_a_tfidf_report_speaks_of_no_choice_and_no_option_that_it_lacks():
    text = page(sweep_tfidf(noisy_rows([60, 60], signal=0.1), sizes="20"))
    assert "A model that overfits" in text
    assert not any(part in text for part in ("chose the", "--token-dropout", "read the pool's"))


def test_uneven_classes_are_not_so_many_labels_per_class():
    run = sweep_tfidf(noisy_rows([420, 20, 6, 2]), test=noisy_rows([9] * 4, 1), sizes="5,all")
    assert "labels in all (1 to " in page(run) and "labels per class" not in page(run)
    assert "클래스에 따라 1~" in page(run, "ko")


def test_plan_counts_the_texts_that_training_cuts(terms, tiny_lm):
    long = terms[::6].assign(text=lambda rows: (rows["text"] + " ") * 1500)
    plan = toolkit.plan(data=long, methods="ulmfit", lm=tiny_lm, sizes="2", unlabeled="none")
    assert plan.methods["cut_off"].item() == 1


def test_a_model_that_has_not_learnt_its_rows_has_no_score(monkeypatch):
    monkeypatch.setattr(tfidf.LinearScorer, "scores", lambda _, texts: np.zeros((len(texts), 2)))
    with pytest.raises(CellsFailed):
        sweep_tfidf(noisy_rows([60, 60]), sizes="20", seeds=1)
    run = toolkit.Run("run")
    assert run.results.empty and "no better than chance" in run.failures["tfidf-20-0"]
    model = toolkit.train(noisy_rows([60, 60]), "model", method="tfidf")
    assert "Do not use it" in (model.folder / "README.md").read_text("utf-8")


@pytest.mark.parametrize("folds", [None, 3])
@pytest.mark.parametrize("name", ["predictions/tfidf-20-0", "split/test"])
def test_sorting_a_file_of_the_run_changes_no_score(name, folds):
    run = sweep_tfidf(noisy_rows([90, 90]), sizes="20", folds=folds)
    before = run.scores
    table(run, name).sort_values("text").to_csv(run.folder / f"{name}.csv", index=False)
    pd.testing.assert_frame_equal(run.scores, before)


def test_every_format_follows_the_run_as_it_grows():
    rows = noisy_rows([90, 90])
    run = sweep_tfidf(rows, sizes="20")
    numbers, text = toolkit.write_report(run, format="json,md", lang="ko")
    sweep_tfidf(rows, sizes="20,41")
    assert {row["per_class"] for row in json.loads(numbers.read_bytes())["scores"]} == {20, 41}
    assert "라벨 41건" in text.read_text("utf-8")


def test_the_model_cards_interval_holds_the_true_score():
    test, covered = noisy_rows([1000] * 3, 99), 0
    for seed in range(12):
        model = toolkit.train(noisy_rows([20] * 3, seed), f"model{seed}", method="tfidf")
        trial, truth = model.record.held_out, model.predict(test)["prediction"] == test["label"]
        low, high = trial.intervals["accuracy"]
        assert (trial.rows, trial.folds) == (60, 5) and high - low < 0.4
        covered += low <= truth.mean() <= high
    assert covered >= 11 and "95% interval" in (model.folder / "README.md").read_text("utf-8")


def test_train_scores_on_a_test_file_that_it_has_not_learnt_from(command):
    rows = noisy_rows([60, 60])
    rows.to_csv("rows.csv", index=False)
    (test := pd.concat([rows[:10], noisy_rows([90, 90], 1)])).to_csv("test.csv", index=False)
    _, out, _ = command("train --data rows.csv --test test.csv --method tfidf --out model")
    model = toolkit.Model("model")
    accuracy = (model.predict(test)["prediction"] == test["label"]).mean()
    assert model.record.n_train == 110 and f"accuracy {accuracy:.1%} (95%" in out


def test_texts_that_were_read_without_labels_get_no_more_confidence(tiny_lm):
    read, new = (noisy_rows([400] * 3, seed, signal=0.2) for seed in (1, 2))
    options = {"method": "ulmfit-plus", "lm": tiny_lm, "epochs": 1, "unlabeled": read[["text"]]}
    model = toolkit.train(noisy_rows([30] * 3, signal=0.2), "model", test=new, **options)
    on_read, on_new = (model.predict(rows)["confidence"].mean() for rows in (read, new))
    assert on_new - 0.04 < on_read < on_new + 0.02


def test_one_rare_class_does_not_inflate_the_rows_to_label():
    rows = toolkit.example_data()
    rows = rows.drop(rows.index[rows["label"] == "순서"][4:])
    run = sweep_tfidf(rows, sizes="5,10,20,40", target=0.8)
    found = run.read().findings
    assert found.methods["tfidf"].need.status == "estimated"
    assert advise(found, "tfidf").rows < len(rows)


def test_no_gain_is_promised_beyond_a_perfect_score():
    rows = toolkit.example_data()
    run = sweep_tfidf(rows[rows["label"].isin(["날짜", "연락처", "율"])], sizes="5,220")
    advice = advise(run.read().findings, "tfidf")
    assert advice.step == "perfect" or advice.low <= advice.gain <= advice.high


def test_a_doubling_is_not_expected_to_remove_every_error():
    found = toolkit.run_recipe("quick", methods="tfidf", sizes="40,80", out="run").read().findings
    assert 0 < advise(found, "tfidf").gain < 0.8 * (1 - found.curves["tfidf"].points[-1].mean)


def test_a_small_project_gets_a_curve_and_a_next_command_that_works():
    rows = noisy_rows([300] * 4, signal=0.3)
    rows[["text"]].to_csv("texts.csv", index=False)
    rows[:160].to_excel("round1.xlsx", index=False)
    run = sweep_tfidf(["texts.csv", "round1.xlsx"], folds=None)
    assert run.results["size"].nunique() == 3
    assert next_command(run.read().findings).endswith("--out round2.xlsx")
    asked = sweep_tfidf(["texts.csv", "round1.xlsx"], sizes="50..300", out="asked")
    assert asked.results["size"].nunique() == 1


def test_one_fold_of_a_large_file_moves_the_bias_as_all_folds_would(monkeypatch):
    rng = np.random.default_rng(0)
    labels = np.repeat([0, 1], [9000, 3000])
    features, examples = rng.normal(labels[:, None], 1, (12_000, 2)), Examples([], labels, True)
    quick = linear.LinearHead.of(LogisticRegression(), features, examples).bias
    monkeypatch.setattr(linear, "_ENOUGH_ROWS", 10**6)
    full = linear.LinearHead.of(LogisticRegression(), features, examples).bias
    assert quick != full and quick == pytest.approx(full, abs=0.1)
    assert full == pytest.approx(-1, abs=0.1)  # halfway between the classes


def test_a_score_that_guessing_could_reach_is_called_that():
    assert (
        "Guessing would score 50.0%"
        in sweep_tfidf(noisy_rows([200, 200], signal=0), sizes="50").answer
    )
    assert (
        "Guessing"
        not in sweep_tfidf(noisy_rows([200, 200], signal=0.5), sizes="50", out="b").answer
    )


def test_no_gain_is_forecast_from_sizes_that_add_only_the_common_class():
    run = sweep_tfidf(noisy_rows([900, 40]), test=noisy_rows([300, 300], 1), sizes="300,600")
    assert "rarer classes have run out" in run.answer and "doubles" not in run.answer


def test_a_cheaper_method_is_not_recommended_far_behind_the_best():
    run = sweep_tfidf(noisy_rows([60, 60]), methods="tfidf,tfidf-logreg", sizes="20", seeds=1)
    for lead, expected in ((0.01, "tfidf"), (0.05, "tfidf-logreg")):
        found = run.read().findings
        found.results["validation_macro_f1"] = 0.7 + lead * (found.results["method"] != "tfidf")
        assert found.recommendation.method == expected


@pytest.mark.parametrize("method", ["tfidf", "tfidf-logreg"])
def test_a_few_stray_labels_do_not_spoil_a_model(method):
    rows = noisy_rows([200, 200])
    rows.iloc[:3, 1] = "other"
    model = toolkit.train(rows, "model", method=method)
    assert "other" not in set(model.predict(noisy_rows([300, 300], 1)["text"])["prediction"])


def test_a_stray_class_counts_as_an_average_one_among_the_priors():
    assert np.exp(log_priors(np.repeat([0, 1, 2], [200, 97, 3]))) == pytest.approx([200, 97, 100])
    assert np.exp(log_priors(np.repeat([0, 1, 2], [20, 10, 3]))) == pytest.approx([20, 10, 3])


def test_the_variance_assumed_for_a_gap_is_paired_and_no_less_than_the_real_one():
    rows, test = noisy_rows([400] * 3), noisy_rows([200] * 3, 1)
    run = sweep_tfidf(rows, test=test, methods="tfidf,tfidf-logreg", sizes="30", seeds=8)
    first, second = (curve.points[0] for curve in run.read().findings.curves.values())
    assumed = difference(*(replace(p, scores={0: p.scores[0]}) for p in (first, second)))
    assert difference(first, second).seed_variance < assumed.seed_variance
    assert assumed.seed_variance < first.assumed_variance / 2


def test_a_long_tail_gets_sizes_that_span_a_curve_and_no_need_without_a_plateau():
    run = sweep_tfidf(noisy_rows([500, 200, 30, 30, 30, 30], signal=0.15), seeds=1)
    assert run.results["n_train"].max() >= 2.5 * run.results["n_train"].min()
    short = sweep_tfidf(noisy_rows([200, 200]), sizes="50,60", out="short").read()
    assert theory(short.findings, short.words).rows[0][1] == ""


def test_the_next_command_ships_the_model_that_another_metric_recommends():
    run = sweep_tfidf(noisy_rows([60, 60]), methods="tfidf,tfidf-logreg", sizes="20", seeds=1)
    found = run.read(metric="accuracy").findings
    assert next_command(found).endswith(f"--method {found.recommendation.method}")


def test_an_uncertain_estimate_does_not_say_that_the_labels_are_enough():
    run = sweep_tfidf(noisy_rows([300] * 3, signal=0.12), sizes="10,20,40,80")
    last = run.read().findings.curves["tfidf"].points[-1].mean
    advice = [advise(run.read(target=last + n / 100).findings, "tfidf") for n in range(1, 15)]
    unsure = [one for one in advice if one.step == "may_have_enough"]
    assert unsure and all(one.high is None or one.high > 0 for one in unsure)


@pytest.mark.parametrize(("behind", "said"), [(1, "cannot tell"), (100, "saves no labels")])
def test_choosing_is_said_to_save_nothing_only_if_it_is_clearly_behind(behind, said):
    def curve(name, *errors):
        truth, points = np.arange(600) % 2, []
        for rows, count in zip((100, 200), errors, strict=True):
            scored = score(truth, truth ^ (np.arange(600) < count), "accuracy")
            points.append(Point(rows, rows / 2, dict.fromkeys(range(3), scored)))
        return Curve(name, name, points)

    record = SimpleNamespace(
        methods=dict.fromkeys(("random", "chosen"), SimpleNamespace(method="random")),
        draws_of={"random": "proportional", "chosen": "active"}.get,
    )
    curves = {"random": curve("random", 150, 100), "chosen": curve("chosen", 220, 100 + behind)}
    found = SimpleNamespace(curves=curves, record=record, outside=[])
    assert said in Sentences(found, english).savings()[0]


def test_a_class_of_one_row_does_not_cost_the_other_class_its_recall():
    rows = noisy_rows([20, 1], signal=0.6)
    examples = Examples(rows["text"].tolist(), (rows["label"] == "class 1").to_numpy(int), True)
    fitted = create_method("tfidf", Setup("cpu")).fit(examples, 0)
    new = noisy_rows([200], 1, signal=0.6)["text"].tolist()
    assert (fitted.scores(new).argmax(1) == 0).mean() > 0.95


def test_a_size_with_fewer_seeds_is_named_and_the_others_keep_theirs():
    rows = noisy_rows([100] * 2)
    sweep_tfidf(rows, sizes="20,40", seeds=3)
    said = sweep_tfidf(rows, sizes="10", seeds=1).read().sureness()
    assert "(3 draws)" in said and said.endswith("fewer draws: 10.")


def test_a_usual_size_that_nearly_equals_the_largest_is_left_out():
    sizes = sweep_tfidf(noisy_rows([155, *[40] * 9]), seeds=1).results["n_train"].to_numpy()
    assert len(sizes) >= 3 and (sizes[1:] >= 1.05 * sizes[:-1]).all()
