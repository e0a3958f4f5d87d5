"""The searches for a cause: what they find, and that they never guess."""

import numpy as np
import pytest
from checker_cases import binary, unary
from checker_cases.mistakes import edited, stated_cause
from checker_cases.wrong import WRONG
from numpy.linalg import norm
from scipy.special import expit

import tinygraph as tg
from tinygraph.testing import GradientError, check_op


def cause(op):
    with pytest.raises(GradientError) as caught:
        check_op(op)
    return stated_cause(str(caught.value))


class Pick(tg.Op):
    signature = "(n,k),(m),(m)->(m)"
    domain = {"rows": tg.Indices("n"), "cols": tg.Indices("k")}

    def forward(self, x, rows, cols):
        return x[rows, cols]

    def backward_x(self, grad, out, x, rows, cols):
        d = np.zeros(x.shape)
        d[rows, cols] += grad
        return d


class NewtonRoot(tg.Op):
    """Most edits keep the loop in its rule from ending."""

    domain = {"x": (0.5, 4.0)}

    def forward(self, x):
        return np.sqrt(x)

    def backward_x(self, grad, out, x):
        root = x + 1
        while abs(root * root - x).max() > 1e-12:
            root = (root + x / root) / 2
        return grad * np.cos(root)


@pytest.mark.parametrize(
    ("op", "words"),
    [
        (
            unary("Op", lambda x: x + np.sin(x), lambda g, o, x: g * np.cos(x)),
            "`x` in `x + np.sin(x)` is treated",
        ),
        (
            unary("Op", lambda x: np.sin(x**3), lambda g, o, x: g * np.cos(x**3)),
            "derivative for `x` in `x ** 3`",
        ),
        (
            unary("Op", lambda x: x / (1 + x * x), lambda g, o, x: g * (1 + 3 * x * x) / (1 + x * x) ** 2),
            "`1 + x * x` in `x / (1 + x * x)`: the sign is flipped",
        ),
        (unary("Op", lambda x: x / norm(x), lambda g, o, x: g / norm(x), "(n)->(n)"), "`norm(x)` in"),
        (edited("RMSNorm", "backward_x", "rms**3", "rms**2"), "`2` in `rms ** 2` is 1 too small"),
        (unary("Op", lambda x: x @ x, lambda g, o, x: x.T @ g, "(n,n)->(n,n)"), "`x` in `x @ x` is treated"),
        (unary("Op", lambda x: x @ x, lambda g, o, x: g @ x.T, "(n,n)->(n,n)"), "`x` in `x @ x` is treated"),
        (edited("MaxPool", "backward_x", "+=", "="), "np.add.at"),
        (unary("Op", expit, lambda g, o, x: g * o), "a factor 1 − `out` is missing"),
        (Pick, "repeated indices aren't summed: use np.add.at"),
    ],
)
def test_the_cause_points_at_the_users_code(op, words):
    assert words in cause(op)


def test_a_rule_with_no_source_and_one_with_greek_names():
    rule = eval("lambda g, out, x: g * (1 + out * out)")
    assert "a call of `multiply`" in cause(unary("Op", np.tanh, rule))
    greek = binary("Op", lambda α, β: α * β / (1 + α**2), lambda g, o, a, b: g * b / (1 + a**2), None)
    assert "`1 + α ** 2` in" in cause(greek)


@pytest.mark.slow
@pytest.mark.parametrize("margin", [1.0, 2.5, 1e-3])
def test_a_rule_that_is_wrong_for_every_margin_is_not_blamed_on_the_margin(margin):
    class Triplet(tg.Op):
        signature = "(d),(d),(d)->()"

        def forward(self, a, p, n):
            return np.maximum(norm(a - p) - norm(a - n) + self.margin, 0)

        def backward_a(self, grad, out, a, p, n):
            return grad * (out > 0) * np.tanh(n - p)

    Triplet.margin = margin
    assert cause(Triplet) == ""


@pytest.mark.slow
@pytest.mark.parametrize("name", ["WrongInABand", "LateReLU", "DivWithEpsilon"])
def test_nothing_is_said_where_no_correction_is_found(name):
    assert cause(next(op for op in WRONG if op.__name__ == name)) == ""


@pytest.mark.slow
def test_an_edit_that_makes_a_loop_endless_is_given_up():
    assert cause(NewtonRoot) == ""
