"""Inputs that once gave a wrong answer in silence, and others of the same kinds."""

import copy
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from example_graphs import logistic, logistic_feeds
from scipy import special

import tinygraph as tg
from tinygraph.ops.losses import SigmoidBCE
from tinygraph.rewrites import plans
from tinygraph.testing import check_graph

A, B = tg.Parameter("A", [[1.0, 2.0], [3.0, 4.0]]), tg.Parameter("B", [[0.5, 1.0], [2.0, 1.5]])


@pytest.fixture(params=["plain", "compiled"])
def graph_of(request):
    def make(output, **options):
        graph = tg.Graph(output, **options)
        return graph.compile() if request.param == "compiled" else graph

    return make


@pytest.mark.parametrize(
    ("call", "advice"),
    [
        (lambda: np.einsum("ij,jk", A, B), "MatMul"),
        (lambda: np.vstack([A, B]), r"np\.concatenate"),
        (lambda: np.mean([A, B]), r"tg\.Stack"),
        (lambda: np.array(A), r"tg\.Graph"),
        (lambda: np.linalg.norm(A), r"tg\.SumOfSquares"),
        (lambda: np.sort(A), r"tg\.Op"),
        (lambda: np.ones((2, 2)).__iadd__(A), "in place"),
        (lambda: A if A > 0 else B, r"np\.where"),
        (lambda: A if A == 0 else B, r"np\.where"),
        (lambda: A & B, "take masks"),
        (lambda: A[A > 0], r"tg\.Where"),
    ],
)
def test_numpy_on_nodes_names_our_op(call, advice):
    with pytest.raises(TypeError, match=advice):
        call()


@np.errstate(all="ignore")
def test_every_numpy_function_gives_the_right_op_or_an_error():
    functions = [each for each in vars(np).values() if isinstance(each, np.ufunc | type(np.dot))]
    built = 0
    for function in functions:
        for nodes in [A], [A, B]:
            try:
                result, expected = function(*nodes), function(*(x.value for x in nodes))
            except (TypeError, ValueError):
                continue
            result = result[0] if function is np.unstack else result
            if isinstance(result, tg.Node):
                built += 1
                if function is not np.empty_like:
                    expected = expected[0] if function is np.unstack else expected
                    np.testing.assert_allclose(
                        tg.Graph(result).forward(), expected, err_msg=function.__name__
                    )
            else:
                assert function in (np.shape, np.ndim)
    assert built > 80


@pytest.mark.parametrize(
    ("gate", "x", "expected"),
    [
        (tg.ReLU, [-1, 1], [0, 0.3]),
        (tg.Abs, [0, 1], [0, 0.3]),
        (lambda x: tg.Where([0, 1], x, 0), [-1, 1], [0, 0.3]),
        (lambda x: tg.Max(tg.Stack(x, [0, 0]), axis=0), [-1, 1], [0, 0.3]),
    ],
)
def test_a_closed_gate_stops_an_infinite_gradient(graph_of, gate, x, expected):
    _, grads = graph_of(tg.Sum(gate(tg.Parameter("x", x)) ** 0.3)).value_and_grad()
    np.testing.assert_allclose(grads["x"], expected)


def test_the_logarithm_of_a_probability_is_exact(graph_of):
    z = tg.Parameter("z", [-800, 0])
    value, grads = graph_of(-tg.Sum(tg.Log(tg.Sigmoid(z)))).value_and_grad()
    np.testing.assert_allclose([value, *grads["z"]], [800 + np.log(2), -1, -0.5], rtol=1e-15)
    value, grads = graph_of(-tg.Sum(tg.Log(1 - tg.Sigmoid(-z)))).value_and_grad()
    np.testing.assert_allclose([value, *grads["z"]], [800 + np.log(2), -1, -0.5], rtol=1e-15)
    for axis in 0, -1:
        value, grads = graph_of(-tg.Sum(tg.Log(tg.Softmax(z, axis=axis)) * [1, 0])).value_and_grad()
        np.testing.assert_allclose([value, *grads["z"]], [800, -1, 1], rtol=1e-15)


def test_a_trace_has_the_gradients_that_a_fused_op_skips():
    p = tg.Sigmoid(tg.Parameter("z", 0.0), name="p")
    grads = tg.Graph(tg.Log((1 - p).named("q")) + p).trace().grads
    assert (grads["q"], grads["p"], grads["z"]) == (2, -2 + 1, -0.5 + 0.25)


