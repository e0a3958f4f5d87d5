import re

import numpy as np
import pytest
from checker_cases import binary, unary
from scipy import sparse

import tinygraph as tg
from tinygraph.testing import GradientError, check_graph, check_op

RNG = np.random.default_rng(0)
FEEDS = {"X": RNG.normal(size=(50, 4)), "y": RNG.integers(2, size=50)}


def logistic(start=0.0):
    X, y = tg.Input("X", ("n", 4)), tg.Input("y", ("n",))
    z = X @ tg.Parameter("w", np.full(4, start)) + tg.Parameter("b", 0.0)
    return tg.Graph(tg.Mean(tg.BCE(tg.Sigmoid(z.named("z"), name="p"), y)))


def first_line(graph, **feeds):
    with pytest.raises(GradientError) as caught:
        check_graph(graph, **feeds)
    assert len(str(caught.value).splitlines()) <= 15
    return str(caught.value).splitlines()[0]


@pytest.mark.parametrize("start", [0, 0.3, 500])
@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_the_logistic_graph_passes_untouched(start, form):
    graph = logistic(start)
    check_graph(graph, X=form(FEEDS["X"]), y=FEEDS["y"])
    assert (graph.nodes["w"].value == start).all() and graph.nodes["w"].value.flags.writeable


@pytest.mark.parametrize("start", [0, 0.3, 500])
@pytest.mark.parametrize(
    ("op", "name"),
    [(tg.Sigmoid, "x"), (tg.BCE, "p"), (tg.MatMul, "b"), (tg.Add, "b"), (tg.Mean, "x")],
)
def test_a_rule_that_is_slightly_off_is_named(monkeypatch, op, name, start):
    graph = logistic(start)
    graph.value_and_grad(**FEEDS)
    right = getattr(op, f"backward_{name}")
    monkeypatch.setattr(op, f"backward_{name}", lambda *arguments: 1.0001 * right(*arguments))
    assert first_line(graph, **FEEDS).startswith(f"{op.__name__}.backward_{name} at ")


def test_a_slip_that_a_zero_start_hides(monkeypatch):
    monkeypatch.setattr(tg.Sigmoid, "backward_x", lambda self, grad, out, x: grad * out * out)
    assert (
        first_line(logistic(), **FEEDS) == "Sigmoid.backward_x at 'p', the rule for its input 'z', is wrong"
    )


def test_large_parameters_take_few_forward_passes_and_one_wrong_element_is_found():
    values, calls = RNG.normal(size=(150, 100)), []
    right = unary("Right", lambda x: calls.append(1) or x * x, lambda g, out, x: 2 * g * x)
    check_graph(tg.Graph(tg.Sum(right(tg.Parameter("W", values)))))
    assert len(calls) < 500
    wrong = unary("Wrong", np.square, lambda g, out, x: 2 * g * x * (x != values[123, 45]))
    with pytest.raises(GradientError, match=r"x\[123, 45\]"):
        check_graph(tg.Graph(tg.Sum(wrong(tg.Parameter("W", values)))))


def test_a_network_on_its_kinks_and_with_masked_scores():
    X, Y = tg.Input("X", ("n", 4)), tg.Input("Y", ("n", 3))
    hidden = tg.ReLU(X @ tg.Parameter("W1", np.zeros((4, 20))))
    scores = hidden @ tg.Parameter("W2", RNG.normal(size=(20, 3))) + [0, 0, -np.inf]
    check_graph(
        tg.Graph(tg.Mean(tg.CrossEntropy(tg.Softmax(scores), Y))), X=FEEDS["X"], Y=np.eye(3)[FEEDS["y"]]
    )


@pytest.mark.parametrize(
    ("forward", "x", "expected"),
    [(np.exp, [0, -np.inf], r"\[[-.\d]+, 0\]"), (np.sqrt, [0.25, 0], r"[-.\d]+")],
    ids=["masked", "an infinite derivative"],
)
def test_a_message_gives_no_nan_for_an_element_that_cannot_be_measured(forward, x, expected):
    wrong = unary("Wrong", forward, lambda g, out, x: 3 * g * out)
    with pytest.raises(GradientError) as caught:
        check_graph(tg.Graph(tg.Sum(wrong(tg.Input("x", 2)))), x=x)
    assert re.search(rf"expected: +{expected}  \(measured\)", str(caught.value))


def test_right_rules_that_chain_into_nan():
    w = tg.Parameter("w", [0.0, 2.0])
    line = first_line(tg.Graph(tg.Sum((w**4) ** 0.5)))
    assert "Each rule passes alone, but the gradient for Parameter 'w' gives NaN" in line


def test_a_graph_with_no_parameters_or_no_scalar_is_still_checked():
    wrong = unary("Wrong", np.sin, lambda g, out, x: g)
    assert first_line(tg.Graph(wrong(tg.Input("x", 2))), x=[1, 2]).startswith("Wrong.backward_x")


def test_what_cannot_be_checked_does_not_pass():
    w = tg.Parameter("w", -1.0)
    assert "too few points" in first_line(tg.Graph(tg.Log(w)))
    assert "no rule to check" in first_line(tg.Graph(tg.Exp(1.0)))
    assert "Half.backward_b is missing" in first_line(tg.Graph(binary("Half", np.add, np.add, None)(1.0, w)))


def test_bad_feeds_get_the_errors_of_a_run():
    with pytest.raises(ValueError, match="missing feed 'y'"):
        check_graph(logistic(), X=FEEDS["X"])
    with pytest.raises(tg.ShapeError):
        check_graph(logistic(), X=FEEDS["X"], y=[0, 1])
    with pytest.raises(ValueError, match="labels 'y'"):
        check_graph(logistic(), X=FEEDS["X"], y=FEEDS["y"] - 1)


def test_the_last_line_reproduces_the_failure(monkeypatch):
    feeds = {"X": FEEDS["X"][:3], "y": FEEDS["y"][:3]}
    on_the_node, on_the_class = logistic(), logistic()
    on_the_node.nodes["p"].backward_x = lambda grad, out, x: grad

    def last_line(graph):
        with pytest.raises(GradientError) as caught:
            check_graph(graph, **feeds)
        return str(caught.value).split("reproduce:")[1].strip()

    assert last_line(on_the_node) == "check_graph(graph, **feeds)"
    monkeypatch.setattr(tg.Sigmoid, "backward_x", lambda self, grad, out, x: grad)
    with pytest.raises(GradientError, match=r"^Sigmoid\.backward_x is wrong"):
        eval(last_line(on_the_class), {"tg": tg, "check_op": check_op})
