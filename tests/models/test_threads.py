"""A fit leaves the process's BLAS threads as it found them."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from tinygraph.fast import parallel, threads
from tinygraph.models import GaussianNB, LogisticRegression

X, Y = np.random.default_rng(0).normal(size=(300, 3)), np.arange(300) % 2


def blas_threads():
    return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]


@pytest.fixture
def before():
    if max(blas_threads(), default=1) == 1:
        pytest.skip("BLAS has one thread here, so a limit would not show")
    return blas_threads()


def test_the_first_of_two_overlapping_fits_may_end_first(before):
    first, second = threads.single_threaded_blas(), threads.single_threaded_blas()
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as other:
        assert one.submit(first.__enter__).result() == other.submit(second.__enter__).result() == min(before)
        assert set(blas_threads()) == {1}
        one.submit(first.__exit__, None, None, None).result()
        other.submit(second.__exit__, None, None, None).result()
        assert blas_threads() == before


def test_another_thread_can_set_a_limit_after_a_fit(before):
    def limited():
        with threadpool_limits(1):
            return blas_threads()

    LogisticRegression().fit(X, Y)
    with ThreadPoolExecutor(1) as other:
        assert set(other.submit(limited).result()) == {1}
    assert blas_threads() == before


@pytest.mark.parametrize("model", [GaussianNB, LogisticRegression])
def test_a_dask_fit_and_a_failed_fit(before, model, monkeypatch):
    monkeypatch.setattr(parallel, "BLOCK_CELLS", 50)
    model().fit(pytest.importorskip("dask.array").from_array(X, chunks=(75, 3)), Y)
    with pytest.raises(ValueError, match="NaN"):
        model().fit(np.where(X > 2.5, np.nan, X), Y)
    assert blas_threads() == before


def test_blocks_run_on_threads_where_no_blas_is_seen(monkeypatch):
    monkeypatch.setattr(threads, "loaded_blas", lambda: ThreadpoolController().select(user_api="none"))
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    meeting = threading.Barrier(3, timeout=10)
    assert sorted(parallel.map_blocks(lambda _: meeting.wait(), range(3))) == [0, 1, 2]
