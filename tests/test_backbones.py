import math
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from fastai.text.learner import match_embeds
from fastai.text.models.awdlstm import AWD_LSTM
from fastai.text.models.core import get_language_model
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoModelForCausalLM, GPT2Config, GPT2LMHeadModel, GPT2Tokenizer

import toolkit
from toolkit import InputError
from toolkit.cache import cache_folder
from toolkit.methods import create_method
from toolkit.methods.protocol import Examples, Setup
from toolkit.training.tokens import Tokens, flipped
from toolkit.ulmfit.backbone import open_backbone
from toolkit.ulmfit.choice import ENGLISH, MULTILINGUAL, fitting_model
from toolkit.ulmfit.hub_objective import IGNORED, language_batch
from toolkit.ulmfit.stages import Stages
from toolkit.ulmfit.words import Words

THINGS = {"food": ["bread", "soup", "rice"], "place": ["town", "river", "hill"]}


@pytest.fixture(scope="module")
def english():
    frames = ["What is the {} of day {}?", "I like that {}, number {}.", "Not my {} for {} years"]
    rows = [
        (frame.format(thing, number), label)
        for label, things in THINGS.items()
        for thing in things
        for frame in frames
        for number in range(8)
    ]
    return pd.DataFrame(rows, columns=["text", "label"])


@pytest.fixture(scope="module")
def tiny_gpt(tmp_path_factory, english):
    folder = tmp_path_factory.mktemp("models") / "tiny-gpt"
    folder.mkdir()
    pieces = ByteLevelBPETokenizer()
    pieces.train_from_iterator(english["text"], 330, special_tokens=["<|endoftext|>"])
    pieces.save_model(str(folder))
    GPT2Tokenizer.from_pretrained(folder).save_pretrained(folder)
    torch.manual_seed(0)
    shape = {"n_embd": 32, "n_layer": 2, "n_head": 2, "bos_token_id": 0, "eos_token_id": 0}
    GPT2LMHeadModel(GPT2Config(vocab_size=330, **shape)).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def fastais(tmp_path_factory):
    """A random model, saved as fastai publishes its own."""
    folder = tmp_path_factory.mktemp("wt103")
    words = ["xxunk", "xxpad", "xxbos", "river", "unused", "the", "xxmaj", "soup"]
    config = {"emb_sz": 16, "n_hid": 24, "n_layers": 3, "tie_weights": True, "out_bias": True}
    torch.manual_seed(0)
    model = get_language_model(AWD_LSTM, len(words), config | {"output_p": 0.0})
    model[1].decoder.bias.data.normal_()
    torch.save(model.state_dict(), folder / "lstm_fwd.pth", _use_new_zipfile_serialization=False)
    (folder / "itos_wt103.pkl").write_bytes(pickle.dumps(words))
    return folder


@pytest.mark.parametrize("kind", ["tiny_gpt", "tiny_bert", "fastais", "decoder"])
def test_every_backbone_learns_ships_and_lowers_its_perplexity(kind, request, english, terms):
    rows = english if kind in ("tiny_gpt", "fastais") else terms
    Path("r.toml").write_text(
        'methods = []\n[variants.long]\nmethod = "ulmfit"\n'
        "settings = { stage_2.passes = 12, stage_3.enough_rows = 1 }"
    )
    options = {
        "lm": request.getfixturevalue(kind),
        "epochs": {"fastais": 50, "decoder": 25}.get(kind, 12),
    }
    run = toolkit.run_recipe("r.toml", data=rows, sizes="all", seeds=1, folds=1, **options)
    assert run.results["macro_f1"].item() > 0.8 and run.results["weights_moved"].item() > 0
    before, after = run.read().findings.methods["long"].details["perplexity"]
    assert after < before
    model = toolkit.train(rows, "model", method="long", recipe="r.toml", test=rows[::20], **options)
    assert (model.predict(rows["text"])["prediction"] == rows["label"]).mean() > 0.8
    if kind == "fastais":
        assert toolkit.export("model", "onnx").with_name("words.json").exists()
        with pytest.raises(toolkit.InputError, match="as a wheel"):
            toolkit.export("model", "dist", format="wheel")
    assert np.isfinite(model.probabilities(["\ufffd", "😀", "long text " * 400])).all()


def test_a_causal_models_perplexity_equals_transformers(tiny_gpt, english, fp32):
    backbone, texts = open_backbone(str(tiny_gpt)), english["text"][::9].tolist()
    plain, tokens = AutoModelForCausalLM.from_pretrained(tiny_gpt), backbone.tokenizer.encode(texts)
    rows = [tokens.padded(np.array([row]), 0)[0] for row in range(len(texts))]
    assert all(ids[0, 0] == 0 for ids in rows)
    losses = [plain(ids, labels=ids).loss.item() for ids in rows]
    expected = math.exp(np.average(losses, weights=tokens.lengths - 1))
    assert backbone.perplexity(texts, fp32, backbone.tokenizer) == pytest.approx(expected, rel=1e-4)


