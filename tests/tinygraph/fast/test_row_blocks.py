import tracemalloc

import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import tinygraph as tg
from tinygraph.fast import splitting

RANDOM = np.random.default_rng(0)
DATA = {"X": RANDOM.normal(size=(40_001, 40)), "y": RANDOM.integers(2, size=40_001)}
X, y = tg.Input("X", ("n", 40)), tg.Input("y", ("n",))
w, W = tg.Parameter("w", RANDOM.normal(size=40) / 6), tg.Parameter("W", RANDOM.normal(size=(40, 40)) / 6)
LOSSES = tg.BCE(tg.Sigmoid(X @ w), y)


class Centre(tg.Neg):
    """A user's op that mixes rows, though it comes from one that doesn't."""

    def forward(self, x):
        return x - x.mean()

    def backward_x(self, grad, out, x):
        return grad - grad.mean()


@pytest.mark.parametrize(
    ("loss", "splits"),
    [
        (tg.Mean(LOSSES), True),
        (tg.SumOfSquares(X @ w - y), True),
        (tg.Sum(LOSSES) + tg.Sum(w**2) + tg.Sum(W), True),
        (tg.Log(tg.Mean(LOSSES)) * tg.Sum(w), True),
        (tg.Mean(y * tg.Sum(tg.Softmax(tg.Tanh(X @ W) * w) ** 2, axis=1)), True),
        (tg.Mean(y * (X @ Centre(w))), True),
        (tg.Mean(y * Centre(X @ w)), False),
        (tg.Mean(y * tg.Softmax(X @ w)), False),
        (tg.Mean((X @ w - tg.Mean(y)) ** 2), False),
        (tg.Mean(LOSSES) / tg.Mean(y), False),
        (tg.Sum((y @ X) * w), False),
        (tg.Sum(tg.Mean(X * w, axis=0) ** 2) + tg.Sum(y), False),
    ],
)
def test_blocks_give_the_answer_of_one_whole_run(loss, splits, monkeypatch):
    used, original = [], splitting.map_blocks
    monkeypatch.setattr(splitting, "map_blocks", lambda *arguments: used.append(1) or original(*arguments))
    graph = tg.Graph(loss)
    (value, grads), whole = graph.value_and_grad(**DATA), graph.trace(**DATA)
    assert bool(used) == splits
    assert value == graph.forward(**DATA) == pytest.approx(whole.values[graph.names[loss]], rel=1e-12)
    for name, grad in grads.items():
        np.testing.assert_allclose(grad, whole.grads[name], rtol=1e-9, atol=1e-15)


def test_a_gradient_for_the_rows_themselves():
    _, grads = tg.Graph(tg.Mean(LOSSES), wrt=[X]).value_and_grad(**DATA)
    assert grads["X"].shape == DATA["X"].shape


def test_sparse_blocks():
    graph = tg.Graph(tg.Mean(LOSSES))
    grad = graph.value_and_grad(X=sparse.csc_array(DATA["X"]), y=DATA["y"])[1]["w"]
    np.testing.assert_allclose(grad, graph.value_and_grad(**DATA)[1]["w"])


def test_threads_change_no_bit_and_blas_is_left_as_it_was():
    graph, before = tg.Graph(tg.Mean(LOSSES)), threadpool_info()
    with threadpool_limits(1):
        alone = graph.value_and_grad(**DATA)[1]["w"]
    assert np.array_equal(alone, graph.value_and_grad(**DATA)[1]["w"])
    with pytest.raises(ValueError, match="labels 'y'"):
        graph.forward(X=DATA["X"], y=np.r_[DATA["y"][1:], 2])
    assert threadpool_info() == before


def test_a_size_that_is_used_as_a_number_is_that_of_all_the_rows():
    by_hand, mean = (
        tg.Graph(loss).value_and_grad(**DATA) for loss in (tg.Sum(LOSSES / X.shape[0]), tg.Mean(LOSSES))
    )
    np.testing.assert_allclose([by_hand[0], *by_hand[1]["w"]], [mean[0], *mean[1]["w"]])


def test_float32_is_converted_a_block_at_a_time():
    data = np.ones((500_000, 40), np.float32)
    tracemalloc.start()
    with threadpool_limits(2):
        tg.Graph(tg.Mean(LOSSES)).value_and_grad(X=data, y=data[:, 0])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < data.nbytes / 4
