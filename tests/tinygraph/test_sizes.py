import copy
import operator
import pickle

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

import tinygraph as tg
from tinygraph.shapes.sizes import evaluate

n, k = tg.Input("X", ("n", "k")).shape


@pytest.mark.parametrize(
    ("size", "text"),
    [
        (n - k + 1, "n − k + 1"),
        (k + n, n + k),
        (4 * n // 4, "n"),
        (n * (k - 1) // (k - 1), "n"),
        ((n - 2) // 2 + 1, "n//2"),
        (np.int64(2) * n, "2·n"),
        (n - n, 0),
    ],
)
def test_equal_sizes_have_equal_text(size, text):
    assert size == text == pickle.loads(pickle.dumps(size)) == copy.deepcopy(size)


OPERATIONS = st.sampled_from([operator.add, operator.sub, operator.mul, operator.floordiv, operator.mod])
TREES = st.recursive(
    st.sampled_from(["n", "k", 1, 2, 3]), lambda x: st.tuples(OPERATIONS, x, x), max_leaves=6
)


@given(TREES, st.integers(1, 9), st.integers(1, 9))
def test_arithmetic_on_names_agrees_with_arithmetic_on_numbers(tree, a, b):
    def value(tree, known):
        if not isinstance(tree, tuple):
            return known.get(tree, tree)
        operation, left, right = tree[0], value(tree[1], known), value(tree[2], known)
        assume(right != 0 or operation not in (operator.floordiv, operator.mod))
        return operation(left, right)

    expected = value(tree, {"n": a, "k": b})
    assert evaluate(value(tree, {"n": n, "k": k}), {"n": a, "k": b}) == expected


def test_a_named_size_is_also_a_number():
    X = tg.Input("X", ("n", "d"))
    n, d = X.shape
    total = tg.Sum(X * tg.Parameter("w", 1))
    graph = tg.Graph(total / (n - 1) + total / np.sqrt(d) + 0.5 * n + 1 / d + d**2)
    expected = 12 / 2 + 12 / 2 + 1.5 + 0.25 + 16
    assert graph.forward(X=np.ones((3, 4))) == graph.compile().forward(X=np.ones((3, 4))) == expected
    assert "(n − 1)" in str(tg.explain(graph))
    exec(tg.explain(graph).numpy(), namespace := {})
    assert namespace["value_and_grad"](X=np.ones((3, 4)), w=1)[0] == expected


def test_a_size_from_another_graph_is_an_error():
    with pytest.raises(tg.ShapeError, match="size 'n', which no Input"):
        tg.Graph(tg.Parameter("w", 1) / n).forward()


def op_with(signature, forward):
    return type("Mine", (tg.Op,), {"signature": signature, "forward": forward})


def test_computed_sizes_in_signatures():
    Slide = op_with("(n),(k)->(n-k+1)", lambda self, x, w: np.correlate(x, w))
    graph = tg.Graph(Slide(tg.Input("x", "t"), tg.Input("w", 3), name="out"))
    assert graph.output.shape == ("t − 2",)
    assert graph.forward(x=[1, 2, 3, 4], w=[1, 1, 1]).tolist() == [6, 9]
    with pytest.raises(tg.ShapeError, match=r"Mine 'out' can't take \(2,\) and \(3,\).*empty"):
        graph.forward(x=[1, 2], w=[1, 1, 1])

    Gate = op_with("(n,4*h)->(n,h)", lambda self, z: z[:, : z.shape[1] // 4])
    assert Gate(tg.Input("z", ("b", 12))).shape == ("b", 3)
    assert Gate(tg.Input("z", ("b", 4 * k))).shape == ("b", "k")
    with pytest.raises(tg.ShapeError):
        Gate(tg.Input("z", ("b", 10)))
    graph = tg.Graph(Gate(tg.Input("z", ("b", "m"))))
    assert graph.forward(z=np.ones((1, 8))).shape == (1, 2)
    with pytest.raises(tg.ShapeError):
        graph.forward(z=np.ones((1, 9)))


def test_an_input_can_have_a_computed_size():
    x = tg.Input("x", "t")
    graph = tg.Graph(tg.Input("y", x[1:].shape) - x[:-1])
    assert graph.forward(x=[1, 2, 3], y=[5, 5]).tolist() == [4, 3]
    with pytest.raises(tg.ShapeError, match="'x' makes t = 3"):
        graph.forward(x=[1, 2, 3], y=[5, 5, 5])


@pytest.mark.parametrize("size", [k * k, (k + 1) // 2, 2 * k + 1])
def test_a_leaf_may_have_a_size_that_is_not_linear(size):
    weights = tg.Parameter("w", np.ones(evaluate(size, {"k": 5})), shape=(size,))
    graph = tg.Graph(tg.Sum(weights) + tg.Sum(tg.Input("X", ("n", "k"))))
    assert graph.forward(X=np.zeros((2, 5))) == weights.value.size
    with pytest.raises(tg.ShapeError, match="k = 7"):
        graph.forward(X=np.zeros((2, 7)))


def test_equal_sizes_are_exported_alike():
    def source(size):
        return tg.explain(tg.Graph(tg.Sum(tg.Input("X", ("n", "k"))) * tg.Parameter("w", 1) / size)).numpy()

    assert source(1 + n + k) == source(k + n + 1)
