import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from fastai.text.models.awdlstm import AWD_LSTM, EmbeddingDropout
from fastai.text.models.core import (
    PoolingLinearClassifier,
    SentenceEncoder,
    get_language_model,
    masked_concat_pool,
)
from torch.nn import functional as F
from torch.optim.optimizer import register_optimizer_step_pre_hook

from toolkit.methods import ulmfit_paper
from toolkit.training.schedule import Schedule
from toolkit.training.supervised import SupervisedTask
from toolkit.training.tokens import Tokens
from toolkit.training.world import World
from toolkit.ulmfit.adapt import Adaptation, adapt
from toolkit.ulmfit.choice import BUNDLED
from toolkit.ulmfit.classifier import CHUNK, Head, TextClassifier
from toolkit.ulmfit.finetune import FineTuning, fine_tune
from toolkit.ulmfit.language_model import LanguageModel
from toolkit.ulmfit.objective import NEXT_NEGATIVES, Context, Objective
from toolkit.ulmfit.perplexity import perplexity
from toolkit.ulmfit.spelling import shared_spelling
from toolkit.ulmfit.stream import Stream
from toolkit.ulmfit.tokenizer import PAD, START


@pytest.fixture
def model(tiny_lm):
    torch.manual_seed(0)
    return LanguageModel.load(tiny_lm)


@pytest.fixture
def stock(model):
    """fastai's own language model, with the same weights."""
    shape = model.shape
    config = {"emb_sz": shape.embedding, "n_hid": shape.hidden, "n_layers": shape.layers}
    config |= {"tie_weights": True, "out_bias": True, "output_p": 0.0}
    theirs = get_language_model(AWD_LSTM, shape.vocabulary, config)
    theirs[0].load_state_dict(model.encoder.state_dict())
    theirs[1].decoder.bias.data.copy_(model.next_bias)
    return theirs.eval()


@pytest.fixture
def optimizer_steps():
    """Each group's rate and weights just before every step that any optimiser takes."""
    steps = []

    def record(optimizer, *_):
        groups = optimizer.param_groups
        weights = [torch.cat([w.detach().flatten() for w in group["params"]]) for group in groups]
        steps.append(([group["lr"] for group in groups], weights))

    with register_optimizer_step_pre_hook(record):
        yield steps


def texts_of(*lengths):
    return Tokens.from_lists([torch.randint(3, 800, (length,)).tolist() for length in lengths])


def test_a_pass_of_the_stream_holds_every_text_whole():
    texts = [[START, *range(10 * n, 10 * n + n % 7)] for n in range(1, 60)]
    tokens = Tokens.from_lists(texts)
    stream, orders = Stream(tokens, batch_size=4, window=8, seed=0), []
    for first in (0, stream.steps_per_pass):
        batches = [stream.batch_at(first + step) for step in range(stream.steps_per_pass)]
        ids, targets = (torch.cat([b[n] for b in batches], 1).flatten() for n in (0, 2))
        assert ids[1:].equal(targets[:-1])
        joined = ids[: len(tokens.ids)].numpy()
        orders.append([text.tolist() for text in np.split(joined, np.flatnonzero(joined == START))])
        assert sorted(orders[-1][1:]) == sorted(texts)
    assert orders[0] != orders[1]


def test_a_teams_lanes_together_are_one_wider_stream():
    tokens = texts_of(*range(1, 60))
    whole = Stream(tokens, batch_size=6, window=8, seed=0)
    members = [
        Stream(tokens, batch_size=3, window=8, seed=0, world=World(rank, 2)) for rank in (0, 1)
    ]
    for step in (0, 5, whole.steps_per_pass + 1):
        assert torch.cat([m.batch_at(step)[0] for m in members]).equal(whole.batch_at(step)[0])


def test_states_carried_over_windows_equal_fastais(model, stock):
    objective = Objective(model, torch.ones(800), Context(), batch_size=3, dropout=1.0).eval()
    for ids in torch.randint(3, 800, (2, 3, 9)):
        parts = [
            objective(ids[batch_size], batch_size).states for batch_size in torch.arange(3).split(2)
        ]
        torch.testing.assert_close(torch.cat(parts), stock(ids)[1])


def test_a_teachers_spans_go_on_from_the_streams_state(model):
    objective = Objective(model, torch.ones(800), Context(), batch_size=3, dropout=1.0).eval()
    batch = torch.randint(3, 800, (3, 9)), torch.arange(3)
    spans = torch.randint(3, 800, (5, 4)), torch.randn(5, model.shape.embedding)
    from_blank, from_carried = (objective(*batch, *spans).distillation for _ in range(2))
    assert from_blank != from_carried


