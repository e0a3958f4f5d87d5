import copy
import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit

import tinygraph as tg

RANDOM = np.random.default_rng(0)
X, Y, W = RANDOM.integers(0, 3, (6, 3)).astype(float), np.array([0.0, 1, 1, 0, 1, 0]), RANDOM.normal(size=3)


def logistic(**options):
    z = (tg.Input("X", ("n", 3)) @ tg.Parameter("w", W) + tg.Parameter("b", 0.5)).named("z")
    return tg.Graph(tg.Mean(tg.BCE(tg.Sigmoid(z, name="p"), tg.Input("y", ("n",))), name="L"), **options)


class Scale(tg.Op):
    """a·b, with no rule for b."""

    def forward(self, a, b):
        return a * b

    def backward_a(self, grad, out, a, b):
        return grad * b


def test_the_logistic_gradient():
    p = expit(X @ W + 0.5)
    value, grads = logistic().value_and_grad(X=X, y=Y)
    assert value == pytest.approx(-np.mean(Y * np.log(p) + (1 - Y) * np.log(1 - p)))
    assert value == logistic().forward(X=X, y=Y)
    assert list(grads) == ["w", "b"]
    np.testing.assert_allclose(grads["w"], X.T @ (p - Y) / 6)
    np.testing.assert_allclose(grads["b"], (p - Y).sum() / 6)


def test_a_trace_has_every_step():
    trace, p = logistic().trace(X=X, y=Y), expit(X @ W + 0.5)
    np.testing.assert_allclose(trace.values["p"], p)
    np.testing.assert_allclose(trace.grads["z"], (p - Y) / 6)
    np.testing.assert_allclose(trace.grads["p"], (p - Y) / (6 * p * (1 - p)))
    assert (trace.grads["L"], trace.sizes, "X" in trace.grads) == (1, {"n": 6}, False)


def test_wrt_takes_any_node_or_name():
    _, grads = logistic(wrt=["X", "p", "y"]).value_and_grad(X=X, y=Y)
    np.testing.assert_allclose(grads["X"], np.outer(expit(X @ W + 0.5) - Y, W) / 6)
    np.testing.assert_allclose(grads["y"], -(X @ W + 0.5) / 6)
    np.testing.assert_array_equal(grads["p"], logistic().trace(X=X, y=Y).grads["p"])
    with pytest.raises(ValueError, match="'q'"):
        logistic(wrt=["q"])


def test_a_shared_node_asked_twice():
    x = tg.Parameter("x", 3.0)
    h = x * x
    graph = tg.Graph(h * h + h)
    assert [graph.value_and_grad()[1]["x"] for _ in range(2)] == [114, 114]


@pytest.mark.parametrize("terms", [10_000, pytest.param(100_000, marks=pytest.mark.slow)])
def test_a_long_sum(terms):
    x = tg.Parameter("x", 2.0)
    assert tg.Graph(sum([x] * (terms - 1), x)).value_and_grad() == (2 * terms, {"x": terms})


def test_a_deep_graph_can_be_copied():
    x = tg.Parameter("x", 2.0)
    graph = tg.Graph(sum([x] * 2999, x))
    graph.forward()
    assert pickle.loads(pickle.dumps(graph)).forward() == copy.deepcopy(graph).forward() == 6000


def test_operators_take_numbers_and_arrays_on_either_side():
    A, v = RANDOM.random((3, 3)) + 1, RANDOM.random(3) + 1

    def formula(x):
        return (
            (2 - x) * v
            + v / x
            - A @ x
            + (x @ A) ** 2
            + 2**x
            + np.float64(3) * -x
            + (v + x) @ (A * x).T / 4
            + v**x
        )

    np.testing.assert_allclose(tg.Graph(formula(tg.Parameter("x", v + 1))).forward(), formula(v + 1))
    np.testing.assert_allclose(tg.Graph(pd.Series(v) * tg.Constant(2)).forward(), 2 * v)


