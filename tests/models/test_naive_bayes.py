"""What the naive Bayes models compute: against scikit-learn, by hand, and however the rows are split."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import naive_bayes as theirs
from sklearn.base import clone
from sklearn.datasets import load_digits, load_wine
from sklearn.model_selection import cross_val_score

from tinygraph.models import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MixedNB, MultinomialNB

pytestmark = pytest.mark.filterwarnings("ignore::tinygraph.models.WrongVariantWarning")

ALL = [MultinomialNB, ComplementNB, BernoulliNB, GaussianNB, CategoricalNB, MixedNB]
Y = [0, 0, 1, 1]


@st.composite
def counted(draw):
    """Counts, labels in which every class occurs, and perhaps weights."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    classes, features = draw(st.integers(1, 12)), draw(st.integers(2, 9))
    y = rng.permutation(np.r_[:classes, rng.integers(0, classes, draw(st.integers(0, 30)))])
    X = rng.poisson(draw(st.sampled_from([0.3, 2, 20])), (len(y), features))
    return X, y, rng.uniform(0.1, 3, len(y)) if draw(st.booleans()) else None


def assert_alike(ours, other, X, tolerance=1e-10):
    for method in ("predict_proba", "predict_log_proba", "predict_joint_log_proba"):
        expected = getattr(other, method)(X)
        assert_allclose(getattr(ours, method)(X), expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (MultinomialNB, {}),
        (ComplementNB, {}),
        (ComplementNB, {"norm": True}),
        (BernoulliNB, {}),
        (BernoulliNB, {"binarize": 1.5}),
        (CategoricalNB, {}),
        (CategoricalNB, {"min_categories": 7}),
    ],
)
@settings(max_examples=25)
@given(counted(), st.floats(1e-3, 10), st.sampled_from(["fitted", "even", "given"]), st.booleans())
def test_discrete_models_match_scikit_learn(model, options, data, alpha, prior, as_sparse):
    X, y, weights = data
    shares = np.arange(1.0, y.max() + 2)
    given_prior = shares / shares.sum() if prior == "given" else None
    options = {**options, "alpha": alpha, "fit_prior": prior == "fitted", "class_prior": given_prior}
    ours = model(**options).fit(sparse.csr_array(X) if as_sparse else X, y, weights)
    other = getattr(theirs, model.__name__)(**options).fit(X, y, weights)
    assert_alike(ours, other, X)
    assert_allclose(ours.predict_proba(sparse.csr_matrix(X)), other.predict_proba(X), atol=1e-10)
    for name in ("feature_log_prob_", "class_count_", "class_log_prior_"):
        assert_allclose(np.hstack(getattr(ours, name)), np.hstack(getattr(other, name)), atol=1e-10)


def test_alpha_for_each_feature():
    X, alpha = np.array([[2, 1, 0], [0, 1, 3]]), np.array([0.5, 1, 4])
    assert_alike(
        MultinomialNB(alpha=alpha).fit(X, [0, 1]), theirs.MultinomialNB(alpha=alpha).fit(X, [0, 1]), X
    )


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.integers(2, 12), st.booleans())
def test_gaussian_matches_scikit_learn_without_smoothing(seed, classes, weighted):
    rng = np.random.default_rng(seed)
    y = np.arange(8 * classes) % classes
    X = rng.normal(y[:, None], size=(len(y), 4)) * [1e-6, 1, 50, 1e7] + [0, 1e3, 0, 0]
    weights = rng.uniform(0.1, 3, len(y)) if weighted else None
    ours, other = (model(var_smoothing=0).fit(X, y, weights) for model in (GaussianNB, theirs.GaussianNB))
    assert_allclose(ours.var_, other.var_, rtol=1e-9)
    assert_alike(ours, other, X, 1e-8)


