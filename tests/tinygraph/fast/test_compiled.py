"""A compiled graph gives what the plain passes give, to rounding."""

import gc
import os
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import course_models
import numpy as np
import pytest
from example_graphs import assert_export_matches, logistic, logistic_feeds, network
from hypothesis import given, settings
from hypothesis import strategies as st
from random_graphs import feeds_for, public_ops, random_graphs
from scipy import sparse, special
from threadpoolctl import threadpool_limits

import tinygraph as tg
from tinygraph.fast import splitting
from tinygraph.fast.kernels import program, views
from tinygraph.fast.kernels.program import Machine

MORE = int(os.environ.get("TINYGRAPH_MORE_EXAMPLES", "1"))
SIZES = st.fixed_dictionaries(
    {
        "n": st.sampled_from([16, 1, 3, 43]),
        "d": st.sampled_from([24, 1, 2, 9]),
        "k": st.sampled_from([17, 1, 3]),
    }
)
LAYOUTS = [
    lambda x: x,
    lambda x: x.copy(order="F"),
    lambda x: np.flip(np.flip(x).copy()),
    lambda x: np.stack([x, x], axis=-1)[..., 0],
    lambda x: x.astype(np.float32 if x.dtype == float else np.uint8),
]
DTYPES = [np.float64, np.float32]
ODD_NUMBERS = [np.nan, np.inf, -np.inf, 0.0, 800.0, -800.0]


@np.errstate(all="ignore")
def outcome(graph, feeds):
    try:
        value, grads = graph.value_and_grad(**feeds)
    except ValueError as error:
        return str(error)
    return {"the value": value, **grads}


def assert_same(compiled, graph, feeds):
    ours, plain = outcome(compiled, feeds), outcome(graph, feeds)
    if isinstance(plain, str):
        assert ours == plain
        return
    assert list(ours) == list(plain)
    scale = max(np.abs(each).max(initial=1, where=np.isfinite(each)) for each in plain.values())
    rtol, atol = (1e-8, 1e-11) if plain["the value"].dtype == float else (1e-3, 2e-5)
    for name, expected in plain.items():
        np.testing.assert_allclose(ours[name], expected, rtol, atol * scale, strict=True, err_msg=name)


def in_type(graph, dtype):
    for parameter in graph.parameters:
        parameter.dtype = np.dtype(dtype)
        parameter.value = parameter.value
    return tg.Graph(graph.output)


def varied_feeds(graph, sizes, data):
    feeds = {name: data.draw(st.sampled_from(LAYOUTS))(x) for name, x in feeds_for(graph, **sizes).items()}
    spoilt = np.array(feeds[name := data.draw(st.sampled_from(list(feeds)))], float)
    spoilt.flat[-1] = data.draw(st.sampled_from(ODD_NUMBERS))
    return [feeds, feeds | {name: spoilt}]


@settings(max_examples=60 * MORE)
@given(random_graphs(ops=public_ops()), SIZES, st.data())
def test_straight_line_numpy_on_random_graphs(graph, sizes, data):
    for feeds in varied_feeds(graph, sizes, data):
        assert_same(graph.compile(kernels=False), graph, feeds)
    assert_export_matches(graph, 1e-10, **feeds_for(graph, **sizes))


@pytest.mark.slow
@pytest.mark.parametrize("dtype", DTYPES)
@settings(max_examples=12 * MORE)
@given(random_graphs(ops=public_ops()), SIZES, st.data())
def test_kernels_on_random_graphs(dtype, graph, sizes, data):
    graph = in_type(graph, dtype)
    compiled = graph.compile()
    assert "def loop_1" in compiled.source or not graph.output.inputs
    with pytest.MonkeyPatch.context() as patch:
        if data.draw(st.booleans()):  # tiles and threads, even on so few rows
            patch.setattr(splitting, "THREADED_CYCLES", 0)
            patch.setattr(program, "THREADED_CYCLES", 0)
            patch.setattr(views, "_PIECE_CYCLES", 1)
        for feeds in varied_feeds(graph, sizes, data):
            assert_same(compiled, graph, feeds)


