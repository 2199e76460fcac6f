import copy
import math
from collections import Counter
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from toolkit.training import loop
from toolkit.training.batching import Epochs, class_scores
from toolkit.training.embedding_rows import only_rows_in_use
from toolkit.training.learner import Stepper
from toolkit.training.loop import Adam, fit
from toolkit.training.runtime import Runtime, select_runtime
from toolkit.training.schedule import Schedule
from toolkit.training.tokens import Tokens
from toolkit.ulmfit import encoder


def random_tokens(rows, longest=30, seed=0):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(1, longest, rows)
    return Tokens.from_lists([rng.integers(2, 500, length) for length in lengths])


class Batches:
    def __init__(self, tokens, labels, batch_size):
        self.tokens, self.labels, self.epochs = (
            tokens,
            labels,
            Epochs(tokens.lengths, batch_size, 0),
        )
        self.per_epoch = self.epochs.per_epoch

    def batch_at(self, step):
        rows = self.epochs.rows_at(step)
        return *self.tokens.padded(rows, 1), torch.from_numpy(self.labels[rows])


class Bag(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(500, 3, padding_idx=1)

    def forward(self, ids, lengths):
        return self.table(ids).sum(1) / lengths[:, None]


@pytest.mark.parametrize("steps", [10, 100, 1000])
def test_the_schedule_is_the_papers_formula_where_that_is_sound(steps):
    cut = math.floor(steps * 0.1)
    for step in range(steps):
        p = step / cut if step < cut else 1 - (step - cut) / (cut * (1 / 0.1 - 1))
        top = 0.01 * (1 + p * 31) / 32
        rates = Schedule(steps, 0.01, layer_decay=2.6).rates(step, 3)
        assert rates == pytest.approx([top / 2.6**2, top / 2.6, top])


@pytest.mark.parametrize("steps", range(2, 70))
def test_short_runs_rise_to_the_peak_and_fall_within_bounds(steps):
    rates = [Schedule(steps, 1.0).rates(step, 1)[0] for step in range(steps)]
    top = rates.index(1.0)
    assert min(rates) == rates[0] == 1 / 32
    assert rates[: top + 1] == sorted(rates[: top + 1])
    assert rates[top:] == sorted(rates[top:], reverse=True)


def test_the_loop_equals_plain_torch(fp32):
    tokens, labels = random_tokens(40), np.arange(40) % 3
    batches = Batches(tokens, labels, batch_size=8)
    ours, schedule = Bag(), Schedule(14, 0.1)
    plain = copy.deepcopy(ours)
    fit(
        ours,
        batches.batch_at,
        F.cross_entropy,
        groups=[list(ours.parameters())],
        schedule=schedule,
        adam=Adam(betas=(0.7, 0.99), weight_decay=0.1, clip=0.05),
        runtime=fp32,
        seed=0,
        description="",
    )
    optimizer = torch.optim.AdamW(plain.parameters(), betas=(0.7, 0.99), weight_decay=0.1)
    for step in range(14):
        optimizer.param_groups[0]["lr"] = schedule.rates(step, 1)[0]
        ids, lengths, target = batches.batch_at(step)
        F.cross_entropy(plain(ids, lengths), target).backward()
        nn.utils.clip_grad_norm_(plain.parameters(), 0.05)
        optimizer.step()
        optimizer.zero_grad()
    torch.testing.assert_close(ours.table.weight, plain.table.weight)


def trained_bag(runtime, model, steps=6):
    batches = Batches(random_tokens(40), np.arange(40) % 3, batch_size=15)
    fit(
        model,
        batches.batch_at,
        F.cross_entropy,
        groups=[list(model.parameters())],
        schedule=Schedule(steps, 0.1),
        adam=Adam(clip=0.05),
        runtime=runtime,
        seed=0,
        description="",
    )
    return model.table.weight


def short_of_memory(model, rows):
    def check(_, inputs):
        if len(inputs[0]) > rows:
            raise torch.OutOfMemoryError

    cramped = copy.deepcopy(model)
    cramped.register_forward_pre_hook(check)
    return cramped


def test_batches_that_do_not_fit_are_accumulated_to_the_same_weights(fp32, caplog):
    model = Bag()
    in_parts = trained_bag(fp32, short_of_memory(model, rows=4))
    assert "in 4 parts" in caplog.text
    torch.testing.assert_close(in_parts, trained_bag(fp32, copy.deepcopy(model)))
    with pytest.raises(torch.OutOfMemoryError):
        trained_bag(fp32, short_of_memory(model, rows=1))


def test_loss_scaling_and_batches_sent_in_blocks_change_nothing(fp32, monkeypatch):
    model = Bag()
    plain = trained_bag(fp32, copy.deepcopy(model))
    monkeypatch.setitem(loop._STEPS_AHEAD, "cpu", 4)
    torch.testing.assert_close(trained_bag(replace(fp32, fp16=True), model), plain)


def test_fp16_keeps_gradients_that_would_underflow(fp32):
    class Faint(Bag):
        def forward(self, ids, lengths):
            return super().forward(ids, lengths).half().float() * 1e-7

    model = Faint()
    moved = trained_bag(replace(fp32, fp16=True), copy.deepcopy(model)) - model.table.weight
    assert moved.abs().max() > 1e-3


def test_training_only_the_rows_in_use_is_exact(fp32):
    tokens, labels, start = random_tokens(12), np.arange(12) % 3, Bag()

    def trained(shortcut):
        model = copy.deepcopy(start)
        with only_rows_in_use(model.table, tokens, 1) if shortcut else nullcontext(tokens) as seen:
            assert (len(model.table.weight) < 500) == shortcut
            fit(
                model,
                Batches(seen, labels, batch_size=4).batch_at,
                F.cross_entropy,
                groups=[list(model.parameters())],
                schedule=Schedule(9, 0.1),
                adam=Adam(),
                runtime=fp32,
                seed=0,
                description="",
            )
        return model.table.weight

    torch.testing.assert_close(trained(True), trained(False))
    assert not trained(True).equal(start.table.weight)


@pytest.mark.parametrize("rows", [2, 33, 65, 700])
def test_an_epoch_holds_each_row_once_and_no_lone_row(rows):
    tokens = random_tokens(rows)
    batches = Batches(tokens, np.arange(rows), batch_size=32)
    epoch = [batches.batch_at(batches.per_epoch + step) for step in range(batches.per_epoch)]
    assert sorted(torch.cat([numbers for _, _, numbers in epoch]).tolist()) == list(range(rows))
    assert all(2 <= len(ids) <= 32 for ids, _, _ in epoch)
    if rows == 700:
        assert sum(ids.numel() for ids, _, _ in epoch) < 1.2 * len(tokens.ids)


def test_scores_come_back_in_order(fp32):
    tokens, model = random_tokens(300, longest=700), Bag()
    one_by_one = torch.cat([model(*tokens.padded(np.array([row]), 1)) for row in range(300)])
    scores = class_scores(model, tokens, pad_id=1, runtime=fp32)
    np.testing.assert_allclose(scores, one_by_one.detach(), atol=1e-6)


def test_a_cpu_without_native_bf16_gets_fp32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_f": True})
    assert select_runtime("cpu") == Runtime(torch.device("cpu"), bf16=False)


def test_fastai_calls_our_step_and_our_weight_dropout(fp32, monkeypatch):
    """Either could be left out by a new fastai, and training would go on without an error."""
    calls = Counter()

    def count(home, name):
        original = getattr(home, name)
        monkeypatch.setattr(home, name, lambda *given: calls.update([name]) or original(*given))

    count(Stepper, "add_gradients")
    count(encoder, "quick_dropout")
    trained_bag(fp32, Bag(), steps=6)
    lstm = encoder.Encoder(encoder.Shape(50, 4, 6, layers=3))
    lstm.read(torch.zeros(2, 5, 4), lstm.blank_state(2))
    assert calls == {"add_gradients": 6, "quick_dropout": 3}
