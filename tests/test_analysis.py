import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import confusion_matrix, f1_score, precision_recall_fscore_support

from toolkit.analysis.advice import advise
from toolkit.analysis.classes import by_class, suspects
from toolkit.analysis.comparison import compare, crossover, holm
from toolkit.analysis.curves import Curve, reach
from toolkit.analysis.diagnosis import diagnose
from toolkit.analysis.estimate import Point, difference, level_of
from toolkit.analysis.extrapolation import fit_laws, need_for
from toolkit.analysis.plateau import judge
from toolkit.analysis.recommendation import best_on_validation
from toolkit.analysis.scores import Score, score


def exact(sizes, *seeds, method="m", noise=0.0):
    """A curve through these percentages, with this much independent test error at each point."""
    points = []
    for place, (size, *values) in enumerate(zip(sizes, *seeds, strict=True)):
        influence = np.zeros(100_000)
        influence[place] = noise / 100
        scores = {
            s: Score(v / 100, influence, len(influence), len(influence))
            for s, v in enumerate(values)
            if v is not None
        }
        points.append(Point(size, size, scores))
    return Curve(method, method, points)


def simulated(rng, accuracy, sizes, rows=600, seeds=3, truth=None):
    """A method on a new test set. Rows differ in difficulty, and draws in their luck."""
    truth = rng.integers(4, size=rows) if truth is None else truth
    difficulty, points = rng.normal(size=len(truth)), []
    for size in sizes:
        luck, scores = 0.6 / math.sqrt(size), {}
        for seed in range(seeds):
            noisy = 0.85 * difficulty + math.sqrt(1 - 0.85**2) * rng.normal(size=len(truth))
            bar = stats.norm.ppf(accuracy(size)) * math.hypot(1, luck) + luck * rng.normal()
            wrong = (truth + rng.integers(1, 4, len(truth))) % 4
            scores[seed] = score(truth, np.where(noisy < bar, truth, wrong), "macro_f1")
        points.append(Point(4 * size, size, scores))
    return Curve("m", "m", points)


def test_macro_f1_and_its_jackknife_equal_scikit_learns():
    rng = np.random.default_rng(0)
    truth, predicted = rng.integers(4, size=40), rng.integers(5, size=40)
    truth[:2], predicted[:3] = [5, 6], [5, 0, 5]  # classes of one row

    def theirs(rows):
        return f1_score(
            truth[rows], predicted[rows], labels=np.unique(truth[rows]), average="macro"
        )

    ours, everything = score(truth, predicted, "macro_f1"), np.arange(40)
    assert ours.value == pytest.approx(theirs(everything))
    without = [theirs(everything != row) for row in everything]
    assert np.square(ours.influence).sum() == pytest.approx(39 * np.var(without))


@pytest.mark.parametrize("right", [0, 150, 197, 200])
def test_equal_seeds_give_wilsons_interval(right):
    scored = score(np.zeros(200, int), (np.arange(200) >= right).astype(int), "accuracy")
    ours = level_of(Point(10, 10, {0: scored, 1: scored}))
    theirs = stats.binomtest(right, 200).proportion_ci(method="wilson")
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs), abs=5e-4)


def test_without_test_error_a_difference_is_the_paired_t_test():
    first, second = [71.0, 74.5, 72.2], [70.1, 72.0, 71.4]
    ours = difference(*(exact([50], *zip(values)).points[0] for values in (first, second)))
    theirs = stats.ttest_rel(first, second)
    assert ours.p == pytest.approx(theirs.pvalue, rel=1e-3)
    assert (100 * ours.low, 100 * ours.high) == pytest.approx(theirs.confidence_interval(), 1e-3)


@pytest.mark.parametrize(("rows", "seeds"), [(150, 3), (3000, 3), (600, 1)])
def test_intervals_cover_the_truth_in_simulation(rows, seeds):
    rng, levels, gaps = np.random.default_rng(rows), [], []
    for _ in range(300):
        truth = rng.integers(4, size=rows)
        first, second = (
            simulated(rng, lambda _, a=a: a, [50], seeds=seeds, truth=truth).points[0]
            for a in (0.8, 0.75)
        )
        level, gap = level_of(first), difference(first, second)
        levels.append(level.low <= 0.8 <= level.high)
        gaps.append(gap.low <= 0.05 <= gap.high)
    assert 0.91 <= np.mean(levels) <= 0.995
    assert 0.91 <= np.mean(gaps) <= 0.995


def test_holm_gives_the_textbook_values():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([]) == []


def test_equal_methods_are_rarely_told_apart():
    rng, alarms = np.random.default_rng(0), 0
    for _ in range(60):
        truth = rng.integers(4, size=300)
        curves = [simulated(rng, lambda _: 0.8, [50, 100, 200], truth=truth) for _ in range(3)]
        alarms += any(row.outcome != "unclear" for row in compare(curves, curves[0]))
    assert alarms <= 5


