from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from run_folders import predictions, table
from torch import nn
from torch.nn import functional as F

import toolkit
from toolkit.data.labels import gini
from toolkit.training.augment import with_tokens_dropped
from toolkit.training.batching import Epochs
from toolkit.training.losses import Loss
from toolkit.training.regularization import Regularization
from toolkit.training.sampling import Oversampler, SelfAdaptive
from toolkit.training.schedule import Schedule
from toolkit.training.stopping import rows_to_hold_out
from toolkit.training.supervised import SupervisedTask, train_classifier
from toolkit.training.tokens import Tokens
from toolkit.ulmfit.choice import BUNDLED
from toolkit.ulmfit.language_model import load_tokenizer

CPU = torch.device("cpu")
LOPSIDED = np.repeat([0, 1, 2], [900, 90, 10])


class Memory(nn.Module):
    """Each text is one token of its own, so it can only learn its rows by heart."""

    def __init__(self, rows):
        super().__init__()
        self.table, self.seen = nn.Embedding.from_pretrained(torch.ones(rows, 3), False), set()

    def forward(self, ids, lengths):
        self.seen.update(ids.flatten().tolist() if self.training else ())
        return self.table(ids[:, 0]) + self.table.weight.mean(0).roll(1)


def trained(fp32, **regularization):
    model, labels = Memory(70), np.repeat([0, 1, 2], [49, 14, 7])
    steps, _ = train_classifier(
        model,
        SupervisedTask(
            Tokens.from_lists([[n] for n in range(70)]),
            labels,
            100,
            fp32,
            0,
            Regularization(**regularization),
        ),
        table=None,
        pad_id=0,
        groups=lambda: [list(model.parameters())],
        schedule=Schedule(100, 0.05),
        batch_size=16,
        description="",
    )
    return model, steps, labels


def test_gini_is_the_mean_difference_and_the_published_value(shared):
    counts = np.array([5, 1, 9, 9])
    assert gini(counts) == pytest.approx(np.abs(counts - counts[:, None]).sum() / (2 * 16 * 6))
    labels = pd.read_csv(shared / "goemotions" / "train.csv")["label"].str.split(",").explode()
    assert gini(labels.value_counts()) == pytest.approx(0.517, abs=5e-4)


def test_focal_losses_follow_their_papers():
    logits, labels, rows = torch.randn(1000, 3), torch.tensor(LOPSIDED), torch.arange(1000)
    right = logits.softmax(1)[rows, labels]
    focal = -((1 - right) ** 2) * right.log()
    torch.testing.assert_close(Loss(LOPSIDED, "focal", 0, CPU)(logits, rows), focal.mean())
    weights = ((1 - 0.999) / (1 - 0.999 ** labels.bincount()))[labels]
    balanced = Loss(LOPSIDED, "class-balanced", 0, CPU)(logits, rows)
    assert balanced.item() == pytest.approx((focal @ weights / weights.sum()).item(), rel=1e-3)
    marks = F.one_hot(labels)
    expected = 3 * F.binary_cross_entropy_with_logits(logits, marks.float())
    torch.testing.assert_close(Loss(marks.numpy(), "plain", 0, CPU)(logits, rows), expected)


def test_oversampling_evens_the_classes_out():
    sampler = Oversampler(Epochs(np.ones(1000), 32, 0), LOPSIDED, 200)
    drawn = LOPSIDED[np.concatenate([sampler.rows_at(step) for step in range(200)])]
    assert np.bincount(drawn) / len(drawn) == pytest.approx([1 / 3] * 3, abs=0.02)


def test_sab_warms_up_and_then_favours_doubt_and_rarity():
    epochs = Epochs(np.ones(1000), 32, 0)
    sampler = SelfAdaptive(epochs, LOPSIDED, 400, Loss(LOPSIDED, "sab", 0, CPU))
    logits = 9.0 * F.one_hot(torch.tensor(LOPSIDED))
    logits[0], logits[1] = torch.zeros(3), logits[-1]  # a row in doubt, and one surely wrong

    def round_with(loss):
        sampler.learn = SimpleNamespace(pred=logits, yb=(torch.arange(1000),), share=loss)
        sampler.after_backward()

    for step, loss in ((20, 1.0), (40, 0.5)):
        round_with(loss)
        assert sampler.probabilities(step) is None
    round_with(0.49)
    probabilities = sampler.probabilities(60)
    assert sampler.uncertainty()[0] == pytest.approx(2 / 3)
    assert probabilities[0] > 20 * probabilities[2] and probabilities[1] == pytest.approx(
        probabilities[2], rel=0.05
    )
    assert probabilities[-1] / probabilities[2] == pytest.approx(90 ** gini([900, 90, 10]))
    sampler.visits[2] = 0  # a row that is yet to be seen counts as the most uncertain
    probabilities = sampler.probabilities(80)
    assert probabilities[2] == pytest.approx(probabilities[0])