@pytest.mark.parametrize(
    ("model", "settings", "rows"),
    [
        ("word2vec", {}, 9),
        ("cnn", {"filters": (3, 4), "side": 6}, 16),
        ("lstm", {"steps": 3, "width": 16}, 300),
        ("transformer", {}, 70),
    ],
)
@pytest.mark.parametrize("dtype", DTYPES)
def test_the_courses_models(model, settings, rows, dtype, runs):
    graph = in_type(getattr(course_models, model)(**settings)[0], dtype).in_training(3)
    assert_same(graph.compile(), graph, course_models.random_feeds(graph, n=rows, k=3))
    assert runs


@pytest.mark.parametrize(("stride", "padding"), [(2, 1), (3, 0)])
def test_strided_windows_are_packed_into_one_matrix(stride, padding):
    random = np.random.default_rng(0)
    x, kernel = (
        tg.Parameter("x", random.normal(size=(16, 3, 13, 12)), shape=("n", 3, 13, 12)),
        tg.Parameter("K", random.normal(size=(8, 3, 3, 3))),
    )
    graph = tg.Graph(
        tg.SumOfSquares(tg.Conv2d(x + tg.Input("u", x.shape), kernel, stride=stride, padding=padding))
    )
    assert_same(graph.compile(), graph, {"u": x.value})


@pytest.mark.parametrize("in_tiles", [False, True])
@pytest.mark.parametrize("shape", [("n",), ("n", 3), (3, "n")])
def test_long_float32_sums_keep_their_digits(shape, in_tiles, runs):
    w = tg.Parameter("w", np.ones([1 if size == "n" else size for size in shape]), dtype=np.float32)
    terms = tg.Input("x", shape) * w
    x = np.full([1_000_000 if size == "n" else size for size in shape], 0.1, np.float32)
    loss = tg.Sum(terms) if in_tiles else tg.Sum(terms) + 0 * tg.Max(terms)
    value, grads = tg.Graph(loss).compile().value_and_grad(x=x)
    assert (max(runs) > 1) == (in_tiles and shape[0] == "n")
    np.testing.assert_allclose(value, 0.1 * x.size, rtol=5e-6)
    np.testing.assert_allclose(grads["w"], 1e5, rtol=5e-6)


def test_indices_past_float32s_whole_numbers_stay_exact(runs):
    count = 2**24 + 3  # which float32 rounds up
    table = tg.Parameter("table", np.resize(np.float32([0, 1, 2, 3]), count), dtype=np.float32)
    ids = tg.Input("ids", (2, 2), dtype=int)
    compiled = tg.Graph(table[ids.T]).compile()
    assert compiled.forward(ids=[[count - 2, 1], [count - 1, 3]]).tolist() == [[1, 2], [1, 3]] and runs
    with pytest.raises(ValueError, match="must be whole numbers"):
        compiled.forward(ids=[[count, 0], [0, 0]])


@pytest.mark.parametrize("dtype", DTYPES)
def test_the_usual_functions_fuse(dtype, runs):
    x = tg.Parameter("x", [-0.9, -1e-9, 0.3, 0.7], dtype=dtype)
    functions = [
        special.erf,
        special.erfc,
        special.ndtr,
        np.expm1,
        np.exp2,
        np.tan,
        np.sinh,
        np.cosh,
        np.rint,
    ]
    functions += [np.arcsin, np.arccos, np.arctan, np.arcsinh, np.arctanh, np.ceil, np.trunc]
    terms = [f(x) for f in functions] + [f(2 + x) for f in (np.log2, np.log10, np.arccosh)]
    terms += [np.logaddexp(x, 1000 * x[::-1])]
    terms += [x * f(tg.Input(f.__name__, 4)) for f in (np.isfinite, np.isinf, np.isnan)]
    graph = tg.Graph(tg.Sum(tg.Stack(*terms)))
    feeds = dict.fromkeys(["isfinite", "isinf", "isnan"], (1, np.nan, -np.inf, 0))
    assert_same(graph.compile(), graph, feeds)
    assert runs


@pytest.mark.parametrize(
    "step",
    [
        lambda h, x: tg.Tanh(h) + x,
        lambda h, x: (h + x).T[::-1],
        lambda h, x: tg.Mean(tg.Stack(*[h] * 9), axis=0) + x,
    ],
)
@pytest.mark.slow
def test_long_chains(step):
    h = x = tg.Parameter("x", np.arange(4).reshape(2, 2) / 10)
    for _ in range(60):
        h = step(h, x)
    graph = tg.Graph(tg.Sum(h))
    assert_same(graph.compile(), graph, {})