def test_a_skipped_gradient_adds_up_over_several_fused_ops_and_other_uses(graph_of):
    p = tg.Sigmoid(tg.Parameter("z", 0.0), name="p")
    loss = tg.Log(p) + 3 * tg.Log(1 - p) + 5 * tg.BCE(p, 1) + 7 * p
    assert graph_of(loss, wrt=["p", "z"]).value_and_grad()[1] == {"p": 2 - 6 - 10 + 7, "z": -7 / 4}
    assert graph_of(tg.grad(loss, p)).forward() == -7


@pytest.mark.parametrize("activation", [tg.Sigmoid, lambda z: tg.Sigmoid(z) * 1])
def test_one_label_for_every_element(graph_of, activation):
    z, y = tg.Parameter("z", [0.0, 2.0]), tg.Parameter("y", 1)
    value, grads = graph_of(tg.Sum(tg.BCE(activation(z), y))).value_and_grad()
    np.testing.assert_allclose([value, grads["y"]], [-np.log(special.expit([0, 2])).sum(), -2])


def test_a_cross_entropy_along_another_axis_than_its_softmax(graph_of):
    P, labels = tg.Softmax(tg.Parameter("Z", np.zeros((3, 20))), axis=0), np.arange(20) % 3
    with pytest.raises(tg.ShapeError, match="axis=0"):
        tg.CrossEntropy(P, np.eye(3)[labels].T)
    for y in np.eye(3)[labels].T, labels:
        assert graph_of(tg.Mean(tg.CrossEntropy(P, y, axis=0))).forward() == pytest.approx(np.log(3))


def test_after_epoch_can_set_a_parameter(graph_of):
    w = tg.Parameter("w", 0.0)

    def project(history):
        w.value = min(w.value, 2)

    tg.train(graph_of((w - 5) ** 2), after_epoch=project)
    assert w.value == 2


@pytest.mark.parametrize(
    ("answer", "epochs"),
    [(0.5, 9), (1, 9), (np.float64(2), 9), ("yes", 9), ([1], 9), (True, 1), (np.True_, 1)],
)
def test_only_a_true_boolean_stops_training(answer, epochs):
    graph = tg.Graph(tg.Parameter("w", 1.0) ** 2)
    assert len(tg.train(graph, epochs=9, after_epoch=lambda _: answer).loss) == epochs


class Shapes(tg.Op):
    """Passes x on, and records its shapes."""

    seen = None

    def forward(self, x):
        self.seen.add(x.shape)
        return x


def test_time_steps_are_not_taken_for_examples():
    X, y, seen = tg.Input("X", ("T", "n")), tg.Input("y", ("n",)), set()
    graph = tg.Graph(tg.Mean((tg.Sum(Shapes(X, seen=seen), axis=0) * tg.Parameter("w", 1) - y) ** 2))
    feeds = {"X": np.ones((6, 8)), "y": np.ones(8)}
    with pytest.raises(ValueError, match='batch_over="T" or batch_over="n"'):
        tg.train(graph, feeds, batch_size=2)
    tg.train(graph, feeds, tg.SGD(0.001), 2, batch_size=2, batch_over="n")
    assert seen == {(6, 2)}


@pytest.mark.parametrize("mask_first", [True, False])
def test_a_mask_over_time_steps_is_not_cut(mask_first):
    seen = set()
    S = Shapes(tg.Input("S", ("B", "T", "T")), seen=seen) * tg.Parameter("w", 1)
    M = tg.Input("M", ("T", "T"))
    graph = tg.Graph(tg.Mean(M + S if mask_first else S + M))
    tg.train(graph, {"S": np.ones((4, 3, 3)), "M": np.eye(3)}, epochs=1, batch_size=2)
    assert seen == {(2, 3, 3)}


def test_a_wrong_shaped_rule_is_refused_on_a_graph_that_has_run(graph_of, monkeypatch):
    graph = graph_of(logistic().output)
    graph.value_and_grad(**logistic_feeds())
    monkeypatch.setattr(tg.MatMul, "backward_b", lambda self, grad, out, a, b: grad)
    with pytest.raises(tg.ShapeError, match=r"MatMul\.backward_b"):
        graph.value_and_grad(**logistic_feeds())


@pytest.mark.parametrize("on_the_node", [False, True])
def test_a_replaced_rule_under_a_fused_loss_changes_gradient_and_formula(graph_of, monkeypatch, on_the_node):
    graph, feeds = graph_of(logistic().output), logistic_feeds()
    before = graph.value_and_grad(**feeds)[1]["w"]
    with monkeypatch.context() as patch:
        if on_the_node:
            patch.setattr(graph.nodes["p"], "backward_x", lambda grad, out, x: 2 * grad * out * (1 - out))
        else:
            patch.setattr(tg.Sigmoid, "backward_x", lambda self, grad, out, x: 2 * grad * out * (1 - out))
        np.testing.assert_allclose(graph.value_and_grad(**feeds)[1]["w"], 2 * before)
        assert "∂L/∂w = 2Xᵀ(p − y)/n" in str(tg.explain(graph))
    np.testing.assert_allclose(graph.value_and_grad(**feeds)[1]["w"], before)