def test_perplexity_equals_fastais(model, stock, fp32):
    tokens = texts_of(*[32] * 32)
    stream = Stream(tokens, batch_size=16, window=32, seed=0)
    losses = [F.cross_entropy(stock(x)[0].mT, y).item() for x, _, y in map(stream.batch_at, (0, 1))]
    assert perplexity(model, tokens, fp32) == pytest.approx(math.exp(np.mean(losses)), rel=1e-4)


def test_the_sampled_loss_estimates_the_full_softmax(model, stock, terms, monkeypatch):
    for name in ("AR_ALPHA", "TAR_BETA"):
        monkeypatch.setattr(f"toolkit.ulmfit.objective.{name}", 0)
    tokens = model.tokenizer.encode(terms["text"])
    ids, batch_size, targets = Stream(tokens, batch_size=8, window=32, seed=0).batch_at(0)
    objective = Objective(model, tokens.counts(800), Context(weight=0), batch_size=8, dropout=0)
    reading = objective(ids, batch_size)
    sampled = np.mean([objective.loss(reading, targets).item() for _ in range(20)])
    # The two differ by a term that no weight can change.
    offset = (NEXT_NEGATIVES * objective.next_noise[targets]).log().mean().item()
    full = F.cross_entropy(stock(ids)[0].mT, targets).item()
    assert sampled - offset == pytest.approx(full, abs=0.05)


def test_embedding_dropout_equals_fastais(model):
    encoder, ids = model.encoder.train(), torch.randint(3, 800, (4, 50))
    encoder.set_dropout(2.0)
    torch.manual_seed(1)
    ours = encoder.drop_words(ids, F.embedding(ids, model.table))
    torch.manual_seed(1)
    torch.testing.assert_close(ours, EmbeddingDropout(encoder.encoder, 0.1)(ids))
    assert (ours == 0).all(-1).any()


@pytest.mark.parametrize("training", [False, True])
def test_pooling_equals_fastais_on_each_text_alone(model, stock, training):
    lengths = [3, 200, 1, CHUNK, CHUNK + 1, 2 * CHUNK]
    ids, sizes = texts_of(*lengths).padded(np.arange(6), PAD)
    model.encoder.set_dropout(0)
    classifier = TextClassifier(model.encoder, 3, Head(hidden=8, dropout=0)).train(training)
    *states, words, last_word = classifier.pool(ids, sizes)
    for row, length in enumerate(lengths):
        text = ids[row : row + 1, :length]
        theirs = masked_concat_pool(*SentenceEncoder(CHUNK, stock[0])(text), CHUNK)
        torch.testing.assert_close(torch.cat(states, 1)[row], theirs[0])
        torch.testing.assert_close(words[row], model.table[text[0]].mean(0))
        torch.testing.assert_close(last_word[row], model.table[text[0, -1]])


def test_scores_are_blind_to_padding_and_see_the_end_of_a_long_text(model):
    classifier = TextClassifier(model.encoder, 3, Head(hidden=8, dropout=0)).eval()
    tokens, rows = texts_of(5, 3000), np.arange(2)
    ids, lengths = tokens.padded(rows, PAD)
    scores = classifier(ids, lengths)
    torch.testing.assert_close(classifier(*tokens.padded(rows, 77, width=3100)), scores)
    ids[1, -1] = START
    assert not classifier(ids, lengths)[1].allclose(scores[1])


def test_stage_two_follows_its_rates_and_learns_the_text(model, fp32, optimizer_steps):
    texts, before = [f"오늘 날씨는 {n}도" for n in range(200)], model.table.detach().clone()
    adapted = adapt(model, texts, Adaptation(), fp32, seed=0)
    for step, (rates, _) in enumerate(optimizer_steps):
        top = Schedule(len(optimizer_steps), 0.01).rates(step, 1)[0]
        assert rates == pytest.approx([top / 2.6**2, top / 2.6, top])
    unseen = model.tokenizer.encode([f"오늘 날씨는 {n}도" for n in range(200, 220)])
    assert perplexity(adapted, unseen, fp32) < perplexity(model, unseen, fp32) / 2
    assert model.table.equal(before)


def test_stage_two_keeps_to_its_budget(model, fp32):
    texts = ["실험시작일시"] * 10_000
    each = len(model.tokenizer.encode(texts[:1]).ids)
    adapted = adapt(model, texts, replace(Adaptation(), most_tokens=1536), fp32, seed=0)
    assert (
        adapted.metadata.items()
        >= {"texts_read": math.ceil(1536 / each), "tokens_seen": 1536}.items()
    )