@pytest.fixture
def runs(monkeypatch):
    """How many tiles each call to the kernels had."""
    counts, original = [], Machine.run

    def run(machine, arrays, tiles=1, *others, **options):
        counts.append(tiles)
        return original(machine, arrays, tiles, *others, **options)

    monkeypatch.setattr(Machine, "run", run)
    return counts


@pytest.mark.parametrize("form", [np.asarray, np.float32, np.asfortranarray])
def test_large_data_runs_in_tiles_with_a_ragged_end(runs, form):
    graph, feeds = logistic(0.1), logistic_feeds(300_003)
    feeds["X"] = form(feeds["X"])
    assert_same(graph.compile(), graph, feeds)
    assert max(runs) > 100 and runs.count(1) == 1
    p = tg.Graph(graph.nodes["p"])
    np.testing.assert_allclose(p.compile().forward(X=feeds["X"]), p.forward(X=feeds["X"]), rtol=1e-13)
    feeds["y"][-500] = 2
    assert_same(graph.compile(), graph, feeds)


def test_large_steps_are_shared_between_threads_where_rows_are_not(monkeypatch):
    shared = Mock(wraps=program.run_together)
    monkeypatch.setattr(program, "run_together", shared)
    monkeypatch.setattr(views, "_MOST_PIECES", 4)
    graph = course_models.cnn()[0].in_training()
    feeds, compiled = course_models.random_feeds(graph, n=64), graph.compile()
    assert_same(compiled, graph, feeds)
    assert shared.called
    with threadpool_limits(1):
        alone = compiled.value_and_grad(**feeds)
    with threadpool_limits(4), ThreadPoolExecutor(2) as callers:  # a race would change some bits
        for result in callers.map(lambda _: compiled.value_and_grad(**feeds), range(40)):
            np.testing.assert_equal(result, alone)


@pytest.mark.parametrize("dtype", DTYPES)
def test_weights_too_large_for_the_cache_run_whole(dtype, runs):
    table = tg.Parameter("E", np.random.default_rng(0).normal(size=(20_000, 60)), dtype=dtype)
    ids = tg.Input("ids", "n", dtype=int)
    graph = tg.Graph(tg.Mean(tg.CrossEntropy(tg.Softmax(table[ids] @ table.T / 60), ids)))
    assert_same(graph.compile(), graph, {"ids": np.arange(40) % 7})
    assert runs == [1]


@pytest.mark.parametrize("rows", [3, 700])
def test_a_tied_embedding_gets_both_of_its_gradients(rows):
    E = tg.Parameter("E", np.random.default_rng(0).normal(size=(300, 20)))
    ids = tg.Input("ids", "n", dtype=int)
    graph = tg.Graph(tg.Mean(tg.CrossEntropy(tg.Softmax(E[ids] @ E.T), ids)))
    assert_same(graph.compile(), graph, {"ids": np.arange(rows) % 7})


def labelled(graph, rows):
    feeds = feeds_for(graph, n=rows)
    return {"X": feeds["X"], "Y": abs(feeds["Y"])}


def test_no_bit_depends_on_threads_or_on_earlier_calls():
    graph, many = network(3), labelled(network(3), 50_001)
    compiled = graph.compile()
    with threadpool_limits(1):
        expected = [outcome(graph.compile(), feeds) for feeds in (many, labelled(graph, 40))]
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda feeds: outcome(compiled, feeds), [many, labelled(graph, 40)] * 10)
        np.testing.assert_equal(list(results), expected * 10)


@pytest.mark.parametrize("kernels", [False, True])
def test_sparse_feeds_and_results_that_are_the_callers_own(kernels):
    graph, feeds = logistic(0.1), logistic_feeds(20)
    compiled = graph.compile(kernels=kernels)
    assert_same(compiled, graph, feeds | {"X": sparse.csr_array(feeds["X"])})
    a, b = tg.Parameter("a", np.ones(2)), tg.Parameter("b", np.ones(2))
    compiled = tg.Graph(a + b).compile(kernels=kernels)
    arrays = [upstream := np.ones(2), a.value, tg.Graph(a.T).compile(kernels=kernels).forward()]
    arrays += [grad for _ in range(2) for grad in compiled.vjp(upstream)[1].values()]
    assert all(array.flags.writeable for array in arrays)
    assert not any(np.shares_memory(x, y) for at, x in enumerate(arrays) for y in arrays[:at])


