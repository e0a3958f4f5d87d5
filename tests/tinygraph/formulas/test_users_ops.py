"""A user's op gets the formula of what it really does, or none."""

import math

import numpy as np
import pytest
from example_graphs import assert_export_matches
from scipy.special import erf

import tinygraph as tg

THRESHOLD = 1.5


def graph_of(op, **options):
    return tg.Graph(tg.Sum(op(tg.Parameter("x", [0.5, -2.0], shape=("n",)), name="h", **options) * 3))


def rule_of(op, **options):
    """The printed rule for ∂L/∂x, once the export is seen to agree at two sizes."""
    graph = graph_of(op, **options)
    for x in ([0.5, -2.0, 70.0], np.linspace(-3, 3, 40)):
        assert_export_matches(graph, x=x)
    line = next(line for line in str(tg.explain(graph)).splitlines() if "∂L/∂x = " in line)
    return line.split(" = ")[1].split("   ")[0].replace("∂L/∂h", "g").replace("(g)", "g")


class Square(tg.Op):
    def forward(self, x):
        return x**2

    def backward_x(self, grad, out, x):
        return 2 * grad * x


class Leaky(tg.Op):
    slope = 0.1

    def forward(self, x):
        return np.where(x > 0, x, self.slope * x)

    def backward_x(self, grad, out, x):
        return grad * np.where(x > 0, 1, self.slope)


class Masked(tg.ReLU):
    def backward_x(self, grad, out, x):
        result = grad.copy()
        result[x <= 0] = 0
        result *= 2
        return result


class WrongSigmoid(tg.Sigmoid):
    def backward_x(self, grad, out, x):
        return -super().backward_x(grad, out, x)


class Sigmoid(Square):
    """It only has the name."""


class OverSize(Square):
    def backward_x(self, grad, out, x):
        return grad / x.shape[0]


class Either(Square):
    def backward_x(self, grad, out, x):
        return grad * ((x > 0) + (x > 50))  # for NumPy, True + True is True


class Softplus(tg.Op):
    @tg.formula("np.log(1 + np.exp(x))", symbol="softplus")
    def forward(self, x):
        return np.array([max(each, 0) + math.log1p(math.exp(-abs(each))) for each in x])

    @tg.formula("grad / (1 + np.exp(-x))")
    def backward_x(self, grad, out, x):
        return grad * np.array([math.exp(a - b) for a, b in zip(x, out, strict=True)])


@pytest.mark.parametrize(
    ("op", "options", "rule"),
    [
        (Square, {}, "2·g ⊙ x"),
        (Leaky, {"slope": 0.3}, "g ⊙ where(x > 0, 1, 0.3)"),
        (Masked, {}, "2·where(x ≤ 0, 0, g)"),
        (WrongSigmoid, {}, "−g ⊙ h(1 − h)"),
        (Sigmoid, {}, "2·g ⊙ x"),
        (OverSize, {}, "g/n"),
        (Either, {}, "g ⊙ [[x > 0] ∨ [x > 50]]"),
        (Softplus, {}, "g/(1 + exp(−x))"),
    ],
)
def test_the_formula_is_the_rule(op, options, rule):
    assert rule_of(op, **options) == rule


class ByLength(Square):
    def backward_x(self, grad, out, x):
        return grad / len(list(x))


class BranchesOnSize(Square):
    def backward_x(self, grad, out, x):
        return 0 * grad if x.shape[0] == 40 else grad


class BranchesOnValues(Square):
    def backward_x(self, grad, out, x):
        return self.halved(grad) if x.max() > THRESHOLD * 40 else tg.unbroadcast(grad, x.shape)

    def halved(self, grad):
        return super().forward(grad) / 2


class BranchesOnType(Square):
    def backward_x(self, grad, out, x):
        return grad if isinstance(x, np.ndarray) else -grad


class Misdeclared(Square):
    @tg.formula("grad * x")
    def backward_x(self, grad, out, x):
        return grad * np.sort(x)


class UsesSciPy(Square):
    def backward_x(self, grad, out, x):
        return grad * erf(x)


class Loops(Square):
    def backward_x(self, grad, out, x):
        for _ in range(60):
            grad = np.tanh(grad * grad + grad)
        return grad


@pytest.mark.filterwarnings("ignore:The formula 'grad . x' of Misdeclared")
@pytest.mark.parametrize(
    "op", [ByLength, BranchesOnSize, BranchesOnValues, BranchesOnType, Misdeclared, Loops]
)
def test_a_rule_with_no_formula_is_named_and_its_source_is_copied(op):
    assert rule_of(op) == f"{op.__name__}.backward_x(g, h, x)"


