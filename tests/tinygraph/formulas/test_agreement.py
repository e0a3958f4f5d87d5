"""A printed formula, and the exported source, never disagree with the engine."""

import xml.etree.ElementTree as ET

import numpy as np
import pytest
from example_graphs import assert_export_matches, layers, logistic, network
from formula_reader import assert_every_line_holds, assert_formulas_hold
from hypothesis import given, settings
from hypothesis import strategies as st
from random_graphs import feeds_for, random_graphs

import tinygraph as tg

SIZES = [{"n": 5, "d": 3, "k": 2}, {"n": 1, "d": 4, "k": 4}]


def with_labels_that_sum_to_one(graph, feeds):
    for node in graph.order:
        if isinstance(node, tg.CrossEntropy):
            labels = abs(feeds[node.inputs[1].name])
            feeds[node.inputs[1].name] = labels / labels.sum(-1, keepdims=True)
    return feeds


@pytest.mark.slow
@settings(max_examples=45)
@given(random_graphs(), st.booleans())
def test_printed_formulas_and_exported_source_on_random_graphs(graph, fold):
    graph = tg.Graph(graph.output if graph.output.inputs else graph.output * 2)
    explanation = tg.explain(graph, fold=fold)
    assert "backward_" not in str(explanation)
    ET.fromstring(explanation.html().replace("&emsp;", " "))
    for sizes in SIZES:
        feeds = feeds_for(graph, **sizes)
        assert_export_matches(graph, **feeds)
        assert_every_line_holds(tg.explain(graph.trace(**feeds), fold=fold), graph.trace(**feeds))
        assert_every_line_holds(explanation, graph.trace(**with_labels_that_sum_to_one(graph, feeds)))


@pytest.mark.parametrize("graph", [logistic(), logistic(0.1), network(1), network(3)])
@pytest.mark.parametrize("n", [2, 7])
def test_the_lessons_graphs(graph, n):
    feeds = with_labels_that_sum_to_one(graph, feeds_for(graph, n=n))
    assert_every_line_holds(tg.explain(graph), graph.trace(**feeds))
    assert_export_matches(graph, **feeds)


@pytest.mark.parametrize(
    "build",
    [
        lambda a, b: (a**2) ** 0.5 * b,  # not a·b where a is negative
        lambda a, b: a / a + b - b,
        lambda a, b: a * 0 + b**0,
        lambda a, b: tg.Neg(-a) * -tg.Neg(-b) - (a - b),
        lambda a, b: (a * b) ** -3 / (2 / b),
        lambda a, b: tg.Log(tg.Exp(a)) / tg.Sum(b) ** 2,
        lambda a, b: tg.Sum(a) * b * tg.Sum(a * b) / (a @ b),
        lambda a, b: 2**a * (a * a) ** b * 1e-7,
        lambda a, b: (-2 * a) ** 2 * a * (1 - a) / 3 / 7 / b,
        lambda a, b: (a / np.sqrt(3)) ** 3 * np.sqrt(8) / b + np.pi * (a * a) ** (1 / 3),
    ],
)
def test_algebra_that_is_easy_to_get_wrong(build):
    a, b = (tg.Parameter(name, np.ones(2), shape=("n",)) for name in "ab")
    graph, feeds = tg.Graph(tg.Mean(build(a, b))), {"a": [-0.7, 1.3, 2.0], "b": [0.4, -1.1, 3.0]}
    for fold in (True, False):
        assert_every_line_holds(tg.explain(graph, fold=fold), graph.trace(**feeds))
    assert_export_matches(graph, **feeds)


@pytest.mark.parametrize(
    "build",
    [
        lambda x, A, B: x @ A @ x,
        lambda x, A, B: 2 * ((x @ A.T) @ (B @ x)),
        lambda x, A, B: tg.Tanh(x @ A @ B.T) @ x,
        lambda x, A, B: tg.Sum(tg.Tanh((A.T @ B).T @ A.T) * B.T.T),
        lambda x, A, B: tg.Sum(tg.Tanh(A.T @ x) * (x @ (A @ B).T)),
    ],
)
def test_transposes_of_square_matrices_where_no_shape_would_catch_a_slip(build):
    random = np.random.default_rng(0)
    shapes = {"x": 3, "A": (3, 3), "B": (3, 3)}
    graph = tg.Graph(build(*(tg.Parameter(name, random.normal(size=size)) for name, size in shapes.items())))
    for fold in (True, False):
        assert_every_line_holds(tg.explain(graph, fold=fold), graph.trace())
    assert_export_matches(graph)


