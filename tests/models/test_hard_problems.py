"""The default logistic fit on seeded, very hard problems, against a reference that shares no code with it."""

import warnings
from itertools import combinations

import numpy as np
import pytest
from scipy import linalg, sparse, special
from sklearn.datasets import load_iris
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_limits

from tinygraph.models import LogisticRegression
from tinygraph.models.logistic import conjugate, solver
from tinygraph.models.logistic.hessian import Hessian

pytestmark = pytest.mark.filterwarnings("error")


def class_weights(model):
    """(features + 1, classes), in extended precision. The first of two classes scores 0."""
    theta = np.vstack([model.coef_.T, model.intercept_]).astype(np.longdouble)
    return np.c_[0 * theta, theta] if theta.shape[1] == 1 else theta


def objective(theta, X, y, C):
    scores = X @ theta[:-1] + theta[-1]
    scores -= scores[np.arange(len(y)), y, None]
    top = scores.max(axis=1)
    others = np.exp(scores - top[:, None])
    others[np.arange(len(y)), scores.argmax(axis=1)] = 0
    return (top + np.log1p(others.sum(axis=1))).sum() + (theta[:-1] ** 2).sum() / (2 * C)


def optimum(theta, X, y, C):
    """The objective after damped Newton steps from theta, by least squares over the pairs of classes."""
    (n, d), k = X.shape, theta.shape[1]
    free = linalg.helmert(k).T if k > 2 else np.array([[0.0], [1.0]])
    median = np.median(X, axis=0)
    X, theta = X - median, np.vstack([theta[:-1], theta[-1] + median @ theta[:-1]]) @ free @ free.T
    design, size = np.c_[X, np.ones(n)], (d + 1) * free.shape[1]
    penalty = np.eye(size)[: d * free.shape[1]] / C**0.5
    best = objective(theta, X, y, C)
    for _ in range(200):
        p = special.softmax(design @ theta, axis=1)
        errors = np.where(np.eye(k)[y], 0, p)
        errors[np.arange(n), y] = -errors.sum(axis=1)
        grad = (design.T @ errors + np.vstack([theta[:-1], np.zeros(k)]) / C) @ free
        pairs = [
            np.einsum("i,ij,c->ijc", np.sqrt(p[:, a] * p[:, b]), design, free[a] - free[b]).reshape(n, -1)
            for a, b in combinations(range(k), 2)
        ]
        rows = np.vstack([*pairs, penalty]).astype(float)
        factor, order = linalg.qr(rows[np.argsort(-abs(rows).max(axis=1))], mode="r", pivoting=True)
        step = linalg.cho_solve((factor[:size], False), grad.ravel()[order].astype(float))
        step = step[np.argsort(order)].reshape(grad.shape) @ free.T
        trials = (theta - step / 2**halvings for halvings in range(40))
        better = next((trial for trial in trials if objective(trial, X, y, C) < best * (1 - 1e-15)), None)
        if better is None:
            break
        theta, best = better, objective(better, X, y, C)
    return best


def assert_optimal(model, X, y, also_from_zero=False):
    theta = class_weights(model)
    with threadpool_limits(1):
        best = min(optimum(start, X, y, model.C) for start in [theta, 0 * theta][: 1 + also_from_zero])
    assert objective(theta, X, y, model.C) <= best * (1 + 1e-7)


