"""Rules that use linear algebra, masks and SciPy's softmax have formulas, and can be differentiated again."""

import math
import re

import numpy as np
import pytest
import scipy.special
from checker_cases.layers import CausalAttention
from example_graphs import assert_export_matches
from formula_reader import assert_formulas_hold
from numpy import eye
from scipy.special import expit, softmax

import tinygraph as tg
from tinygraph.testing import check_graph


class Attention(CausalAttention):
    """With SciPy's softmax."""

    def weights(self, q, k):
        return softmax(np.where(np.tri(len(q)), q @ k.T / math.sqrt(q.shape[1]), -np.inf), axis=-1)


def op(forward, rule, signature="(n,n)->(n,n)"):
    methods = {"forward": lambda self, x: forward(x), "backward_x": lambda self, g, out, x: rule(g, out, x)}
    return type("Mine", (tg.Op,), {**methods, "signature": signature})


def ridge(x):
    return x + 3 * eye(len(x))


def future(x):
    return np.triu(np.ones(x.shape), 1).astype(bool)


TO_SCALAR = "(n,n)->()"
RULES = {
    "g·A⁻ᵀ": op(lambda x: np.linalg.slogdet(x)[1], lambda g, out, x: g * np.linalg.inv(x).T, TO_SCALAR),
    "g·h·A⁻ᵀ": op(np.linalg.det, lambda g, out, x: g * out * np.linalg.inv(x.T), TO_SCALAR),
    "g·sign(det(A))·A⁻ᵀ": op(
        lambda x: np.linalg.slogdet(x).sign * np.linalg.slogdet(x).logabsdet,
        lambda g, out, x: g * np.linalg.slogdet(x).sign * np.linalg.solve(x, np.identity(len(x))).T,
        TO_SCALAR,
    ),
    "−((A + 3I)⁻ᵀ(g))hᵀ": op(
        lambda x: np.linalg.inv(ridge(x)), lambda g, out, x: -np.linalg.solve(ridge(x).T, g) @ out.T
    ),
    "g ⊙ tri(n, n, −1)": op(lambda x: np.tril(x, -1), lambda g, out, x: np.tril(g, -1)),
    "where(tri(n, n, −1)ᵀ, 0, g)": op(np.tril, lambda g, out, x: np.where(future(x), 0, g)),
    "cumsum₀(g[::-1])[::-1]": op(lambda x: x.cumsum(0), lambda g, out, x: np.cumsum(g[::-1], axis=0)[::-1]),
    "g·softmax(A)": op(scipy.special.logsumexp, lambda g, out, x: g * scipy.special.softmax(x), TO_SCALAR),
    "g − exp(logsoftmax₁(A)) ⊙ Σ₁(g)[:, None]": op(
        lambda x: x - scipy.special.logsumexp(x, axis=1, keepdims=True),
        lambda g, out, x: g - np.exp(scipy.special.log_softmax(x, 1)) * g.sum(1, keepdims=True),
    ),
    "g ⊙ σ(A)": op(lambda x: np.logaddexp(0, x), lambda g, out, x: g * expit(x)),
}


def matrix(name, size="n", seed=0):
    return tg.Parameter(name, np.random.default_rng(seed).normal(size=(3, 3)), shape=(size, size))


def assert_right_everywhere(loss, x):
    """As a formula, as source, compiled, and differentiated twice."""
    graph = tg.Graph(loss)
    assert "backward_" not in str(tg.explain(graph)) + tg.explain(graph).latex()
    assert_export_matches(graph)
    second = tg.Graph(tg.Sum(np.sin(tg.grad(loss, x))))
    check_graph(second)
    for each in graph, second:
        np.testing.assert_allclose(
            each.compile(kernels=False).value_and_grad()[1][x.name], each.value_and_grad()[1][x.name]
        )


