"""`tg.grad`: a gradient is a graph, and has gradients of its own."""

from dataclasses import replace

import course_models
import numpy as np
import pytest
from checker_cases import built_in_ops
from example_graphs import assert_export_matches, logistic, logistic_feeds, weights
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from random_graphs import feeds_for, public_ops, random_graphs
from scipy import sparse, special

import tinygraph as tg
from tinygraph.ops.functions import DERIVATIVES
from tinygraph.testing import check_graph, strategies
from tinygraph.viz import draw


def along(nodes, directions):
    return sum(tg.Sum(node * direction) for node, direction in zip(nodes, directions, strict=True))


def first_derivatives(example, positions, inputs):
    """Straight from the rules, since a step from a label of 0 leaves the domain."""
    op, grads = example.op, []
    arguments = [example.upstream, np.asarray(op.forward(*inputs)), *inputs]
    for at in positions:
        result = getattr(op, f"backward_{op.input_name(at)}")(*arguments)
        grads.append(result[at] if op.is_variadic else result)
    return np.concatenate(grads, axis=None)


@pytest.mark.parametrize("op", built_in_ops())
def test_the_second_derivative_of_every_op_zero_included(op):
    judged = []

    @settings(max_examples=12, suppress_health_check=list(HealthCheck))
    @given(strategies.examples(op), st.randoms(use_true_random=False, note_method_calls=False), st.booleans())
    @np.errstate(all="ignore")
    def compare(example, source, has_zeros):
        random = np.random.default_rng(source.getrandbits(32))
        names = [example.op.input_name(at) for at in range(len(example.inputs))]
        positions = [at for at, name in enumerate(names) if hasattr(op, f"backward_{name}")]
        inputs, directions = list(example.inputs), []
        for at, x in enumerate(inputs):
            if callable(domain := op.domain.get(names[at])):
                inputs[at] = domain(random.normal(size=x.shape))
            elif x.dtype == float:  # differences are reliable only on moderate numbers
                low, high = op.domain.get(names[at], (-2, 2))
                inputs[at] = random.uniform(max(low, -2) + 0.1, min(high, 2) - 0.1, x.shape)
                inputs[at] = np.asarray(
                    inputs[at] * ~(has_zeros & (low <= 0) & (random.random(x.shape) < 0.5))
                )
            directions.append(random.normal(size=x.shape) if at in positions else 0)
        example = replace(example, upstream=random.normal(size=example.upstream.shape))

        def moved(step):
            there = [
                np.asarray(x + step * d) if np.any(d) else x for x, d in zip(inputs, directions, strict=True)
            ]
            return first_derivatives(example, positions, there)

        left, right = (moved(0) - moved(-1e-6)) / 1e-6, (moved(1e-6) - moved(0)) / 1e-6
        if not np.allclose(left, right, 1e-3, 1e-3) or abs(left).max() > 1e3:
            return  # a kink
        leaves = [tg.Parameter(f"x{at}", x) for at, x in enumerate(inputs)]
        wrt = [leaves[at] for at in positions]
        loss = tg.Sum(op(*leaves, **example.op.options) * example.upstream)
        product = along(tg.grad(loss, wrt), [directions[at] for at in positions])
        found = np.concatenate(list(tg.Graph(product, wrt).value_and_grad()[1].values()), axis=None)
        np.testing.assert_allclose(found, (left + right) / 2, rtol=1e-5, atol=1e-6 * (1 + abs(found).max()))
        judged.append(has_zeros)

    compare()
    assert judged


@pytest.mark.parametrize("name", DERIVATIVES)
def test_the_derivatives_of_the_rarer_functions(name):
    function = getattr(np, name, None) or getattr(special, name)
    xs = [
        tg.Parameter(f"x{at}", np.array([0.3, 0.6 + at / 9]) + (name == "arccosh"))
        for at in range(function.nin)
    ]
    loss = tg.Sum(function(*xs))
    check_graph(tg.Graph(loss))
    check_graph(tg.Graph(along(tg.grad(loss, xs), [[1, 2]] * len(xs))))


@settings(max_examples=25)
@given(random_graphs(ops=public_ops()))
def test_a_gradient_as_nodes_has_the_values_of_the_backward_pass(graph):
    feeds = feeds_for(graph)
    expected = graph.value_and_grad(**feeds)[1]
    for node, grad in zip(graph.wrt, tg.grad(graph.output, graph.wrt), strict=True):
        np.testing.assert_allclose(
            tg.Graph(grad).forward(**feeds), expected[node.name], 1e-9, 1e-11, strict=True
        )