def test_a_replaced_rule_of_a_fused_op_takes_effect(graph_of, monkeypatch):
    graph, feeds = graph_of(logistic().output), logistic_feeds()
    assert graph.value_and_grad(**feeds)[1]["w"].any()
    monkeypatch.setattr(SigmoidBCE, "backward_z", lambda self, grad, out, z, y: 0 * z)
    assert not graph.value_and_grad(**feeds)[1]["w"].any()


def test_a_node_whose_forward_now_mixes_rows_runs_whole(graph_of):
    h, X = tg.Tanh(tg.Input("X", ("n", 300))), np.random.default_rng(0).normal(size=(5000, 300))
    graph = graph_of(tg.Mean(h**2, name="L"))
    graph.forward(X=X)
    h.forward = lambda x: x - x[0]
    assert graph.forward(X=X) == pytest.approx(graph.trace(X=X).values["L"], rel=1e-12)


FUSED = {
    "BCE": lambda z, y: tg.BCE(tg.Sigmoid(z), y),
    "BCE of a complement": lambda z, y: tg.BCE(1 - tg.Sigmoid(z), y),
    "BCE of a slice": lambda z, y: tg.BCE(tg.Sigmoid(z)[:, 0], y[:, 0]),
    "BCE of a stack": lambda z, y: tg.BCE(tg.Stack(tg.Sigmoid(z[0]), tg.Sigmoid(z[1])), y),
    "log of a sigmoid": lambda z, y: tg.Log(tg.Sigmoid(z)) * y,
    "log of a softmax": lambda z, y: tg.Log(tg.Softmax(z, axis=0).T) * y.T,
    "cross-entropy": lambda z, y: tg.CrossEntropy(tg.Softmax(z), y),
    "cross-entropy of some rows": lambda z, y: tg.CrossEntropy(tg.Softmax(z)[1:], y[1:]),
    "entropy": lambda z, y: tg.CrossEntropy(p := tg.Softmax(z * y), p),
}


@pytest.mark.parametrize("name", FUSED)
def test_a_fused_op_gives_what_its_pair_gives(name, monkeypatch):
    random = np.random.default_rng(0)
    z, y = tg.Parameter("z", random.normal(size=(2, 3))), tg.Parameter("y", random.random((2, 3)))
    output = FUSED[name](z, y)
    assert any(op.computed_as() is not op for op in tg.Graph(output).order if isinstance(op, tg.Op))
    loss = tg.Sum(output * random.normal(size=output.shape))
    fused = tg.Graph(loss).trace()
    monkeypatch.setattr(plans, "running_op", lambda op, written: op)
    as_written = tg.Graph(loss).trace()
    for ours, expected in (fused.values, as_written.values), (fused.grads, as_written.grads):
        assert list(ours) == list(expected)
        for key in expected:
            np.testing.assert_allclose(ours[key], expected[key], rtol=1e-12, atol=1e-14, err_msg=key)


def explained_with(text):
    class Spread(tg.Op):
        signature = "(n)->()"

        @tg.formula(text)
        def forward(self, x):
            return np.sort(x).var()

    return str(tg.explain(tg.Graph(Spread(tg.Input("x", ("n",))))))


def test_a_declared_formula_is_used_or_warned_of():
    with warnings.catch_warnings(action="error"):
        assert "Spread(x) = Σ(x − " in explained_with("x.var()")
    for text, reason in ("np.median(x)", "median"), ("x.sum()", "other numbers"), ("z", "'z' is not defined"):
        with pytest.warns(UserWarning, match=f"Spread.forward is not shown.*{reason}"):
            explained_with(text)


def test_any_name_will_do_for_an_input_or_a_column(graph_of):
    class Twice(tg.Op):
        def forward(self, prepared):
            return 2 * prepared

        def backward_prepared(self, grad, out, prepared):
            return 2 * grad

    frame = pd.DataFrame({"filled": [1.0], "tocsr": [2.0], "mask": [3.0], "_mask": [4.0]})
    value, grads = graph_of(tg.Sum(Twice(tg.Input("X", ("n", 4)))), wrt="X").value_and_grad(X=frame)
    assert (value, grads["X"].tolist()) == (20, [[2] * 4])


