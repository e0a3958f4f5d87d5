import math
import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special
from sklearn import datasets, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

import tinygraph as tg
from tinygraph.models import LogisticRegression, SeparationWarning

pytestmark = pytest.mark.filterwarnings("error")
CANCER = datasets.load_breast_cancer(return_X_y=True)


def objective(model, X, y, C=1.0, weights=1.0):
    z = X @ model.coef_.T + model.intercept_
    z = np.hstack([0 * z, z]) if z.shape[1] == 1 else z
    losses = -special.log_softmax(z, axis=1)[np.arange(len(y)), y]
    return (weights * losses).sum() + (model.coef_**2).sum() / (2 * C)


def reference(X, y, weights=None, solver="newton-cholesky", **options):
    with warnings.catch_warnings(), threadpool_limits(1):  # its BLAS threads would fight the other tests
        warnings.simplefilter("ignore")
        model = linear_model.LogisticRegression(solver=solver, tol=1e-13, max_iter=200, **options)
        return model.fit(X, y, weights)


def assert_optimal(X, y, weights=None, C=1.0, solver="newton-cholesky", **options):
    ours = LogisticRegression(C=C, **options).fit(X, y, weights)
    best = reference(X, y, weights, solver, C=C, **options)
    arguments = X, y, C, 1.0 if weights is None else weights
    assert objective(ours, *arguments) <= objective(best, *arguments) * (1 + 1e-8)
    return ours


def noisy(n, d, k=2, seed=0):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n, d))
    return X, (X @ random.normal(size=(d, k)) / d**0.5 + random.gumbel(size=(n, k))).argmax(axis=1)


def test_unscaled_breast_cancer():
    model = LogisticRegression().fit(*CANCER)
    assert objective(model, *CANCER) == pytest.approx(53.7946112304832, rel=1e-12)
    assert model.intercept_[0] == pytest.approx(28.088997621918, rel=1e-8)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("offset", [0, 1e2, 1e3, 1e4, 1e6, 1e9, -1e12])
def test_an_offset_changes_nothing(offset, form):
    model = LogisticRegression().fit(form(offset + np.arange(6.0)[:, None]), [0, 0, 1, 0, 1, 1])
    assert model.coef_[0, 0] == pytest.approx(0.767053722841802, rel=1e-9)


def test_columns_of_very_different_scale():
    X = [[0, 3e6]] * 4 + [[1, 3e6]] * 4 + [[0, 6e6]] * 4
    model = LogisticRegression(C=np.inf).fit(X, [0, 0, 0, 1, 0, 1, 1, 1, 0, 0, 1, 1])
    np.testing.assert_allclose(model.coef_[0], [2 * math.log(3), math.log(3) / 3e6], rtol=1e-9)
    assert model.intercept_[0] == pytest.approx(-2 * math.log(3), rel=1e-9)


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.integers(-200, 200), st.sampled_from([0, 1e2, 1e6])), min_size=3, max_size=3),
    st.integers(2, 4),
)
def test_without_a_penalty_units_and_offsets_do_not_matter(columns, k):
    X, y = noisy(120, 3, k)
    powers, offsets = np.array(columns).T
    moved = (X + offsets) * 10.0**powers
    expected = LogisticRegression(C=np.inf).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(
        LogisticRegression(C=np.inf).fit(moved, y).predict_proba(moved), expected, atol=1e-7
    )


def test_offsets_without_an_intercept():
    X, y = noisy(200, 3)
    expected = objective(LogisticRegression(C=np.inf).fit(X, y), X, y, np.inf)
    far = np.column_stack([X + 1e7, np.ones(200)])
    model = LogisticRegression(C=np.inf, fit_intercept=False).fit(far, y)
    assert objective(model, far, y, np.inf) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("k", [2, 3])