@pytest.mark.parametrize(("steps", "thaw_every"), [(5, 1), (9, 1), (14, 1), (19, 1), (59, 5)])
def test_stage_three_thaws_from_the_top_at_its_rates(
    model, fp32, optimizer_steps, steps, thaw_every
):
    tokens, settings = texts_of(*[6] * 12), FineTuning(embedding_rate=1, enough_rows=12)
    labels = np.arange(12) % 3
    _, (_, trace) = fine_tune(model, SupervisedTask(tokens, labels, steps, fp32, 0), settings)
    thaws = [next(row[0] for row in trace if row[group]) for group in (4, 3, 2, 1)]
    assert thaws == [depth * thaw_every for depth in range(4)]
    assert len(optimizer_steps) == steps
    for step, (rates, _) in enumerate(optimizer_steps):
        top = Schedule(steps, settings.peak).rates(step, 1)[0]
        assert rates == pytest.approx([top / settings.layer_decay**n for n in (3, 2, 1, 0)])
    for step in range(steps - 1):
        pairs = zip(optimizer_steps[step][1], optimizer_steps[step + 1][1], strict=True)
        moved = [not before.equal(after) for before, after in pairs]
        assert moved == [step >= depth * thaw_every for depth in (3, 2, 1, 0)]


def test_few_rows_slow_the_encoder_and_leave_the_head():
    settings = FineTuning()
    few, enough, many = (
        np.array(settings.schedule(n, 200, 4).rates(50, 4)) for n in (250, 1000, 9999)
    )
    assert (few / enough).tolist() == pytest.approx([0.25, 0.25, 0.25, 1])
    assert many.tolist() == enough.tolist()


def test_the_papers_schedule_thaws_a_group_an_epoch():
    schedule = ulmfit_paper.STAGE_3.schedule(640, 200, 4)
    assert [schedule.frozen_groups(step, 4) for step in (0, 9, 10, 20, 30)] == [3, 3, 2, 1, 0]
    assert schedule.rates(20, 4) == pytest.approx([0.01 / 2.6**n for n in (3, 2, 1, 0)])


def test_the_papers_classifier_equals_fastais(model, stock):
    ours = TextClassifier(model.encoder, 3, ulmfit_paper.STAGE_3.head).eval()
    theirs = PoolingLinearClassifier([3 * model.shape.embedding, 50, 3], [0.4, 0.1], CHUNK).eval()
    theirs.layers.load_state_dict(ours.head.state_dict())
    ids, lengths = texts_of(90, 90).padded(np.arange(2), PAD)
    torch.testing.assert_close(ours(ids, lengths), theirs(SentenceEncoder(CHUNK, stock[0])(ids))[0])


def test_the_papers_stage_two_predicts_the_next_piece_alone(model, fp32, terms):
    adapted = adapt(model, terms["text"].tolist(), ulmfit_paper.STAGE_2, fp32, seed=0)
    assert adapted.word_to_context.equal(model.word_to_context)
    assert not adapted.table.equal(model.table)


def test_shared_spelling_reaches_unseen_pieces_and_folds_into_the_table():
    model = LanguageModel.load(BUNDLED)
    encoder, before = model.encoder, model.table.detach().clone()
    seen, alike, other = map(model.tokenizer.pieces().index, ["▁학교", "학교", "▁바람"])
    with shared_spelling(encoder, model.tokenizer, 1.0, rows=np.array([0, seen])):
        encoder.spelling.vectors.data.normal_()
        during = before[seen] + encoder.spelling(torch.tensor([1]))[0]
    torch.testing.assert_close(model.table[seen], during)
    moved = model.table - before
    assert F.cosine_similarity(moved[seen], moved[alike], dim=0) > 0.5
    assert not moved[[other, PAD, START]].any()
    assert encoder.spelling is None


def test_the_adversary_moves_each_text_uphill_by_its_share(model, fp32, monkeypatch):
    passes, forward = [], TextClassifier.forward

    def recording(classifier, ids, lengths):
        scores = forward(classifier, ids, lengths)
        vectors = classifier.encoder.embed(ids) * (ids != PAD)[..., None]
        passes.append((classifier.perturbation.shift, vectors.detach(), scores.detach(), lengths))
        return scores

    monkeypatch.setattr(TextClassifier, "forward", recording)
    settings = FineTuning(adversary=1e-3, enough_rows=24, label_smoothing=0)
    # A text's length gives its label away, which finds the labels of a shuffled batch.
    tokens, labels = texts_of(*range(3, 15)), np.arange(3, 15) % 3
    fine_tune(model, SupervisedTask(tokens, labels, 4, fp32, 0), settings)
    assert [shift is not None for shift, *_ in passes] == [False] * 4 + [True]
    (_, vectors, clean, lengths), (shift, _, moved, _) = passes[-2:]
    torch.testing.assert_close(shift.norm(dim=(1, 2)), 5e-4 * vectors.norm(dim=(1, 2)))
    # Another dropout mask would change the loss by far more.
    assert 0 < F.cross_entropy(moved, lengths % 3) - F.cross_entropy(clean, lengths % 3) < 0.02
