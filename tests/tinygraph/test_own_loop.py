"""Training in a loop of one's own: optimisers that remember, checkpoints, and what is said when it fails."""

import signal
import warnings
from pathlib import Path

import numpy as np
import pytest

import tinygraph as tg

DATA = {"X": np.random.default_rng(0).normal(5, 2, (40, 2)), "y": np.arange(40) % 2}


@pytest.fixture(params=["plain", "straight-line", "kernels"])
def prepared(request):
    return lambda graph: (
        graph if request.param == "plain" else graph.compile(kernels=request.param == "kernels")
    )


def model(dtype=float):
    values = {"gain": [1, 2], "bias": [0, 1], "w": [0.3, -0.2]}
    gain, bias, w = (tg.Parameter(name, value, dtype=dtype) for name, value in values.items())
    h = tg.BatchNorm(tg.Input("X", ("n", 2)), gain, bias, name="h")
    p = tg.Sigmoid(tg.Dropout(h, rate=0.2, name="d") @ w)
    return tg.Graph(tg.Mean(tg.BCE(p, tg.Input("y", "n"))))


def adam():
    return tg.Adam(lambda step: 0.1 / (1 + step), weight_decay=0.01, clip_norm=0.3)


def test_adam_goes_on_from_call_to_call(prepared):
    graph, optimizer = prepared(tg.Graph((w := tg.Parameter("w", 1.05)) ** 2)), tg.Adam(0.1)
    for _ in range(20):
        tg.train(graph, {}, optimizer, epochs=1)
    assert w.value == pytest.approx(-0.2762, abs=5e-5)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_run_in_parts_or_resumed_from_a_file_equals_an_unbroken_one(prepared, tmp_path, dtype):
    unbroken = prepared(model(dtype))
    tg.train(unbroken, DATA, adam(), 4, batch_size=8)
    for epoch in range(4):
        graph, optimizer = prepared(model(dtype)), adam()
        if epoch:
            graph.load_weights(tmp_path / "run.npz", optimizer=optimizer)
        tg.train(graph, DATA, optimizer, 1, batch_size=8)
        graph.save_weights(tmp_path / "run.npz", optimizer=optimizer)
    np.testing.assert_equal(graph.weights(), unbroken.weights())
    assert {each.dtype for each in graph.weights().values()} == {np.dtype(dtype)}
    assert {x.dtype for state in optimizer.state.values() for x in state.moments} == {np.dtype(dtype)}

    (other := model()).load_weights(tmp_path / "run.npz")  # the weights alone
    np.testing.assert_equal(other.weights(), unbroken.weights())
    with pytest.raises(ValueError, match="state of Adam, not of SGD"):
        (untouched := model()).load_weights(tmp_path / "run.npz", optimizer=tg.SGD())
    np.testing.assert_equal(untouched.weights(), model().weights())


def test_train_is_a_loop_of_steps(prepared):
    whole, stepped, optimizer = prepared(model()), prepared(model()), adam()
    assert [tg.train_step(stepped, DATA, optimizer) for _ in range(5)] == tg.train(
        whole, DATA, adam(), 5
    ).loss


def test_every_route_takes_the_same_steps(prepared):
    graphs = model(), prepared(model())
    for graph in graphs:
        optimizer = adam()
        tg.train(graph, DATA, optimizer, 3)
        optimizer.apply(graph, {"w": [1, 2]})  # which puts it a step ahead of the others
        tg.train(graph, DATA, optimizer, 3)
    for name, expected in graphs[0].weights().items():
        np.testing.assert_allclose(graphs[1].weights()[name], expected, rtol=1e-10)


def test_each_call_draws_a_fresh_mask():
    graph = tg.Graph(tg.Sum(tg.Dropout(w := tg.Parameter("w", np.zeros(100)))))
    for _ in range(50):
        tg.train(graph, epochs=1)
    assert w.value.all()


def test_decay_and_clipping_follow_their_formulas():
    a, b = tg.Parameter("a", [1.0, 2.0]), tg.Parameter("b", 4.0)
    graph, grads = tg.Graph(tg.Sum(a) + b), {"a": np.array([3.0, 0.0]), "b": 4.0}
    tg.SGD(0.1, weight_decay=0.5, clip_norm=1).apply(graph, grads)
    np.testing.assert_allclose([*a.value, b.value], [0.95 - 0.06, 1.9, 3.8 - 0.08])
    assert grads["a"].tolist() == [3, 0]
    for wrong, message in (
        ({"c": 1}, "no node"),
        ({"a": [1]}, "shape"),
        ({"a": [1, 1], "b": np.nan}, "'b' is not"),
    ):
        with pytest.raises(ValueError, match=message):
            tg.Adam().apply(graph, wrong)
    assert a.value[0] == pytest.approx(0.89)


def test_an_optimiser_starts_afresh_on_other_parameters_of_the_same_name():
    optimizer, ends = tg.Adam(0.1), []
    for _ in range(2):
        tg.train(tg.Graph((w := tg.Parameter("w", 1.0)) ** 2), {}, optimizer, 5)
        ends.append(w.value)
    assert ends[0] == ends[1]


def test_an_optimiser_of_ones_own(prepared):
    class AdaGrad(tg.Optimizer):
        moments = ("total",)

        def update(self, g, rate, t, total):
            total = total + g**2
            return rate * g / np.sqrt(total), total

    tg.train(prepared(tg.Graph(3 * (w := tg.Parameter("w", 0.0)))), {}, AdaGrad(1), 2)
    assert w.value == pytest.approx(-1 - 0.5**0.5)
    with pytest.raises(TypeError, match="write update"):
        type("Old", (tg.SGD,), {"start": lambda self, size: None})


