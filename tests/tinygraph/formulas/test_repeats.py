"""A term that repeats gets a name, and a block that repeats is derived once."""

import re
import xml.etree.ElementTree as ET

import numpy as np
import pytest
from checker_cases import unary
from example_graphs import weights
from formula_reader import assert_every_line_holds

import tinygraph as tg


def text_of(graph, **options):
    return re.sub(" +", " ", str(tg.explain(graph, **options)))


def groups(x):
    by_group = x.reshape(len(x), 2, -1)
    std = np.sqrt(by_group.var(-1, keepdims=True) + 1e-5)
    return (by_group - by_group.mean(-1, keepdims=True)) / std, std


def group_norm_rule(grad, out, x):
    x_hat, std = groups(x)
    g = grad.reshape(x_hat.shape)
    return ((g - g.mean(-1, keepdims=True) - x_hat * (g * x_hat).mean(-1, keepdims=True)) / std).reshape(
        x.shape
    )


def test_a_long_rule_names_its_terms_and_still_holds():
    GroupNorm = unary("GroupNorm", lambda x: groups(x)[0].reshape(x.shape), group_norm_rule, "(n,c)->(n,c)")
    graph = tg.Graph(tg.Sum(GroupNorm(weights("X", 3, 8), name="Y") ** 3))
    explanation = tg.explain(graph)
    assert max(map(len, str(explanation).splitlines())) < 110
    assert str(explanation).count("reshape(X, ") == 1
    assert_every_line_holds(explanation, graph.trace(), ["Backward", "Gradients"])


def test_a_number_with_many_digits_in_a_rule_is_written_once():
    Scaled = unary("Scaled", lambda x: x**2 * np.log(3) / 2, lambda g, out, x: g * x * np.log(3))
    graph = tg.Graph(tg.Sum(Scaled(weights("x", 3))))
    assert text_of(graph).count("1.0986") == 1
    assert "∂L/∂x = c1·x " in text_of(graph)
    assert_every_line_holds(tg.explain(graph), graph.trace())


@tg.block
def layer(x, activation=tg.Tanh, scale=2, shared=None, width=4):
    W = weights("W", 3, width) if shared is None else shared
    h = activation((x @ W).named("Z"), name="H")
    return (x + (h @ weights("V", width, 3)).named("R") * scale).named("X")


def stack(*options):
    x = weights("X0", 2, 3)
    for each in options:
        x = layer(x, **each)
    return tg.Graph(tg.Sum(x**2))


def test_a_repeated_block_is_derived_once():
    graph = stack(*[{}] * 6)
    text = text_of(graph)
    assert "layer6: as layer1, with X5 for X0, X6 for X1 and its own parameters" in text
    assert "layer6: the same steps as for layer1" in text
    assert "∂L/∂W1 = " in text
    assert not re.search("[WVZHR][2-6]", text)
    assert "∂L/∂W6 = " in text_of(graph, fold=False)
    assert_every_line_holds(tg.explain(graph), graph.trace())
    ET.fromstring(tg.explain(graph).html().replace("&emsp;", " "))


@pytest.mark.parametrize("other", [{"activation": tg.Sigmoid}, {"scale": 3}, {"width": 5}])
def test_a_call_that_differs_is_derived_too(other):
    text = text_of(stack({}, other, {}))
    assert "∂L/∂W2 = " in text
    assert "layer2:" not in text
    assert "layer3: as layer1" in text


def test_a_call_with_other_gradients_is_derived_too():
    graph = stack({}, {})
    assert "layer2:" not in text_of(tg.Graph(graph.output, ["X0", "layer2.W"]))


def test_a_shared_weight_keeps_every_path_and_its_names_are_accounted_for():
    graph = stack(*[{"shared": weights("U", 3, 4)}] * 3)
    text = text_of(graph)
    assert "the sum of its 3 paths" in text
    assert "layer3: as layer1, with Z3 for Z1, X2 for X0, X3 for X1 and its own parameters" in text
    assert_every_line_holds(tg.explain(graph), graph.trace())


def test_a_path_around_a_repeated_block_is_added_up():
    x = weights("X0", 2, 3)
    for at in (1, 2):
        x = (x + layer(x)).named(f"S{at}")
    assert re.search(r"∂L/∂S1 = [^=]* the sum of its 3 paths", text_of(tg.Graph(tg.Sum(x**2))))