def test_efficiency_and_crossover_are_read_on_a_log_scale():
    ours = exact([50, 200], [70, 80], [70, 80], noise=0.3)
    theirs = exact([50, 200], [74, 75], [74, 75], method="b")
    found = reach(ours, theirs.points[-1])
    assert found.low < found.per_class == pytest.approx(100) and found.high > 100
    assert reach(theirs, ours.points[-1]).per_class is None
    crossing = crossover(compare([ours, theirs], theirs))
    assert crossing.per_class == pytest.approx(50 * 4 ** (4 / 9))
    assert crossing.overtakes and crossing.clear


def test_a_short_last_step_does_not_make_a_plateau():
    published = [59.1, 89.2, 95.9, 96.8, 97.4]
    verdict = judge(exact([700, 1400, 2800, 4200, 4501], published, published), 0.01)
    assert (verdict.trend, verdict.from_size) == ("rising", 2800)
    assert verdict.last_step_gain == pytest.approx(0.006)
    assert verdict.gain_per_doubling.value == pytest.approx(0.015 / math.log2(4501 / 2800))


@pytest.mark.parametrize(
    ("scores", "noise", "trend"),
    [
        ([80, 81.1], 0, "rising"),
        ([80, 80.9], 0, "plateau"),
        ([80, 79], 0, "plateau"),
        ([80, 78], 0, "falling"),
        ([97, 99.8], 0, "ceiling"),
        ([80, 80.5], 0.5, "unclear"),
        ([80, 82], 1, "unclear"),
        ([80, 78], 1, "unclear"),
    ],
)
def test_the_plateau_rule(scores, noise, trend):
    assert judge(exact([100, 200], scores, scores, noise=noise), 0.01).trend == trend


def test_a_pool_that_runs_out_makes_no_plateau():
    flat, rising = (exact([100, 200], [80, last], [80, last]) for last in (80.2, 85))
    assert judge(flat, 0.01, pool_ran_out=True).trend == "pool"
    assert judge(rising, 0.01, pool_ran_out=True).trend == "rising"


def test_the_evidence_that_is_asked_for_would_tell():
    asked = judge(exact([100, 200], [80, 83.5], [80, 80.5], [80, 82]), 0.01)
    assert (asked.trend, asked.test_rows_needed) == ("unclear", 100_000)
    spread = stats.zscore(range(asked.seeds_needed), ddof=1) * 1.5
    assert judge(exact([100, 200], *([80, 82 + s] for s in spread)), 0.01).trend == "rising"

    asked = judge(exact([100, 200], [80, 80.2], [80, 80.2], noise=0.5), 0.01)
    noise = 0.5 * math.sqrt(100_000 / asked.test_rows_needed)
    assert judge(exact([100, 200], [80, 80.2], [80, 80.2], noise=noise), 0.01).trend == "plateau"


def test_evidence_that_nobody_could_get_is_not_asked_for():
    verdict = judge(exact([100, 200], [80, 90], [80, 70], [80, 81], noise=9), 0.01)
    assert (verdict.trend, verdict.seeds_needed, verdict.test_rows_needed) == (
        "unclear",
        None,
        None,
    )


def test_a_curve_too_short_gets_no_verdict_and_gains_are_paired():
    assert judge(exact([100], [80]), 0.01) is None
    assert judge(exact([200, 210], [80, 80]), 0.01) is None
    unfinished = judge(exact([100, 200], [80, 80.5], [60, None]), 0.01)
    assert unfinished.gain_per_doubling.value == pytest.approx(0.005)


@pytest.mark.parametrize(("limit", "exponent"), [(0.9, 0.5), (0.97, 0.3), (0.85, 0.9)])
def test_the_power_laws_intervals_cover_the_truth_in_simulation(limit, exponent):
    def law(size):
        return limit - (limit - 0.7) * (size / 50) ** -exponent

    rng, scores, sizes = np.random.default_rng(0), [], []
    for _ in range(60):
        laws = fit_laws(simulated(rng, law, [50, 100, 200, 300], rows=3000))
        if not isinstance(laws, str):
            (_, low, high), (_, fewest, most) = laws.score_at(1000), laws.size_for(law(1000))
            scores.append(low <= law(1000) <= high)
            sizes.append(fewest <= 1000 <= most)
    assert len(scores) > 45
    assert min(np.mean(scores), np.mean(sizes)) >= 0.88


def test_a_target_is_declined_where_the_curve_gives_no_number():
    def status(scores, target, sizes=(50, 100, 200, 400)):
        return need_for(exact(sizes[: len(scores)], scores, scores, noise=0.1), target).status

    assert status([70, 80, 85, 87.5], 0.885) == "estimated"
    assert status([70, 80, 85, 87.5], 0.6) == "reached"
    assert status([70, 80, 85, 87.5], 0.97) == "far"
    assert status([70, 80], 0.9) == status([90, 80], 0.85) == "short"
    noisy = exact([10, 20, 40], [40, 50, 57], [42, 49, 55], noise=2)
    assert [need_for(noisy, target).status for target in (0.75, 0.99)] == ["open", "far"]
    assert status([70, 70.1, 69.9, 70], 0.9) == "flat"
    assert status([50, 50.5, 51, 80], 0.9) == "misfit"