def test_scipys_elementwise_functions_are_written_by_name():
    assert rule_of(UsesSciPy) == "g ⊙ erf(x)"


def test_only_the_built_in_op_gets_its_symbol():
    class Steep(tg.Sigmoid):
        def forward(self, x):
            return super().forward(2 * x)

    class BCE(Square):
        def forward(self, x):
            return np.sort(x)

    assert "h = σ(2x)" in str(tg.explain(graph_of(Steep)))
    assert "h = x²" in str(tg.explain(graph_of(Sigmoid)))
    assert "h = BCE.forward(x)" in str(tg.explain(graph_of(BCE)))
    assert "softplus(x) = log(1 + exp(x))" in str(tg.explain(graph_of(Softplus)))


def test_an_overridden_rule_or_helper_is_followed():
    class Doubled(tg.BCE):
        def backward_p(self, grad, out, p, y):
            return 2 * grad * (p - y)

    class Halved(tg.Sum):
        def spread(self, grad, x):
            return grad * np.ones_like(x) / 2

    graph = tg.Graph(Halved(Doubled(tg.Parameter("p", [0.2, 0.6]), tg.Input("y", (2,)))))
    assert "∂L/∂p = p − y" in str(tg.explain(graph))
    assert_export_matches(graph, y=[0, 1])


def test_ops_of_one_class_keep_their_own_options():
    x = tg.Parameter("x", [-1.0, 2.0])
    graph = tg.Graph(tg.Sum(Leaky(x, slope=0.25) + Leaky(x, slope=0.5)))
    assert "∂L/∂x = where(x > 0, 1, 0.25) + where(x > 0, 1, 0.5)" in str(tg.explain(graph))
    assert_export_matches(graph)


def test_explaining_leaves_an_op_with_state_alone_and_the_export_says_why_it_cant():
    class Dropout(tg.Op):
        kept = None

        def forward(self, x):
            self.kept["mask"] = np.random.default_rng().random(x.shape) > 0.5
            return x * self.kept["mask"]

        def backward_x(self, grad, out, x):
            return grad * self.kept["mask"]

    explanation = tg.explain(graph_of(Dropout, kept=(kept := {})))
    assert "Dropout.backward_x(" in str(explanation)
    with pytest.raises(ValueError, match=r"Dropout\.forward can't be exported.*it uses a dict"):
        explanation.numpy()
    assert kept == {}


def test_what_an_op_remembers_of_its_last_run_is_not_baked_in():
    class Remembers(tg.Op):
        def forward(self, x):
            self.count = x.shape[0]
            return x / self.count

        def backward_x(self, grad, out, x):
            return grad / self.count

    graph = graph_of(Remembers)
    graph.forward()
    assert "Remembers.backward_x(" in str(tg.explain(graph))
    with pytest.raises(ValueError, match="a copy gives other results"):
        tg.explain(graph).numpy()


def test_a_missing_rule_is_pointed_out():
    class Round(tg.Op):
        def forward(self, x):
            return np.rint(x)

    explanation = tg.explain(graph_of(Round))
    assert "there is no Round.backward_x" in str(explanation)
    with pytest.raises(ValueError, match="has no backward_x rule"):
        explanation.numpy()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("op", [tg.Softmax, tg.LogSumExp])
def test_a_textbook_formula_may_overflow_where_the_code_does_not(op):
    for classes in range(2, 40):
        assert "exp(x)" in str(tg.explain(tg.Graph(op(tg.Input("Z", ("n", 4, classes)), axis=-1))))


def test_an_outer_product():
    class Outer(tg.Op):
        signature = "(n),(m)->(n,m)"

        def forward(self, a, b):
            return np.outer(a, b)

        def backward_a(self, grad, out, a, b):
            return grad @ b

        def backward_b(self, grad, out, a, b):
            return np.dot(grad.T, a)

    M = Outer(tg.Parameter("u", [1.0, 2.0]), tg.Parameter("v", [3.0, 4.0, 5.0]), name="M")
    graph = tg.Graph(tg.Sum(M**2))
    assert all(line in str(tg.explain(graph)) for line in ("M = uvᵀ", "∂L/∂u = 2Mv", "∂L/∂v = 2Mᵀu"))
    assert_export_matches(graph)
