import io
import math
from pathlib import Path

import pandas as pd
import pytest
from rich.console import Console

import toolkit
from toolkit.report.document import Table
from toolkit.report.terminal import print_table
from toolkit.training import dry_run
from toolkit.training.dry_run import DryRun


def test_the_plan_audits_the_data_matches_the_run_and_writes_nothing(
    terms, tiny_lm, tiny_bert, sweep, brief_training
):
    extra = pd.DataFrame(
        {
            "text": [*terms["text"][:2], "뷁 " * 50 + "율 " * 550],
            "label": ["날짜", "율", "율"],
        }
    )
    inputs = {
        "data": pd.concat([terms, extra]),
        "test": terms[5::9],
        "sizes": "5,all",
        "epochs": 2,
    }
    plan = toolkit.plan(**inputs, lm=tiny_lm, baseline=tiny_bert)
    assert not [path for path in Path().rglob("*") if path.is_file()]
    audit, methods = plan.audit, plan.methods.set_index("method")
    assert (audit.duplicates, audit.overlap, audit.lengths["longest"]) == (2, 20, 1200)
    assert audit.conflicts == int((extra["label"][:2] != terms["label"][:2]).sum())
    assert methods["loss_to_beat"]["ulmfit"] == pytest.approx(math.log(800))
    assert methods["cut_off"]["ulmfit"] == 0 < methods["cut_off"]["baseline"]
    assert methods["unknown"]["baseline"] > 0.02 and plan.seconds > 0

    results = sweep(**inputs, methods="ulmfit,baseline").results.groupby("method")
    for name, cells in results:
        assert methods["steps"][name] == cells["steps"].tolist()
        parameters = methods.loc[name, ["embeddings", "layers", "head"]].sum()
        assert 4 * parameters == cells["model_bytes"].iloc[0]


def test_a_rehearsal_spreads_its_steps_and_counts_the_rest():
    trial = DryRun()
    chosen = trial.choose(range(600))
    assert len(chosen) == dry_run.STEPS and chosen[-1] == 500
    trial.record([9.0, 1, 1, 2, 3, 3], 600)
    assert (trial.step_seconds, trial.skipped_seconds) == (2, 2 * 594)


def test_the_command_prints_the_plan(command, hub):
    code, out, _ = command("plan --methods tfidf,ulmfit,baseline --sizes 5")
    assert code == 0
    for part in (
        "Gini of 0.00",
        "200\u20131,000",
        "10.60",
        "The baseline is missing",
        "should take",
    ):
        assert part in out


@pytest.mark.parametrize("width", [60, 80, 200])
def test_a_table_keeps_its_words_whole_and_its_last_column_on_the_screen(width):
    header = ["Model", "Rule of thumb, labels per class", "Steps per model", "Time"]
    row = ["bert-base-multilingual-cased", "200 to 500", "150 / 150 / 150 / 198", "1:02:00"]
    console = Console(width=width, file=io.StringIO())
    print_table(console, Table(header, [row]))
    words = [word for word in console.file.getvalue().split() if "─" not in word]
    assert sorted(words) == sorted(" ".join(header + row).split())


def test_the_plan_names_the_sizes_that_will_run(command):
    out = command("plan --methods tfidf --sizes 5,5000,all --seeds 2")[1]
    assert "Sizes: 5 (70 rows), 5000 (" in out and "Models to train: 4." in out
    assert "another draws the same rows: all" in out


@pytest.mark.parametrize(
    ("variant", "cause"),
    [("settings.c = 0", "own fails on this data"), ("", "tfidf and own are both")],
)
def test_the_plan_refuses_what_the_sweep_would_fail_on(command, variant, cause):
    Path("own.toml").write_text(f'methods = ["tfidf"]\n[variants.own]\nmethod = "tfidf"\n{variant}')
    code, _, error = command("plan own.toml --sizes 5")
    assert code == 2 and cause in error


def test_options_that_would_be_ignored_are_named(command):
    Path("own.toml").write_text('[variants.own]\nmethod = "tfidf"\nepochs = 2')
    error = command("plan own.toml --methods own --sizes 5 --baseline some/model")[2]
    assert "--baseline is not used" in error and "own sets epochs" in error
    code, _, error = command("plan --unlabeled a.txt --unlabeled b.txt")
    assert code == 2 and "takes one file" in error


def test_the_usual_holders_of_rows_and_sizes_are_taken(terms):
    rows = terms[["text", "label"]].to_numpy()
    for data in (rows, tuple(zip(*rows, strict=True))):
        plan = toolkit.plan(data=data, methods={"tfidf"}, sizes=pd.Series([3, 6]), folds=1)
        assert plan.methods["rows"][0] == [9, 18]
    texts = ["see shop.com", *terms["text"] + " 목록"]
    assert toolkit.plan(data=rows, methods="tfidf", unlabeled=texts).cells
    with pytest.raises(toolkit.InputError, match="as data="):
        toolkit.plan(terms)
