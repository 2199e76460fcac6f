import numpy as np
import pandas as pd
import pytest

from toolkit import InputError
from toolkit.data import parts
from toolkit.data.cells import text_key
from toolkit.data.demo import load_demo
from toolkit.data.draws import Draws, distinct_sizes
from toolkit.data.labelled import Labelled
from toolkit.data.sizes import parse_sizes
from toolkit.data.split import make_splits
from toolkit.words import english


def make_split(labelled):
    return make_splits(labelled, 1)[0]


def rows_of(**counts):
    rows = [(f"{label} {i}", label) for label, count in counts.items() for i in range(count)]
    return pd.DataFrame(rows, columns=["text", "label"])


@pytest.mark.parametrize(
    ("notation", "sizes"),
    [
        ("50..300", [50, 100, 200, 300]),
        ("50..200", [50, 100, 200]),
        ("50..300:50", [50, 100, 150, 200, 250, 300]),
        ("10..25:10", [10, 20, 25]),
        ("all, 80,20,20", [20, 80, "all"]),
        ("7..7", [7]),
    ],
)
def test_sizes(notation, sizes):
    assert parse_sizes(notation) == sizes


@pytest.mark.parametrize(
    "notation", ["", "0", "-5", "abc", "300..50", "0..9", "1..9:0", "1.5", "5..", "1..999999:1"]
)
def test_nonsense_sizes(notation):
    with pytest.raises(InputError, match="--sizes"):
        parse_sizes(notation)


def gibberish(count, seed=0, length=12):
    letters = np.random.default_rng(seed).integers(0xAC00, 0xD7A4, (count, length))
    texts = ["".join(map(chr, row)) for row in letters]
    return pd.DataFrame({"text": texts, "label": np.resize([*"aaaaaabbbc"], count)})


def test_each_class_gives_about_its_share_and_a_rare_one_is_on_every_side():
    rows = gibberish(4000)
    rows.loc[:2, "label"] = "rare"
    split = make_split(Labelled(rows))
    for part in (split.test, split.validation):
        shares = part["label"].value_counts() / rows["label"].value_counts()
        assert shares.pop("rare") == 1 / 3 and shares.between(0.11, 0.19).all()


def test_held_out_parts_are_capped_and_no_test_row_comes_to_be_trained_on(monkeypatch):
    monkeypatch.setattr(parts, "MOST_ROWS", {"test": 100, "validation": 50})
    small, large = (make_split(Labelled(gibberish(2000)[:count])) for count in (600, 2000))
    assert (len(large.test), len(large.validation)) == (100, 50)
    assert not set(small.test["text"]) & set(large.pool["text"])


def test_a_rows_side_follows_from_the_row():
    rows = gibberish(3000)
    first = set(make_split(Labelled(rows[:1500])).test["text"])
    assert first <= set(make_split(Labelled(rows)).test["text"])
    assert first == set(make_split(Labelled(rows[:1500][::-1])).test["text"])
    partly = Labelled(rows[:1500:2], blank=rows[1:1500:2].assign(label=""))
    assert set(make_split(partly).test["text"]) == first & set(partly.rows["text"])


@pytest.mark.parametrize("change", ["{}!!", "RE: {} 네 알겠습니다", "{} 3번"])
def test_near_copies_share_a_side_and_a_fold(change):
    rows = gibberish(300, length=20)
    copies = rows.assign(text=rows["text"].map(change.format))
    labelled = Labelled(pd.concat([rows, copies], ignore_index=True))
    for splits in ([make_split(labelled)], make_splits(labelled, 3)):
        assert "near-copy" in english.note(splits[0].notes[0])
        for split in splits:
            assert np.isin(split.test.index % 300, split.pool.index % 300).mean() < 0.02


def test_a_chain_of_similar_texts_does_not_swallow_the_pool():
    long = "".join(gibberish(400)["text"])
    rows = gibberish(1000).assign(text=[long[4 * n : 4 * n + 30] for n in range(1000)])
    split = make_split(Labelled(rows))
    assert len(split.pool) > 600 and len(split.test) > 100


