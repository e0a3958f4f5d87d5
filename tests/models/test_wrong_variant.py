import warnings

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import minmax_scale, scale

from tinygraph.models import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    MixedNB,
    MultinomialNB,
    WrongVariantWarning,
)
from tinygraph.models.naive_bayes.advice import content_of

rng = np.random.default_rng(0)
CANCER, IRIS, WINE, DIGITS = (load().data for load in (load_breast_cancer, load_iris, load_wine, load_digits))
WORDS, COMMON_WORDS = rng.poisson(0.2, (200, 40)), rng.poisson(3, (200, 10))


def tfidf(counts, **options):
    return TfidfTransformer(**options).fit_transform(counts)


def labels(X):
    return np.arange(X.shape[0]) % 2


@pytest.mark.parametrize(
    ("model", "X", "better"),
    [
        *((MultinomialNB(), X, "GaussianNB") for X in (CANCER, IRIS, WINE, minmax_scale(IRIS))),
        (ComplementNB(), CANCER, "GaussianNB"),
        *((BernoulliNB(), X, "GaussianNB") for X in (CANCER, IRIS, WINE, -IRIS, minmax_scale(CANCER))),
        (BernoulliNB(), COMMON_WORDS + 1, "MultinomialNB"),
        (BernoulliNB(binarize=1), tfidf(WORDS), "MultinomialNB"),
        (GaussianNB(), WORDS, "MultinomialNB"),
        (GaussianNB(), WORDS > 0, "BernoulliNB"),
        (CategoricalNB(), IRIS, "GaussianNB"),
    ],
)
def test_the_wrong_variant_warns_once_and_names_the_right_one(model, X, better):
    with pytest.warns(WrongVariantWarning, match=better) as caught:
        model.fit(X, labels(X)).partial_fit(X, labels(X)).predict(X)
    assert [warning.filename for warning in caught] == [__file__]


@pytest.mark.parametrize(
    ("model", "X"),
    [
        *((MultinomialNB(), X) for X in (WORDS, COMMON_WORDS, DIGITS, DIGITS / 16, tfidf(WORDS))),
        *(
            (MultinomialNB(), tfidf(counts, norm=norm, sublinear_tf=sublinear).toarray())
            for counts in (WORDS, COMMON_WORDS)
            for norm, sublinear in [("l2", False), ("l2", True), ("l1", False), (None, False)]
        ),
        *((BernoulliNB(), X) for X in (WORDS, WORDS > 0, COMMON_WORDS, DIGITS, scale(CANCER), tfidf(WORDS))),
        (BernoulliNB(), np.hstack([WORDS, np.zeros((200, 500))])),
        (BernoulliNB(binarize=0.1), sparse.hstack([tfidf(WORDS), sparse.csr_array((200, 500))])),
        *((GaussianNB(), X) for X in (CANCER, IRIS, WINE.round(), DIGITS, scale(CANCER))),
        (GaussianNB(), np.hstack([WORDS[:150, :5] > 0, IRIS])),
        (CategoricalNB(), COMMON_WORDS),
        (MixedNB(), WORDS),
    ],
)
def test_proper_use_never_warns(model, X):
    with warnings.catch_warnings(action="error"):
        model.fit(X, labels(X))


@pytest.mark.parametrize(
    ("values", "content"),
    [
        ([-1, 0, 2], "negative numbers"),
        ([0, 0.5], "measurements"),
        (range(150, 200), "measurements"),
        ([0, 1, 1], "0 or 1"),
        ([], "0 or 1"),
        ([0, 1, 3], "small counts"),
        (range(50), "counts"),
        ([1, 2, 5], "ratings"),
    ],
)
def test_what_a_column_holds(values, content):
    assert content_of(np.array(values, float)) == content


def test_gaussian_declines_sparse_counts_and_names_the_right_model():
    with pytest.raises(TypeError, match="MultinomialNB"):
        GaussianNB().fit(sparse.csr_array(WORDS), labels(WORDS))