def towers():
    gain, bias = tg.Parameter("gain", [1.0]), tg.Parameter("bias", [0.0])
    return lambda name: tg.BatchNorm(tg.Input(name, ("n", 1)), gain, bias)


def test_statistics_belong_to_the_gain():
    tower, rows = towers(), np.random.default_rng(0).normal(50, 1, (200, 1))
    graph = tg.Graph(tg.Mean(tower("a") * tower("b")))
    tg.train(graph, {"a": rows, "b": rows}, tg.SGD(0), 60)
    assert abs(tg.Graph(tower("x")).forward(x=rows).mean()) < 0.01
    assert set(graph.weights()) == {"gain", "bias", "gain.running_mean", "gain.running_var"}


def test_a_released_file_with_two_sets_of_statistics_is_pooled():
    tower = towers()
    graph = tg.Graph(tg.Mean(tower("a") * tower("b")))
    with pytest.warns(UserWarning, match="2 sets of statistics"):
        graph.load_weights(Path(__file__).parent / "fixtures" / "two_towers.npz")
    # It has the means 1 and 5, and the variances 2 and 8.
    assert [graph.weights()[f"gain.running_{each}"] for each in ("mean", "var")] == [3, 5 + 4]


def test_a_frozen_backbone_stays_as_it_is(prepared):
    whole = model()
    features = tg.Graph(whole.nodes["h"])
    before = features.forward(X=DATA["X"])
    tg.train(prepared(tg.Graph(whole.output, wrt="w")), DATA, epochs=3)
    np.testing.assert_equal(features.forward(X=DATA["X"]), before)


@pytest.mark.parametrize(
    "step",
    [
        lambda graph, optimizer: tg.train(graph, {}, optimizer),
        lambda graph, optimizer: tg.train_step(graph, {}, optimizer),
        lambda graph, optimizer: optimizer.apply(graph, {"a": 1, "b": 1}),
    ],
)
def test_ctrl_c_waits_for_the_end_of_the_step(step):
    class Interrupted(tg.SGD):
        def update(self, g, rate, t):
            signal.raise_signal(signal.SIGINT)
            return (g,)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts without it
    a, b = tg.Parameter("a", 0.0), tg.Parameter("b", 0.0)
    with pytest.raises(KeyboardInterrupt):
        step(tg.Graph(a + b), Interrupted())
    assert (a.value, b.value, signal.getsignal(signal.SIGINT)) == (-1, -1, signal.default_int_handler)


def test_after_epoch_can_set_a_dropouts_rate(prepared):
    dropout = tg.Dropout(tg.Parameter("w", np.ones(99)))
    graph = prepared(tg.Graph(tg.Sum(dropout)))
    history = tg.train(graph, {}, tg.SGD(0), 2, after_epoch=lambda _: setattr(dropout, "rate", 0.0))
    assert history.loss[0] != history.loss[1] == 99


def test_a_huge_cell_before_a_batch_norm_is_reported(prepared):
    graph, X = prepared(model()), DATA["X"].copy()
    X[3, 0] = 1e200
    with pytest.warns(tg.DivergenceWarning, match="running_var"):
        history = tg.train(graph, DATA | {"X": X})
    assert history.diagnosis == "diverged"
    assert all(np.isfinite(each).all() for each in graph.weights().values())


def test_dead_units_are_named():
    W, v, b = tg.Parameter("W", -np.ones((2, 3))), tg.Parameter("v", np.ones(3)), tg.Parameter("b", 0.0)
    p = tg.Sigmoid(tg.ReLU(tg.Input("X", ("n", 2)) @ W, name="H") @ v + b)
    graph = tg.Graph(tg.Mean(tg.BCE(p, tg.Input("y", "n"))))
    history = tg.train(graph, {"X": abs(DATA["X"]), "y": np.arange(40) < 18}, tg.SGD(1))
    assert (history.diagnosis, history.advice) == (
        "flat",
        "No gradient reaches 'W', 'v': it stops at ReLU 'H'.",
    )


def test_a_nan_is_traced_to_its_node_or_its_feed(prepared):
    graph = prepared(tg.Graph(tg.Log(w := tg.Parameter("w", -1.0), name="score") * 2))
    with warnings.catch_warnings(record=True, action="always") as caught:
        history = tg.train(graph)
        assert np.isnan(tg.train_step(graph, {}, tg.SGD()))
    for text in history.advice, *(str(each.message) for each in caught):
        assert "NaN first arises in Log 'score'" in text and "learning rate" not in text
    assert (len(caught), w.value) == (2, -1)
    with pytest.raises(ValueError, match="'X' holds ∞"):
        tg.train(prepared(model()), DATA | {"X": DATA["X"] * [np.inf, 1]})


def test_a_trace_prints_as_a_table():
    x = tg.Parameter("<x>", [4.0, 0.0])
    trace = tg.Graph(tg.Sum((tg.ReLU(x, name="h") ** 0.5).named("root"), name="L")).trace()
    assert [line.split(None, 7) for line in str(trace).splitlines()] == [
        ["node", "op", "shape", "min", "max", "zeros", "|gradient|"],
        ["<x>", "Parameter", "(2,)", "0", "4", "50%", "0.25"],
        ["h", "ReLU", "(2,)", "0", "4", "50%", "inf", "← ∞ first arises in its gradient"],
        ["root", "Power", "(2,)", "0", "2", "50%", "1.41"],
        ["L", "Sum", "()", "2", "2", "0%", "1"],
    ]
    assert "<td>&lt;x&gt;</td>" in trace._repr_html_()
