"""The kernels' own mathematics, and their cache."""

import os
import subprocess
import sys

import numpy as np
import pytest
from scipy import special

import tinygraph as tg

RANDOM = np.random.default_rng(0)
MAGNITUDES = np.concatenate([10 ** RANDOM.uniform(-323, 308, 20_000), RANDOM.uniform(0, 750, 20_000)])
NEAR_ONE = 1 + RANDOM.normal(size=20_000) * 10 ** RANDOM.uniform(-16, 0, 20_000)
POINTS = np.concatenate(
    [MAGNITUDES, -MAGNITUDES, NEAR_ONE, -NEAR_ONE, [0, -0.0, np.inf, -np.inf, np.nan, -1]]
)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("function", [np.exp, np.log, np.log1p, np.tanh, np.sign])
@np.errstate(all="ignore")
def test_functions_are_right_to_the_last_bits(function, dtype):
    op = type("Function", (tg.Op,), {"forward": lambda self, x: function(x), "traceable": True})
    graph = tg.Graph(op(tg.Input("x", "n")) * tg.Parameter("one", 1, dtype=dtype)).compile()
    assert f"{function.__name__}(t" in graph.source
    points = POINTS.astype(dtype)
    ours, expected = graph.forward(x=points), function(points.astype(float)).astype(dtype)
    is_finite = np.isfinite(expected)
    np.testing.assert_equal(ours[~is_finite], expected[~is_finite])
    np.testing.assert_array_max_ulp(ours[is_finite], expected[is_finite], 4)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("function", [special.erf, special.erfc])
def test_the_error_functions_keep_their_digits_in_the_tails(function, dtype):
    graph = tg.Graph(function(tg.Input("x", "n")) * tg.Parameter("one", 1, dtype=dtype)).compile()
    assert f"= {function.__name__}(t" in graph.source.split("these kernels")[1]
    x = np.array([*np.linspace(-9, 9, 5000), 1e-30, -1e30, np.inf, -np.inf, np.nan], dtype)
    np.testing.assert_allclose(graph.forward(x=x), function(x.astype(float)), 100 * np.finfo(dtype).eps)


SCRIPT = """
import sys, tinygraph as tg
graph = tg.Graph(tg.Parameter("w", 3.0) * 2).compile()
assert "numba" not in sys.modules
assert graph.forward() == 6
print(int("numba" not in sys.modules))
"""


def is_served_from_cache(folder, script=SCRIPT):
    environment = os.environ | {"XDG_CACHE_HOME": str(folder)}
    return int(subprocess.check_output([sys.executable, "-c", script], env=environment))


@pytest.mark.skipif(sys.platform != "linux", reason="it moves the cache folder as Linux does")
@pytest.mark.slow
def test_a_damaged_or_unwritable_cache_costs_only_time(tmp_path):
    assert [is_served_from_cache(tmp_path), is_served_from_cache(tmp_path)] == [0, 1]
    for file in tmp_path.glob("tinygraph/*.o"):
        content = file.read_bytes()
        file.write_bytes(content[:100] + bytes(100) + content[200:])
    assert is_served_from_cache(tmp_path) == 0
    (tmp_path / "a file").touch()
    assert is_served_from_cache(tmp_path / "a file") == 0


@pytest.mark.skipif(sys.platform != "linux", reason="it moves the cache folder as Linux does")
@pytest.mark.slow
def test_every_kind_of_kernel_is_served_from_the_cache(tmp_path):
    script = """
import sys, numpy as np, tinygraph as tg
images = tg.Conv2d(np.ones((32, 4, 9, 9)), tg.Parameter("K", np.ones((16, 4, 3, 3))))
hidden = tg.GELU(images.reshape(32, -1) @ tg.Parameter("W", np.ones((784, 256))))
scores = np.concatenate([hidden] * 8) @ tg.Parameter("V", np.ones((256, 256)))
graph = tg.Graph(tg.Mean(np.sin(tg.Softmax(scores)))).compile()
tg.train_step(graph, {}, tg.Adam())
is_cached = "numba" not in sys.modules
assert "contraction" in graph.source and "gemm" in graph.source
print(int(is_cached))
"""
    assert [is_served_from_cache(tmp_path, script) for _ in range(2)] == [0, 1]


def test_without_numba_it_is_straight_line_numpy():
    script = """
import sys
sys.modules["numba"] = None
import tinygraph as tg
graph = tg.Graph(tg.Parameter("w", 3.0) ** 2).compile()
assert graph.value_and_grad() == (9, {"w": 6}) and "w ** 2" in graph.source and "loop" not in graph.source
tg.train_step(graph, {}, tg.SGD(0.5))
assert graph.weights() == {"w": 0}
"""
    subprocess.run([sys.executable, "-c", script], check=True)
