import numpy as np
import pytest
import tqdm
from scipy import sparse
from sklearn.datasets import load_breast_cancer
from sklearn.preprocessing import scale

import tinygraph as tg

RAW, LABELS = load_breast_cancer(return_X_y=True)
SCALED = scale(RAW)


def logistic():
    z = tg.Input("X", ("n", 30)) @ tg.Parameter("w", np.zeros(30)) + tg.Parameter("b", 0)
    return tg.Graph(tg.Mean(tg.BCE(tg.Sigmoid(z), tg.Input("y", ("n",)))))


def bowl(offset=0):
    w = tg.Parameter("w", [1.0, -2.0])
    return tg.Graph(tg.Sum(w**2) + offset), w


def test_sgd_with_momentum_follows_its_formula():
    (graph, w), expected, velocity = bowl(), np.array([1.0, -2]), 0
    for _ in range(5):
        velocity = 0.9 * velocity + 2 * expected
        expected = expected - 0.1 * velocity
    history = tg.train(graph, {}, tg.SGD(0.1, momentum=0.9), epochs=5)
    np.testing.assert_allclose(w.value, expected)
    assert (len(history.loss), history.loss[0]) == (5, 5)


def test_adam_follows_its_formula_each_time_it_is_used():
    expected, m, v, adam = np.array([1.0, -2]), 0, 0, tg.Adam(0.1, epsilon=0.01)
    for t in range(1, 21):
        m, v = 0.9 * m + 0.1 * 2 * expected, 0.999 * v + 0.001 * (2 * expected) ** 2
        expected = expected - 0.1 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 0.01)
    for graph, w in bowl(), bowl():
        tg.train(graph, optimizer=adam, epochs=20)
        np.testing.assert_allclose(w.value, expected, rtol=1e-10)


@pytest.mark.parametrize(
    ("X", "optimizer", "batch_size", "diagnosis"),
    [
        (SCALED, tg.SGD(0.1), None, "converging"),
        (SCALED, tg.SGD(0.001), None, "converging"),
        (SCALED, tg.SGD(0.5, 0.9), None, "converging"),
        (SCALED, tg.Adam(0.05), None, "converging"),
        (SCALED, tg.SGD(0.1), 16, "converging"),
        (SCALED, tg.SGD(1e-6), None, "flat"),
        (SCALED, tg.SGD(1e-8), 64, "flat"),
        (SCALED, tg.SGD(0), None, "flat"),
        (SCALED, tg.SGD(100), 32, "oscillating"),
        (RAW, tg.SGD(0.1), None, "oscillating"),
        (RAW, tg.SGD(1e-4), None, "oscillating"),
        (RAW, tg.SGD(1e-6), None, "converging"),
    ],
)
def test_diagnosis_on_real_data(X, optimizer, batch_size, diagnosis):
    history = tg.train(logistic(), {"X": X, "y": LABELS}, optimizer, 100, batch_size=batch_size)
    assert history.diagnosis == diagnosis


@pytest.mark.parametrize(
    ("rate", "offset", "diagnosis"), [(0.1, 1e4, "converging"), (0.1, -5, "converging"), (1.1, 0, "diverged")]
)
def test_diagnosis_on_a_bowl(rate, offset, diagnosis):
    assert tg.train(bowl(offset)[0], optimizer=tg.SGD(rate), epochs=50).diagnosis == diagnosis


def test_divergence_stops_at_the_last_finite_parameters():
    graph, w = bowl()
    with pytest.warns(tg.DivergenceWarning, match="lower the learning rate"):
        history = tg.train(graph, optimizer=tg.SGD(100), epochs=1000)
    assert (history.diagnosis, len(history.loss) < 100) == ("diverged", True)
    assert np.isfinite(w.value).all()
    assert graph.forward() == history.loss[-1]


def test_nan_in_the_data_is_not_blamed_on_the_rate():
    graph = logistic()
    with pytest.raises(ValueError, match="'X' holds NaN"):
        tg.train(graph, {"X": np.where(SCALED > 11, np.nan, SCALED), "y": LABELS}, batch_size=50)
    assert np.isfinite(graph.nodes["w"].value).all()


def test_mini_batches_are_seeded_and_cover_every_row_once():
    def curve(X=SCALED, rate=0.1, **options):
        return tg.train(
            logistic(), {"X": X, "y": list(LABELS)}, tg.SGD(rate), 3, batch_size=50, **options
        ).loss

    assert curve() == curve() != curve(seed=1)
    assert curve(sparse.coo_array(SCALED)) == pytest.approx(curve())
    mean = tg.Graph(tg.Mean(tg.Input("x", ("n",)) * tg.Parameter("w", 1)))
    assert tg.train(mean, {"x": np.arange(7)}, tg.SGD(0), 1, batch_size=3).loss == [pytest.approx(3)]


def test_after_epoch_sees_the_parameters_and_can_stop():
    graph, w = bowl()
    assert len(tg.train(graph, optimizer=tg.SGD(0.25), after_epoch=lambda _: w.value[0] < 0.2).loss) == 3


def test_only_wrt_is_trained():
    a, b = tg.Parameter("a", 1), tg.Parameter("b", 1)
    tg.train(tg.Graph((a + b) ** 2, wrt=[a]))
    assert (a.value, b.value) == (pytest.approx(-1), 1)


def test_a_progress_bar_appears_only_on_long_runs(capsys, monkeypatch):
    tg.train(bowl()[0])
    assert capsys.readouterr() == ("", "")
    bar = tqdm.tqdm
    monkeypatch.setattr(tqdm, "tqdm", lambda *arguments, **options: bar(*arguments, **options | {"delay": 0}))
    tg.train(bowl()[0])
    assert "training" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: tg.SGD(-1), "learning_rate"),
        (lambda: tg.Adam(beta1=1), "beta1"),
        (lambda: tg.train(bowl()[0], {"w": [0, 0]}), "'w' is being trained"),
        (lambda: tg.train(bowl()[0], batch_size=2), "name their rows"),
        (lambda: tg.train(tg.Graph(tg.Input("x")), {"x": 1}), "nothing to train"),
        (lambda: tg.train(logistic(), {"X": RAW, "y": LABELS[1:]}, batch_size=5), "n = 569"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_optimiser_that_overrides_start_is_told_what_to_write():
    with pytest.raises(TypeError, match=r"Mine.start is never called: write update"):
        type("Mine", (tg.SGD,), {"start": lambda self: None})