@pytest.mark.parametrize("model", ALL)
@settings(max_examples=15)
@given(counted(), st.lists(st.integers(1, 40)), st.booleans())
def test_partial_fit_equals_fit(model, data, cuts, some_weightless):
    X, y, weights = data
    weights = np.ones(len(y)) if weights is None else weights
    weights[: some_weightless * (len(y) // 3)] = 0
    stream = model()
    for rows in np.split(np.arange(len(y)), sorted(cuts)):
        if len(rows):
            stream.partial_fit(X[rows], y[rows], np.unique(y), weights[rows])
    assert_alike(stream, model().fit(X, y, weights), X, 1e-8)


@pytest.mark.parametrize("model", ALL)
def test_partial_fit_goes_on_from_fit_and_fit_starts_afresh(model):
    X, y = np.random.default_rng(0).poisson(2, (30, 3)), np.arange(30) % 3
    whole = model().fit(X, y)
    resumed = model().fit(X[:10], y[:10]).partial_fit(X[10:], y[10:])
    assert_alike(resumed, whole, X)
    assert_alike(resumed.fit(X, y), whole, X)


@pytest.mark.parametrize(
    ("X", "y", "weights", "query", "expected"),
    [
        ([[0, 7], [2, 7], [3, 7], [5, 7]], Y, None, [3, 100007], 0.817574),
        ([[0, 0.1], [2, 0.1], [3, 0.1], [5, 0.1]], Y, [0.3] * 4, [3, 1e200], 0.817574),
        ([[0, 1], [2, 3], [3, 1], [5, 3]], Y, None, [3, 1e12], 0.817574),
        (np.array([[0], [2], [3], [5]]) + 1e12, Y, None, [3 + 1e12], 0.817574),
        (np.array([[0], [2], [3], [5]]) * 1e-100, Y, None, [3e-100], 0.817574),
        ([[4, 7]] * 4, [0, 1, 1, 1], None, [1, 2], 0.75),
        ([[0, -1e6], [2, 1e6]] * 2 + [[4, -1e6], [6, 1e6]], [0, 0, *Y], None, [5, 0], 0.999330),
        ([[0], [2], [3], [5], [1e6]], [*Y, 1], [1, 1, 1, 1, 0], [3], 0.817574),
        ([[1e200], [0], [2], [3], [5]], [1, *Y], [0, 1, 1, 1, 1], [3], 0.817574),
    ],
)
@pytest.mark.parametrize("model", [GaussianNB, MixedNB])
def test_gaussian_hard_cases(model, X, y, weights, query, expected):
    stream = model()
    for row, label in enumerate(y):
        stream.partial_fit([X[row]], [label], [0, 1], weights and [weights[row]])
    for fitted in (model().fit(X, y, weights), stream):
        assert_allclose(fitted.predict_proba([query]), [[1 - expected, expected]], atol=1e-5)


def test_gaussian_float32_keeps_its_variance():
    X = np.tile(np.float32([[1000, 0], [1001, 1], [1002, 0], [1003, 1]]), (50_000, 1))
    assert_allclose(GaussianNB().fit(X, Y * 50_000).var_, 0.25, atol=1e-5)


def test_gaussian_tells_apart_narrow_classes_that_lie_far_from_others():
    y = np.arange(400) % 4
    X = np.random.default_rng(0).normal(np.array([0, 1, 1e9, 1e9 + 1])[y])[:, None]
    ours, other = (model(var_smoothing=0).fit(X, y) for model in (GaussianNB, theirs.GaussianNB))
    assert_allclose(ours.predict_proba(X), other.predict_proba(X), atol=1e-5)


def test_gaussian_without_smoothing_takes_a_class_that_never_varies():
    model = GaussianNB(var_smoothing=0).fit([[1], [1], [0], [4]], Y)
    assert_allclose(model.predict_proba([[1], [1.5]]), [[1, 0], [0, 1]], atol=1e-12)


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_gaussian_refuses_a_variance_beyond_floats(scale):
    with pytest.raises(ValueError, match=r"column 0 .* Rescale"):
        GaussianNB().fit(np.array([[0], [2], [3], [5]]) * scale, Y)


def test_gaussian_is_about_as_accurate_as_scikit_learn_on_digits():
    X, y = load_digits(return_X_y=True)
    ours, other = (cross_val_score(model(), X, y).mean() for model in (GaussianNB, theirs.GaussianNB))
    assert ours > other - 0.01


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_multinomial_without_smoothing(form):
    model = MultinomialNB(alpha=0).fit(form([[2, 1, 0], [0, 1, 3]]), [0, 1])
    queries = form([[0, 1, 0], [1, 0, 0], [0, 0, 0], [0, 0, 1e-12]])
    assert_allclose(model.predict_proba(queries), [[4 / 7, 3 / 7], [1, 0], [0.5, 0.5], [0, 1]])
    with pytest.raises(ValueError, match="Row 1 of X is impossible in every class"):
        model.predict(form([[0, 1, 0], [1, 0, 1]]))


def test_counts_that_overflow_are_refused():
    with pytest.raises(ValueError, match="too large"):
        MultinomialNB().fit([[1e308, 1e308], [1, 2]], [0, 1])


def test_the_other_models_without_smoothing():
    X = [[1, 0], [1, 1], [0, 1], [1, 1]]
    for model in (BernoulliNB, CategoricalNB, MixedNB):
        probabilities = model(alpha=0).fit(X, Y, [0.1, 0.2, 0.1, 0.2]).predict_proba(X[:3])
        assert_allclose(probabilities, [[1, 0], [0.5, 0.5], [0, 1]])
    assert_allclose(ComplementNB(alpha=0).fit(np.eye(2), [0, 1]).predict_proba([[1, 1]]), 0.5)


def test_bernoulli_adds_up_duplicate_entries_in_a_copy():
    X = sparse.csr_matrix(([1.0, 2.0, 1.0], [0, 0, 1], [0, 2, 3]), shape=(2, 2))
    for matrix in (X, sparse.csr_matrix((X.data, X.indices, X.indptr), shape=(2, 5))):
        model = BernoulliNB().fit(matrix, [0, 1])
        assert_allclose(model.predict_proba(matrix), [[0.8, 0.2], [0.2, 0.8]])
        assert (matrix.data.tolist(), matrix.indices.tolist()) == ([1, 2, 1], [0, 0, 1])


@pytest.mark.parametrize("model", [MultinomialNB, ComplementNB, CategoricalNB])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_negative_counts_are_refused(model, form):
    good, bad = form([[1, 2], [3, -0.0]]), form([[1, 2], [3, -1]])
    for call in (lambda: model().fit(bad, [0, 1]), lambda: model().fit(good, [0, 1]).predict(bad)):
        with pytest.raises(ValueError, match=r"Negative values .* column 1, row 1"):
            call()


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (MultinomialNB(alpha=-1), "alpha"),
        (MultinomialNB(alpha=[1, np.nan]), "alpha"),
        (MultinomialNB(alpha=[1, 1, 1]), "alpha"),
        (MultinomialNB(fit_prior="no"), "fit_prior"),
        (MultinomialNB(class_prior=[-0.5, 1.5]), "non-negative"),
        (MultinomialNB(class_prior=[1]), "Number of priors"),
        (GaussianNB(priors=[-0.5, 1.5]), "non-negative"),
        (GaussianNB(priors=[0.5, 0.6]), "sum of the priors"),
        (GaussianNB(var_smoothing=-1), "var_smoothing"),
        (BernoulliNB(binarize=None), "column 1, row 0"),
        (CategoricalNB(min_categories=0), "min_categories"),
        (CategoricalNB(min_categories=10**9), "10,000,000"),
        (MixedNB(categorical=["age"]), "'age'"),
    ],
)
def test_bad_settings_are_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit([[1, 2], [3, 0]], [0, 1])