@pytest.mark.parametrize(
    "form",
    [
        lambda a: a.astype(int),
        lambda a: a.astype(np.uint8),
        lambda a: a.astype(np.float32),
        np.ndarray.tolist,
        pd.DataFrame,
        lambda a: pd.DataFrame(a).astype({0: "Int64", 1: object}),
        sparse.csr_matrix,
        sparse.csc_array,
        lambda a: sparse.coo_array(a.astype(int)),
    ],
)
def test_feeds_of_any_form(form):
    value, grads = logistic().value_and_grad(X=form(X), y=Y.astype(bool))
    expected_value, expected = logistic().value_and_grad(X=X, y=Y)
    np.testing.assert_allclose([value, *grads["w"]], [expected_value, *expected["w"]], rtol=1e-14)


def test_sparse_stays_sparse_and_only_multiplies():
    assert sparse.issparse(logistic().trace(X=sparse.csr_array(X), y=Y).values["X"])
    with pytest.raises(ValueError, match=r"'X' is sparse"):
        tg.Graph(tg.Input("X", ("n", 3)) + 1).forward(X=sparse.csr_array(X))


@pytest.mark.parametrize(
    ("feeds", "message"),
    [
        ({"X": X}, "missing feed 'y'"),
        ({"X": X, "y": Y, "Y": Y}, "unknown feed 'Y'"),
        ({"X": X, "y": Y, "z": Y}, "unknown feed 'z'"),
        ({"X": X[:0], "y": Y[:0]}, "'X' is empty"),
        ({"X": X, "y": None}, "'y' is not an array"),
        ({"X": X, "y": [0, 1, None, 0, 1, 0]}, "'y' is not an array"),
        ({"X": X, "y": np.ma.masked_equal(Y, 1)}, "'y'.*missing"),
        ({"X": X, "y": Y.astype(str)}, "'y' must hold real"),
        ({"X": X * 1j, "y": Y}, "'X' must hold real"),
        ({"X": X, "y": Y[:, None]}, r"'y' has shape \(6, 1\) but must have \(n,\)"),
        ({"X": X, "y": Y[:1]}, "'y'.*'X' makes n = 6"),
        ({"X": X, "y": Y, "w": [1, 2]}, r"'w' has shape \(2,\)"),
    ],
)
def test_bad_feeds_are_named_on_a_first_run_and_a_later_one(feeds, message):
    graph = logistic()
    for _ in range(30):
        with pytest.raises(ValueError, match=message):
            graph.value_and_grad(**feeds)
        graph.value_and_grad(X=X, y=Y)


def test_feeding_a_parameter_lasts_one_call():
    graph = logistic()
    before = graph.forward(X=X, y=Y)
    assert graph.forward(X=X, y=Y, w=[0, 0, 0], b=0) == pytest.approx(np.log(2))
    assert graph.forward(X=X, y=Y) == before


def test_a_parameter_can_be_changed_between_runs():
    w = tg.Parameter("w", [1, 2])
    graph = tg.Graph(tg.Sum(w))
    sums = [graph.forward() for _ in range(30)][-2:]
    w.value -= 0.5
    sums.append(graph.forward())
    w.value = [5, 5]
    assert [*sums, graph.forward()] == [3, 3, 2, 10]
    with pytest.raises(tg.ShapeError):
        w.value = [1, 2, 3]


def test_names():
    odd = tg.Input("self") * tg.Parameter("trọng số", 2.0) + tg.Input("Mul_2")
    assert tg.Graph(odd).value_and_grad(**{"self": 3, "Mul_2": 1}) == (7, {"trọng số": 3})
    assert len(tg.Graph(odd).trace(**{"self": 3, "Mul_2": 1}).values) == 5
    with pytest.raises(ValueError, match="already has a name"):
        odd.named("a").named("b")
    with pytest.raises(ValueError, match="two different nodes are named 'x'"):
        tg.Graph(tg.Input("x") + tg.Input("x"))


def test_results_own_their_arrays():
    a, b = tg.Parameter("a", np.ones(2)), tg.Parameter("b", np.ones(2))
    graph, fed = tg.Graph(tg.Sum(tg.Transpose(a + b))), np.ones(2)
    trace = graph.trace(a=fed)
    arrays = [fed, b.value, tg.Graph(a.T).forward(a=fed), *trace.values.values(), *trace.grads.values()]
    arrays += [grad for _ in range(30) for grad in graph.value_and_grad(a=fed)[1].values()]
    assert all(array.flags.writeable for array in arrays)
    assert not any(np.shares_memory(x, y) for i, x in enumerate(arrays) for y in arrays[:i])


