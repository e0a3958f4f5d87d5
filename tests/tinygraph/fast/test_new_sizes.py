"""A new set of sizes costs no layout until it has come often enough to repay one."""

from concurrent.futures import ThreadPoolExecutor

import course_models
import numpy as np
import pytest
from example_graphs import logistic, logistic_feeds

import tinygraph as tg
from tinygraph.fast import compiled, runner
from tinygraph.fast.kernels.program import Machine


@pytest.fixture
def kernels_at_once():
    """Here the defaults hold."""


@pytest.fixture
def calls(monkeypatch):
    """How often machines were laid out, and run."""
    counts = {"__init__": 0, "run": 0}

    def counted(name, method):
        def wrapper(*args, **options):
            counts[name] += 1
            return method(*args, **options)

        return wrapper

    for name in counts:
        monkeypatch.setattr(Machine, name, counted(name, getattr(Machine, name)))
    runner._machines_of.cache_clear()
    return counts


def attention():
    X, W = tg.Input("X", ("n", "t", 4)), tg.Parameter("W", np.eye(4))
    return tg.Graph(tg.Mean(tg.Softmax(X @ W @ X.mT) @ X))


@pytest.mark.parametrize(
    ("graph", "size"), [(attention(), "t"), (course_models.lstm(steps=3, width=16)[0], "n")]
)
def test_sixty_sizes_cost_one_layout(calls, graph, size):
    fast = graph.compile()
    for number in range(8, 68):
        feeds = course_models.random_feeds(graph, **{"n": 2, size: number})
        ours, plain = (each.value_and_grad(**feeds)[1]["W"] for each in (fast, graph))
        np.testing.assert_allclose(ours, plain, atol=1e-12)
    assert calls["__init__"] <= 2 and calls["run"] == 1  # it tries two orders of the axes


def test_new_strides_cost_no_layout_either(calls):
    fast = tg.Graph(tg.Sum(tg.Input("X", (3, 3)))).compile()
    assert [fast.forward(X=np.ones((side, side))[:3, :3]) for side in range(3, 9)] == [9] * 6
    assert calls["run"] == 1


def test_sizes_that_keep_coming_get_kernels_and_large_ones_at_once(calls):
    fast = logistic().compile()
    fast.value_and_grad(**logistic_feeds(20))
    for _ in range(compiled.RUNS_FOR_LAYOUT + 10):
        fast.value_and_grad(**logistic_feeds(21))
    assert 10 < calls["run"] < 20
    calls["run"] = 0
    fast.value_and_grad(**logistic_feeds(400_000))
    assert calls["run"]


def test_only_the_oldest_layout_is_dropped(calls, monkeypatch):
    monkeypatch.setattr(compiled, "RUNS_FOR_LAYOUT", 3)
    monkeypatch.setattr(compiled, "_LAYOUTS_KEPT", 2)
    fast = logistic().compile()
    for rows in [20] + [21] * 3 + [22] * 3:
        fast.value_and_grad(**logistic_feeds(rows))
    calls["run"] = 0
    for rows, expected in (21, 1), (22, 2), (20, 2):
        fast.value_and_grad(**logistic_feeds(rows))
        assert calls["run"] == expected


def test_the_same_program_gives_the_same_bits_and_threads_get_them_to_rounding():
    batches = [logistic_feeds(rows) for rows in (40, 41)] * 75

    def program(each):
        fast = logistic(0.1).compile()
        return list(each(lambda feeds: fast.value_and_grad(**feeds)[1]["w"], batches))

    expected = program(map)
    np.testing.assert_equal(program(map), expected)
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_allclose(program(pool.map), expected, rtol=1e-12)


@pytest.mark.parametrize("kernels", [False, True])
@np.errstate(all="ignore")
def test_the_sign_of_zero_is_kept(kernels):
    x = tg.Parameter("x", [1.0, -1.0])
    graph = tg.Graph(tg.Stack(1 / (x * -0.0), 1 / (x * 0.0)))
    for each in graph, graph.compile(kernels=kernels):
        assert each.forward().tolist() == [[-np.inf, np.inf], [np.inf, -np.inf]]
