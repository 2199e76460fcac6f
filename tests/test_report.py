import base64
import io
import math
import re

import pandas as pd
import pytest
from fontTools.ttLib import TTFont

from toolkit.analysis.curves import best_on_validation
from toolkit.analysis.plateau import judge
from toolkit.report.summary import Summary
from toolkit.report.terminal import print_result


def curve(rows, *seeds):
    return pd.DataFrame(dict(enumerate(seeds)), index=rows) / 100


def test_a_short_last_step_does_not_make_a_plateau():
    verdict = judge(curve([700, 1400, 2800, 4200, 4501], [59.1, 89.2, 95.9, 96.8, 97.4]), 1.0)
    assert (verdict.trend, verdict.from_rows) == ("rising", 2800)
    assert verdict.last_step_gain == pytest.approx(0.6)
    assert verdict.gain_per_doubling == pytest.approx(1.5 / math.log2(4501 / 2800))


@pytest.mark.parametrize(
    ("last", "threshold", "trend"),
    [
        (81.1, 1, "rising"),
        (81, 1, "plateau"),
        (79, 1, "plateau"),
        (78, 1, "falling"),
        (82, 3, "plateau"),
    ],
)
def test_the_plateau_rule(last, threshold, trend):
    assert judge(curve([100, 200], [80, last]), threshold).trend == trend


def test_a_rise_with_no_room_left_promises_nothing():
    assert judge(curve([100, 200], [97, 99.8]), 1).trend == "ceiling"


def test_a_curve_too_short_gets_no_verdict():
    assert judge(curve([100], [80]), 1) is None
    assert judge(curve([200, 210], [80, 80]), 1) is None


def test_gains_are_paired_by_seed():
    unfinished = judge(curve([100, 200], [80, 80.5], [60, None]), 1)
    assert (unfinished.trend, unfinished.seeds_agree) == ("plateau", True)
    assert not judge(curve([100, 200], [80, 83], [80, 78]), 1).seeds_agree


def test_the_validation_split_picks_the_method_on_shared_draws():
    results = pd.DataFrame(
        [("a", 10, 0, 0.9, 0.5), ("a", 20, 0, 0.9, 0.9), ("b", 10, 0, 0.1, 0.6)],
        columns=["method", "n_train", "seed", "macro_f1", "validation_macro_f1"],
    )
    rows, means = best_on_validation(results, "macro_f1")
    assert (rows, list(means.items())) == (10, [("b", 0.6), ("a", 0.5)])


def test_the_table_holds_the_results_at_the_labels_really_used(sweep):
    run = sweep(methods="tfidf", sizes="5,100,200", seeds=3, metric="accuracy")
    summary = Summary.of(run)
    scores = 100 * run.results.query("size == 5")["accuracy"]
    assert summary.scores.rows[0] == ["5", f"{scores.mean():.1f} ± {scores.std():.1f}"]
    assert [row[0] for row in summary.scores.rows] == ["5", "42"]
    assert summary.notes[0].endswith("draws the same rows: 200.")
    assert "fewer than 100 rows" in summary.notes[1]


def test_the_page_stands_alone_and_labels_stay_text(sweep, terms, capsys):
    labels = {"날짜": "<script>날짜</script>", "율": "[/red]율", "금액": "$\\x$"}
    run = sweep(data=terms.assign(label=terms["label"].map(labels)), methods="tfidf", sizes="5,99")
    page = run.report.read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;날짜" in page
    assert re.findall(r'(?:src="|href="|url\()(\w+)', page) == ["data", "data"]
    font = TTFont(io.BytesIO(base64.b64decode(re.search(r"woff;base64,([^)]+)", page)[1])))
    assert set(map(ord, "날짜율")) <= set(font.getBestCmap())
    print_result(run)
    assert "[/red]율" in capsys.readouterr().out