@pytest.mark.parametrize("rule", RULES)
def test_a_rule_reads_as_on_the_board(rule):
    A = matrix("A")
    loss = tg.Sum(np.sin(RULES[rule](A, name="h")))
    line = next(line for line in str(tg.explain(tg.Graph(loss))).splitlines() if "∂L/∂A = " in line)
    assert re.sub(r"(?<!\w)\(∂L/∂h\)|∂L/∂h", "g", line.split(" = ")[1].split("   ")[0]) == rule
    assert_right_everywhere(loss, A)


@pytest.mark.parametrize(
    "build",
    [
        lambda A: np.linalg.inv(A) * A**-1,
        lambda A: np.linalg.solve(A, A[0] ** 2) + np.linalg.solve(A.T, A * A),
        lambda A: np.linalg.det(np.stack([A, A @ A])) + np.linalg.slogdet(np.stack([A, A * A]))[1],
        lambda A: np.tril(A[:2], 1) + np.triu(A[:2], 1) * np.triu(A[:2], -1),
        lambda A: np.flip(np.cumsum(A)) * A.cumsum(1).ravel(),
    ],
)
def test_the_same_functions_take_nodes(build):
    A = matrix("A", 3)
    np.testing.assert_allclose(tg.Graph(build(A)).forward(), build(A.value))
    loss = tg.Sum(np.sin(build(A) / 10))
    assert_right_everywhere(loss, A)
    assert_formulas_hold(tg.Graph(loss).trace())


@pytest.mark.parametrize("size", ["t", 3])
def test_attention_as_one_op(size):
    Q, K, V = (matrix(name, size, seed) for seed, name in enumerate("QKV"))
    assert_right_everywhere(tg.Sum(np.sin(Attention(Q, K, V))), Q)


def test_attention_reads_as_on_the_board():
    Q, K, V = (tg.Input(name, ("t", "d")) for name in "QKV")
    text = str(tg.explain(tg.Graph(Attention(Q, K, V), wrt=[Q, K, V])))
    for line in [
        "u1 = softmax₁(where(tri(t), QKᵀ/√d, −∞)) ",
        "u2 = u1 ⊙ (GVᵀ − Σ₁((GVᵀ) ⊙ u1)[:, None]) ",
        "∂L/∂K = u2ᵀQ/√d ",
        "∂L/∂V = u1ᵀG ",
    ]:
        assert line in text


def test_a_triangle_of_many_rows_is_not_started_again_in_each_block():
    X = tg.Input("X", ("n", 4))
    graph, rows = tg.Graph(tg.Sum(np.tril(X * tg.Parameter("w", np.ones(4))))), np.ones((600_000, 4))
    assert graph.compile(kernels=False).forward(X=rows) == np.tril(rows).sum()


def test_a_traceable_op_that_needs_a_stand_in_is_compiled():
    class Ridge(tg.Op):
        traceable = True

        def forward(self, x):
            return ridge(x)

    A = matrix("A")
    graph = tg.Graph(Ridge(A), wrt=[]).compile(kernels=False)
    assert "call(" not in graph.source
    np.testing.assert_allclose(graph.forward(), ridge(A.value))


def test_no_module_is_changed_while_a_rule_is_traced():
    seen = set()

    def rule(grad, out, x):
        seen.add(id(__import__("numpy").eye))
        return grad * np.eye(len(x))

    assert "⊙ I" in str(tg.explain(tg.Graph(op(lambda x: x * np.eye(len(x)), rule)(matrix("A")))))
    assert seen == {id(eye)}


@pytest.mark.parametrize("rule", RULES)
def test_the_latex_needs_no_unicode(rule):
    assert tg.explain(tg.Graph(RULES[rule](matrix("A")))).latex().isascii()


def test_a_rule_on_large_inputs_is_tried_on_small_ones():
    seen = []

    def square(x):
        if isinstance(x, np.ndarray):
            seen.append(x.size)
        return x @ x

    A = tg.Input("A", (400, 400))
    node = op(square, lambda g, out, x: g @ x.T + x.T @ g)(A)
    assert "GAᵀ + AᵀG" in str(tg.explain(tg.Graph(node, wrt=A)))
    assert 0 < max(seen) < 400