def test_collinear_and_constant_columns(k):
    X, y = noisy(200, 3, k)
    wide = np.column_stack([X, X[:, 0], 3.7 * X[:, 1] - X[:, 2] + 1e5, np.zeros(200), np.full(200, 0.1)])
    expected = LogisticRegression(C=np.inf).fit(X, y).predict_proba(X)
    model = LogisticRegression(C=np.inf).fit(wide, y)
    np.testing.assert_allclose(model.predict_proba(wide), expected, atol=1e-8)
    assert abs(model.coef_).max() < 10


def test_nearly_collinear_columns_still_count():
    X, y = noisy(300, 2)
    mixed = np.column_stack([X[:, 0], X[:, 0] + 1e-8 * X[:, 1]])
    expected = objective(LogisticRegression(C=np.inf).fit(X, y), X, y, np.inf)
    assert objective(LogisticRegression(C=np.inf).fit(mixed, y), mixed, y, np.inf) == pytest.approx(
        expected, 1e-7
    )


@pytest.mark.parametrize("size", [1e6, 1e9, 1e12])
def test_one_huge_cell_does_not_hide_its_column(size):
    X, y = noisy(200, 2)
    plain = LogisticRegression().fit(X, y)
    outlier = [
        [size * np.sign(plain.coef_[0, 0]), 0]
    ]  # on the right side, so it costs nothing at the optimum
    model = LogisticRegression().fit(np.vstack([X, outlier]), [*y, 1])
    np.testing.assert_allclose(model.coef_, plain.coef_, rtol=1e-6)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[-2], [-1], [1], [2]], [0, 0, 1, 1]),
        ([[-1], [0], [0], [1]], [0, 0, 1, 1]),
        ([[1, 0], [1, 0], [0, 1], [0, 1], [0, 0], [0, 0]], [0, 1, 0, 1, 1, 1]),
        datasets.load_iris(return_X_y=True),
        CANCER,
        (sparse.random_array((300, 5000), density=0.01, rng=0), np.arange(300) % 2),
    ],
    ids=["wholly", "with ties", "the reference category", "one class of three", "cancer", "wide"],
)
def test_separable_classes_warn(X, y):
    with pytest.warns(SeparationWarning, match="separable.*no optimum"):
        model = LogisticRegression(C=np.inf).fit(X, y)
    assert np.isfinite(model.predict_log_proba(X)).all()


def test_a_weak_penalty_on_separable_classes_has_an_optimum():
    assert_optimal(np.array([[-2.0], [-1], [1], [2]]), np.array([0, 0, 1, 1]), C=1e10)


@pytest.mark.parametrize("k", [2, 5])
def test_more_columns_than_rows_with_wild_scales(k):
    random = np.random.default_rng(k)
    X, y = random.standard_t(1.5, (40, 60)) * 10 ** random.uniform(-6, 6, 60), np.arange(40) % k
    model = LogisticRegression().fit(X, y)
    labels = {"y": y} if k == 2 else {"Y": np.eye(k)[y]}
    loss, grads = model.graph_.value_and_grad(X=X, **labels)
    assert abs(np.vdot(grads["w" if k == 2 else "W"], model.coef_.T)) < 1e-6 * loss


def test_a_tiny_far_column_whose_cells_are_mostly_equal():
    X, y = noisy(300, 2)
    rare = np.arange(300) % 17 == 0
    expected = LogisticRegression(C=np.inf).fit(np.c_[X, rare], y).coef_[0, -1]
    model = LogisticRegression(C=np.inf).fit(np.c_[X, (2.0**40 + rare) / 2.0**45], y)
    assert model.coef_[0, -1] / 2.0**45 == pytest.approx(expected, rel=1e-8)


def test_log_probabilities_far_out():
    model = LogisticRegression().fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])
    assert model.predict_log_proba([[50]])[0, 0] == pytest.approx(-model.decision_function([[50]])[0])
    assert model.decision_function([[50]])[0] == pytest.approx(50.3, abs=0.05)


@pytest.mark.parametrize(("weights", "class_weight"), [([1, 1, 0, 0], None), (None, {1: 0})])
def test_weights_that_leave_one_class(weights, class_weight):
    with pytest.raises(ValueError, match="only one class"):
        LogisticRegression(class_weight=class_weight).fit([[0], [1], [2], [3]], [0, 0, 1, 1], weights)


