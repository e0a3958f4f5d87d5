"""Dropout, batch statistics, layers on their own, and saved weights."""

import pickle

import numpy as np
import pytest

import tinygraph as tg

RANDOM = np.random.default_rng(0)
DATA = RANDOM.normal([5, -3], [2, 0.5], (201, 2))


def network():
    gain, bias = tg.Parameter("gain", [1.0, 2.0]), tg.Parameter("bias", [0.0, 1.0])
    h = tg.BatchNorm(tg.Input("X", ("n", 2)), gain, bias, name="h")
    return tg.Graph(tg.Mean((tg.Dropout(h, rate=0.2) - 1) ** 2)), h


def test_dropout_is_off_unless_asked_for_and_follows_its_seed():
    x = tg.Parameter("x", np.ones((100, 100)))
    graph = tg.Graph(tg.Stack(tg.Dropout(x, rate=0.25), tg.Dropout(x, rate=0.25)))
    out, grads = graph.in_training(1).vjp(np.ones((2, 100, 100)))
    assert set(out.ravel()) == {0, 4 / 3} and abs(np.mean(out == 0) - 0.25) < 0.02
    assert (out[0] != out[1]).any() and (grads["x"] == out.sum(0)).all()
    for same in (
        graph.in_training(1).compile(),
        graph.compile().in_training(1),
        graph.in_training(2).in_training(1),
    ):
        np.testing.assert_allclose(pickle.loads(pickle.dumps(same)).forward(), out)
    assert (graph.in_training(2).forward() != out).any()
    assert (graph.forward() == 1).all()


def test_training_draws_a_fresh_mask_for_each_step():
    def losses(seed):
        loss = tg.Sum(tg.Dropout(tg.Parameter("x", 2.0 ** np.arange(30))))
        return tg.train(tg.Graph(loss), {}, tg.SGD(0), 10, seed=seed).loss

    assert len(set(losses(0))) == 10
    assert losses(0) == losses(0) != losses(1)


def test_only_training_changes_the_running_statistics():
    graph, h = network()
    standardised = (DATA - DATA.mean(0)) / np.sqrt(DATA.var(0) + 1e-5)
    np.testing.assert_allclose(tg.Graph(h).in_training().forward(X=DATA), standardised * [1, 2] + [0, 1])
    assert graph.weights()["gain.running_mean"].tolist() == [0, 0]
    tg.train(graph, {"X": DATA}, tg.SGD(0), 1)
    np.testing.assert_allclose(graph.weights()["gain.running_mean"], 0.1 * DATA.mean(0))
    np.testing.assert_allclose(graph.weights()["gain.running_var"], 0.9 + 0.1 * DATA.var(0, ddof=1))


@pytest.mark.parametrize("prepare", [lambda graph: graph, tg.Graph.compile])
def test_one_row_gets_the_answer_that_it_gets_in_a_batch(prepare):
    graph, h = network()
    tg.train(prepare(graph), {"X": DATA}, tg.SGD(0), 20, batch_size=50)  # each epoch ends on one row
    together = tg.Graph(h).forward(X=DATA)
    np.testing.assert_allclose([*together.mean(0), *together.std(0)], [0, 1, 1, 2], atol=0.1)
    np.testing.assert_equal(tg.Graph(h).forward(X=DATA[7:8]), together[7:8])


@pytest.mark.parametrize("seed", range(5))
def test_the_noise_of_dropout_is_not_blamed_on_the_learning_rate(seed):
    def diagnosis(optimizer):
        random = np.random.default_rng(seed)
        X, W = random.normal(size=(300, 4)), tg.Parameter("W", np.zeros((4, 3)))
        P = tg.Softmax(tg.Dropout(tg.Input("X", ("n", 4)), rate=0.1) @ W)
        graph = tg.Graph(tg.Mean(tg.CrossEntropy(P, tg.Input("y", "n", dtype=int))))
        feeds = {"X": X, "y": X[:, :3].argmax(1)}
        return tg.train(graph, feeds, optimizer, 40, batch_size=32, seed=seed).diagnosis

    assert (diagnosis(tg.SGD(0.3)), diagnosis(tg.SGD(300))) == ("converging", "oscillating")


