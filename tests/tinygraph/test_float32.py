"""A graph of float32 Parameters gives float64's results, to rounding, in float32."""

from functools import wraps

import course_models
import numpy as np
import pytest
from checker_cases import built_in_ops, unary
from hypothesis import given, settings
from random_graphs import feeds_for, public_ops, random_graphs

import tinygraph as tg
from tinygraph import passes
from tinygraph.ops import functions
from tinygraph.testing import GradientError, check_graph, check_op

FORMS = [lambda graph: graph, lambda graph: graph.compile(kernels=False)]


def single(name, value, **options):
    return tg.Parameter(name, value, dtype=np.float32, **options)


def narrowed(graph):
    """The graph on the same nodes, whose Parameters become float32."""
    for parameter in graph.parameters:
        parameter.dtype = np.dtype(np.float32)
        parameter.value = parameter.value
    return tg.Graph(graph.output)


def everything(graph, feeds):
    """All that a graph's runs give, by name."""
    results, trace = {}, graph.trace(**feeds)
    for at, form in enumerate(FORMS):
        value, grads = form(graph).value_and_grad(**feeds)
        results |= {f"value {at}": value} | {f"d{name} {at}": grad for name, grad in grads.items()}
    for node, grad in zip(graph.wrt, tg.grad(graph.output, graph.wrt), strict=True):
        results[f"tg.grad {node.name}"] = tg.Graph(grad).forward(**feeds)
    results |= {f"traced {name}": x for name, x in trace.values.items() if x.dtype.kind == "f"}
    return results | {f"traced d{name}": x for name, x in trace.grads.items()}


@settings(max_examples=60)
@given(random_graphs(ops=public_ops()).filter(lambda graph: graph.parameters))
def test_float32_is_float64_to_rounding(graph):
    feeds = feeds_for(graph)
    wide = everything(graph, feeds)
    narrow = everything(narrowed(graph), feeds)
    scale = max(np.abs(each).max(initial=1, where=np.isfinite(each)) for each in wide.values())
    assert narrow
    for name, ours in narrow.items():
        assert ours.dtype == np.float32, name
        np.testing.assert_allclose(ours, wide[name], 1e-3, 2e-5 * scale, err_msg=name)


@pytest.mark.slow
@pytest.mark.parametrize("op", built_in_ops())
def test_no_method_widens_its_result(op):
    """The checker finds inputs and options that fit. Each method is also called on them in float32."""
    found = set()

    def watched(name):
        @wraps(getattr(op, name))
        def method(self, *arrays):
            if isinstance(arrays[0], np.ndarray) and arrays[0].dtype != np.float32:
                narrow = [np.asarray(x, np.float32) if x.dtype == float else x for x in arrays]
                with np.errstate(all="ignore"):
                    result = getattr(op, name)(self, *narrow)
                found.update((name, x.dtype) for x in (result if isinstance(result, list) else [result]))
            return getattr(op, name)(self, *arrays)

        return method

    names = [name for name in dir(op) if name.startswith(("forward", "backward_"))]
    check_op(type(op.__name__, (op,), {name: watched(name) for name in names}), examples=10)
    assert found == {(name, np.dtype(np.float32)) for name in names}


@pytest.mark.parametrize("name", functions.DERIVATIVES)
def test_no_functions_derivative_widens(name):
    derivatives = functions.DERIVATIVES[name]
    with np.errstate(all="ignore"):
        results = derivatives(*[np.float32([0.5])] * derivatives.__code__.co_argcount)
    assert all(each.dtype == np.float32 for each in results)


@pytest.mark.parametrize("model", ["word2vec", "cnn", "lstm", "transformer"])
def test_the_courses_models_never_widen_and_are_checked_in_float64(model, monkeypatch):
    graph = narrowed(getattr(course_models, model)()[0]).in_training()
    feeds = course_models.random_feeds(graph, n=3, k=2)
    check_graph(graph, **feeds)
    types, checked = set(), passes.checked
    monkeypatch.setattr(passes, "checked", lambda x, *rest: types.add(x.dtype) or checked(x, *rest))
    graph.value_and_grad(**feeds)
    assert np.dtype(np.float32) in types and np.dtype(float) not in types


def test_the_checker_sees_an_error_below_float32s_rounding():
    wrong = unary("Wrong", np.sin, lambda grad, out, x: grad * np.cos(x) * 1.0001)
    with pytest.raises(GradientError, match=r"Wrong\.backward_x"):
        check_graph(tg.Graph(tg.Sum(wrong(single("w", [0.3, 1.0, -2.0])))))