def test_infer_shape_can_add_named_sizes(graph_of):
    class Join(tg.Op):
        def infer_shape(self, a, b):
            return (a[0] + b[0],)

        def forward(self, a, b):
            return np.concatenate([a, b])

    joined = Join(tg.Input("a", "k"), tg.Input("b", "d"))
    assert joined.shape == ("d + k",)
    assert graph_of(joined).forward(a=[1], b=[2, 3]).tolist() == [1, 2, 3]


@pytest.mark.parametrize("character", ["\x1b", "\r", "\x9b", "\u202e"])
def test_a_control_character_in_a_name_is_shown_as_its_code(character):
    x = tg.Parameter(f"a{character}[2J", [1.0], shape=f"n{character}")
    explanation = tg.explain(tg.Graph(tg.Mean(x**2)))
    for text in str(explanation), explanation.latex(), explanation.numpy(), repr(x):
        assert character not in text
    assert ascii(character)[1:-1] in str(explanation)


def test_a_comparison_is_a_mask(graph_of):
    ids, x = tg.Input("ids", (3,), dtype=int), tg.Parameter("x", [1.0, 10, 100])
    value, grads = graph_of(tg.Sum((ids != 0) * x)).value_and_grad(ids=[3, 0, 0])
    assert (value, grads["x"].tolist()) == (1, [1, 0, 0])
    for mask, expected in [
        (x == ids, [1, 0, 0]),
        (x != ids, [0, 1, 1]),
        (10 <= x, [0, 1, 1]),  # noqa: SIM300
        (np.array([1, 20, 3]) < x, [0, 0, 1]),
        ((x > 1) & ~(x > 10) | (ids == 1), [1, 1, 0]),
        ((x > 1) + (x > 10) - (x < 5), [-1, 1, 2]),
    ]:
        graph = graph_of(mask)
        result = graph.forward(**({"ids": [1, 0, 0]} if "ids" in graph.nodes else {}))
        assert (result.tolist(), result.dtype) == (expected, float)
    assert graph_of(tg.Sum(x > 5)).value_and_grad()[1]["x"].tolist() == [0, 0, 0]


def test_nodes_can_still_be_looked_for_in_lists():
    other = tg.Parameter("other", np.ones(5))
    assert A in [other, B, None, "A", A] and A not in [other, B, tg.Constant(1)]
    assert tg.Graph(tg.Sum(A @ B)).wrt == (A, B) != (B, A)
    with pytest.raises(tg.ShapeError, match="only 1 broadcasts"):
        tg.Sum(other == A)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, y: x.sum(axis=1) + x.mean() + x.max() + y.min(0) + x.var(0) + y.std(1, ddof=1),
        lambda x, y: x.reshape(4, -1).transpose(1, 0) @ y.ravel(),
        lambda x, y: np.where(x > 2, np.maximum(x, 2 * y), np.minimum(np.sin(x), np.cos(y))),
        lambda x, y: np.clip(x, 1.5, 3.5) + np.log1p(y) + x.clip(max=2.5) + np.sum(y, axis=0, keepdims=True),
        lambda x, y: np.concatenate([x, y]) * np.stack(np.split(np.outer(x, y), 2, axis=1)).mean(0),
        lambda x, y: np.tensordot(x, y, 1) + x.dot(y) + special.expit(x) + np.squeeze(x[None]),
    ],
)
def test_numpys_spelling_gives_on_nodes_what_it_gives_on_arrays(graph_of, function):
    output = function(A, B)
    np.testing.assert_allclose(graph_of(output).forward(), function(A.value, B.value), strict=True)
    check_graph(tg.Graph(tg.Sum(output**2)))


def test_an_option_may_have_the_name_of_an_arrays_method():
    class Bounded(tg.Op):
        min, max, size = 0.0, 1.0, 2

        def forward(self, x):
            return self.size * np.clip(x, self.min, self.max)

    node = Bounded(A, max=3.0)
    assert Bounded.option_names() == ["min", "max", "size"]
    assert tg.Graph(np.max(node)).forward() == 6


@pytest.mark.parametrize("move", [lambda p: p[:, 0], lambda p: p.T[0], lambda p: p.reshape(-1)[[0, 1]]])
def test_a_loss_is_exact_across_ops_that_only_move_numbers(graph_of, move):
    Z = tg.Parameter("Z", [[40.0], [0.0]])
    value, grads = graph_of(tg.Mean(tg.BCE(move(tg.Sigmoid(Z)), 0))).value_and_grad()
    assert value == pytest.approx(20 + np.log(2) / 2)
    np.testing.assert_allclose(grads["Z"], [[0.5], [0.25]])
    P = tg.Softmax(tg.Parameter("Z", [[-800.0, 0], [0, 0]]))
    assert graph_of(-tg.Log(P[0, 0])).value_and_grad()[1]["Z"].tolist() == [[-1, 1], [0, 0]]
    assert graph_of(tg.Sum(tg.CrossEntropy(P[:1], [0]))).forward() == 800


