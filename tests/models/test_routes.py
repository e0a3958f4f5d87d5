"""Every route that size chooses gives the simplest route's model, on every kind of input.

The data is small, so each test lowers the thresholds, and checks that its route was taken.
"""

from unittest.mock import Mock, create_autospec

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import tinygraph as tg
from tinygraph.fast import parallel
from tinygraph.models import (
    BernoulliNB,
    CategoricalNB,
    ComplementNB,
    GaussianNB,
    GraphClassifier,
    LogisticRegression,
    MixedNB,
    MLPClassifier,
    MultinomialNB,
    rows,
)
from tinygraph.models.logistic import conjugate, hessian, solver
from tinygraph.models.naive_bayes import categorical
from tinygraph.models.network import base as network

pytestmark = [
    pytest.mark.filterwarnings("ignore::tinygraph.models.WrongVariantWarning"),
    pytest.mark.parametrize("n_classes", [2, 3]),
    pytest.mark.parametrize("weighted", [False, True], ids=["unweighted", "weighted"]),
]


def dask_array(X):
    return pytest.importorskip("dask.array").from_array(X, chunks=(len(X) // 2 + 1, -1))


IN_MEMORY = {
    "dense": np.asarray,
    "sparse": sparse.csr_array,
    "float32": np.float32,
    "DataFrame": pd.DataFrame,
}
FORMS = IN_MEMORY | {
    "Dask": dask_array,
    "Dask sparse": lambda X: dask_array(X).map_blocks(sparse.csr_matrix),
    "Dask DataFrame": lambda X: pytest.importorskip("dask.dataframe").from_pandas(pd.DataFrame(X), 2),
}


def problem(n_rows, n_features, n_classes, weighted):
    """Counts, which every form holds exactly, and many of which are 0. Some rows have no weight."""
    random = np.random.default_rng(0)
    y = random.permutation(n_rows) % n_classes
    X = random.poisson(0.4 + (y[:, None] + np.arange(n_features)) % 3 / 1.5).astype(float)
    return X, y, random.integers(0, 8, n_rows) / 2 if weighted else None


def spy_on(monkeypatch, owner, name):
    monkeypatch.setattr(owner, name, spy := Mock(wraps=getattr(owner, name)))
    return spy


def in_blocks_of(cells, monkeypatch):
    """Return a function that says whether rows have been cut into blocks since."""
    monkeypatch.setattr(parallel, "BLOCK_CELLS", cells)
    spy = spy_on(monkeypatch, rows, "slice_rows")
    return lambda: any(call.args[1].start for call in spy.call_args_list)


NO_HESSIAN = [(solver, "SMALL_WORK", 0), (solver, "DENSE_CELL_WORK", 0), (solver, "SPARSE_CELL_WORK", 0)]

# The data's shape, the thresholds, and a function that only this route calls.
SOLVER_ROUTES = {
    "Hessian": ((120, 3), [], (hessian, "uncentred")),
    "sample": ((1200, 3), [(solver, "SMALL_WORK", 0)], (solver, "refine")),
    "row space": ((18, 40), [(solver, "SMALL_WORK", 0)], (solver, "_start_in_row_space")),
    "conjugate gradients": ((120, 3), NO_HESSIAN, (conjugate, "_hessian_product")),
    "conjugate gradients, then Hessian": (
        (120, 3),
        [*NO_HESSIAN, (conjugate, "PRODUCTS_BEFORE_HESSIAN", 1)],
        (hessian, "uncentred"),
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("route", SOLVER_ROUTES)
@pytest.mark.parametrize("cut", [False, True], ids=["whole", "in blocks"])
def test_the_solver(cut, route, form, n_classes, weighted, monkeypatch):
    shape, thresholds, marker = SOLVER_ROUTES[route]
    X, y, weights = problem(*shape, n_classes, weighted)
    expected = LogisticRegression().fit(X, y, weights).predict_proba(X)
    for threshold in thresholds:
        monkeypatch.setattr(*threshold)
    spy = spy_on(monkeypatch, *marker)
    was_cut = in_blocks_of(X.size // 7 if cut else 10 * X.size, monkeypatch)
    model = LogisticRegression().fit(FORMS[form](X), y, weights)
    assert spy.called != (route == "row space" and "sparse" in form)  # which would make it dense
    assert_allclose(model.predict_proba(FORMS[form](X)), expected, atol=3e-4)
    assert was_cut() == cut


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "model", [MultinomialNB, ComplementNB, BernoulliNB, GaussianNB, CategoricalNB, MixedNB]
)
def test_naive_bayes(model, form, n_classes, weighted, monkeypatch):
    X, y, weights = problem(120, 2, n_classes, weighted)
    X[:20, 0] += 40  # so that some blocks have more codes than fit in one table
    expected = model().fit(X, y, weights).predict_proba(X)
    cells = FORMS[form](X)
    if model is GaussianNB and "sparse" in form:
        with pytest.raises(TypeError, match="no sparse data"):
            model().fit(cells, y, weights)
        return
    assert_allclose(model().fit(cells, y, weights).predict_proba(cells), expected, atol=1e-10)

    monkeypatch.setattr(categorical, "BLOCK_TABLE_CELLS", 0)
    was_cut = in_blocks_of(40, monkeypatch)
    by_code = spy_on(monkeypatch, categorical, "_count_codes")
    by_value = spy_on(monkeypatch, categorical, "_columns")
    fitted = model().fit(cells, y, weights)
    assert was_cut()
    if model is CategoricalNB:
        assert by_code.called and by_value.called
    assert_allclose(fitted.predict_proba(cells), expected, atol=1e-10)


def one_layer(X, n_classes):
    return X @ tg.Parameter("W", np.zeros((X.shape[1], n_classes)))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("form", IN_MEMORY)  # the networks refuse Dask data
@pytest.mark.parametrize("route", ["blocks", pytest.param("kernels", marks=pytest.mark.slow)])
@pytest.mark.parametrize("model", [MLPClassifier(4), GraphClassifier(one_layer)], ids=["MLP", "graph"])
def test_the_networks(model, route, form, n_classes, weighted, monkeypatch):
    X, y, weights = problem(120, 3, n_classes, weighted)
    model.set_params(max_iter=3, batch_size=40)
    simplest = sparse.csr_array(X) if form == "sparse" else X  # sparse columns are scaled in their own way
    expected = model.fit(simplest, y, weights).predict_proba(X)
    if route == "kernels":
        pytest.importorskip("numba")
        monkeypatch.setattr(network, "MANY_STEPS", 0)
        monkeypatch.setattr(
            tg.Graph, "compile", compiled := create_autospec(tg.Graph.compile, side_effect=tg.Graph.compile)
        )
        model.fit(FORMS[form](X), y, weights)
        assert any(call.kwargs["kernels"] for call in compiled.call_args_list)
    else:
        was_cut = in_blocks_of(50, monkeypatch)
        model.fit(FORMS[form](X), y, weights)
        assert was_cut()
    assert_allclose(model.predict_proba(FORMS[form](X)), expected, atol=1e-9)
