"""GELU, Gather, Pad, ConvTranspose2d, padded pooling, StopGradient, and graphs with `inputs`."""

import math
import subprocess
import sys

import numpy as np
import pytest
from example_graphs import assert_export_matches
from scipy import sparse, special

import tinygraph as tg
from tinygraph.testing import GradientError, check_graph
from tinygraph.viz import draw


def numbers(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape)


def value(node, **feeds):
    return tg.Graph(node).forward(**feeds)


def test_gelu_is_x_times_the_normal_distribution_function():
    x = np.array([-30, -3, -0.5, 0, 1, 40])
    exact = [each * math.erfc(-each / math.sqrt(2)) / 2 for each in x]
    np.testing.assert_allclose(value(tg.GELU(x)), exact, rtol=1e-12)
    rough = x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))) / 2
    np.testing.assert_allclose(value(tg.GELU(x, approximate=True)), rough, rtol=1e-12)


def test_the_tanh_form_does_not_import_scipy():
    code = (
        "import sys, tinygraph as tg; tg.Graph(tg.GELU(1, approximate=True)).forward(); print(*sys.modules)"
    )
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "tinygraph" in modules.split() and "scipy" not in modules.split()


@pytest.mark.parametrize("axis", [0, 1, 2, -1, -2])
def test_gather_picks_one_element_along_the_axis(axis):
    x = numbers(2, 3, 4)
    ids = x.argmax(axis)
    np.testing.assert_array_equal(value(tg.Gather(x, ids, axis=axis)), x.max(axis))


@pytest.mark.parametrize("prepare", [lambda graph: graph, tg.Graph.compile])
def test_gather_ignores_what_it_does_not_pick(prepare):
    x = tg.Parameter("x", [[1.0, -np.inf, np.nan], [np.inf, 2.0, 0.0]])
    out, grads = prepare(tg.Graph(tg.Gather(x, [0, 1]))).vjp([3.0, 4.0])
    assert out.tolist() == [1, 2] and grads["x"].tolist() == [[3, 0, 0], [0, 4, 0]]


def test_the_logarithm_of_a_gathered_probability_is_exact():
    Z = tg.Parameter("Z", [[0.0, -2000.0, -np.inf], [50.0, 0.0, -np.inf]])
    out, grads = tg.Graph(tg.Log(tg.Gather(tg.Softmax(Z), [1, 0]))).vjp([1.0, 1.0])
    tiny = math.exp(-50)
    np.testing.assert_allclose(out, [-2000, -tiny], rtol=1e-12)
    np.testing.assert_allclose(grads["Z"], [[-1, 1, 0], [tiny, -tiny, 0]], rtol=1e-12)


@pytest.mark.parametrize("bad", [3, -1, 0.5])
@pytest.mark.parametrize("kernels", [None, False])
def test_gather_refuses_an_index_that_is_not_on_its_axis(bad, kernels):
    graph = tg.Graph(tg.Gather(tg.Input("Q", ("k", "n")), tg.Input("a", ("n",)), axis=0))
    graph = graph if kernels is None else graph.compile(kernels=kernels)
    with pytest.raises(ValueError, match=f"indices 'a' of Gather .* from 0 to 2, but one is {bad}"):
        graph.forward(Q=numbers(3, 5), a=[0, 1, bad, 2, 0])


@pytest.mark.parametrize("width", [0, 2, ((0, 0), (1, 3)), [[2, 0], [0, 1]]])
@pytest.mark.parametrize("border", [0, 1.5, -np.inf])
def test_pad_is_numpys(width, border):
    x = numbers(2, 3)
    padded = value(tg.Pad(x, width=width, value=border))
    np.testing.assert_array_equal(padded, np.pad(x, width, constant_values=border))


def test_the_padding_of_a_pool_never_wins():
    x = tg.Parameter("x", -np.arange(1.0, 10).reshape(1, 1, 3, 3))
    out, grads = tg.Graph(tg.MaxPool2d(x, size=3, stride=2, padding=1)).vjp(np.ones((1, 1, 2, 2)))
    assert out.ravel().tolist() == [-1, -2, -4, -5]
    assert grads["x"].ravel().tolist() == [1, 1, 0, 1, 1, 0, 0, 0, 0]


def test_each_pixel_of_a_transposed_convolution_adds_a_multiple_of_the_kernel():
    x, kernel, full = numbers(2, 3, 4, 2), numbers(3, 5, 3, 2), np.zeros((2, 5, 9, 5))
    for i, j in np.ndindex(4, 2):
        full[:, :, 2 * i : 2 * i + 3, 3 * j : 3 * j + 2] += np.tensordot(x[:, :, i, j], kernel, 1)
    out = value(tg.ConvTranspose2d(x, kernel, stride=(2, 3), padding=(1, 0)))
    np.testing.assert_allclose(out, full[:, :, 1:-1])


