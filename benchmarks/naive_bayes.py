"""The naive Bayes models beside scikit-learn's: `fit`, `predict_proba`, and `predict` on one row."""

from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn import naive_bayes
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_breast_cancer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from tinygraph import models


def measurements(rng, rows, features):
    return rng.normal(size=(rows, features))


def counts(rng, rows, features):
    return rng.poisson(0.5, (rows, features)).astype(float)


def codes(rng, rows, features):
    return rng.integers(0, 6, (rows, features))


def documents(rng, rows, features, words=40, shuffled=False):
    """Word counts, with a few common words and many rare ones. CountVectorizer's `fit` shuffles indices."""
    columns = (features ** rng.random(rows * words)).astype(np.int32) - 1
    starts = np.arange(0, rows * words + 1, words, dtype=np.int32)
    X = sparse.csr_matrix((np.ones(len(columns), int), columns, starts), shape=(rows, features))
    X.sum_duplicates()
    indices = rng.permutation(features).astype(np.int32)[X.indices] if shuffled else X.indices
    return sparse.csr_matrix((X.data, indices, X.indptr), shape=X.shape)


def table(rng, rows, features):
    """Half numbers, with blanks, and half text."""
    numbers = np.where(
        rng.random((features // 2, rows)) < 0.1, np.nan, rng.normal(size=(features // 2, rows))
    )
    words = rng.choice(["north", "south", "east", "west"], (features // 2, rows))
    return pd.DataFrame({f"column {j}": cells for j, cells in enumerate([*numbers, *words])})


def peer_for(name, X):
    if name != "MixedNB":
        return getattr(naive_bayes, name)()
    # scikit-learn has no such model. This is what its users put together instead.
    numbers, words = np.array_split(X.columns.to_numpy(), 2)
    encode = make_column_transformer((SimpleImputer(), numbers), (OneHotEncoder(sparse_output=False), words))
    return make_pipeline(encode, naive_bayes.GaussianNB())


def compare(name, title, X, y, one_row=False):
    ours, peer = getattr(models, name)(), peer_for(name, X)
    calls = [("fit", (X, y)), ("predict_proba", (X,))] + [("predict", (X[:1],))] * one_row
    for method, arguments in calls:
        size = "one row of " + title if method == "predict" else title
        ours_call, peer_call = (partial(getattr(model, method), *arguments) for model in (ours, peer))
        if method == "fit":
            ours_call(), peer_call()  # the later jobs need fitted models, even if this one is skipped
        yield f"{name} {method}, {size}", ours_call, {"scikit-learn": peer_call}


def as_frame(X):
    return pd.DataFrame({f"column {j}": cells for j, cells in enumerate(X.T)})


DENSE = {"GaussianNB": measurements, "MultinomialNB": counts, "BernoulliNB": counts, "CategoricalNB": codes}
FOR_TEXT = ["MultinomialNB", "ComplementNB", "BernoulliNB"]


def cases():
    """Yield (model, note, maker of X, rows, features, classes)."""
    for name, make in [*DENSE.items(), ("ComplementNB", counts)]:
        yield name, "dense", make, 500, 30, 2
        yield from ((name, "dense", make, 500_000, 50, classes) for classes in (2, 20))
    for name in FOR_TEXT:
        yield name, "sparse", documents, 500, 2_000, 2
        yield from ((name, "sparse", documents, 200_000, 50_000, classes) for classes in (2, 20))
        yield name, "sparse, unsorted", partial(documents, shuffled=True), 200_000, 50_000, 2
    yield from (("MixedNB", "table", table, rows, 10, 2) for rows in (500, 200_000))
    forms = {"DataFrame": as_frame, "Fortran order": np.asfortranarray, "float32": np.float32}
    for name, make in DENSE.items():
        for note, form in forms.items():
            yield name, note, lambda *size, make=make, form=form: form(make(*size)), 200_000, 50, 2
        yield name, "string labels", make, 200_000, 50, ["ham", "spam"]
        yield name, "wide", make, 500, 20_000, 2


def jobs():
    yield from compare("GaussianNB", "breast cancer", *load_breast_cancer(return_X_y=True))
    for name, note, make, rows, features, classes in cases():
        rng = np.random.default_rng(0)
        X, y = make(rng, rows, features), rng.choice(classes, rows)
        title = f"{rows:,}×{features:,} {note}, {len(np.unique(y))} classes"
        yield from compare(name, title, X, y, one_row=rows == 500 and note != "wide")
