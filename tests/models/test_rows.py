"""Large data in one process: blocks give the same model, in little memory."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_limits

from tinygraph.fast import parallel
from tinygraph.models import BernoulliNB, CategoricalNB, GaussianNB, MixedNB, MultinomialNB

pytestmark = pytest.mark.filterwarnings("ignore::tinygraph.models.WrongVariantWarning")

MODELS = [MultinomialNB, BernoulliNB, GaussianNB, CategoricalNB, MixedNB]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("form", [np.float32, np.asfortranarray, pd.DataFrame, sparse.csr_array])
def test_blocks_and_threads_change_nothing(model, form, monkeypatch):
    rng = np.random.default_rng(0)
    y, weights = np.sort(rng.integers(0, 3, 300)), rng.random(300)
    X = rng.poisson(0.5 + y[:, None], (300, 6))
    expected = model().fit(X, y, weights).predict_log_proba(X)
    X = X if model is GaussianNB and form is sparse.csr_array else form(X)
    monkeypatch.setattr(parallel, "BLOCK_CELLS", 200)
    results = []
    for threads in (1, 3):
        with threadpool_limits(threads):
            results.append(model().fit(X, y, weights).predict_log_proba(X))
    assert_allclose(results[0], expected, atol=1e-10)
    assert_array_equal(*results)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_bad_cell_in_a_late_block_has_its_own_row_number(form, monkeypatch):
    monkeypatch.setattr(parallel, "BLOCK_CELLS", 200)
    X, y = np.ones((300, 6)), np.arange(300) % 2
    model = MultinomialNB().fit(X, y)
    X[271, 4] = np.nan
    for call in (model.fit, model.score):
        with pytest.raises(ValueError, match="NaN in column 4, row 271"):
            call(form(X), y)


def peak_memory(call):
    tracemalloc.start()
    try:
        with threadpool_limits(2):
            call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def mapped(tmp_path_factory):
    path = tmp_path_factory.mktemp("rows") / "X.npy"
    np.save(path, np.random.default_rng(0).integers(0, 5, (500_000, 50), np.int8).astype(np.float32))
    yield np.load(path, mmap_mode="r")
    path.unlink()


@pytest.mark.parametrize("model", MODELS)
def test_fitting_allocates_under_a_quarter_of_the_data(model, mapped):
    y = np.arange(len(mapped)) % 3
    assert peak_memory(lambda: model().fit(mapped, y)) < mapped.nbytes / 4


@pytest.mark.parametrize("model", [MultinomialNB, BernoulliNB])
def test_sparse_stays_sparse(model):
    X = sparse.random_array((20_000, 50_000), density=1e-4, format="csr", rng=0)
    assert peak_memory(lambda: model().fit(X, np.arange(20_000) % 2).predict(X)) < 20e6