def problem(kind, seed):
    random = np.random.default_rng(seed)
    k, C = 2 + seed % 3, random.choice([0.01, 1, 1000])
    n, d = random.integers((12, 30), (25, 50)) if "wide" in kind else random.integers((40, 2), (200, 10))
    X = random.normal(size=(n, d))
    y = (X @ random.normal(size=(d, k)) * 2 / d**0.5 + random.gumbel(size=(n, k))).argmax(axis=1)
    y[:k] = range(k)
    if "low-rank" in kind:
        X = X[:, : d // 2] @ random.normal(size=(d // 2, d)) + random.choice([0, 1e-9, 1e-5]) * X
    if "offset" in kind:
        X += 10 ** random.uniform(0, 9, d)
    if "scaled" in kind:
        X *= 10 ** random.uniform(random.choice([0, -6]), 9, d)
    if "cell" in kind:
        X[random.integers(n), random.integers(d)] = random.choice([-1, 1]) * 10 ** random.uniform(5, 30)
    return X, y, C


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize(
    "kind",
    ["scaled", "offset scaled", "low-rank scaled", "low-rank offset", "wide scaled", "wide low-rank scaled"],
)
def test_it_reaches_the_optimum(kind, seed):
    X, y, C = problem(kind, seed)
    assert_optimal(LogisticRegression(C=C).fit(X, y), X, y)


@pytest.mark.parametrize("seed", range(12))
def test_a_huge_cell_is_fitted_or_named(seed):
    X, y, C = problem("cell", seed)
    row, column = np.unravel_index(abs(X).argmax(), X.shape)
    try:
        model = LogisticRegression(C=C).fit(X, y)
    except ValueError as error:
        assert f"column {column}, row {row} " in str(error)
    else:
        assert_optimal(model, X, y, also_from_zero=True)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["scaled", "wide scaled"])
def test_with_no_room_for_a_hessian_it_reaches_the_optimum_or_says_so(kind, seed, monkeypatch):
    monkeypatch.setattr(conjugate, "LARGEST_HESSIAN", 0)
    monkeypatch.setattr(solver, "LARGEST_HESSIAN", 0)
    monkeypatch.setattr(conjugate, "MAX_PRODUCTS", 100)
    X, y, C = problem(kind, seed)
    with warnings.catch_warnings(record=True, action="always", category=ConvergenceWarning) as caught:
        model = LogisticRegression(C=C, max_iter=40).fit(X, y)
    if not caught:
        assert_optimal(model, X, y)


def test_one_cell_of_1e20_among_three_classes():
    random = np.random.default_rng(5)
    X = random.normal(size=(100, 3))
    y = (3 * X + random.gumbel(size=(100, 3))).argmax(axis=1)
    X[0, 0], y[0] = 1e20, 0
    model = LogisticRegression().fit(X, y)
    without_the_row = optimum(np.zeros((4, 3)), X[1:], y[1:], 1)  # a lower bound: 59.92
    assert objective(class_weights(model), X, y, 1) == pytest.approx(without_the_row, rel=1e-9)


@pytest.mark.parametrize("seed", range(12))
def test_huge_scores_that_are_level_by_rounding_are_not_an_optimum(seed):
    X, y, _ = problem("cell", 14)  # four classes, and a cell of 1e24
    order = np.random.default_rng(seed).permutation(len(y))
    try:
        model = LogisticRegression(C=np.inf).fit(X[order], y[order])
    except ValueError as error:
        assert "far beyond the rest of its column" in str(error)
    else:
        assert objective(class_weights(model), X, y, np.inf) == pytest.approx(159.6594745)


def test_a_row_of_fill_values_whose_terms_cancel_is_not_an_optimum():
    X, y, _ = problem("plain", 453)
    X[5] = 1e19
    try:
        model = LogisticRegression(C=np.inf).fit(X, y)
    except ValueError as error:
        assert "row 5 " in str(error)
    else:
        assert objective(class_weights(model), X, y, np.inf) == pytest.approx(24.1819, rel=1e-5)


@pytest.mark.parametrize("size", [1e15, -1e15])
def test_without_a_penalty_a_huge_cell_is_not_called_separation(size):
    X, y, _ = problem("plain", 0)
    X[3, 1] = size
    model = LogisticRegression(C=np.inf).fit(X, y)
    assert_optimal(model.set_params(C=1e15), X, y, also_from_zero=True)


@pytest.mark.parametrize("C", [1e10, 1e20, 1e42])
def test_a_vanishing_penalty_where_one_class_is_separable(C):
    X, y = load_iris(return_X_y=True)
    assert_optimal(LogisticRegression(C=C).fit(X, y), X, y)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("C", [1e9, 1e15, 1e42])
