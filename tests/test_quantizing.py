import shutil

import numpy as np
import onnx
import pytest

import toolkit
from toolkit.methods import load_scorer
from toolkit.runtime.classifier import GRAPH
from toolkit.shipping import quantizing
from toolkit.shipping.graph import write_graph


def operators(folder):
    return {node.op_type for node in onnx.load(folder / GRAPH).graph.node}


@pytest.fixture(scope="module")
def model(tmp_path_factory, terms):
    """On the bundled model, as a small one is not worth quantising."""
    rows, folder = terms[::6], tmp_path_factory.mktemp("quantized") / "model"
    return toolkit.train(rows, folder, test=terms[1::6], unlabeled="none", epochs=2)


def test_the_default_model_runs_in_integers_and_stays_close_to_torch(model, terms, fp32):
    assert "DynamicQuantizeLSTM" in operators(model.folder) and "LSTM" not in operators(
        model.folder
    )
    texts = [*terms["text"][2::6], "총 납부금액 " * 200]
    exact = load_scorer("ulmfit-plus", model.folder, fp32).scores(texts)
    np.testing.assert_allclose(model.scores(texts), exact, atol=0.05)


def test_a_texts_scores_do_not_depend_on_the_range_of_its_batch(model, terms):
    texts = terms["text"][::3].tolist()
    alone = np.concatenate([model.scores([text]) for text in texts])
    np.testing.assert_allclose(model.scores(texts), alone, atol=1e-5)


def test_full_precision_stays_where_the_scores_would_move(model, terms, tmp_path):
    folder = shutil.copytree(model.folder, tmp_path / "copy")
    tokenizer = write_graph("ulmfit-plus", folder, 1, False, folder / GRAPH)
    quantizing.quantize_if_close(folder, tokenizer, terms["text"].tolist(), temperature=1e-4)
    assert "LSTM" in operators(folder)