def test_stage_two_leaves_a_hub_model_tied_and_its_damaged_cache_is_rebuilt(
    tiny_gpt, english, fp32
):
    method = create_method("ulmfit", Setup(fp32, english["text"].tolist(), str(tiny_gpt)))
    assert method.model == "ULMFiT on tiny-gpt"
    network = method.general.adapt(english["text"].tolist(), Stages(), fp32, 0).network
    assert network.lm_head.weight is network.transformer.wte.weight
    assert network.lm_head.weight.shape == (330, 32)
    method.prepare()
    sound = (path := next(cache_folder().rglob("model.safetensors"))).read_bytes()
    path.write_bytes(sound[:-1] + bytes([sound[-1] ^ 1]))
    method.prepare()
    assert path.read_bytes() == sound


def test_kobert_itself_takes_the_three_stages(sweep, kobert_layout):
    run = sweep(lm=kobert_layout("spiece.model"), methods="ulmfit", sizes="all", epochs=30)
    assert run.results["model"].item() == "ULMFiT on kobert-layout"
    assert run.results["macro_f1"].item() > 0.6


def test_masking_follows_berts_shares_and_spares_the_markers():
    rng = np.random.default_rng(0)
    texts = Tokens.from_lists([[2, *rng.integers(9, 999, n), 3] for n in [0, 1, *[20, 40] * 400]])
    plain, _ = texts.padded(np.arange(len(texts)), 1)
    ids, _, places, targets = language_batch(texts, 1, 4, rng)
    asked = targets != IGNORED
    assert asked.sum(1)[:4].tolist() == [0, 1, 3, 6]
    assert targets[asked].equal(plain.gather(1, places)[asked]) and targets[asked].min() >= 9
    shown = ids.gather(1, places)[asked]
    assert (shown == 4).float().mean() == pytest.approx(0.8, abs=0.02)
    assert (shown == targets[asked]).float().mean() == pytest.approx(0.1, abs=0.02)
    assert (ids != plain).sum() == (shown != targets[asked]).sum()


def test_vocabularies_are_matched_as_fastai_does(fastais, english):
    general, words = open_backbone(str(fastais)).models[0], Words.train(english["text"].tolist())
    weights = torch.load(fastais / "lstm_fwd.pth")
    theirs = match_embeds(weights, general.tokenizer.pieces(), words.pieces())
    ours = general.with_words(words)
    torch.testing.assert_close(ours.table, theirs["0.encoder.weight"])
    torch.testing.assert_close(ours.next_bias, theirs["1.decoder.bias"])
    assert ours.encoder.rnns[2].weight_hh_l0_raw.equal(theirs["0.rnns.2.weight_hh_l0_raw"])
    spelt = [words.pieces()[number] for number in words.encode(["The zebra"]).ids]
    assert spelt == ["xxbos", "xxmaj", "the", "xxunk"]


def test_a_vocabulary_that_holds_code_is_refused_without_running_it(fastais):
    class Trap:
        def __reduce__(self):
            return Path.touch, (Path("sprung"),)

    folder = shutil.copytree(fastais, "trap")
    Path(folder, "itos_wt103.pkl").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match="fastai's language models"):
        open_backbone(folder)
    assert not Path("sprung").exists()


def test_the_language_picks_the_general_model(english, terms):
    assert fitting_model(terms["text"].tolist()) is None
    assert fitting_model(["iPhone 15 Pro Max 배터리 교체", "123", "😀"]) is None
    assert fitting_model(english["text"].tolist()) == ENGLISH
    assert fitting_model(["Wie spät ist es heute?", "今日は晴れです"]) == MULTILINGUAL


def test_english_never_gets_the_korean_model_silently(english, hub, tiny_gpt, brief_training):
    options = {"data": english, "methods": "ulmfit", "sizes": "4", "seeds": 1, "epochs": 1}
    options["folds"] = 1
    offline = toolkit.run_recipe(**options, out="offline")
    assert "expect a poor curve" in offline.read().warnings()[0]
    hub[ENGLISH] = tiny_gpt
    run = toolkit.run_recipe(**options, out="run")
    assert run.results["model"].item() == "ULMFiT on distilgpt2"
    assert "not Korean" in run.read().warnings()[0]
    resumed = toolkit.run_recipe(**options | {"seeds": 2}, out="offline")
    assert resumed.results["model"].tolist() == ["ULMFiT"] * 2


def test_both_ways_of_reading_backwards_agree():
    tokens = Tokens.from_lists([[2], [2, 5], [2, 6, 7, 8]])
    assert tokens.reversed().ids.tolist() == [2, 2, 5, 2, 8, 7, 6]
    rows = np.arange(3)
    assert flipped(*tokens.padded(rows, 1), keep=1).equal(tokens.reversed().padded(rows, 1)[0])


def test_a_hub_model_trains_with_no_unlabelled_text_left(terms, tiny_bert):
    setup = Setup("cpu", terms["text"].tolist(), lm=str(tiny_bert), epochs=1)
    examples = Examples(terms["text"].tolist(), terms["label"].factorize()[0])
    fitted = create_method("ulmfit-plus", setup).fit(examples, seed=0)
    assert fitted.metadata["n_pseudo_labeled"] == 0 and fitted.scores(["일자"]).shape == (1, 3)
