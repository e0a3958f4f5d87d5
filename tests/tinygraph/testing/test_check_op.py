import itertools
import time

import numpy as np
import pytest
from checker_cases import binary, unary
from checker_cases.awkward import AWKWARD
from checker_cases.wrong import WRONG, square
from scipy.special import log_softmax, softmax

import tinygraph as tg
from tinygraph.testing import GradientError, check_op

PLANTED = {op.__name__: op for op in WRONG}


def message(op, **settings):
    with pytest.raises(GradientError) as caught:
        check_op(op, **settings)
    return str(caught.value)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("FlippedSigmoid", ["x = 3\n", "0.09035332  (measured)", "-0.09035332", "the sign is flipped"]),
        ("ZeroSoftmax", ["x = [3, 4]\n", "the rule gives zeros"]),
        ("MeanWithoutN", ["2 times too large, and n = 2: a missing 1/n?"]),
        ("MeanOverBroadcast", ["backward_b", "an extra 1/n"]),
        ("InverseUntransposed", ["transpose of `out`"]),
        ("IgnoresUpstream", ["the upstream gradient is ignored"]),
        ("ClippedUpstream", ["the upstream gradient is misused"]),
        ("SlightlyOff", ["0.01% too large"]),
        ("WrongIfNegative", ["x = -3\n", "only `x` in `abs(x)` is needed"]),
        ("WrongIfSquare", ["x = [[3, 4], [5, 6]]\n"]),
        ("CubeOverX", ["x = 0\n", "`domain`"]),
        ("TwoAtTheKink", ["from 0 to 2", "subgradient"]),
        ("MaxToAllTies", ["moved together", "must share"]),
        ("Squeezed", ["returns shape () but must return (1,)"]),
    ],
)
def test_the_message_teaches_and_its_last_line_reproduces_it(name, words):
    text = message(PLANTED[name])
    assert [word for word in words if word not in text] == []
    assert len(text.splitlines()) <= 15
    with pytest.raises(GradientError) as again:
        eval(text.split("reproduce:")[1].strip(), {"check_op": check_op, **PLANTED})
    assert str(again.value) == text


def test_no_cause_is_made_up_from_one_ratio():
    assert "likely cause" not in message(unary("Sin", np.sin, lambda g, out, x: g * out))


def test_a_forgotten_unbroadcast():
    class Add(tg.Add):
        def backward_b(self, grad, out, a, b):
            return grad

    assert "tg.unbroadcast(..., b.shape)" in message(Add)


def test_options_reach_the_op_and_the_line_to_paste():
    class Mean(tg.Mean):
        def backward_x(self, grad, out, x):
            return self.spread(grad / x.size, x)

    check_op(Mean, examples=20, axis=None)
    assert "check_op(Mean, axis=0, at=" in message(Mean, axis=0)
    with pytest.raises(TypeError, match="no option 'axes'"):
        check_op(Mean, axes=0)


def double_in_place(x):
    x *= 2
    return x


class Remembers(tg.Op):
    def forward(self, x):
        self.x = x
        return x * x

    def backward_x(self, grad, out, x):
        return 2 * grad * self.x


@pytest.mark.parametrize(
    ("op", "words"),
    [
        (unary("Op", double_in_place, lambda g, out, x: 2 * g), "forward changes its arguments"),
        (square("Op", lambda g, out, x: double_in_place(g) * x), "backward_x changes its arguments"),
        (
            unary("Op", lambda x: x + np.random.default_rng().random(), lambda g, o, x: g),
            "forward is not repeatable",
        ),
        (Remembers, "backward_x is not repeatable"),
        (square("Op", lambda g, out, x: None), "a missing `return`"),
        (square("Op", lambda g, out, x: "text"), "real numbers"),
        (square("Op", lambda g, out, x: g.tranpose()), "raises AttributeError"),
        (unary("Op", np.sum, lambda g, out, x: g + 0 * x), "`signature`"),
        (unary("Op", lambda x: x * np.nan, lambda g, out, x: g), "too few points"),
        (unary("Op", lambda x: x + 1e20, lambda g, out, x: 0 * g), "too few points"),
        (unary("Op", lambda x: 1 + 1e-25 * x, lambda g, out, x: -1e-25 * g), "too few points"),
        (unary("Op", lambda x: x.nothing, lambda g, out, x: g), "the forward pass raises AttributeError"),
        (unary("Op", np.exp, np.multiply, "(n)->(m)"), "no input shapes"),
        (unary("Op", np.exp, np.multiply, z=(0, 1)), "domain has 'z'"),
        (unary("Op", np.exp, np.multiply, x=(1, 0)), "domain has 'x'"),
        (type("Op", (tg.Op,), {"forward": lambda self, x: x}), "no rule to check: write backward_x"),
        (type("Op", (binary("Op", np.add, np.add, None),), {"backwards_b": len}), "Did you mean backward_b?"),
    ],
)
def test_an_op_that_misbehaves_or_cannot_be_judged_does_not_pass(op, words):
    assert words in message(op, examples=20)


