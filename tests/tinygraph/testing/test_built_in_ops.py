"""The gradient checks of the engine itself."""

import pytest
from checker_cases import built_in_ops
from course_models import cnn, lstm, random_feeds, transformer, word2vec
from hypothesis import given, settings
from hypothesis import strategies as st
from random_graphs import feeds_for, public_ops, random_graphs

import tinygraph as tg
from tinygraph.testing import check_graph, check_op

NO_RULE = {tg.Dropout: {"mask"}, tg.BatchNorm: {"mean", "variance"}}
OPTIONS = [
    (tg.Index, {"index": (..., None, 0)}),
    (tg.Conv2d, {"stride": (1, 2), "padding": (2, 0)}),
    (tg.ConvTranspose2d, {"stride": (1, 2), "padding": (1, 0)}),
    (tg.MaxPool2d, {"size": 3, "stride": 2, "padding": (1, 2)}),
    (tg.Pad, {"width": ((0, 2), (1, 0)), "value": -3}),
    (tg.Sum, {"axis": 0}),
    (tg.Sum, {"axis": (0, -1), "keepdims": True}),
    (tg.Mean, {"axis": -1}),
    (tg.Mean, {"axis": 1, "keepdims": True}),
    (tg.Mean, {"axis": (0, 2)}),
    (tg.Softmax, {"axis": 0}),
    (tg.Reshape, {"shape": (2, -1)}),
    (tg.Reshape, {"shape": (4, 7)}),
]


def test_the_search_for_ops_finds_the_public_and_the_paired_ones():
    assert {op.__name__ for op in built_in_ops()} >= {
        *tg.ops.__all__,
        "SigmoidBCE",
        "SoftmaxCrossEntropy",
    } - {"Op", "StopGradient"}


@pytest.mark.parametrize("op", built_in_ops())
def test_every_rule_of_every_op_with_its_options_varied(op):
    indices = {name for name, domain in op.domain.items() if isinstance(domain, tg.Indices)}
    required = set(op.input_names) - indices - NO_RULE.get(op, set())
    assert set(check_op(op, examples=40, require=required).judged) == required


@pytest.mark.parametrize("model", [word2vec, cnn, lstm, transformer])
@pytest.mark.parametrize("seed", [None, 3])
def test_the_course_models(model, seed):
    graph, _ = model()
    check_graph(graph if seed is None else graph.in_training(seed), **random_feeds(graph, n=3, k=2))


@pytest.mark.parametrize(("op", "options"), OPTIONS)
def test_options(op, options):
    check_op(op, examples=10, **options)


@settings(max_examples=25)
@given(random_graphs(ops=public_ops()), st.tuples(*[st.integers(1, 4)] * 3))
def test_random_graphs(graph, sizes):
    check_graph(graph, **feeds_for(graph, **dict(zip("ndk", sizes, strict=True))))