def test_early_stopping_never_trains_on_its_rows_and_restores_the_best_weights(fp32):
    model, steps, labels = trained(fp32, patience=2)
    held_out = rows_to_hold_out(labels, 0)
    assert np.bincount(labels[held_out]).tolist() == [7, 2, 1]
    assert model.seen == set(range(70)) - set(held_out)
    assert steps < 100 and trained(fp32)[1] == 100
    later, more, _ = trained(fp32, patience=4)
    assert more == steps + 10 and later.table.weight.equal(model.table.weight)


@pytest.mark.parametrize("penalty", [{"weight_decay": 0.5}, {"l1": 0.05}])
def test_penalties_shrink_the_weights(fp32, penalty):
    plain, guarded = (trained(fp32, **g)[0].table.weight.abs().sum() for g in ({}, penalty))
    assert guarded < 0.7 * plain


def test_token_dropout_keeps_the_order_and_both_ends():
    tokens = Tokens.from_lists([[0], list(range(1000))] * 5)
    dropped = with_tokens_dropped(tokens, 0.2, np.random.default_rng(0))
    assert len(dropped.ids) / len(tokens.ids) == pytest.approx(0.8, abs=0.02)
    text = dropped.take(np.array([3])).ids
    assert (dropped.lengths[2], text[0], text[-1]) == (1, 0, 999) and (np.diff(text) > 0).all()


def test_other_cuts_spell_the_same_text():
    tokenizer, texts = load_tokenizer(BUNDLED), ["한국어 모델을 공유합니다", ""]
    tokens = tokenizer.encode_variously(texts)
    cuts = [tokens.take(np.array([row])).ids.tolist() for row in range(len(tokens))]
    assert [tokenizer.processor.decode(cut) for cut in cuts] == texts * 5
    assert len(set(map(tuple, cuts))) == 6 and cuts[0] == tokenizer.encode(texts[:1]).ids.tolist()


def test_every_guard_reaches_both_kinds_of_model(sweep, brief_training):
    def margins(run):
        return [path.read_bytes() for path in sorted(run.folder.glob("predictions/*"))]

    options = {"methods": "ulmfit,baseline", "sizes": "14", "epochs": 10}
    plain = margins(sweep(**options))
    for name, value in {"patience": 1, "l1": 0.01, "token_dropout": 0.3}.items():
        guarded = margins(sweep(**options, **{name: value}, out=name))
        assert all(one != other for one, other in zip(plain, guarded, strict=True)), name
    run = sweep(**options, subword_sampling=1, out="sampled")
    assert [one == other for one, other in zip(plain, margins(run), strict=True)] == [True, False]
    assert "tiny-bert trains without subword sampling" in run.read().warnings()[0]
    with pytest.raises(toolkit.InputError, match="other weights or settings"):
        sweep(**options, weight_decay=0.1)


def test_the_imbalance_recipe_keeps_the_proportions_and_repeats_itself(
    sweep, terms, brief_training
):
    rows = pd.concat([terms[:75], terms[-8:]])
    options = {"recipe": "imbalance", "data": rows, "sizes": "10", "epochs": 10}
    run = sweep(**options)
    assert len(run.results) == 10 and "Gini 0.4" in " ".join(run.read().notes())
    assert sorted(table(run, "draws/10-0")["label"].value_counts()) == [2, 5, 23]
    pairs = {(row.method, row.against) for row in run.read().findings.comparisons}
    assert {("ulmfit-sab", "ulmfit"), ("ulmfit-sab", "baseline")} <= pairs and len(pairs) == 13
    again = predictions(sweep(**options, methods="ulmfit-sab,baseline-sab", out="again"))
    assert again.items() <= predictions(run).items()


def test_a_rare_class_counts_as_much_in_a_sweep_and_in_train_unless_told_otherwise(terms):
    rare, rest = terms[terms["label"] == "율"], terms[terms["label"] != "율"]
    given = {"data": pd.concat([rest[::2], rare[:4]]), "test": pd.concat([rest[1::2], rare[4:]])}
    found = {}
    for balance in (None, "plain"):
        model = toolkit.train(**given, out=f"model-{balance}", method="tfidf", balance=balance)
        sweep = {"methods": "tfidf", "sizes": "all", "seeds": 1, "out": f"run-{balance}"}
        run = toolkit.run_recipe(**given, **sweep, balance=balance)
        shipped, [swept] = model.predict(given["test"])["prediction"], predictions(run).values()
        found[balance] = np.array([(shipped == "율").sum(), swept.count("율")])
    assert (found[None] > found["plain"]).all()
