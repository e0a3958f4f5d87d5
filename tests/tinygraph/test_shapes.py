import numpy as np
import pytest

import tinygraph as tg


def build(op, *shapes, **options):
    return op(*(tg.Input(f"x{i}", shape) for i, shape in enumerate(shapes)), **options)


@pytest.mark.parametrize(
    ("op", "shapes", "options", "expected"),
    [
        (tg.MatMul, [("n", 3), (3,)], {}, ("n",)),
        (tg.MatMul, [("n",), ("n", 2)], {}, (2,)),
        (tg.MatMul, [(3,), (3,)], {}, ()),
        (tg.Add, [("n", 1), (1, 4)], {}, ("n", 4)),
        (tg.Add, [("n", 1), (1,)], {}, ("n", 1)),
        (tg.Add, [(1, 1), ("n",)], {}, (1, "n")),
        (tg.Sum, [("n", 3, 2)], {"axis": (0, -1)}, (3,)),
        (tg.Mean, [("n", 3)], {"axis": 1, "keepdims": True}, ("n", 1)),
        (tg.CrossEntropy, [("n", 3), ("n", 3)], {}, ("n",)),
        (tg.Transpose, [("n", 3)], {}, (3, "n")),
        (tg.Reshape, [("n",)], {"shape": (-1, 1)}, ("n", 1)),
        (tg.Reshape, [("n", 2, 3)], {"shape": ("n", 6)}, ("n", 6)),
        (tg.Reshape, [(2, 3)], {"shape": (3, -1)}, (3, 2)),
        (tg.Reshape, [(1, 1)], {"shape": ()}, ()),
    ],
)
def test_inferred_shapes(op, shapes, options, expected):
    assert build(op, *shapes, **options).shape == expected


@pytest.mark.parametrize(
    ("op", "shapes", "options", "message"),
    [
        (tg.MatMul, [("n", 3), (4,)], {}, r"\(n, 3\) and \(4,\)"),
        (tg.MatMul, [(), (4,)], {}, r"\(\) and \(4,\)"),
        (tg.Add, [("n",), ("m",)], {}, r"\(n,\) and \(m,\)"),
        (tg.Add, [("n",), (5,)], {}, r"\(n,\) and \(5,\)"),
        (tg.Sub, [(5,), (5, 1)], {}, "column"),
        (tg.Mul, [("n", 1), (3,)], {}, "column"),
        (tg.BCE, [("n",), ("n", 1)], {}, r"\(n,\) and \(n, 1\)"),
        (tg.CrossEntropy, [("n", 3), ("n",)], {}, r"\(n, 3\) and \(n,\)"),
        (tg.Sum, [(3,)], {"axis": 1}, "axis=1"),
        (tg.Softmax, [()], {}, "axis=-1"),
        (tg.Reshape, [(2, 3)], {"shape": (4, -1)}, "number of elements"),
        (tg.Reshape, [("n", 3)], {"shape": (6,)}, "number of elements"),
        (tg.Reshape, [("n", 3)], {"shape": ("m", 3)}, "number of elements"),
    ],
)
def test_misfits_are_refused_as_the_graph_is_built(op, shapes, options, message):
    with pytest.raises(tg.ShapeError, match=f"{op.__name__}.*{message}"):
        build(op, *shapes, **options)


def test_flattening_a_named_size_and_back():
    flat = tg.Reshape(tg.Input("X", ("n", 3)), shape=(-1,))
    graph = tg.Graph(tg.Sum(tg.Reshape(flat * flat, shape=("n", 3))), wrt="X")
    for rows in 2, 5:
        assert graph.value_and_grad(X=np.ones((rows, 3)))[1]["X"].tolist() == [[2] * 3] * rows


def test_reshaping_into_two_named_sizes():
    X = tg.Input("X", ("n", "d"))
    graph = tg.Graph(tg.Reshape(X, shape=(-1, 1)))
    assert graph.forward(X=np.ones((2, 3))).shape == (6, 1)


def test_a_parameter_binds_the_sizes_that_it_names():
    graph = tg.Graph(tg.Input("X", ("n", "d")) @ tg.Parameter("w", np.ones(3), shape=("d",)))
    assert graph.forward(X=np.ones((1, 2)), w=[1, 1]) == [2]
    with pytest.raises(tg.ShapeError, match="d = 2"):
        graph.forward(X=np.ones((1, 2)))


@pytest.mark.parametrize("shape", [(None, 3), (0,), (-1, 2), (2.5,)])
def test_bad_sizes(shape):
    with pytest.raises(tg.ShapeError, match="Input 'X'"):
        tg.Input("X", shape)


def test_a_users_signature_and_options():
    class Outer(tg.Op):
        signature = "(n),(m)->(n,m) | (),(3)->(3)"
        factor = 1

        def forward(self, a, b):
            return self.factor * np.multiply.outer(a, b)

    assert build(Outer, ("n",), (2,)).shape == ("n", 2)
    assert tg.Graph(Outer(2, [1, 2, 3], factor=5)).forward().tolist() == [10, 20, 30]
    with pytest.raises(tg.ShapeError):
        build(Outer, (), (2,))
    with pytest.raises(TypeError, match="no option 'factr'"):
        Outer([1], [1], factr=2)
    with pytest.raises(TypeError, match=r"\(a, b\) but got 1"):
        Outer([1])


@pytest.mark.parametrize(
    "signature", ["n->n", "(n)->(m)", "(n)->(n/2)", "(n)->(n,...)", "(n)->(n.real)", "(n)->(exit(1))"]
)
def test_a_bad_signature_is_quoted(signature):
    with pytest.raises(tg.ShapeError, match=r"signature|infer_shape"):
        build(type("Odd", (tg.Neg,), {"signature": signature}), (3,))