@pytest.mark.parametrize("argument", range(4))
def test_rules_cannot_write_to_their_arguments(argument):
    class Vandal(Scale):
        def backward_a(self, *arguments):
            arguments[argument][...] = 0

    with pytest.raises(ValueError, match="read-only"):
        tg.Graph(tg.Sum(Vandal(tg.Parameter("w", W), W))).value_and_grad()


@pytest.mark.parametrize("method", ["forward", "backward_a"])
@pytest.mark.parametrize(
    ("result", "message"), [(np.ones((2, 3)), r"\(2, 3\) but must have \(3,\)"), (None, "return")]
)
def test_a_wrong_result_is_refused(method, result, message):
    Wrong = type("Wrong", (Scale,), {method: lambda self, a, b, *rest: result})
    with pytest.raises(ValueError, match=f"Wrong.{method}.*{message}"):
        tg.Graph(tg.Sum(Wrong(tg.Parameter("w", W), W))).value_and_grad()


def test_a_replaced_built_in_rule_is_used_and_checked(monkeypatch):
    graph = logistic()
    for _ in range(50):
        graph.value_and_grad(X=X, y=Y)
    monkeypatch.setattr(tg.MatMul, "backward_b", lambda self, grad, out, a, b: 0 * b)
    assert not graph.value_and_grad(X=X, y=Y)[1]["w"].any()
    monkeypatch.setattr(tg.MatMul, "backward_b", lambda self, grad, out, a, b: grad)
    with pytest.raises(tg.ShapeError, match=r"MatMul\.backward_b"):
        logistic().value_and_grad(X=X, y=Y)


def test_a_much_used_graph_answers_as_a_new_one():
    def build():
        return tg.Graph(logistic().output + tg.Sum(Scale(tg.Parameter("v", W), W)))

    used = build()
    for call in range(60):
        feeds = {"X": X[call % 5 :].astype([float, int][call % 2]), "y": Y[call % 5 :], "b": call}
        np.testing.assert_equal(used.value_and_grad(**feeds), build().value_and_grad(**feeds))
    with pytest.raises(tg.ShapeError):
        used.value_and_grad(X=X, y=Y[1:])


def test_boolean_results_add_as_numbers():
    class Hinge(tg.Op):
        def forward(self, x):
            return x > 0

    step = Hinge(tg.Constant(1))
    assert tg.Graph(step + step).forward() == 2


def test_only_the_gradients_asked_for_are_computed():
    loss = tg.Sum(Scale(tg.Parameter("a", 2.0), tg.Parameter("b", 3.0)))
    assert tg.Graph(loss, wrt="a").value_and_grad() == (6, {"a": 3})
    assert tg.Graph(loss).forward() == 6
    with pytest.raises(ValueError, match="Scale is not differentiable in 'b'"):
        tg.Graph(loss).value_and_grad()


def test_a_gradient_needs_a_scalar():
    graph = tg.Graph(tg.Parameter("w", W) * 2)
    assert graph.trace().grads == {}
    with pytest.raises(tg.ShapeError, match="Sum or Mean"):
        graph.value_and_grad()


def test_threads_share_a_graph():
    graph = logistic()

    def run(call):
        rows = call % 11 + 1
        return graph.value_and_grad(X=np.resize(X, (rows, 3)), y=np.resize(Y, rows), b=call)[1]["w"]

    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(list(pool.map(run, range(400))), list(map(run, range(400))))


def test_importing_loads_no_heavy_library():
    heavy = "{'sklearn', 'matplotlib', 'graphviz', 'hypothesis', 'pandas'}"
    script = f"import sys, tinygraph; print(sorted({heavy} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[]"


def test_values_that_no_rule_needs_are_freed_before_the_backward_pass():
    data, x = np.ones(100_000), tg.Input("x", ("n",))
    for _ in range(30):
        x = tg.Tanh(x)
    graph = tg.Graph(tg.Sum(x * tg.Parameter("w", 1.0)))
    tracemalloc.start()
    graph.value_and_grad(x=data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 8 * data.nbytes
