"""Every way to compute a product, on any strides, whole and shared between threads."""

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import tinygraph as tg
from tinygraph.fast import runner
from tinygraph.fast.kernels import products, program, support, views

LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda x: np.repeat(x, 2, -1)[..., ::2],
    lambda x: np.flip(np.flip(x).copy()),
]
EXAMPLES = settings(
    max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck), database=None
)
AVX2 = support.Registers(32, 4)  # LLVM splits or joins vectors, so any machine can run any size


@pytest.fixture(
    params=[
        (np.float32, None, False),
        (np.float32, None, True),
        pytest.param((np.float64, None, True), marks=pytest.mark.slow),
        pytest.param((np.float64, AVX2, False), marks=pytest.mark.slow),
    ]
)
def dtype(request, monkeypatch):
    """The type to compute in, with `contraction` preferred and, in some cases, every step cut into pieces."""
    dtype, registers, is_shared = request.param
    monkeypatch.setattr(products.Contraction, "cycles_for_one", lambda self: -100)
    if registers:
        monkeypatch.setattr(products, "vector_registers", lambda: registers)
    if is_shared:
        monkeypatch.setattr(program, "THREADED_CYCLES", 0)
        monkeypatch.setattr(views, "_PIECE_CYCLES", 1)
        monkeypatch.setattr(views, "_MOST_PIECES", 3)
    for clear in runner._machines_of.cache_clear, products._offsets.cache_clear:
        clear()
        request.addfinalizer(clear)
    return dtype


def assert_compiles_to_the_same(op, shapes, layouts, dtype):
    """Whole numbers add up exactly in any order."""
    random = np.random.default_rng(0)
    nodes = [
        tg.Parameter(name, np.zeros(shape), dtype=dtype) for name, shape in zip("ab", shapes, strict=True)
    ]
    graph = tg.Graph(op(*nodes))
    arrays = [random.integers(-3, 4, shape).astype(dtype) for shape in (*shapes, graph.output.shape)]
    a, b, upstream = (layout(x) for layout, x in zip(layouts, arrays, strict=True))
    np.testing.assert_equal(graph.compile().vjp(upstream, a=a, b=b), graph.vjp(upstream, a=a, b=b))
    return graph


three_layouts = st.tuples(*[st.sampled_from(LAYOUTS)] * 3)


@EXAMPLES
@given(st.tuples(*[st.sampled_from([2, 7, 16, 33, 48, 100, 290])] * 3), st.integers(1, 3), three_layouts)
def test_matrix_products(dtype, sizes, batch, layouts):
    m, k, n = sizes
    graph = assert_compiles_to_the_same(tg.MatMul, [(batch, m, k), (k, n)], layouts, dtype)
    assert "contraction: " in graph.compile().source


@EXAMPLES
@given(
    st.sampled_from([(1, 1, 5, 40), (3, 2, 6, 5), (16, 5, 4, 4), (2, 32, 3, 18)]),
    st.sampled_from([2, 9, 48]),
    st.tuples(st.integers(1, 3), st.integers(1, 2), st.integers(0, 1)),
    three_layouts,
)
def test_convolutions(dtype, images, filters, geometry, layouts):
    size, stride, padding = geometry
    shapes = [images, (filters, images[1], size, size)]
    assert_compiles_to_the_same(
        lambda x, kernel: tg.Conv2d(x, kernel, stride=stride, padding=padding), shapes, layouts, dtype
    )