@pytest.mark.parametrize("model", ALL)
def test_a_failed_partial_fit_leaves_the_model_as_it_was(model):
    X = [[1, 0], [0, 2]]
    with pytest.raises(ValueError, match="first call"):
        model().partial_fit(X, ["ham", "spam"])
    fitted = model().partial_fit(X, ["ham", "spam"], ["spam", "ham"])
    with pytest.raises(ValueError, match="'Spam'"):
        fitted.partial_fit(X, ["ham", "Spam"])
    with pytest.raises(ValueError, match="infinity"):
        fitted.partial_fit([[1, 0], [np.inf, 2]], ["ham", "spam"])
    with pytest.raises(ValueError, match="not the same"):
        fitted.partial_fit(X, ["ham", "ham"], ["ham"])
    assert_alike(fitted.partial_fit(X, ["ham", "spam"]), model().fit(X * 2, ["ham", "spam"] * 2), X)


def test_categorical_takes_text_fractions_and_unseen_values():
    codes = np.array([[0, 0, 3], [1, 1, 0], [1, 2, 1], [2, 2, 1]])
    spelt = pd.DataFrame(
        {"sky": np.array(list("abc"))[codes[:, 0]], "stars": codes[:, 1] / 2, "n": codes[:, 2]}
    )
    expected = theirs.CategoricalNB().fit(codes, Y).predict_proba(codes)
    assert_allclose(CategoricalNB().fit(spelt, Y).predict_proba(spelt), expected)
    stream, halves = CategoricalNB(), codes / [1, 2, 1]
    for row, label in zip(halves, Y, strict=True):
        stream.partial_fit([row], [label], [0, 1])
    assert_allclose(stream.predict_proba(halves), expected)
    without = CategoricalNB().fit(codes[:, 1:], Y).predict_proba([[1, 0]])
    assert_allclose(CategoricalNB().fit(codes, Y).predict_proba([[99, 1, 0]]), without)


