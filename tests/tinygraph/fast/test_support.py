"""Where kernels can't run, NumPy does, and `source` says why."""

import os
import subprocess
import sys

import numpy as np
import pytest
from checker_cases import unary
from scipy import special

import tinygraph as tg
from tinygraph.fast.kernels import cache, support

SCRIPT = """
import numpy as np, tinygraph as tg
graph = tg.Graph(tg.Sum(tg.Exp(tg.Parameter("w", np.zeros(3))))).compile()
assert graph.forward() == 3
print(graph.source)
"""


def output_of(script, **environment):
    command = [sys.executable, "-c", script]
    return subprocess.check_output(command, env=os.environ | environment, text=True, timeout=200)


@pytest.mark.slow
def test_numbas_settings_reach_no_other_run(tmp_path):
    for settings in {"NUMBA_OPT": "0"}, {"NUMBA_OPT": "0"}, {}:
        source = output_of(SCRIPT, XDG_CACHE_HOME=str(tmp_path), **settings)
    assert "def loop_1" in source
    assert "NUMBA_DISABLE_JIT is set" in output_of(
        SCRIPT, XDG_CACHE_HOME=str(tmp_path), NUMBA_DISABLE_JIT="1"
    )


@pytest.mark.slow
def test_a_numba_that_fails_to_import(tmp_path):
    (tmp_path / "numba.py").write_text("raise SystemError('NumPy is too new')")
    source = output_of(f"import sys; sys.path.insert(0, {str(tmp_path)!r})\n{SCRIPT}")
    assert "without kernels: Numba fails to import: NumPy is too new" in source


@pytest.mark.skipif(sys.platform != "linux", reason="it forks")
@pytest.mark.slow
def test_fork_while_another_thread_compiles(tmp_path):
    script = """
import os, signal, sys, threading, time, numpy as np, tinygraph as tg
x = tg.Input("x", "n")
first, second = (tg.Graph(tg.Sum(op(x))).compile() for op in (tg.Tanh, tg.Exp))
tg.Graph(-x).compile().forward(x=[1.0])
from tinygraph.fast.kernels import cache
started, compile = threading.Event(), cache._compile
cache._compile = lambda *args: started.set() or compile(*args)
threading.Thread(target=lambda: first.forward(x=np.zeros(3))).start()
started.wait()
if os.fork() == 0:
    signal.alarm(60)
    print(first.forward(x=np.zeros(4)), second.forward(x=np.zeros(4)), flush=True)
    os._exit(0)
os.wait()
"""
    assert output_of(script, XDG_CACHE_HOME=str(tmp_path)) == "0.0 4.0\n"


def test_code_with_a_missing_symbol_is_never_loaded(monkeypatch):
    assert not support.why_unavailable()
    monkeypatch.setattr(cache, "_addresses", {})
    for name in "_read", "_compile":
        monkeypatch.setattr(cache, name, lambda *_: b"memcpy no_such_function\nnot object code")
    with pytest.raises(ImportError, match="no_such_function"):
        cache.kernel_address("execute")
    assert tg.Graph(tg.Parameter("w", np.ones(13)) * 1234.5).compile().forward()[0] == 1234.5


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("DATA_FIELD", support.DATA_FIELD + 8, "an array's address"),
        ("_SIGNATURES", {"gemm": "cciiiffififfii"}, "dgemm has an unknown signature"),
    ],
)
def test_assumptions_are_checked(monkeypatch, request, name, value, reason):
    monkeypatch.setattr(support, name, value)
    for function in support.why_unavailable, support.blas_address:
        function.cache_clear()
        request.addfinalizer(function.cache_clear)
    graph = tg.Graph(tg.Parameter("w", 3.0) * 2).compile()
    assert graph.forward() == 6 and reason in graph.source and "loop_1" not in graph.source


@pytest.mark.parametrize(
    ("forward", "traceable", "reason"),
    [
        (lambda x: 2 * x, False, "Mine doesn't declare traceable = True"),
        (
            lambda x: x if x.sum() > 0 else -x,
            True,
            "Mine.forward can't be traced (a formula can't follow a branch",
        ),
        (special.j0, True, "j0 has no kernel"),
        (lambda x: x + x[x > 0].sum(), True, "Mine.forward can't be traced (only indices"),
    ],
)
def test_source_names_what_stands_in_the_way(forward, traceable, reason):
    op = type("Mine", (tg.Op,), {"forward": lambda self, x: forward(x), "traceable": traceable})
    graph = tg.Graph(op(tg.Input("x", "n")))
    assert f"# It runs without kernels: {reason}" in graph.compile().source
    assert "kernels" not in graph.compile(kernels=False).source


K = np.sqrt(2 / np.pi)
USUAL = {
    "exact GELU": (
        lambda x: 0.5 * x * (1 + special.erf(x / np.sqrt(2))),
        lambda x: special.ndtr(x) + x * np.exp(-0.5 * np.square(x)) / np.sqrt(2 * np.pi),
    ),
    "GELU by tanh": (
        lambda x: 0.5 * x * (1 + np.tanh(K * (x + 0.044715 * np.power(x, 3)))),
        lambda x: 0.5 * x * K / np.cosh(K * (x + 0.044715 * x**3)) ** 2,
    ),
    "Swish": (lambda x: x * special.expit(x), lambda x: (1 + x / (1 + np.exp(x))) / (1 + np.exp(-x))),
    "Huber": (lambda x: np.where(np.abs(x) <= 1, 0.5 * x**2, np.abs(x) - 0.5), lambda x: np.clip(x, -1, 1)),
    "Huber by clipping": (
        lambda x: x * x.clip(-1, 1) - x.clip(-1, 1) ** 2 / 2,
        lambda x: np.copysign(np.minimum(np.fabs(x), 1), x),
    ),
    "Charbonnier": (lambda x: np.hypot(x, 0.5), lambda x: np.sin(np.arctan2(x, 0.5))),
    "ReLU by a step": (lambda x: x * np.heaviside(x, 0), lambda x: np.heaviside(x, 0.5)),
    "Softplus": (lambda x: np.logaddexp(0, x), lambda x: np.exp(special.log_expit(x))),
    "ELU": (
        lambda x: np.where(x > 0, x, np.expm1(x)),
        lambda x: (x > 0) + (x <= 0).astype(float) * np.exp(x),
    ),
}


@pytest.mark.parametrize("name", USUAL)
def test_users_usual_ops_fuse(name):
    forward, derivative = USUAL[name]
    op = unary("Mine", forward, lambda grad, out, x: grad * derivative(x))
    op.traceable = True
    graph = tg.Graph(tg.Sum(op(tg.Parameter("x", np.linspace(-3, 3, 9)))))
    assert "It runs as these kernels" in graph.compile().source
    ours, plain = graph.compile().value_and_grad(), graph.value_and_grad()
    np.testing.assert_allclose([ours[0], *ours[1]["x"]], [plain[0], *plain[1]["x"]], 1e-12, 1e-14)


def test_a_numba_that_imports_but_cannot_compile(monkeypatch, request):
    def fail(*_):
        raise AttributeError("module 'numpy' has no attribute 'row_stack'")

    monkeypatch.setattr(cache, "kernel_address", fail)
    support.why_unavailable.cache_clear()
    request.addfinalizer(support.why_unavailable.cache_clear)
    graph = tg.Graph(tg.Parameter("w", 3.0) ** 2).compile()
    assert tg.train_step(graph, {}, tg.SGD(0.25)) == 9 and graph.forward() == 1.5**2
    assert "without kernels: module 'numpy' has no attribute" in graph.source
