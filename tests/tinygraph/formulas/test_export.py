import numpy as np
import pytest
from example_graphs import AWKWARD_NAMES, assert_export_matches, chain, logistic, logistic_feeds, with_names
from scipy import sparse

import tinygraph as tg


def test_it_reads_like_the_lecture():
    source = tg.explain(logistic()).numpy()
    for line in ("z = X @ w + b", "dw = X.T @ dz", "db = np.sum(dz)"):
        assert f"    {line}\n" in source
    assert source.count("np.exp(") == 1  # both passes share it, and nothing needs p


@pytest.mark.parametrize("z", [-800, -40, 0, 40, 800, 1e300])
@pytest.mark.parametrize("y", [0, 1, 0.25])
def test_extreme_scores_keep_every_digit(z, y):
    graph = tg.Graph(tg.BCE(tg.Sigmoid(tg.Parameter("z", z)), tg.Parameter("y", y)))
    assert_export_matches(graph, tolerance=0)


@pytest.mark.parametrize("scores", [[800, 0, 0], [0, 40, -3], [1, 2, -np.inf], [-1e300, 1e300, 0]])
def test_extreme_softmax_scores_keep_every_digit(scores):
    loss = tg.CrossEntropy(tg.Softmax(tg.Parameter("Z", [scores])), tg.Input("Y", (1, 3)))
    assert_export_matches(tg.Graph(tg.Sum(loss)), tolerance=0, Y=[[0, 1, 0]])


def test_the_rules_guards_are_kept():
    p, a = tg.Parameter("p", [0.0, 1.0]), tg.Parameter("a", [0.0, 2.0])
    assert_export_matches(tg.Graph(tg.Sum(tg.BCE(p, [0, 1]) + a**0 + a**a + tg.Sigmoid(a - 1000)), wrt=p))
    assert_export_matches(tg.Graph(tg.Sum(a**0 + tg.Sigmoid(a - 1000) - tg.ReLU(a))))


def test_wrt_may_be_any_node():
    graph = logistic()
    unnamed = graph.nodes["z"].inputs[0]
    assert_export_matches(tg.Graph(graph.output, wrt=["p", "X", "y", "L", unnamed]), **logistic_feeds())
    assert_export_matches(tg.Graph(graph.output, wrt=[]), **logistic_feeds())


def test_sparse_integer_and_list_feeds():
    assert_export_matches(logistic(0.1), X=sparse.csr_array(np.eye(3, dtype=int)), y=[True, False, True])


def test_any_name_will_do():
    assert_export_matches(
        with_names([*AWKWARD_NAMES, "two\nlines", "dl", "as_floats", "%s", "x²"]), data=[1, 2]
    )


def test_constants_are_written_in_full():
    constant = np.append(np.random.default_rng(0).normal(size=2000), -np.inf)
    assert_export_matches(tg.Graph(tg.Sum(tg.Exp(constant) * tg.Parameter("w", 1 / 3))))


def test_long_chains_compile():
    assert_export_matches(chain(lambda h, x: h + x, 3000))


@pytest.mark.parametrize("rows", [1, 6, 7])
def test_arithmetic_on_sizes(rows):
    X, w = tg.Input("X", ("n", "d")), tg.Parameter("w", 0.5)
    n, d = X.shape
    graph = tg.Graph(
        tg.Sum(X[::2]) * w * (5 - n // 2) + w * ((9 - n // 2) // 2) + w * (-n * d) / (d + n // d)
    )
    feeds = {"X": np.ones((rows, 3))}
    assert_export_matches(graph, **feeds)
    assert graph.compile(kernels=False).forward(**feeds) == pytest.approx(graph.forward(**feeds))


def test_a_size_that_no_input_has_is_named():
    graph = tg.Graph(tg.Parameter("w", 1.0) / tg.Input("X", ("n",)).shape[0])
    with pytest.raises(tg.ShapeError, match="size 'n'"):
        tg.explain(graph).numpy()


def test_the_output_must_be_a_scalar():
    with pytest.raises(tg.ShapeError, match="scalar"):
        tg.explain(tg.Graph(tg.Parameter("w", [1.0, 2.0]) * 2)).numpy()