@pytest.mark.parametrize("model", [CategoricalNB(), MixedNB(categorical=[0])])
class TestCategories:
    @pytest.mark.parametrize("form", [np.array, list, pd.DataFrame, lambda X: pd.DataFrame(X, dtype="Int64")])
    def test_long_numbers_stay_apart(self, model, form):
        X = form([[1234567890123456789, 1]] * 2 + [[1234567890123456790, 1]] * 2)
        assert_allclose(model.fit(X, Y).predict_proba(X)[:, 1], [0.25, 0.25, 0.75, 0.75])

    @pytest.mark.parametrize(("fitted", "asked"), [(np.float32, np.float64), (np.float64, np.float32)])
    def test_a_fraction_is_the_same_in_any_precision(self, model, fitted, asked):
        X = [[0.1], [0.1], [1 / 3], [1 / 3]]
        model.fit(fitted(X), Y)
        for query in (asked(X), asked(fitted(X))):
            assert_allclose(model.predict_proba(query)[:, 1], [0.25, 0.25, 0.75, 0.75])

    def test_spellings_merge_as_in_a_table_however_the_rows_are_split(self, model):
        X = pd.DataFrame({"answer": ["Yes", "yes ", "YES", "no", "No", "NA", "CC", "cc"]})
        y, stream = [0, 0, 0, 1, 1, 1, 0, 1], clone(model)
        for row in range(len(X)):
            stream.partial_fit(X[row : row + 1], y[row : row + 1], [0, 1])
        assert sorted(model.fit(X, y).categories_[0]) == ["CC", "NA", "Yes", "cc", "no"]
        assert_alike(stream, model, X)
        assert model.predict(X).tolist() == y


def test_a_negative_category_is_no_code():
    X = pd.DataFrame({"change": pd.Categorical([-1, -1, 1, 1])})
    assert CategoricalNB().fit(X, Y).predict(X).tolist() == Y


def test_a_long_number_is_explained_as_it_is_predicted():
    X = [[1234567890123456789, 0.5]] * 2 + [[1234567890123456790, 0.5]] * 2
    assert MixedNB(categorical=[0]).fit(X, Y).explain(X[3]).probabilities == pytest.approx([0.25, 0.75])
    assert CategoricalNB().fit(X, Y).explain(X[3]).terms[1].value == "1234567890123456790"


def test_empty_text_among_numbers_is_missing():
    model = MixedNB().fit([[0], [2], [""], [3], [5]], [0, *Y])
    assert_allclose(model.predict_proba([[""], [2.5]]), [[0.6, 0.4]] * 2)


def test_a_large_code_takes_the_memory_of_the_categories_seen():
    X, y = np.r_[np.arange(99) % 5, 9_999_990][:, None], np.arange(100) % 20
    model = CategoricalNB().fit(X, y)
    assert model.categories_[0].tolist() == [0, 1, 2, 3, 4, 9_999_990]
    assert model.predict(X[-1:]) == y[-1]


@pytest.mark.parametrize("model", [GaussianNB, MixedNB])
def test_a_column_that_varies_by_rounding_alone_is_constant(model):
    X, y = load_wine(return_X_y=True)
    fitted = model().fit(np.c_[X, np.where(np.arange(len(X)), 0.3, 0.1 + 0.2)], y)
    assert_allclose(fitted.predict_proba(np.c_[X, [0.1 + 0.2] * len(X)]), model().fit(X, y).predict_proba(X))