@pytest.mark.parametrize(
    "entropy",
    [
        lambda P: -tg.Sum(P * tg.Log(P)),
        lambda P: tg.Sum(tg.Log(P) * -P),
        lambda P: tg.CrossEntropy(P, P),
        lambda P: -tg.Sum(P * (tg.Log(P) - tg.Log(tg.Softmax([0, 0, -np.inf])))) + np.log(2),
    ],
)
@np.errstate(invalid="ignore")  # of −∞ − (−∞)
def test_the_entropy_of_a_masked_softmax(graph_of, entropy):
    graph = graph_of(entropy(tg.Softmax(z := tg.Parameter("z", [1, 2, -np.inf]))))
    value, grads = graph.value_and_grad()
    np.testing.assert_allclose([value, *grads["z"]], [0.5822, 0.1966, -0.1966, 0], atol=5e-5)
    np.testing.assert_allclose(graph_of(tg.grad(graph.output, z)).forward(), grads["z"])


@pytest.mark.parametrize("reduce", [tg.Max, tg.Min, lambda x: np.maximum(x[0], x[1])])
def test_a_nan_reaches_the_gradient_of_a_maximum(graph_of, reduce):
    value, grads = graph_of(reduce(tg.Parameter("x", [3, np.nan, -1]))).value_and_grad()
    assert np.isnan([value, *grads["x"][:2]]).all()


def test_another_op_class_or_node_leaves_a_compiled_graph_alone():
    graph = logistic().compile(kernels=False)
    before = graph._routes((graph.output,), graph.wrt, False)

    class Unrelated(tg.Sigmoid):
        traceable = True

    Unrelated.backward_x = None
    tg.Tanh(A).forward = np.sin
    assert graph._routes((graph.output,), graph.wrt, False) is before


def test_a_rule_whose_code_is_swapped_takes_effect(graph_of, monkeypatch):
    graph, feeds = graph_of(logistic().output), logistic_feeds()
    before = graph.value_and_grad(**feeds)[1]["w"]
    doubled = lambda self, grad, out, x: 2 * grad * out * (1 - out)  # noqa: E731
    monkeypatch.setattr(tg.Sigmoid.backward_x, "__code__", doubled.__code__)
    np.testing.assert_allclose(graph.value_and_grad(**feeds)[1]["w"], 2 * before)


def test_a_slice_past_the_end_says_how_much_there_is():
    X = tg.Input("X", ("n", "t"))
    with pytest.raises(tg.ShapeError, match="'X' has only 3 rows"):
        tg.Graph(X[:5]).forward(X=np.ones((3, 9)))
    with pytest.raises(tg.ShapeError, match="'X' has only 2 along axis 1"):
        tg.Graph(X[:, -4:]).forward(X=np.ones((3, 2)))


def test_other_libraries_habits_are_told_what_to_write():
    graph = logistic()
    for habit in lambda: graph.output.backward(), lambda: graph.nodes["w"].grad:
        with pytest.raises(AttributeError, match="value_and_grad"):
            habit()
    for by_name in graph.value_and_grad(**logistic_feeds())[1], graph.trace(**logistic_feeds()).values:
        with pytest.raises(KeyError, match=r"write \['w'\]"):
            by_name[graph.nodes["w"]]
    for run in graph.forward, graph.value_and_grad, graph.trace, graph.jacobian:
        with pytest.raises(TypeError, match=r"\*\*feeds"):
            run(logistic_feeds())


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_deep_node_can_be_pickled(duplicate):
    nodes = [x := tg.Parameter("x", 2.0)]
    for _ in range(3000):
        nodes.append(nodes[-1] + x)
    last, middle, x = duplicate((nodes[-1], nodes[1000], x))
    assert tg.Graph(last, wrt=[x, middle.named("m")]).value_and_grad() == (6002, {"x": 3001, "m": 1})
    assert tg.Graph(duplicate(nodes)[-1]).forward() == tg.Graph(duplicate(nodes[-1])).forward() == 6002


def test_indices_have_no_gradient():
    ids = tg.Input("ids", (2,), dtype=int)
    with pytest.raises(ValueError, match="'ids' is used only as indices"):
        tg.Graph(tg.Sum(A[ids]), wrt=ids).value_and_grad(ids=[0, 1])