@pytest.mark.parametrize("kernels", [False, True])
def test_a_users_op_runs_as_it_is_written(kernels):
    setting = {"scale": 1}

    class Scaled(tg.Op):
        def forward(self, x):
            return setting["scale"] * x

    compiled = tg.Graph(Scaled(tg.Constant(2))).compile(kernels=kernels)
    assert compiled.forward() == 2
    setting["scale"] = 5
    assert compiled.forward() == 10


@pytest.mark.parametrize("optimizer", [tg.Adam(0.01), tg.SGD(lambda step: 0.1 / (1 + step), momentum=0.5)])
def test_training_with_a_ragged_last_batch(optimizer):
    plain, compiled = network(3), network(3).compile()
    feeds = labelled(plain, 70)
    curves = [tg.train(graph, feeds, optimizer, 5, batch_size=24).loss for graph in (plain, compiled)]
    np.testing.assert_allclose(*curves, rtol=1e-10)
    np.testing.assert_allclose(compiled.weights()["W1"], plain.weights()["W1"], rtol=1e-8)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("optimizer", [tg.Adam(0.1, weight_decay=0.1, clip_norm=1), tg.SGD(0.1)])
def test_an_optimiser_runs_as_kernels(optimizer, dtype, monkeypatch):
    random = np.random.default_rng(0)
    values = {"a": random.normal(size=(1001, 900)).T, "b": 2.0, "c": random.normal(size=5)}

    def weights_after_steps(prepare):
        graph = prepare(tg.Graph(sum(tg.Sum(tg.Parameter(*each, dtype=dtype)) for each in values.items())))
        own, first = optimizer.fresh(), graph.nodes["c"].value
        for names in "abc", "bc", "abc", "ca":  # so their counts of steps differ
            own.apply(graph, {name: values[name] for name in names})
            own.weight_decay += 0.01
        np.testing.assert_equal(first, values["c"].astype(dtype))
        return graph.weights()

    expected = weights_after_steps(lambda graph: graph)
    executed, execute = [], program.Program.execute
    monkeypatch.setattr(program.Program, "execute", lambda *args: executed.append(execute(*args)))
    for name, value in weights_after_steps(tg.Graph.compile).items():
        np.testing.assert_allclose(value, expected[name], 0, 20 * np.finfo(dtype).eps, strict=True)
    assert len(executed) == 6  # one call for each count of steps, of which the last two steps have two


def test_a_users_optimiser_runs_as_it_is_written():
    rates = iter([1, 2])

    class Own(tg.SGD):
        def update(self, g, rate, t):
            return (next(rates) * g,)

    graph = tg.Graph(tg.Parameter("w", 0.0) * 1).compile()
    tg.train(graph, {}, Own(), 2)
    assert graph.weights()["w"] == -3


def test_names_stay_text_in_the_source():
    names = ["np", "run", "sizes", "a\nb", "__import__('os')", "lambda", "dot", "t1"]
    graph = tg.Graph(sum(tg.Mean(tg.Parameter(name, [1.0], shape=name + "\n") ** 2) for name in names))
    compiled = graph.compile(kernels=False)
    assert compiled.value_and_grad() == graph.value_and_grad()
    assert "'os'" not in compiled.source


def test_a_program_keeps_its_tables_when_two_threads_make_them(monkeypatch):
    tables, make_table = [], program._table

    def watched(*arguments):
        table = make_table(*arguments)
        tables.append(weakref.ref(table))
        return table

    monkeypatch.setattr(program, "_table", watched)
    first = program.Program([], {}, np.dtype(float), may_share=False)._compiled  # its Program is gone
    gc.collect()
    assert first and tables and all(table() is not None for table in tables)


def test_many_large_images_are_never_laid_out_whole(monkeypatch):
    laid_out, start = [], Machine.__init__

    def watched(self, flat, inputs, sizes, tiles):
        laid_out.append(sizes["n"])
        start(self, flat, inputs, sizes, tiles)

    monkeypatch.setattr(Machine, "__init__", watched)
    kernel = tg.Parameter("K", np.ones((4, 1, 3, 3)))
    graph = tg.Graph(tg.Mean(tg.Conv2d(tg.Input("X", ("n", 1, 130, 130)), kernel)))
    value, grads = graph.compile().value_and_grad(X=np.ones((500, 1, 130, 130), np.uint8))
    np.testing.assert_allclose([value, *grads["K"].flat], [9, *[0.25] * 36])
    assert max(laid_out) <= 64