@pytest.mark.parametrize("model", [GaussianNB, MixedNB])
@pytest.mark.parametrize("kind", [np.asarray, pd.DataFrame])
def test_float32_rounds_sooner_but_its_whole_numbers_are_exact(model, kind):
    X, y = load_wine(return_X_y=True)
    X, odd = X.astype(np.float32), np.nextafter(np.float32(0.3), 1)

    def beside(column):
        return kind(np.c_[X, column].astype(np.float32))

    fitted = model().fit(beside(np.where(np.arange(len(X)), 0.3, odd)), y)
    assert_allclose(fitted.predict_proba(beside([odd] * len(X))), model().fit(X, y).predict_proba(X))
    assert model().fit(beside(9e6 + y), y).var_[:, -1].all()


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 3
    columns = {
        "height": rng.normal(170 + 5 * y),
        "smokes": rng.random(60) < 0.2 + 0.3 * y,
        "town": rng.choice(["Huế", "Hà Nội", "Vinh"], 60),
        "rank": rng.integers(1, 4, 60),
    }
    return pd.DataFrame(columns), y


def test_mixed_is_the_product_of_its_parts(table):
    X, y = table
    model = MixedNB(categorical=["rank"]).fit(X, y)
    assert model.kinds_ == ["number", "yes/no", "category", "category"]
    codes = np.column_stack([pd.factorize(X[name])[0] for name in X.columns[1:]])
    expected = theirs.CategoricalNB().fit(codes, y).predict_joint_log_proba(codes) - model.class_log_prior_
    expected += GaussianNB().fit(X[["height"]], y).predict_joint_log_proba(X[["height"]])
    assert_allclose(model.predict_joint_log_proba(X), expected)
    assert_allclose(model.predict_proba(X), np.exp(expected) / np.exp(expected).sum(axis=1, keepdims=True))
    for same in (X.to_numpy(), X.convert_dtypes(), X.astype(object), X.astype({"town": "category"})):
        assert_allclose(MixedNB(categorical=[3]).fit(same, y).predict_joint_log_proba(same), expected)


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("height", np.nan),
        ("height", None),
        ("smokes", None),
        ("town", None),
        ("town", np.nan),
        ("town", "Mars"),
    ],
)
def test_mixed_gives_missing_and_unseen_cells_no_say(table, column, cell):
    X, y = table
    rest = X.drop(columns=column)
    expected = MixedNB().fit(rest, y).predict_proba(rest)
    assert_allclose(MixedNB().fit(X, y).predict_proba(X.assign(**{column: cell})), expected)


def test_mixed_learns_around_holes_however_the_rows_are_split(table):
    X, y = table
    X = X.astype(object).mask(np.random.default_rng(1).random(X.shape) < 0.3).assign(blank=np.nan)
    model = MixedNB().fit(X, y)
    assert_allclose(model.theta_[:, 0], X["height"].astype(float).groupby(y).mean())
    assert model.category_count_[1].sum() == X["town"].count()
    stream = clone(model)
    for row in range(len(X)):
        stream.partial_fit(X[row : row + 1].infer_objects(), y[row : row + 1], [0, 1, 2])
    assert stream.kinds_ == model.kinds_ == ["number", "yes/no", "category", "number", "empty"]
    assert_alike(stream, model, X)


def test_mixed_names_a_column_of_numbers_and_text(table):
    X, y = table
    stray = X.assign(rank=["unknown", *X["rank"][1:]])
    for call in (MixedNB().fit, MixedNB().fit(X, y).score, MixedNB().fit(X[1:], y[1:]).partial_fit):
        with pytest.raises(ValueError, match=r"'rank'.*'unknown'"):
            call(stray, y)
    model = MixedNB(categorical="rank").fit(stray, y)
    assert_array_equal(model.predict_proba(X[1:]), model.predict_proba(stray[1:]))


def test_categorical_names_the_model_that_takes_numbers_beside_text():
    with pytest.raises(ValueError, match="MixedNB's `categorical`"):
        CategoricalNB().fit([[1], ["a"], [2], [3]], Y)


def test_mixed_measures_dates():
    X = pd.DataFrame({"day": pd.to_datetime(["2020-01-01", "2020-01-03", "2020-01-04", "2020-01-06", None])})
    model = MixedNB().fit(X[:4], Y)
    assert_allclose(model.predict_proba(X)[[2, 4], 1], [0.817574, 0.5], atol=1e-5)


@pytest.mark.parametrize(
    ("file", "target", "least"), [("titanic_train.csv", "Survived", 0.74), ("penguins.csv", "species", 0.96)]
)
def test_mixed_fits_public_tables_as_they_are(public_data, file, target, least):
    X = pd.read_csv(public_data / file)
    y = X.pop(target)
    assert cross_val_score(MixedNB(), X, y).mean() > least