IMAGES, TABLE = tg.Input("X", ("n", 2, 4, 4)), tg.Input("Q", ("n", 3))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: tg.GELU(TABLE, approximate="none"), "approximate must be False, or True"),
        (lambda: tg.Gather(TABLE, TABLE), "shape of x without axis=-1"),
        (lambda: tg.Gather(TABLE, TABLE[:, 0], axis=2), "axis"),
        (lambda: tg.Gather(TABLE, TABLE[:, 0], axis=None), "axis must be one whole number"),
        (lambda: tg.Pad(TABLE, width=(1, 1)), "for each of the 2 axes"),
        (lambda: tg.Pad(IMAGES, width=((1, 1), (1, 1))), "for each of the 4 axes"),
        (lambda: tg.Pad(TABLE, width=((1, 1), 2)), "width must be"),
        (lambda: tg.Pad(TABLE, width=-1), "at least 0"),
        (lambda: tg.Pad(TABLE, width=1.5), "whole number"),
        (lambda: tg.Pad(TABLE, value=TABLE), "value must be one number"),
        (lambda: tg.MaxPool2d(IMAGES, padding=2), "less than the size"),
        (lambda: tg.ConvTranspose2d(IMAGES, numbers(5, 2, 3, 3)), r"\(channels, filters, height, width\)"),
        (lambda: tg.ConvTranspose2d(IMAGES, numbers(2, 5, 3, 3), stride=0), "stride must be"),
        (lambda: tg.ConvTranspose2d(IMAGES, numbers(2, 5, 3, 3), padding=3), "would be empty"),
    ],
)
def test_bad_options_and_shapes_are_named(build, message):
    with pytest.raises(tg.ShapeError, match=message):
        build()


def test_numpys_own_functions_point_to_the_ops():
    with pytest.raises(TypeError, match=r"use tg\.Pad"):
        np.pad(TABLE, 1)
    with pytest.raises(TypeError, match=r"use tg\.Gather"):
        np.take_along_axis(TABLE, np.zeros((1, 1), int), 1)


def all_together(dtype):
    """The images' sizes have names."""
    kernel = tg.Parameter("K", numbers(2, 3, 3, 2), dtype=dtype)
    large = tg.GELU(tg.ConvTranspose2d(tg.Input("X", ("n", 2, "h", "w")), kernel, stride=2, padding=(1, 0)))
    framed = tg.Pad(large, width=((0, 0), (1, 0), (0, 2), (1, 1)), value=-0.1)
    scores = tg.GELU(tg.MaxPool2d(framed, size=3, stride=2, padding=1), approximate=True).mean(axis=(2, 3))
    chosen = tg.Gather(tg.Softmax(scores), tg.Input("a", ("n",), int))
    return tg.Graph(-tg.Mean(tg.Log(chosen) * tg.StopGradient(chosen)))


FEEDS = {"X": numbers(3, 2, 4, 3), "a": [3, 0, 1]}


@pytest.mark.parametrize("kernels", [None, False, True])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-5)])
def test_every_route_gives_the_same_in_both_types(kernels, dtype, tolerance):
    loss, grads = all_together(np.float64).value_and_grad(**FEEDS)
    graph = all_together(dtype) if kernels is None else all_together(dtype).compile(kernels=kernels)
    assert not kernels or "def loop_1" in graph.source
    ours, our_grads = graph.value_and_grad(**FEEDS)
    assert ours == pytest.approx(loss, abs=tolerance) and our_grads["K"].dtype == dtype
    np.testing.assert_allclose(our_grads["K"], grads["K"], atol=tolerance)


def test_together_they_are_checked_derived_and_exported():
    graph = all_together(np.float64)
    check_graph(graph, **FEEDS)
    assert_export_matches(graph, **FEEDS)
    assert "backward_" not in str(tg.explain(graph))


def test_rows_in_blocks_are_not_padded_or_gathered_across():
    assert tg.Pad(TABLE, width=((0, 0), (1, 1))).rowwise and not tg.Pad(TABLE).rowwise
    assert tg.Gather(TABLE, TABLE[:, 0]).rowwise and not tg.Gather(TABLE, [0, 0, 0], axis=0).rowwise


def with_a_target(activation=tg.Tanh):
    w, target = tg.Parameter("w", [0.5, -1.0]), tg.Parameter("target", [2.0, 3.0])
    return tg.Graph(tg.Sum(activation(w) * tg.StopGradient(w * target, name="fixed"), name="L"))


@pytest.mark.parametrize("prepare", [lambda graph: graph, lambda graph: graph.compile(kernels=False)])
def test_no_gradient_flows_through_a_stop(prepare):
    _, grads = prepare(with_a_target()).value_and_grad()
    np.testing.assert_allclose(grads["w"], np.array([1, -3]) / np.cosh([0.5, -1]) ** 2)
    assert grads["target"].tolist() == [0, 0]


