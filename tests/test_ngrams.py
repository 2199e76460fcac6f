import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import Ridge

from toolkit.ngrams.characters import CharacterGrams
from toolkit.ngrams.features import Vocabulary
from toolkit.ngrams.linear import Blend, SelfTraining
from toolkit.ngrams.ridge import ridge
from toolkit.runtime import grams as finding
from toolkit.runtime.grams import letters
from toolkit.runtime.linear import KeyIndex, LinearScorer


@pytest.mark.parametrize("seed", range(3))
def test_features_equal_scikit_learns(seed, monkeypatch):
    rng = random.Random(seed)
    texts = ["".join(rng.choices("가각나 aA😀ㅋ\n", k=rng.randrange(30))) for _ in range(150)]
    theirs = TfidfVectorizer(
        analyzer="char", ngram_range=(2, 6), preprocessor=letters, min_df=2, sublinear_tf=True
    )
    expected, vocabulary = theirs.fit(texts[:100]).transform(texts), Vocabulary.learn(texts[:100])
    monkeypatch.setattr(finding, "_BLOCK_CHARACTERS", 999)
    ours = vocabulary.features(texts)
    assert ours.shape == expected.shape
    # The columns are in another order, which leaves the products of rows as they are.
    np.testing.assert_allclose((ours @ ours.T).toarray(), (expected @ expected.T).toarray(), 1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_character_grams_equal_scikit_learns(seed, monkeypatch):
    rng, alphabet = random.Random(seed), "가각  aAİΣ😀\n\t\0\x1c\xa0\U0010ffff"
    texts = ["".join(rng.choices(alphabet, k=rng.randrange(12))) for _ in range(150)]
    theirs = TfidfVectorizer(analyzer="char_wb", ngram_range=(1, 3), sublinear_tf=True)
    expected = theirs.fit(texts[:100]).transform(texts).toarray()
    monkeypatch.setattr(finding, "_BLOCK_CHARACTERS", 9)
    learnt = CharacterGrams.learn(texts[:100])
    assert learnt.names() == sorted(theirs.vocabulary_)
    np.testing.assert_allclose(learnt.features(texts).toarray(), expected, 1e-12)
    assert not learnt.features(["", " "]).nnz
    index, each = KeyIndex(finding.character_keys(learnt.names())), np.eye(expected.shape[1])
    saved = LinearScorer(finding.character_grams, index, theirs.idf_, each, 0)
    np.testing.assert_allclose(saved.scores(texts), expected, atol=1e-6)


def test_ridge_equals_scikit_learns(terms):
    texts = terms["text"].tolist()
    rows = Vocabulary.learn(texts).features(texts)
    targets = np.random.default_rng(0).normal(size=(len(texts), 3)).astype(np.float32)
    targets[:, 2] = 0
    expected = Ridge(0.5, fit_intercept=False).fit(rows.toarray(), targets).coef_.T
    np.testing.assert_allclose(ridge(rows, targets, 0.5, Blend().solver_steps), expected, atol=0.01)


def test_pseudo_labels_teach_words_that_no_labelled_text_holds():
    texts, labels = ["good", "good!", "bad", "bad!"], np.array([0, 0, 1, 1])
    others, logits = ["good 최상"] * 5 + ["bad 엉망"] * 5, np.zeros((10, 2), np.float32)
    alone = SelfTraining(texts, labels, [], logits[:0], Blend()).linear
    assert not alone.scores(["최상", "엉망"]).any()
    taught = SelfTraining(texts, labels, others, logits, Blend()).linear
    assert taught.scores(["최상", "엉망"]).argmax(1).tolist() == [0, 1]

    logits[:5, 1] = logits[5:, 0] = 9
    overruled = SelfTraining(texts, labels, others, logits, Blend()).linear
    assert overruled.scores(["최상", "엉망"]).argmax(1).tolist() == [1, 0]


def test_texts_that_share_nothing_still_fit():
    linear = SelfTraining(
        ["a", "b"], np.arange(2), [], np.zeros((0, 2), np.float32), Blend()
    ).linear
    assert np.isfinite(linear.scores(["", "c"])).all()