def softmax_by_hand(powers, again=None):
    return powers / tg.Sum(again or powers, axis=1, keepdims=True)


def cross_entropy_by_hand(softmax):
    X, Y = tg.Input("X", ("n", 3)), tg.Input("y", ("n", 4))
    P = softmax((X @ tg.Parameter("W", np.zeros((3, 4)))).named("Z")).named("P")
    return tg.Graph(-tg.Sum(Y * tg.Log(P)) / X.shape[0])


@pytest.mark.parametrize(
    "softmax",
    [
        lambda Z: softmax_by_hand(tg.Exp(Z, name="E")),
        lambda Z: softmax_by_hand(tg.Exp(Z), tg.Exp(Z)),
        lambda Z: softmax_by_hand(tg.Exp(Z - tg.Max(Z, axis=1, keepdims=True))),
        lambda Z: (E := tg.Exp(Z)) * tg.Sum(E, axis=1, name="S")[:, None] ** -1,
        tg.Softmax,
    ],
)
def test_a_softmax_built_by_hand_reaches_p_minus_y(softmax):
    graph = cross_entropy_by_hand(softmax)
    feeds = feeds_for(graph, n=4)  # square, so that no shape would catch a slip
    assert "∂L/∂W = Xᵀ(P − y)/n " in str(tg.explain(graph))
    general = tg.explain(graph.trace(**feeds))
    assert "sum to 1" not in str(general)
    assert_every_line_holds(general, graph.trace(**feeds))
    feeds["y"] /= feeds["y"].sum(1, keepdims=True)
    for fold in (True, False):
        assert_every_line_holds(tg.explain(graph, fold=fold), graph.trace(**feeds))


@pytest.mark.parametrize(
    ("build", "result"),
    [
        (lambda z: 1 / (1 + tg.Exp(-z)), "= s(1 − s)"),
        (lambda z: (e := tg.Exp(z)) / (e + 1), "= s(1 − s)"),
        (lambda z: (1 + tg.Exp(-1 * z)) ** -1, "= s(1 − s)"),
        (lambda z: 1 / (1 + tg.Exp(z)), "= −s(1 − s)"),
        (lambda z: 1 / (1.001 + tg.Exp(-z)), None),
        (lambda z: 2 / (1 + tg.Exp(-z)), None),
        (lambda z: 1 / (1 + tg.Exp(-((z * z) ** 0.5))), None),
    ],
)
def test_a_sigmoid_built_by_hand_reaches_its_usual_rule_and_a_near_miss_does_not(build, result):
    z = tg.Parameter("z", [0.3, -1.0, 2.0])
    s = build(z).named("s")
    gradients = str(tg.explain(tg.Graph(tg.Sum(s))))
    assert f"∂L/∂z {result} " in gradients if result else "sigmoid of z" not in gradients
    shared = tg.Graph(tg.Sum(s * z))
    assert_every_line_holds(tg.explain(shared), shared.trace())


def test_a_power_that_is_also_used_elsewhere_gets_no_shortcut():
    e = tg.Exp(-tg.Parameter("z", [0.3, -1.0]))
    graph = tg.Graph(tg.Sum(1 / (1 + e)) * tg.Sum(e))
    assert "sigmoid" not in str(tg.explain(graph))
    assert_every_line_holds(tg.explain(graph), graph.trace())


@pytest.mark.parametrize("layer", layers())
def test_the_formulas_of_layers_have_the_engines_values(layer):
    """The reader doesn't know their functions, so these are evaluated from their parts."""
    upstream = np.random.default_rng(0).normal(size=layer.output.shape)
    assert_formulas_hold(tg.Graph(tg.Sum(layer.output * upstream)).trace())


def test_a_wrong_formula_would_be_noticed():
    graph = logistic()
    trace = graph.trace(**feeds_for(graph))
    trace.grads["w"] *= 1.001
    with pytest.raises(AssertionError, match="∂L/∂w"):
        assert_every_line_holds(tg.explain(graph), trace)