def test_a_stop_holds_in_second_derivatives_and_exported_source():
    w, v = tg.Parameter("w", 3.0), tg.Parameter("v", 1.0)
    loss = w**2 * tg.StopGradient(w * v)
    assert tg.Graph(tg.grad(loss, w)).value_and_grad() == (18, {"w": 6, "v": 0})
    assert value(tg.grad(loss, v)) == 0
    assert_export_matches(with_a_target())


def test_check_graph_accepts_a_stop_and_still_checks_the_whole_chain():
    check_graph(with_a_target())
    w = tg.Parameter("w", [0.0, 1.0])
    with pytest.raises(GradientError, match="Each rule passes alone"):
        check_graph(tg.Graph(tg.Sum((w**4) ** 0.5 * tg.StopGradient(w + 1))))


def test_a_stop_is_shown():
    graph = with_a_target()
    text = str(tg.explain(graph))
    assert "fixed = stopgrad(w ⊙ target)" in text and "no gradient flows back" in text
    assert "stopgrad" in draw(graph).svg() and "stopgrad" in draw(graph.trace()).svg()


def autoencoder(dtype=np.float64):
    W, V = tg.Parameter("W", numbers(4, 2), dtype=dtype), tg.Parameter("V", numbers(2, 4), dtype=dtype)
    z = tg.Tanh(tg.Input("X", ("n", 4)) @ W, name="z")
    return z, tg.Sigmoid(z @ V, name="x_hat"), V


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_decoder_is_fed_its_code_and_shares_its_parameters(dtype):
    z, x_hat, V = autoencoder(dtype)
    decoder, X = tg.Graph(x_hat, inputs=[z]), numbers(5, 4)
    V.value = 2 * V.value
    np.testing.assert_array_equal(decoder.forward(z=value(z, X=X)), value(x_hat, X=X), strict=True)
    assert decoder.parameters == (V,)
    with pytest.raises(ValueError, match="'X'"):
        decoder.forward(z=numbers(5, 2), X=X)


def test_a_decoder_has_gradients_for_its_code_and_is_checked_and_shown():
    z, x_hat, V = autoencoder()
    graph, code = tg.Graph(tg.Sum(x_hat), wrt=[z, V], inputs="z"), numbers(5, 2)
    assert list(graph.value_and_grad(z=code)[1]) == ["z", "V"]
    check_graph(graph, z=code)
    assert_export_matches(graph, z=code)
    assert graph.compile(kernels=False).forward(z=code) == pytest.approx(graph.in_training().forward(z=code))
    assert "tanh" not in str(tg.explain(graph)) + draw(graph).svg()


def test_an_inner_node_of_any_shape_can_be_fed():
    features = tg.MaxPool2d(tg.Input("X", ("n", 1, "h", "w"))).reshape("n", -1).named("F")
    assert tg.Graph(tg.Mean(features), inputs=[features]).forward(F=[[1.0, 2.0, 6.0]]) == 3


def test_what_cannot_be_an_input_is_named():
    z, x_hat, _ = autoencoder()
    with pytest.raises(ValueError, match="needs a name"):
        tg.Graph(x_hat, inputs=x_hat.inputs)
    with pytest.raises(ValueError, match="x_hat"):
        tg.Graph(z, inputs=[x_hat])
    with pytest.raises(ValueError, match="'W'"):
        tg.Graph(x_hat, wrt=[z.inputs[0].inputs[1]], inputs=[z])


@pytest.mark.parametrize("matrix", [sparse.csr_array, sparse.csr_matrix, sparse.coo_array, sparse.dia_array])
@pytest.mark.parametrize("product", [lambda A, H: A @ H, tg.MatMul, lambda A, H: H.T @ A])
def test_a_sparse_constant_says_to_feed_it(matrix, product):
    with pytest.raises((TypeError, ValueError), match=r"sparse matrix .*Input"):
        product(matrix(np.eye(3)), tg.Parameter("H", numbers(3, 2)))


@pytest.mark.parametrize("op", [tg.Sigmoid, tg.Softmax, tg.Sum, tg.Transpose])
def test_a_subclass_inherits_no_promise(op):
    class Mine(op):
        pass

    assert op(TABLE).traceable and op(TABLE).rowwise
    assert not (Mine(TABLE).traceable or Mine(TABLE).rowwise or Mine.merge_rows)


def test_a_running_sum_keeps_rows_apart_only_along_another_axis():
    assert np.cumsum(TABLE, axis=1).rowwise and not np.cumsum(TABLE, axis=0).rowwise


def test_an_op_may_keep_something_of_its_own_called_grad():
    node = tg.Tanh(TABLE)
    node.grad = 1
    assert node.grad == 1


@pytest.mark.parametrize(("name", "op"), [("softmax", "tg.Softmax"), ("logsumexp", "tg.LogSumExp")])
def test_scipy_on_a_node_points_to_the_op(name, op):
    with pytest.raises(TypeError, match=op):
        getattr(special, name)(tg.Input("x", (3,)))