@pytest.mark.parametrize("k", [2, 4])
@pytest.mark.parametrize(
    "options", [{}, {"fit_intercept": False}, {"C": 0.01}, {"class_weight": {0: 3, 1: 1}}]
)
def test_it_matches_scikit_learn(k, options):
    X, y = noisy(150, 5, k)
    weights = np.random.default_rng(1).integers(0, 4, 150)
    ours, theirs = (
        LogisticRegression(**options).fit(X, y, weights),
        reference(X, y, weights, "newton-cg", **options),
    )
    np.testing.assert_allclose(ours.coef_, theirs.coef_, atol=1e-6)
    np.testing.assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-6)


def test_balanced_classes():
    X, y = noisy(150, 5, 3)
    ours = LogisticRegression(class_weight="balanced").fit(X, y)
    np.testing.assert_allclose(ours.coef_, reference(X, y, class_weight="balanced").coef_, atol=1e-6)


def test_softmax_on_digits():
    assert_optimal(*datasets.load_digits(return_X_y=True))


@pytest.mark.parametrize("k", [2, 3])
def test_a_hundred_thousand_sparse_columns(k):
    random = np.random.default_rng(0)
    cells = np.ones(40_000), (np.arange(40_000) // 20, random.zipf(1.3, 40_000) % 100_000)
    X = sparse.csr_array(cells, shape=(2000, 100_000))
    assert_optimal(X, (X @ random.normal(size=(100_000, k))).argmax(axis=1), solver="newton-cg")


def tall_problems():
    X, y = noisy(60_000, 20)
    yield "plain", X, y, {}
    yield "sorted", X[np.argsort(y)], np.sort(y), {}
    yield "rare class", X, (X[:, 0] + X[:, 1] * y > 4.5).astype(int), {}
    yield "unscaled", X.cumsum(axis=1) * np.logspace(-3, 4, 20) + 50, y, {}
    rare = np.zeros((60_000, 6))
    for column, size in enumerate([1e-6, 1, 1, 1, 1e3, 1e6]):
        rare[np.flatnonzero(y)[column * 9 : column * 9 + 5], column] = size
        rare[np.flatnonzero(y == 0)[column], column] = size
    yield "rare columns", np.hstack([X, rare]), y, {"C": 1e4}
    yield "heavy tails", X**5, y, {}
    yield "heavy weights", X, y, {"weights": np.exp(3 * X[:, 0])}
    yield "three classes", *noisy(60_000, 20, 3), {}


@pytest.mark.parametrize("problem", [*tall_problems()], ids=lambda problem: problem[0])
def test_tall_data(problem):
    _, X, y, options = problem
    assert_optimal(X, y, **options)


def test_tall_sparse_data():
    X = sparse.random(10_000, 50, density=0.25, format="csr", random_state=0)
    assert_optimal(X, (X[:, [0]].toarray()[:, 0] > np.random.default_rng(0).random(10_000) - 0.3).astype(int))


def test_a_column_that_the_sample_misses_is_still_fitted():
    X, y = noisy(60_000, 20)
    rare = np.zeros((60_000, 1))
    rare[[*np.flatnonzero(y)[1:4], np.flatnonzero(y == 0)[1]]] = 1
    expected = reference(np.hstack([X, rare]), y, C=1e15).coef_[0, -1]
    model = LogisticRegression(C=np.inf).fit(np.hstack([X, 1e-9 * rare]), y)
    assert 1e-9 * model.coef_[0, -1] == pytest.approx(expected, rel=1e-3)


def test_threads_do_not_change_the_model():
    X, y = noisy(60_000, 40)
    with threadpool_limits(1):
        alone = LogisticRegression().fit(X, y)
    assert np.array_equal(alone.coef_, LogisticRegression().fit(X, y).coef_)


def test_memory_mapped_float32_is_never_copied(tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (400_000, 100))
    np.random.default_rng(0).random(dtype=np.float32, out=X)
    y = X[:, 0] + X[::-1, 1] > 1
    tracemalloc.start()
    with threadpool_limits(2):
        LogisticRegression().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4


def test_the_graph_gives_the_textbook_gradient():
    X, y = noisy(50, 4)
    graph = LogisticRegression(C=np.inf, solver="gd", max_iter=3).fit(X, y).graph_
    w, b = (parameter.value for parameter in graph.parameters)
    p = special.expit(X @ w + b)
    _, grads = graph.value_and_grad(X=X, y=y)
    np.testing.assert_allclose(grads["w"], X.T @ (p - y) / 50, rtol=1e-12)
    np.testing.assert_allclose(grads["b"], (p - y).sum() / 50, rtol=1e-12)


def test_the_fitted_graph_is_at_its_minimum():
    X, y = noisy(80, 3, 3)
    weights = np.arange(80.0)
    model = LogisticRegression(C=0.5).fit(X, y, weights)
    loss, grads = model.graph_.value_and_grad(X=X, Y=np.eye(3)[y], s=weights / weights.mean())
    assert loss == pytest.approx(objective(model, X, y, 0.5, weights) / weights.sum())
    assert loss == pytest.approx(model.loss_curve_[-1])
    assert max(abs(grad).max() for grad in grads.values()) < 1e-9


def test_the_solver_uses_the_graphs_rules(monkeypatch):
    monkeypatch.setattr(tg.MatMul, "backward_b", lambda self, grad, out, a, b: 0 * b)
    assert not LogisticRegression(solver="gd").fit(*noisy(37, 11)).coef_.any()


def test_gradient_descent_is_the_textbook_method():
    X, y = noisy(50, 4)
    w, b = np.zeros(4), 0.0
    for _ in range(30):
        errors = special.expit(X @ w + b) - y
        w, b = w - 0.5 * (X.T @ errors + w / 2) / 50, b - 0.5 * errors.mean()
    model = LogisticRegression(C=2, solver="gd", learning_rate=0.5, max_iter=30).fit(X, y)
    np.testing.assert_allclose([*model.coef_[0], *model.intercept_], [*w, b], rtol=1e-10)
    assert (len(model.loss_curve_), model.loss_curve_[0]) == (30, pytest.approx(math.log(2)))


@pytest.mark.parametrize(
    ("options", "text"), [({"solver": "gd"}, "learning rate"), ({"max_iter": 2}, "max_iter")]
)
def test_a_fit_that_falls_short_says_so(options, text):
    with pytest.warns(ConvergenceWarning, match=text):
        LogisticRegression(**options).fit(*CANCER)


@pytest.mark.parametrize(
    "options",
    [{"C": 0}, {"C": np.nan}, {"solver": "adam"}, {"max_iter": 0}, {"tol": -1}, {"class_weight": "even"}],
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        LogisticRegression(**options).fit(*CANCER)


@pytest.mark.parametrize(
    ("options", "k"),
    [
        ({"random_state": 42, "n_jobs": -1, "verbose": 1}, 2),
        ({"penalty": "l2", "C": 0.1, "solver": "lbfgs", "max_iter": 1000}, 3),
        ({"penalty": None, "solver": "newton-cg"}, 2),
        ({"solver": "newton-cholesky", "tol": 0}, 3),
        ({"solver": "sag"}, 2),
        ({"solver": "saga", "l1_ratio": 0}, 3),
        ({"solver": "liblinear", "fit_intercept": False}, 2),
    ],
)
def test_scikit_learns_calls_give_its_model(options, k):
    X, y = noisy(100, 3, k)
    current = {name: value for name, value in options.items() if name not in ("penalty", "n_jobs")}
    if options.get("penalty", "l2") is None:  # scikit-learn 1.10 has no `penalty`
        current["C"] = np.inf
    with warnings.catch_warnings(action="ignore"):
        theirs = linear_model.LogisticRegression(**current | {"tol": 1e-10}).fit(X, y)
    ours = LogisticRegression(**options).fit(X, y)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"penalty": "l1", "solver": "saga"},
        {"penalty": "elasticnet"},
        {"l1_ratio": 0.5},
        {"solver": "liblinear"},
        {"multi_class": "ovr"},
        {"warm_start": True},
    ],
)
def test_a_setting_that_means_another_model_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        LogisticRegression(**options).fit(*noisy(50, 2, 3))


