"""The same TF-IDF under logistic regression."""

from functools import partial

from sklearn.linear_model import LogisticRegression

from toolkit.methods.protocol import Method, Setup
from toolkit.methods.settings import configured
from toolkit.methods.tfidf import Settings, TfIdf, load

__all__ = ["create", "load"]


def create(setup: Setup) -> Method:
    # Features of unit length need a far weaker penalty than scikit-learn's default.
    settings = configured(Settings(c=30.0), setup.settings)
    return TfIdf("TF-IDF + logistic", partial(LogisticRegression, max_iter=1000), settings)
