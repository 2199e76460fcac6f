"""A run folder that is used again, after its data, its options or its files have changed."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from run_folders import predictions, table

import toolkit
from toolkit import InputError
from toolkit.report.command import commands_for


@pytest.fixture
def again(terms):
    usual = {"data": terms, "methods": "tfidf", "sizes": "5,10", "seeds": 1, "folds": 1}
    return lambda **options: toolkit.run_recipe(**usual | {"out": "run"} | options)


def test_a_moved_blank_row_does_not_change_the_rows_of_a_draw(again, terms):
    rows = terms[["text", "label"]].sample(frac=1, random_state=0).assign(day=range(len(terms)))
    blank = pd.DataFrame({"text": ["아직 모름"], "label": "", "day": 0})
    timed = {"time_column": "day", "sizes": "3"}
    again(data=pd.concat([blank, rows]), **timed)
    moved = timed | {"data": pd.concat([rows, blank]), "methods": "tfidf,tfidf-logreg"}
    resumed, fresh = again(**moved), again(**moved, out="fresh")
    cell = "predictions/tfidf-logreg-3-0"
    assert table(resumed, cell).equals(table(fresh, cell))


@pytest.mark.parametrize("name", ["split/pool.csv", "split/validation.csv", "results.csv"])
def test_a_finished_run_is_repaired(again, name):
    path = again().folder / name
    whole = path.read_bytes()
    path.write_bytes(b"".join(whole.splitlines(keepends=True)[:2]))
    if name.startswith("split"):
        with pytest.raises(InputError, match="Run the recipe again"):
            toolkit.train(from_run="run", out="model")
    again()
    assert path.read_bytes() == whole


def test_every_format_catches_up_after_an_interruption(again):
    [report] = toolkit.write_report(again(), format="json")
    shutil.copy2(report, "earlier")
    again(seeds=2)
    current = report.read_bytes()
    shutil.copy2("earlier", report)
    again(seeds=2)
    assert report.read_bytes() == current != Path("earlier").read_bytes()


def test_a_file_of_the_users_with_a_reports_name_is_kept(again):
    (again().folder / "report.md").write_text("my notes")
    again(seeds=2)
    assert Path("run/report-edited-1.md").read_text() == "my notes"
    assert len(list(Path("run").glob("report-edited-*"))) == 1


def test_the_weight_of_the_classes_cannot_change_within_a_curve(again):
    again()
    again(seeds=2, balance="plain")  # a balanced draw is the same either way
    again(sizes="all", out="whole")
    with pytest.raises(InputError, match="another --balance for tfidf"):
        again(sizes="all", out="whole", seeds=2, balance="plain")


def test_cells_from_another_run_are_not_adopted(again):
    again()
    again(methods="tfidf-logreg", out="other")
    for part in ("cells", "predictions"):
        shutil.copytree(f"other/{part}", f"run/{part}", dirs_exist_ok=True)
    assert set(toolkit.Run("run").scores["method"]) == {"tfidf"}


def test_damaged_outside_predictions_name_a_fix_that_works(again):
    run = again()
    theirs = table(run, "split/test").rename(columns={"label": "prediction"})
    toolkit.compare(run, add={"llm": theirs})
    Path("run/outside/llm.csv").write_text("text,label,prediction\n")
    with pytest.raises(InputError, match="compare --add"):
        again(seeds=2)
    toolkit.compare(run, add={"llm": theirs})
    assert len(again(seeds=2).results) == 4


def test_the_command_in_the_report_has_each_methods_own_options():
    shutil.copytree(Path(__file__).with_name("stored"), ".", dirs_exist_ok=True)
    options = {"data": "rows.csv", "methods": "tfidf", "sizes": "4,8", "seeds": 1, "folds": 1}
    run = toolkit.run_recipe(out="run-3", **options)
    [ulmfit] = [line for line in commands_for(run.read().findings) if "--lm" in line]
    assert "--epochs 20" in ulmfit and "--methods ulmfit" in ulmfit


@pytest.mark.parametrize("kinds", [("balanced", "proportional"), ("proportional", "balanced")])
def test_each_kind_of_draw_runs_its_own_distinct_sizes(again, terms, kinds):
    Path("own.toml").write_text(
        'draws = "{}"\n[variants.other]\nmethod = "tfidf"\ndraws = "{}"'.format(*kinds)
    )
    skewed = terms.drop(terms.index[terms["label"] != "율"][::6].union(terms.index[:45]))
    run = again(recipe="own.toml", data=skewed, methods="tfidf,other", sizes="10,30,33,36,all")
    rows = dict(zip(kinds, ("tfidf", "other"), strict=True))
    sizes = run.results.groupby("method")["n_train"]
    assert sizes.nunique().equals(sizes.size()) and predictions(run)
    assert sizes.size()[rows["balanced"]] > sizes.size()[rows["proportional"]]