def test_vjp_and_jacobian():
    W, x = tg.Parameter("W", RANDOM.normal(size=(2, 3))), tg.Input("x", ("n", 2))
    graph, upstream = tg.Graph(tg.Tanh(x @ W), wrt=[W, x]), RANDOM.normal(size=(4, 3))
    for each in graph, graph.compile():
        out, grads = each.vjp(upstream, x=DATA[:4] / 9)
        np.testing.assert_allclose(grads["W"], DATA[:4].T / 9 @ (upstream * (1 - out**2)))
        jacobian = each.jacobian(x=DATA[:4] / 9)["x"]
        assert jacobian.shape == (4, 3, 4, 2)
        np.testing.assert_allclose(np.tensordot(upstream, jacobian), grads["x"])
    with pytest.raises(tg.ShapeError, match=r"upstream gradient has shape \(3,\)"):
        graph.vjp(upstream[0], x=DATA[:4])
    with pytest.raises(ValueError, match="over the limit"):
        graph.jacobian(x=np.ones((50_000, 2)))
    assert "∂L/∂W = xᵀG " in str(tg.explain(tg.Graph(x @ W)))


def test_batches_from_a_function_with_a_schedule_and_a_validation_loss():
    w, steps = tg.Parameter("w", 0.0), []
    graph = tg.Graph(tg.Mean((tg.Input("x", "n") - w) ** 2))

    def batches(epoch):
        yield from ({"x": [epoch]}, {"x": [epoch, epoch, epoch]})

    def rate(step):
        steps.append(step)
        return 0.5

    history = tg.train(graph, batches, tg.SGD(rate), 3, validation={"x": [5]})
    assert (history.loss, history.validation_loss) == ([0, 0.25, 0.25], [25, 16, 9])
    assert steps == [0, 1, 2, 3, 4, 5]
    used_up = batches(0)
    with pytest.raises(ValueError, match="no batches for epoch 1"):
        tg.train(graph, lambda epoch: used_up)
    with pytest.raises(ValueError, match="got -1 at step 1"):
        tg.train(graph, batches, tg.Adam(lambda step: -step))


def test_weights_and_statistics_are_saved_by_name(tmp_path):
    (trained, h), (fresh, fresh_h) = network(), network()
    tg.train(trained, {"X": DATA}, epochs=5)
    trained.save_weights(tmp_path / "weights.npz")
    assert set(np.load(tmp_path / "weights.npz")) == {"gain", "bias", "gain.running_mean", "gain.running_var"}
    fresh.load_weights(tmp_path / "weights.npz")
    np.testing.assert_equal(tg.Graph(fresh_h).forward(X=DATA), tg.Graph(h).forward(X=DATA))


def test_any_name_can_be_saved(tmp_path):
    names = ["file", "allow_pickle", "a/b", "../c", "trọng số", "x", "x.npy"]
    graphs = [
        tg.Graph(sum(tg.Parameter(name, at * factor) for at, name in enumerate(names))) for factor in (1, 0)
    ]
    graphs[0].save_weights(tmp_path / "weights")
    graphs[1].load_weights(tmp_path / "weights")
    assert graphs[1].weights() == graphs[0].weights()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"a": 5.0}, "lack 'b'"),
        ({"a": 5.0, "b": [1, 2], "c": 1}, "has no 'c'"),
        ({"a": 5.0, "b": [1, 2, 3]}, r"'b' has shape \(3,\) but must have \(2,\)"),
        ({"a": 5.0, "b": np.array([1, None])}, "not a .npz file of numbers"),
        ({"a": 5.0, "b": ["x", "y"]}, "'b' must hold real numbers"),
    ],
)
def test_weights_that_do_not_fit_change_nothing(tmp_path, content, message):
    graph = tg.Graph(tg.Parameter("a", 1) + tg.Parameter("b", [1, 1]))
    np.savez(tmp_path / "weights.npz", **content)
    with pytest.raises(ValueError, match=message):
        graph.load_weights(tmp_path / "weights.npz")
    assert graph.forward().tolist() == [2, 2]


def test_a_failed_save_keeps_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "weights.npz"
    path.write_bytes(b"old")
    monkeypatch.setattr(np, "save", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        network()[0].save_weights(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]
    with pytest.raises(ValueError, match="damaged"):
        network()[0].load_weights(path)


def test_a_graph_with_statistics_can_be_trained_again_and_again():
    (in_parts, _), (at_once, _) = network(), network()
    for _ in range(4):
        tg.train(in_parts, {"X": DATA}, epochs=2)
    tg.train(at_once, {"X": DATA}, epochs=8)
    for name in ("gain.running_mean", "gain.running_var"):
        np.testing.assert_allclose(in_parts.weights()[name], at_once.weights()[name])
