from decimal import Decimal, localcontext

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tinygraph as tg


def binary(z, y):
    return tg.Graph(tg.BCE(tg.Sigmoid(tg.Parameter("z", z), name="p"), tg.Constant(y, "labels")))


def multiclass(Z, Y):
    return tg.Graph(tg.Sum(tg.CrossEntropy(tg.Softmax(tg.Parameter("z", Z)), tg.Constant(Y, "labels"))))


@pytest.mark.parametrize(
    ("z", "y", "loss", "slope"),
    [
        (40, 0, 40, 1),
        (-800, 1, 800, -1),
        (-40, 0, 4.24835425529159e-18, 4.24835425529159e-18),
        (40, 1, 4.24835425529159e-18, -4.24835425529159e-18),
        (1e308, 0, 1e308, 1),
        (-0.0, 1, np.log(2), -0.5),
    ],
)
def test_extreme_scores(z, y, loss, slope):
    value, grads = binary(z, y).value_and_grad()
    np.testing.assert_allclose([value, grads["z"]], [loss, slope], rtol=1e-14)
    assert binary(z, y).trace().grads["z"] == grads["z"]


@given(st.lists(st.floats(-300, 300), min_size=2, max_size=4), st.integers(0, 1))
def test_every_digit_is_right(scores, label):
    with localcontext(prec=400):
        powers = [Decimal(score).exp() for score in scores]
        loss = float(-(powers[label] / sum(powers)).ln())
        slopes = [float(power / sum(powers) - (k == label)) for k, power in enumerate(powers)]
    value, grads = multiclass([scores], [np.eye(len(scores))[label]]).value_and_grad()
    np.testing.assert_allclose([value, *grads["z"][0]], [loss, *slopes], rtol=1e-12)
    if len(scores) == 2:
        value, grads = binary(scores[1] - scores[0], label).value_and_grad()
        np.testing.assert_allclose([value, grads["z"]], [loss, slopes[1]], rtol=1e-12)


def test_extreme_softmax_scores():
    value, grads = multiclass([[800, 0]], [[0, 1]]).value_and_grad()
    assert (value, grads["z"].tolist()) == (800, [[1, -1]])
    trace = multiclass([[1, 2, -np.inf]], [[0, 1, 0]]).trace()
    assert trace.values[trace.graph.names[trace.graph.output]] == pytest.approx(0.313261687518223, rel=1e-14)
    assert trace.grads["z"][0, 2] == 0
    assert multiclass([[1, -np.inf]], [[0, 1]]).forward() == np.inf


def test_the_slope_in_p_may_be_infinite_without_harm():
    grads = binary(40, 0).trace().grads
    assert (grads["p"], grads["z"]) == (np.inf, 1)


def test_a_probability_with_another_use_gets_both_paths():
    p = tg.Sigmoid(tg.Parameter("z", 0.0), name="p")
    grads = tg.Graph(tg.BCE(p, 1) + 3 * p).trace().grads
    assert (grads["p"], grads["z"]) == (-2 + 3, -0.5 + 3 / 4)


def test_a_subclass_is_not_replaced():
    class Doubled(tg.Sigmoid):
        def forward(self, x):
            return super().forward(2 * x)

    assert tg.Graph(tg.BCE(Doubled(1.0), 1)).forward() == pytest.approx(np.log1p(np.exp(-2)))


@pytest.mark.parametrize("label", [-1, 1.5, np.nan, np.inf])
def test_bad_labels_are_named(label):
    plain = tg.Graph(tg.BCE([0.5, 0.5], tg.Constant([1, label], "labels")))
    for graph in binary([0, 0], [1, label]), multiclass([[0, 0]], [[1, label]]), plain:
        with pytest.raises(ValueError, match=f"'labels'.*{label}"):
            graph.forward()


@pytest.mark.parametrize("loss", [tg.BCE, tg.CrossEntropy])
def test_bad_probabilities_are_named(loss):
    with pytest.raises(ValueError, match=r"'guess'.*1\.2"):
        tg.Graph(loss(tg.Constant([0.5, 1.2], "guess"), [0, 1])).forward()


@pytest.mark.parametrize("loss", [tg.BCE, tg.CrossEntropy])
def test_zero_log_zero_is_zero(loss):
    value, grads = tg.Graph(tg.Sum(loss(tg.Parameter("p", [0, 1]), [0, 1]))).value_and_grad()
    assert value == 0
    assert np.isfinite(grads["p"]).all()


def test_powers_of_zero_and_of_negative_numbers():
    x = tg.Parameter("x", [0, -2])
    assert tg.Graph(tg.Sum(x**0 + x**1 + x**3)).value_and_grad()[1]["x"].tolist() == [1, 13]
    assert tg.Graph(0 ** tg.Parameter("x", 2)).value_and_grad() == (0, {"x": 0})


def test_a_mask_can_be_a_score():
    p = tg.Sigmoid(tg.Constant([2.0, -2.0]) > 0)
    expected = np.array([1 / (1 + np.exp(-1)), 0.5])
    assert np.allclose(tg.Graph(tg.Log(p)).forward(), np.log(expected))
    assert np.allclose(tg.Graph(tg.BCE(1 - p, 1)).forward(), -np.log(1 - expected))
