"""The same TF-IDF under logistic regression."""

from functools import partial

from sklearn.linear_model import LogisticRegression

from toolkit.methods import Spec
from toolkit.methods.protocol import Method, Setup
from toolkit.methods.tfidf import Settings, TfIdf, load

__all__ = ["create", "load"]


def create(spec: Spec, setup: Setup) -> Method:
    # Features of unit length need a far weaker penalty than scikit-learn's default.
    return TfIdf(spec, setup, partial(LogisticRegression, max_iter=1000), Settings(c=30.0))