def test_few_rows_get_folds_unasked():
    splits = make_splits(Labelled(gibberish(400)))
    assert len(splits) == 5 and sum(len(split.test) for split in splits) == 400
    assert "too few labels" in english.note(splits[0].notes[0])
    assert len(make_splits(Labelled(gibberish(1000)))) == 1


def test_a_given_test_set_says_how_much_of_it_has_near_copies():
    rows = gibberish(200)
    test = pd.concat([rows[:40].assign(text=rows["text"] + "요"), gibberish(60, seed=1)])
    split = make_split(Labelled(rows, test))
    copied = np.isin(range(40), split.pool.index).sum()
    assert len(split.test) == 100 and f": {copied} of 100" in english.note(split.notes[-1])


@pytest.mark.parametrize("seed", range(20))
def test_copies_stay_together_and_every_class_keeps_a_row(seed):
    rng = np.random.default_rng(seed)
    texts = [f"{rng.choice(['글', ' 글 '])}{n}" for n in rng.integers(150, size=300)]
    rows = pd.DataFrame({"text": texts, "label": rng.geometric(0.4, 300).astype(str)})
    split = make_split(Labelled(rows))
    keys = [set(part["text"].map(text_key)) for part in split.parts.values()]
    assert sum(map(len, keys)) == len(set.union(*keys))
    assert set(split.pool["label"]) == set(rows["label"])
    together = pd.concat(split.parts.values())
    assert sorted(together.to_numpy().tolist()) == sorted(rows.to_numpy().tolist())


def test_a_given_test_set_is_kept_whole_and_its_texts_leave_the_pool():
    test = pd.DataFrame({"text": ["z", "A 1", "z", ""], "label": ["new", "a", "b", "b"]})
    split = make_split(Labelled(rows_of(a=20, b=20), test))
    assert split.test.equals(test)
    assert "a 1" not in {*split.pool["text"], *split.validation["text"]}
    assert english.note(split.notes[0]).endswith("or test set: 1.")
    assert "count as errors: new" in english.note(split.notes[1])


@pytest.mark.parametrize(
    ("labelled", "message"),
    [
        (Labelled(rows_of(a=30)), "only one class"),
        (Labelled(rows_of(a=1, b=1)), "too few"),
        (Labelled(rows_of(a=9, b=9), rows_of(a=9, b=9)), "also in --test"),
        (Labelled(rows_of(a=9, b=9), rows_of(c=9)), "Spell them alike"),
    ],
)
def test_data_that_cannot_be_split(labelled, message):
    with pytest.raises(InputError, match=message):
        make_split(labelled)


@pytest.mark.parametrize("seed", range(5))
def test_draws_are_stratified_and_nested(seed):
    pool = rows_of(a=100, b=40, c=7)
    small, large = Draws(pool)(10, seed), Draws(pool)(50, seed)
    assert small["label"].value_counts().to_dict() == {"a": 10, "b": 10, "c": 7}
    assert large["label"].value_counts().to_dict() == {"a": 50, "b": 40, "c": 7}
    assert set(small["text"]) < set(large["text"]) < set(Draws(pool)("all", seed)["text"])
    assert set(small["text"]) != set(Draws(pool)(10, seed + 1)["text"])


def test_sizes_that_draw_the_same_rows_run_once():
    pool = rows_of(a=210, b=205)
    assert distinct_sizes([Draws(pool)], [200, 300, 400, "all"], begun=[]) == [200, 300]
    assert distinct_sizes([Draws(pool)], [200, 250, 300], begun=["all"]) == [200, "all"]


def test_the_built_in_data_holds_300_a_class_and_stems_unseen_in_training():
    split = make_split(load_demo())
    assert len(split.classes) == 14
    assert split.pool["label"].value_counts().min() >= 300
    assert split.test["text"].str.startswith("제품").any()
    assert not split.pool["text"].str.startswith("제품").any()
    assert "synthetic and model-labelled" in english.note(split.notes[0])