def test_what_is_drawn():
    seen = []

    def rule(g, out, a, b):
        seen.append((g, a, b))
        return g * b

    report = check_op(binary("Op", np.multiply, rule, None, a=(-2, 7)), examples=100)
    assert report.examples == 100
    upstream, a, b = (np.concatenate([each[i].ravel() for each in seen]) for i in range(3))
    assert (a.min(), a.max()) == (-2, 7) and 0 in a and abs(b[b != 0]).min() < 1e-9 and abs(b).max() > 900
    assert upstream.min() < 0 < upstream.max() and 0 in upstream
    shapes = {(a.shape, b.shape) for _, a, b in seen}
    assert any(a != b for a, b in shapes) and any(1 in a for a, _ in shapes)
    assert any(len(set(a)) > 1 for a, _ in shapes)


def test_a_seed_fixes_the_draws():
    def drawn(seed):
        seen = []
        check_op(
            unary("Op", lambda x: seen.append(x.tobytes()) or x, lambda g, o, x: g), seed=seed, examples=10
        )
        return seen

    assert drawn(1) == drawn(1) != drawn(2)


def test_bad_arguments():
    with pytest.raises(TypeError, match="an op's class"):
        check_op(tg.Exp(1.0))
    with pytest.raises(ValueError, match="at least 1"):
        check_op(tg.Exp, examples=0)
    with pytest.raises(ValueError, match="needs x and grad"):
        check_op(tg.Exp, at={"x": 1})
    with pytest.raises(ValueError, match="the output's shape"):
        check_op(tg.Exp, at={"x": [1, 2], "grad": 1})


@pytest.mark.slow
@pytest.mark.parametrize(("name", "seed"), [("LayerNorm", 1), ("RoundFinely", 0), ("Cancelled", 7)])
def test_detail_and_rounding_are_told_apart(name, seed):
    check_op(next(op for op in AWKWARD if op.__name__ == name), seed=seed)


class SmoothedLoss(tg.Op):
    signature = "(n,k),(n)->()"
    domain = {"y": tg.Indices("k")}
    eps = 0.1

    def forward(self, z, y):
        logs = log_softmax(z, axis=1)
        return -((1 - self.eps) * logs[np.arange(len(y)), y] + self.eps * logs.mean(1)).mean()

    def backward_z(self, grad, out, z, y):
        k = z.shape[1]
        return grad * (softmax(z, axis=1) - (1 - self.eps) * np.eye(k)[y] - self.eps / k) / len(y)


@pytest.mark.slow
def test_a_rounding_error_beside_a_true_zero_passes():
    check_op(SmoothedLoss)
    check_op(SmoothedLoss, at={"z": [[3.0]], "y": [0], "grad": 2})
    scaled = unary("Scaled", np.zeros_like, lambda g, out, x: g * (1 - 0.7 - 0.3) / 0.01)
    check_op(scaled)
    centred = binary(
        "Centred",
        lambda a, b: a + b - np.mean(a + b),
        lambda g, out, a, b: g - g.mean(),
        lambda g, out, a, b: np.sum(g - g.mean()),
        "(n),()->(n)",
    )
    assert check_op(centred).judged["b"] > 50
    assert "is wrong" in message(unary("Flat", np.zeros_like, lambda g, out, x: 1e-10 * g))


def test_a_slow_op_gets_the_examples_of_a_quick_one(monkeypatch):
    ticks = itertools.count()
    for clock in ("thread_time", "process_time"):
        monkeypatch.setattr(time, clock, lambda: 10.0 * next(ticks))
    past_32 = unary("Op", np.square, lambda g, out, x: 2 * g * x * (np.arange(x.size) < 32), "(n)->(n)")
    assert "backward_x is wrong" in message(past_32)
    assert check_op(tg.Exp).examples == 100


def test_a_rule_may_raise_at_a_singular_matrix():
    check_op(next(op for op in AWKWARD if op.__name__ == "Solve"), seed=3)


def test_infinite_derivatives_that_cancel_under_the_upstream_gradient_decide_nothing():
    """As those of a singular system's solution may."""

    def rule(g, out, x):
        return g.sum(0) + (g[0] - g[1]) / (3 * np.cbrt(x) ** 2)

    op = unary("Roots", lambda x: np.stack([x + np.cbrt(x), x - np.cbrt(x)]), rule, "(n)->(2,n)")
    assert check_op(op, at={"x": [0.0, 1.0, 2.0], "grad": np.ones((2, 3))}).judged == {"x": 1}
