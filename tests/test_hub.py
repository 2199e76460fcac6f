import socket
from pathlib import Path

import pytest

import toolkit
from toolkit import InputError
from toolkit.encoders.folder import model_folder
from toolkit.errors import HubBusy
from toolkit.hub import download
from toolkit.methods.baseline import KOBERT, STAND_IN
from toolkit.ulmfit.choice import ENGLISH

WEIGHTS = ["*.json", "model.safetensors"]


@pytest.fixture
def both(hub, tiny_bert):
    hub[KOBERT] = hub[STAND_IN] = tiny_bert
    return hub


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("request_number", [1, 2])
def test_one_busy_answer_does_not_replace_kobert(both, sweep, status, request_number):
    both.fault = lambda *_: (status, {}) if len(both.requests) == request_number else None
    assert set(sweep(baseline=None, methods="baseline", sizes="5").results["model"]) == {"KoBERT"}


@pytest.mark.parametrize("where", ["/api/", "/resolve/main/model.safetensors"])
def test_a_hub_that_stays_busy_stops_the_run_with_try_again(both, command, terms, where):
    both.fault = lambda _, path: (503, {}) if KOBERT in path and where in path else None
    terms.to_csv("rows.csv", index=False)
    code, _, error = command("recipe --data rows.csv --methods tfidf,baseline --out run")
    assert code == 1 and "(HTTP 503). Try again" in error
    assert not Path("run").exists() and not any(STAND_IN in path for _, path in both.requests)


def test_a_busy_hub_does_not_pin_english_to_the_korean_model(hub):
    hub.fault = lambda *_: (429, {})
    texts = [f"what is the price of that, number {number}" for number in range(8)]
    with pytest.raises(HubBusy, match=ENGLISH):
        toolkit.UlmfitClassifier().fit(texts, [0, 1] * 4)


def test_a_busy_hub_is_not_waited_for_once_the_model_is_cached(both):
    folder = download(KOBERT, WEIGHTS)
    both.fault = lambda *_: (503, {})
    both.requests.clear()
    assert download(KOBERT, WEIGHTS) == folder and len(both.requests) == 1


@pytest.mark.parametrize("method", ["HEAD", "GET"])
def test_a_hub_that_stalls_after_its_first_answer_is_given_up_on(both, monkeypatch, method):
    monkeypatch.setattr("toolkit.hub.SECONDS_TO_FIND_A_FILE", 0.5)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DOWNLOAD_TIMEOUT", 0.05)
    monkeypatch.setattr("time.sleep", lambda _: None)
    both.fault = lambda verb, path: "stall" if verb == method and "/resolve/" in path else None
    with pytest.raises(HubBusy, match="Try again"):
        download(KOBERT, WEIGHTS)


def test_a_hub_that_never_answers_or_is_not_there_is_out_of_reach(hub, monkeypatch):
    monkeypatch.setattr("toolkit.hub.SECONDS_TO_ANSWER", 0.2)
    hub.fault = lambda *_: "stall"
    with pytest.raises(InputError, match=r"did not deliver a/b \(ReadTimeout\)"):
        download("a/b", WEIGHTS)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"http://127.0.0.1:{closed.getsockname()[1]}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
        with pytest.raises(InputError, match="ConnectError"):
            download("a/b", WEIGHTS)


def test_a_gated_model_has_a_message_of_its_own(both, sweep):
    gate = 401, {"X-Error-Code": "GatedRepo"}
    both.fault = lambda _, path: gate if "/resolve/" in path else None
    with pytest.raises(InputError, match=r"is gated.*hf auth login"):
        sweep(baseline=KOBERT)


def test_a_busy_hub_does_not_hide_cached_weights_of_the_older_format(hub):
    Path("model").mkdir()
    for name in ("config.json", "pytorch_model.bin"):
        Path("model", name).write_text("{}")
    hub["me/older"] = Path("model").absolute()
    folder = model_folder("me/older")
    hub.fault = lambda *_: (503, {})
    assert model_folder("me/older") == folder
