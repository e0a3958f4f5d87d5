import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der
from scipy.special import expit, softmax

from tinygraph.testing import GradientError, check_gradient

MANY = np.random.default_rng(0).normal(size=(100, 50))


@pytest.mark.parametrize(
    ("f", "grad_f", "x"),
    [
        (lambda x: x, np.ones_like, 1e9),
        (lambda x: x**2 + 1e9, lambda x: 2 * x, 1),
        (np.log, lambda x: 1 / x, 1e-6),
        (lambda x: np.maximum(x, 0), lambda x: x > 0, 0),
        (lambda x: np.tanh(x).sum(), lambda x: 1 - np.tanh(x) ** 2, np.float32([0.1, -3, 9])),
        (np.sin, np.cos, [np.pi / 2, 1000]),
        (expit, lambda x: expit(x) * (1 - expit(x)), [-800, -30, 30, 40]),
        (softmax, lambda x: np.diag(softmax(x)) - np.outer(softmax(x), softmax(x)), [1, 2, 3]),
        (rosen, rosen_der, [1, 1, 1]),
        (lambda x: abs(x).sum(), np.sign, MANY.round(1)),
    ],
)
def test_right_gradients_pass(f, grad_f, x):
    check_gradient(f, grad_f, x)


@pytest.mark.parametrize(
    ("f", "grad_f", "x", "words"),
    [
        (expit, lambda x: -expit(x) * expit(-x), [-13, 14], "the sign is flipped"),
        (lambda x: expit(x).sum(), lambda x: -expit(x) * expit(-x), [-13, 14], "the sign is flipped"),
        (softmax, np.zeros_like, [1, 2, 3], "the rule gives zeros"),
        (np.mean, np.ones_like, [1, 2, 3], "3 times too large, and n = 3: a missing 1/n?"),
        (np.sum, lambda x: np.ones(x.T.shape), MANY, "transpose of the result"),
        (np.sum, lambda x: 1 + (x == MANY[70, 7]), MANY, "x[70, 7]"),
        (rosen, lambda x: 1.0001 * rosen_der(x), [0.5, 2, 3], "0.01% too large"),
        (lambda x: np.exp(300 * x), lambda x: 301 * np.exp(300 * x), 0, "too large"),
        (np.log, np.reciprocal, -1, "not finite"),
        (lambda x: x + 1e20, np.zeros_like, 1, "too few"),
    ],
)
def test_wrong_gradients_fail(f, grad_f, x, words):
    with pytest.raises(GradientError) as caught:
        check_gradient(f, grad_f, x)
    assert words in str(caught.value)


def test_the_message_uses_the_functions_own_names():
    with pytest.raises(GradientError, match=r"(?s)^sin is wrong.*check_gradient\(cos, sin, \[1.0, 2.0\]\)$"):
        check_gradient(np.cos, np.sin, [1, 2])
