"""What every model gets from the base class: input checks, labels, probabilities, scikit-learn's protocol."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from tinygraph.models import BernoulliNB, CategoricalNB, ComplementNB, GaussianNB, MixedNB, MultinomialNB
from tinygraph.models.probabilities import check_scores, log_softmax, softmax

pytestmark = pytest.mark.filterwarnings("ignore::tinygraph.models.WrongVariantWarning")

ALL = [MultinomialNB, ComplementNB, BernoulliNB, GaussianNB, CategoricalNB, MixedNB]
X = np.array([[3, 0, 1], [2, 0, 0], [0, 4, 1], [1, 2, 2]])
Y = np.array([0, 0, 1, 1])


@pytest.mark.parametrize("model", ALL)
def test_scikit_learns_checks(model):
    check_estimator(model(), on_skip=None)
    check_dataframe_column_names_consistency(model.__name__, model())


@pytest.mark.slow
def test_grid_search_in_worker_processes():
    pipeline = make_pipeline(MinMaxScaler(), MultinomialNB())
    search = GridSearchCV(pipeline, {"multinomialnb__alpha": [0.1, 1]}, cv=2, n_jobs=2)
    assert search.fit(np.tile(X, (4, 1)), np.tile(Y, 4)).best_score_ == 1


@pytest.mark.parametrize(
    "form",
    [
        np.ndarray.tolist,
        np.float32,
        np.uint8,
        np.asfortranarray,
        np.ma.masked_array,
        lambda X: X.astype(">f8"),
        lambda X: X.astype(object),
        pd.DataFrame,
        lambda X: pd.DataFrame(X).convert_dtypes(),
        lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
        sparse.csr_matrix,
        sparse.csc_array,
        sparse.coo_matrix,
        sparse.lil_array,
    ],
)
def test_every_form_of_x_gives_the_same_model(form):
    for model in (MultinomialNB, BernoulliNB, CategoricalNB, MixedNB):
        assert_allclose(model().fit(form(X), Y).predict_proba(form(X)), model().fit(X, Y).predict_proba(X))


@pytest.mark.parametrize(
    "y",
    [
        ["b", "b", "a", "a"],
        [True, True, False, False],
        [-1, -1, 2**40, 2**40],
        [7, 7, 3, 3],
        [1.0, 1.0, 2.0, 2.0],
        np.array([1, 1, 0, 0], ">i8"),
        np.array([1, 1, 0, 0], ">f4"),
        np.array([5, 5, 1, 1], dtype=object),
        np.array([b"x", b"x", b"y", b"y"]),
        np.array(["2020-01-01"] * 2 + ["2019-01-01"] * 2, dtype="datetime64[D]"),
        pd.Series(["thư rác", "thư rác", "thư", "thư"], index=[9, 8, 7, 6]),
        pd.Series([2, 2, 1, 1], dtype="Int64"),
        pd.Series(["z", "z", "a", "a"], dtype=pd.CategoricalDtype(["z", "unused", "a"])),
    ],
)
def test_labels_of_any_type(y):
    model = MultinomialNB().fit(X, y)
    assert model.predict(X).tolist() == np.asarray(y).tolist()
    assert model.classes_.tolist() == sorted(set(np.asarray(y).tolist()))
    assert_array_equal(MultinomialNB().partial_fit(X, y, classes=y).predict(X), model.predict(X))


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (["a", "a", None, "b"], None, "missing label in row 2"),
        (["a", "a", np.nan, "b"], None, "missing label in row 2"),
        ([0, 0, 1, 0.5], None, "continuous.* row 3"),
        ([1, 1, "1", "b"], None, "int, str"),
        (np.ma.masked_equal([0, 0, 1, 7], 7), None, "y is masked in row 3"),
        (Y, np.ma.masked_equal([1, 9, 1, 1], 9), "sample_weight is masked in row 1"),
        ([0, 1], None, "X has 4 rows, but y has 2"),
        (Y, [1, -1, 1, 1], "-1.0 in row 1"),
        (Y, [1, 1, np.nan, 1], "nan in row 2"),
        (Y, [0, 0, 0, 0], "weight is zero"),
    ],
)
def test_bad_labels_and_weights_are_named(y, weights, message):
    with pytest.raises(ValueError, match=message):
        MultinomialNB().fit(X, y, weights)


@pytest.mark.parametrize("model", [MultinomialNB, BernoulliNB, GaussianNB, CategoricalNB])
@pytest.mark.parametrize(("cell", "word"), [(np.nan, "NaN"), (np.inf, "infinity"), (pd.NA, "NaN")])
def test_a_bad_cell_is_named_and_the_model_stays(model, cell, word):
    good = pd.DataFrame(X, columns=["a", "b", "c"])
    bad = good.assign(b=[0, 0, cell, 2])
    fitted = model().fit(good, Y)
    before = fitted.predict_proba(good)
    with pytest.raises(ValueError, match=f"{word} in column 'b', row 2"):
        fitted.predict(bad)
    with pytest.raises(ValueError, match=f"{word} in column 'b', row 2"):
        fitted.fit(bad[["b", "c"]], list("wxyz"))
    assert_array_equal(fitted.predict_proba(good), before)


def test_a_failed_first_fit_leaves_no_model():
    model = GaussianNB()
    with pytest.raises(ValueError, match="NaN in column 0, row 0"):
        model.fit(np.ma.masked_equal(X, 3), Y)
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("cells", [list("wxyz"), pd.date_range("2020", periods=4), [1j] * 4])
def test_a_column_that_is_not_numeric_is_named(cells):
    with pytest.raises(ValueError, match="Column 'odd'"):
        GaussianNB().fit(pd.DataFrame({"fine": Y, "odd": cells}), Y)


def test_probabilities_at_extreme_scores():
    scores = np.array([[0, 50.0], [0, -800], [1e300, 1e300], [-np.inf, 3], [np.inf, 0]])
    scores = check_scores(scores, 0)
    assert_allclose(softmax(scores), [[np.exp(-50), 1], [1, 0], [0.5, 0.5], [0, 1], [1, 0]], rtol=1e-14)
    expected = [[-50, -np.exp(-50)], [0, -800], [-np.log(2)] * 2, [-np.inf, 0]]
    assert_allclose(log_softmax(scores[:4]), expected, rtol=1e-14)
    with pytest.raises(ValueError, match="row 11"):
        check_scores(np.array([[0, 1], [np.nan, 0]]), 10)