def test_a_vanishing_penalty_on_collinear_columns(C, k):
    X, y, _ = problem("plain", k - 2)
    groups = np.eye(3)[np.arange(len(y)) % 3]
    expected = (
        LogisticRegression(C=np.inf).fit(np.c_[X, groups[:, 1:]], y).predict_proba(np.c_[X, groups[:, 1:]])
    )
    collinear = np.c_[1e6 * X, 3.7e6 * X[:, 0], groups]
    np.testing.assert_allclose(
        LogisticRegression(C=C).fit(collinear, y).predict_proba(collinear), expected, atol=1e-4
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_row_of_fill_values_is_fitted_or_named(seed):
    X, y, C = problem("plain", seed)
    X[5] = 1e20
    try:
        model = LogisticRegression(C=C).fit(X, y)
    except ValueError as error:
        assert "row 5 " in str(error)
    else:
        assert_optimal(model, X, y, also_from_zero=True)


def wide_and_wild():
    random = np.random.default_rng(6)
    return random.normal(size=(20, 90)) * 10 ** random.uniform(0, 9, 90), np.arange(20) % 3


def test_the_coefficients_have_no_part_common_to_all_classes():
    X, y = wide_and_wild()
    model = LogisticRegression().fit(X, y)
    assert abs(model.coef_.sum(axis=0)).max() < 1e-9 * abs(model.coef_).max()
    assert_optimal(model, X, y)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["wide", "wide offset", "wide low-rank", "wide scaled", "wide cell"])
def test_a_start_from_the_row_space_ends_at_the_optimum(kind, seed, monkeypatch):
    monkeypatch.setattr(solver, "SMALL_WORK", 0)
    X, y, C = problem(kind, seed)
    X, y = X[:12], y[:12]
    assert_optimal(LogisticRegression(C=C).fit(X, y), X, y)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("k", [2, 3])
def test_the_row_space_leaves_wide_data_no_step_to_take(k, fit_intercept, monkeypatch):
    random = np.random.default_rng(0)
    X, y, weights = random.normal(size=(40, 26_000)), np.arange(40) % k, random.random(40)
    X[7], weights[3] = X[8], 0
    model = LogisticRegression(fit_intercept=fit_intercept, class_weight="balanced")
    with monkeypatch.context() as patch:
        patch.setattr(conjugate, "_hessian_product", None)
        found = model.fit(X, y, weights).coef_
    monkeypatch.setattr(solver, "ROW_SPACE_CELLS", 0)
    expected = model.set_params(tol=1e-14).fit(X, y, weights).coef_
    np.testing.assert_allclose(found, expected, atol=1e-4 * abs(found).max())


ROUTES = {
    "Cholesky": (Hessian, "_by_cholesky"),
    "QR": (Hessian, "_by_qr"),
    "collinear": (Hessian, "_find_flat_directions"),
    "conjugate": (conjugate, "_hessian_product"),
    "sample": (solver, "refine"),
}


def route_problems():
    random = np.random.default_rng(0)
    X = random.normal(size=(30_000, 30))
    y = (X[:, 0] + random.logistic(size=len(X)) > 0).astype(int)
    few = X[:200, :3]
    yield {"Cholesky"}, few, y[:200], 1
    yield {"Cholesky", "collinear", "QR"}, np.c_[few, few[:, 0] + 1e-8 * X[:200, 3]] * 1e9, y[:200], 1
    yield {"Cholesky", "collinear"}, np.c_[few, few[:, 0]], y[:200], np.inf
    yield {"conjugate"}, sparse.random_array((100, 300), density=0.05, rng=0), y[:100], 1
    yield {"conjugate", "Cholesky"}, *wide_and_wild(), 1
    yield {"sample", "Cholesky"}, X, y, 1
    yield {"sample", "Cholesky", "collinear", "QR"}, 1e6 * np.c_[X, X[:, 0]], y, 1


@pytest.mark.parametrize(("routes", "X", "y", "C"), [*route_problems()])
def test_each_route_runs_and_reaches_the_optimum(routes, X, y, C, monkeypatch):
    taken = set()

    def watched(route, function):
        return lambda *arguments: taken.add(route) or function(*arguments)

    for route, (owner, name) in ROUTES.items():
        monkeypatch.setattr(owner, name, watched(route, getattr(owner, name)))
    model = LogisticRegression(C=C).fit(X, y)
    assert taken == routes
    assert_optimal(model.set_params(C=min(C, 1e15)), X.toarray() if sparse.issparse(X) else X, y)