def test_the_validation_split_picks_the_method_on_shared_draws():
    results = pd.DataFrame(
        [("a", 10, 0, 0.9, 0.5), ("a", 20, 0, 0.9, 0.9), ("b", 10, 0, 0.1, 0.6)],
        columns=["method", "n_train", "seed", "macro_f1", "validation_macro_f1"],
    )
    rows, means = best_on_validation(results, "macro_f1")
    assert (rows, list(means.items())) == (10, [("b", 0.6), ("a", 0.5)])


def test_scores_by_class_equal_scikit_learns():
    rng, labels = np.random.default_rng(0), pd.Index(list("abcd"))
    truth = rng.integers(4, size=200)
    predicted = np.where((truth == 2) | (rng.random(200) < 0.1), rng.permutation(truth), truth)
    found = by_class(labels, truth, np.stack([predicted, predicted]))
    ours = found.scores.sort_values("label")[["precision", "recall", "f1", "test_rows"]]
    np.testing.assert_allclose(ours.T, precision_recall_fscore_support(truth, predicted))
    matrix = found.confusions.pivot(index="label", columns="prediction", values="rows").fillna(0)
    np.testing.assert_array_equal(matrix, confusion_matrix(truth, predicted))
    assert found.label_next[0] == "c"


def test_a_suspect_is_wrong_in_one_way_for_every_model_and_confidently():
    predicted = np.array([[1, 1, 1, 1, *[0, 1] * 20], [1, 1, 2, 0, *[0, 1] * 20]])
    margins = np.array([[5, 0.1, 5, 5, *[3] * 40]] * 2)
    truth = np.array([0] * 4 + [0, 1] * 20)
    assert suspects(truth, predicted, margins).tolist() == [0]
    # Models that never find a class say nothing about its rows.
    assert suspects(np.r_[2, truth[1:]], predicted, margins).tolist() == []


def test_a_rare_class_that_is_mostly_predicted_wrongly_names_no_suspects():
    truth, predicted = np.repeat([1, 0, 0], [4, 8, 100]), np.repeat([1, 1, 0], [4, 8, 100])
    margins = np.tile(np.r_[[4] * 4, [5] * 8, [3] * 100], (2, 1))
    assert suspects(truth, np.tile(predicted, (2, 1)), margins).tolist() == []


@pytest.mark.parametrize(
    ("training", "validation", "fit"),
    [(1, 0.7, "overfit"), (0.6, 0.58, "underfit"), (1, 0.95, "sound")],
)
def test_the_diagnosis(training, validation, fit):
    cells = pd.DataFrame({"f": [0.5, 0.5], "train_f": training, "validation_f": validation})
    found = diagnose(cells, np.zeros(4, int), np.array([[1, 1, 0, 0], [1, 0, 1, 0]]), "f")
    assert (found.fit, found.shared_error, found.varying_error) == (fit, 0.25, 0.25)


def test_a_gap_over_few_large_groups_has_an_interval_that_covers_and_is_no_wider():
    rng, groups, found = np.random.default_rng(0), np.arange(600) % 12, []
    for _ in range(400):
        effect = rng.normal(0.05, 0.04, 12)[groups]
        points = [
            Point(10**9, 1, {0: score(0 * groups, wrong, "accuracy").clustered(groups)})
            for wrong in 1 * (rng.random(600) > [0.8 + effect, 0.8 + 0 * effect])
        ]
        found.append(difference(*points))
    assert 0.92 < np.mean([gap.low < 0.05 < gap.high for gap in found]) < 0.985


def test_the_forecast_allows_for_rare_classes_that_new_labels_would_add_to():
    def percent(counts):
        return np.mean(90 - 60 * counts**-0.3)

    pool = pd.Series(600 // np.arange(1, 31) ** 1.5 + 2).astype(int)
    draws = {int(pool.clip(upper=n).sum()): pool.clip(upper=n) for n in (2, 5, 20, 1000)}
    curve = exact(list(draws), *[list(map(percent, draws.values()))] * 3, noise=0.3)
    curve = replace(curve, points=[replace(p, rows=100 * p.rows) for p in curve.points])
    found = SimpleNamespace(
        methods={"m": SimpleNamespace(need=None, verdict=judge(curve, 0.01))},
        curves={"m": curve},
        record=SimpleNamespace(draws_of=lambda _: "balanced", rows={"pool": 100 * pool.sum()}),
        class_rows=lambda _, rows: draws[rows // 100],
        pool_rows=pool.to_dict(),
        **{"labels_owned": None, "target": None, "threshold": 0.01},
        **{"metric": "macro_f1", "uneven": True},
    )
    gain = percent(2 * pool) - percent(pool)
    assert 100 * advise(found, "m").gain == pytest.approx(gain, rel=0.3)