def test_mixed_types_are_an_error_that_names_one_of_each():
    with pytest.raises(TypeError, match="'a' is float32 and Parameter 'b' is float64"):
        tg.Graph(single("a", 1) + tg.Parameter("b", 1))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("score", [20, 200, 1e38])
def test_the_exact_losses_hold(form, score):
    z = single("z", [score, -score])
    for loss, expected, grad in [
        (tg.Mean(tg.BCE(tg.Sigmoid(z), [0, 1])), score, [0.5, -0.5]),
        (tg.CrossEntropy(tg.Softmax(z), [0, 1]), 2 * score, [1, -1]),
        (-tg.Log(tg.Softmax(z))[1], 2 * score, [1, -1]),
        (tg.Sum(tg.BCE(tg.Sigmoid(z), [1, 0])), 2 * np.exp(-score), np.exp(-score) * np.array([-1, 1])),
    ]:
        value, grads = form(tg.Graph(loss)).value_and_grad()
        np.testing.assert_allclose([value, *grads["z"]], [expected, *grad], 1e-6, 1e-44)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("low", [-np.inf, -1e9, float(np.finfo(np.float32).min)])
def test_masks_hold(form, low):
    z = single("z", [1, 2, 3])
    for masked in z + np.array([0, 0, low]), np.where(tg.Constant([1, 1, 0]), z, low):
        value, grads = form(tg.Graph(tg.CrossEntropy(tg.Softmax(masked), [1, 0, 0]))).value_and_grad()
        p = 1 / (1 + np.e)
        np.testing.assert_allclose([value, *grads["z"]], [-np.log(p), p - 1, 1 - p, 0], 1e-6)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "loss",
    [
        lambda X, w: tg.Sum(tg.Sum(X * w, axis=0)),
        lambda X, w: tg.Sum(tg.Mean(X + w, axis=0)),
        lambda X, w: tg.Sum(tg.Sum((X * w).T, axis=1)),
        lambda X, w: tg.Sum(tg.LogSumExp(X * w, axis=0)) + tg.Sum(tg.Softmax(X * w, axis=0)[0]) * 1e5,
        lambda X, w: tg.Sum(tg.BatchNorm(X, w, w, training=True)[:2] * 0.1),
    ],
)
def test_long_sums_keep_their_digits(form, loss):
    X = np.full((300_000, 2), 0.1)
    X[0] = 0.3
    wide = tg.Graph(loss(tg.Input("X", ("n", 2)), tg.Parameter("w", [1, 2])))
    expected, grads = wide.value_and_grad(X=X)
    value, ours = form(narrowed(wide)).value_and_grad(X=X)
    np.testing.assert_allclose([value, *ours["w"]], [expected, *grads["w"]], 2e-5)


@pytest.mark.parametrize("form", [*FORMS, tg.Graph.compile])
def test_large_indices_are_exact_or_refused(form):
    big, ids = 2**24 + 1, tg.Input("ids", ("n", 2), dtype=int)
    table = single("table", np.zeros(big + 1, np.float32))
    table.value[big] = 7
    assert form(tg.Graph(table[ids[:, 0]] + ids[:, 1])).forward(ids=[[big, 1]]) == [8]
    for rounded in table[ids[:, 0] - 2**24], table[ids[:, 1] * 2**24 + 1], table[[big]] + ids[0, 0]:
        with pytest.raises(ValueError, match="an index by way of float32"):
            form(tg.Graph(rounded)).forward(ids=[[big, 1]])
    small = single("small", [1, 2, 3])  # and a large number that is no index is only rounded
    assert form(tg.Graph(small[ids[:, 1] + 1] * ids[:, 0])).forward(ids=[[2**30, 1]]) == [3 * 2**30]


@pytest.mark.parametrize("form", [*FORMS, tg.Graph.compile])
def test_an_embeddings_row_that_is_used_often_keeps_its_digits(form):
    rows = single("E", np.ones((1000, 2)))[tg.Input("ids", "n", dtype=int)]
    graph = tg.Graph(tg.Sum(0.1 * rows) + 0 * tg.Max(rows))  # which can't run in blocks
    _, grads = form(graph).value_and_grad(ids=np.full(200_000, 7))
    np.testing.assert_allclose(grads["E"][7], 20_000, rtol=1e-6)
