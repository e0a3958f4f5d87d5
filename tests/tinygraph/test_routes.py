"""Graphs that random ones seldom resemble get one answer from the passes, the compiler and the export."""

import numpy as np
import pytest
from example_graphs import assert_export_matches, weights
from scipy import special

import tinygraph as tg

X, S = tg.Input("X", ("n", 4)), tg.Input("S", ("n", "t", 4))
IMAGES = tg.Input("I", ("n", 2, "h", "w"))
SHAPES = {"X": (5, 4), "S": (5, 3, 4), "I": (5, 2, 7, 6)}
H, SCALED = X @ weights("W", 4, 4), S * weights("gain", 4)


class Erf(tg.Op):
    traceable = True

    def forward(self, x):
        return special.erf(x.clip(-9, 9))

    def backward_x(self, grad, out, x):
        return grad * 2 / np.sqrt(np.pi) * np.exp(-(x**2))


class EveryOtherRow(tg.Op):
    def infer_shape(self, shape):
        return ("m" if isinstance(shape[0], str) else (shape[0] + 1) // 2, shape[1])

    def forward(self, x):
        return x[::2]

    def backward_x(self, grad, out, x):
        return np.kron(grad, [[1], [0]])[: len(x)]


def padded_convolutions():
    x = IMAGES * weights("gain", 2, 1, 1)
    return sum(tg.Sum(tg.Conv2d(x, weights(f"K{s}", 3, 2, 3, 3), padding=1, stride=s) ** 2) for s in (1, 2))


OUTPUTS = {
    "a vector times a batch": weights("v", 4) @ S.mT,
    "two transposes": tg.Transpose(tg.Transpose(SCALED, axes=(2, 0, 1)), axes=(1, 0, 2)),
    "a reshape that copies": tg.Reshape(tg.Transpose(SCALED, axes=(2, 0, 1)), shape=(-1, 2)),
    "a slice at a named size": SCALED[:, S.shape[1] // 2 :] / (S.shape[1] // 2),
    "padded convolutions of one image": padded_convolutions() / 1000,
    "layers with a mode": tg.Dropout(tg.BatchNorm(H, weights("γ", 4), weights("β", 4))),
    "SciPy's ufunc": Erf(H),
    "a size that the op names": EveryOtherRow(H),
}


@pytest.mark.parametrize("name", OUTPUTS)
def test_every_route_gives_the_same(name):
    ordinary = tg.Graph(tg.Sum(tg.Tanh(OUTPUTS[name])))
    random = np.random.default_rng(0)
    feeds = {key: random.normal(size=shape) for key, shape in SHAPES.items() if key in ordinary.nodes}
    for graph in ordinary, ordinary.in_training(3):
        value, grads = graph.value_and_grad(**feeds)
        assert_export_matches(graph, **feeds)
        for compiled in graph.compile(kernels=False), graph.compile():
            own_value, own_grads = compiled.value_and_grad(**feeds)
            assert own_value == pytest.approx(value, rel=1e-10)
            for key, grad in grads.items():
                np.testing.assert_allclose(own_grads[key], grad, rtol=1e-9, atol=1e-12)


def test_a_forward_pass_in_blocks_keeps_the_rows_in_order():
    rows = np.random.default_rng(0).normal(size=(300_001, 4))
    np.testing.assert_allclose(tg.Graph(H).forward(X=rows), rows @ H.inputs[1].value, atol=1e-12)


def test_a_size_that_stays_a_name_in_a_run_is_refused():
    class Vague(EveryOtherRow):
        def infer_shape(self, shape):
            return ("m", shape[1])

    with pytest.raises(tg.ShapeError, match=r"Vague.*must give numbers.*\(m, 4\)"):
        tg.Graph(tg.Sum(Vague(H))).forward(X=np.ones((4, 4)))


@pytest.mark.parametrize("reduce", [tg.Mean, tg.Sum])
def test_the_graph_of_a_gradient_knows_a_size_that_an_op_made_up(reduce):
    loss, weights = reduce(EveryOtherRow(H) ** 2), H.inputs[1]
    rows = np.random.default_rng(0).normal(size=(5, 4))
    expected = tg.Graph(loss).value_and_grad(X=rows)[1][weights.name]
    graph = tg.Graph(tg.grad(loss, weights))
    for each in graph, graph.compile(kernels=False):
        np.testing.assert_allclose(each.forward(X=rows), expected)