def test_c_without_a_penalty_is_not_ignored_in_silence():
    with pytest.warns(UserWarning, match="C=0.1 has no effect"):
        LogisticRegression(None, C=0.1).fit(*noisy(50, 2))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pd.DataFrame])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "shape", [(200, 2), (30_000, 30), (4000, 310)], ids=["Hessian", "sample", "conjugate"]
)
def test_a_column_that_varies_by_rounding_alone_is_constant(shape, dtype, form):
    X, y = noisy(*shape)
    third = dtype(0.3)
    rounded = np.c_[X, np.where(y | (np.arange(len(y)) % 3), third, np.nextafter(third, 1))].astype(dtype)
    model, expected = (LogisticRegression(C=np.inf).fit(form(each), y) for each in (rounded, rounded[:, :-1]))
    assert abs(model.coef_[0, -1]) < 1e-6
    np.testing.assert_allclose(
        model.predict_proba(rounded), expected.predict_proba(rounded[:, :-1]), atol=1e-4
    )


def test_whole_float32_numbers_far_from_zero_are_not_rounding():
    X, y = noisy(200, 2)
    flag = X[:, [0]] > 0
    near, far = (LogisticRegression(C=np.inf).fit(np.float32(offset + flag), y) for offset in (0, 1e7))
    np.testing.assert_allclose(far.coef_, near.coef_, rtol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_many_classes_take_no_memory_for_each_row(form):
    X, y = np.random.default_rng(0).normal(size=(20_000, 4)), np.arange(20_000) % 1000
    tracemalloc.start()
    with threadpool_limits(2), warnings.catch_warnings(action="ignore"):
        LogisticRegression(solver="gd", max_iter=1).fit(form(X), y).predict(form(X))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 1000 * 8 / 2


def test_the_explanation_adds_up():
    model = LogisticRegression().fit(*CANCER)
    terms = model.explain(CANCER[0][3]).terms
    assert sum(term.scores[0] for term in terms) == pytest.approx(model.decision_function(CANCER[0][3:4])[0])


def test_r_coefficients_for_ucla(public_data):
    table = pd.read_csv(public_data / "ucla_binary.csv")
    X = pd.get_dummies(table.drop(columns="admit"), columns=["rank"], drop_first=True)
    model = LogisticRegression(C=np.inf).fit(X, table["admit"])
    expected = [-3.989979, 0.002264, 0.804038, -0.675443, -1.340204, -1.551464]
    assert np.r_[model.intercept_, model.coef_[0]].round(6).tolist() == expected


def test_r_coefficients_for_heart_disease(public_data):
    table = pd.read_csv(public_data / "SAheart.data").assign(famhist=lambda t: t["famhist"] == "Present")
    X = table[["sbp", "tobacco", "ldl", "famhist", "obesity", "alcohol", "age"]]
    model = LogisticRegression(C=np.inf).fit(X, table["chd"])
    expected = [-4.1295997, 0.0057607, 0.0795256, 0.1847793, 0.9391855, -0.0345434, 0.0006065, 0.0425412]
    assert np.r_[model.intercept_, model.coef_[0]].round(7).tolist() == expected


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks():
    results = check_estimator(LogisticRegression(), on_fail=None, on_skip=None)
    assert [(each["check_name"], each["exception"]) for each in results if each["status"] == "failed"] == []


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("column", [0, 1])
def test_a_bad_cell_in_a_large_prediction_is_named(bad, column):
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    X[:, 1] *= 1 - column  # a column of zeros gets a coefficient of 0
    model = LogisticRegression().fit(X[:50], np.arange(50) % 2)
    X[12_345, column] = bad
    for predict in (model.predict, model.predict_proba, model.decision_function):
        with pytest.raises(ValueError, match=f"column {column}, row 12345 "):
            predict(X)