@pytest.mark.parametrize(
    ("model", "options"),
    [
        ("cnn", {"filters": (2, 3), "side": 4}),
        ("lstm", {"steps": 2, "width": 3}),
        ("transformer", {"width": 4}),
    ],
)
def test_hessian_vector_products_of_the_courses_models_in_training(model, options):
    ordinary = getattr(course_models, model)(**options)[0]
    graph, feeds = ordinary.in_training(3), course_models.random_feeds(ordinary, n=3)
    random = np.random.default_rng(0)
    directions = [random.normal(size=x.shape) for x in graph.wrt]

    def slope(step):
        there = {x.name: x.value + step * d for x, d in zip(graph.wrt, directions, strict=True)}
        return graph.value_and_grad(**feeds, **there)[1]

    # The gradient is taken of the ordinary graph. It follows that into training, with the same dropout.
    product = tg.Graph(along(tg.grad(ordinary.output, ordinary.wrt), directions)).in_training(3)
    after, before = slope(1e-6), slope(-1e-6)
    for form in product, product.compile(kernels=False):
        for name, found in form.value_and_grad(**feeds)[1].items():
            np.testing.assert_allclose(found, (after[name] - before[name]) / 2e-6, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_hessian_of_logistic_regression_where_every_fit_starts(form):
    graph, feeds = logistic(), logistic_feeds(6) | {"w": np.zeros(3)}
    X, g = feeds["X"], tg.Graph(tg.grad(graph.output, graph.nodes["w"]))
    for each in g, g.compile():
        np.testing.assert_allclose(each.jacobian(**feeds | {"X": form(X)})["w"], X.T @ X / 4 / 6)


def test_explain_reaches_the_reason_why_that_loss_is_convex():
    graph = logistic()
    w = graph.nodes["w"]
    g = tg.grad(graph.output, w).named("g")
    assert "g = Xᵀ(p − y)/n" in str(tg.explain(tg.Graph(g)))
    product = tg.Sum(g * tg.Input("v", (3,)))
    assert "= Xᵀ(p(1 − p) ⊙ Xv)/n" in str(tg.explain(tg.Graph(product, w)))
    assert "Hv = Xᵀ(p(1 − p) ⊙ Xv)/n" in str(tg.explain(tg.Graph(tg.grad(product, w).named("Hv"), wrt=[])))
    feeds = logistic_feeds() | {"v": np.arange(3)}
    assert "<svg" in draw(tg.Graph(product).trace(**feeds)).svg()
    assert_export_matches(tg.Graph(product), **feeds)
    check_graph(tg.Graph(product), **feeds)


@pytest.mark.parametrize(("z", "y", "slope"), [(40, 1, -4.24835425529159e-18), (-800, 1, -1), (800, 0, 1)])
def test_it_is_exact_at_extreme_scores(z, y, slope):
    score, scores = tg.Parameter("z", z), tg.Parameter("Z", [0, z])
    binary = tg.grad(tg.BCE(tg.Sigmoid(score), y), score)
    multiclass = tg.grad(tg.CrossEntropy(tg.Softmax(scores), [1 - y, y]), scores)[1]
    assert [tg.Graph(g).forward() for g in (binary, multiclass)] == pytest.approx(
        [slope] * 2, rel=1e-14, abs=0
    )


def test_any_order_down_to_zero():
    x = tg.Input("x", ("n",))
    u, values = x**3, []
    for _ in range(5):
        u = tg.grad(tg.Sum(u), x)
        values.append(tg.Graph(u).forward(x=[-2, 0]).tolist())
    assert values == [[12, 0], [-12, 0], [6, 6], [0, 0], [0, 0]]


def test_by_a_probability_that_a_fused_op_skips():
    z = tg.Parameter("z", 0.0)
    p = tg.Sigmoid(z, name="p")
    by_p, by_z = tg.grad(tg.BCE(p, 1), [p, z])
    assert tg.Graph(by_z).value_and_grad() == (-0.5, {"z": 0.25})
    assert tg.Graph(by_p).value_and_grad() == (-2, {"z": 1})  # −1/p, and (1 − p)/p


class Cube(tg.Op):
    def forward(self, x):
        return x**3

    def backward_x(self, grad, out, x):
        return 3 * x**2 * grad


class Remembers(tg.Op):
    def forward(self, *xs):
        self.order = np.argsort(np.concatenate(xs))
        return np.concatenate(xs)[self.order]

    def infer_shape(self, *shapes):
        return (sum(shape[0] for shape in shapes),)

    def backward_xs(self, grad, out, *xs):
        return np.split(grad[np.argsort(self.order)], [len(xs[0])])


def test_a_users_rule_takes_part_if_it_has_a_formula_and_is_named_if_not():
    x = tg.Parameter("x", [2.0, -1.0])
    assert tg.Graph(tg.grad(tg.Sum(Cube(x)), x)).jacobian()["x"].tolist() == [[12, 0], [0, -6]]
    g = tg.grad(tg.Sum(Remembers(x, [0.0]) ** 2 * [1, 2, 3]), x)
    for graph in tg.Graph(g), tg.Graph(g).compile():
        assert graph.forward().tolist() == [12, -2]
        with pytest.raises(ValueError, match=r"Remembers\.backward_xs has no formula"):
            graph.jacobian()
    with pytest.raises(ValueError, match=r"Remembers\.backward_xs has no formula"):
        tg.grad(tg.Sum(g), x)
    assert "Remembers.backward_xs(" in str(tg.explain(tg.Graph(g, wrt=[])))


def test_mistakes_are_named():
    x = weights("x", 2)
    with pytest.raises(tg.ShapeError, match="scalar"):
        tg.grad(x * 2, x)
    with pytest.raises(ValueError, match=r"'other'.*doesn't depend"):
        tg.grad(tg.Sum(x), weights("other", 2))
