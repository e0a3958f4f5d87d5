"""A student can follow a run: the two passes do the arithmetic."""

import subprocess
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest
from example_graphs import logistic, logistic_feeds

import tinygraph as tg
from tinygraph import passes


def test_every_run_and_training_step_goes_through_the_passes_with_arrays(monkeypatch):
    seen, original = [], passes.backward_pass

    def spy(plan, values, grads, on):
        seen.append({(type(value), len(value)) for node, value in values.items() if node.name == "z"})
        original(plan, values, grads, on)

    graph = logistic()
    monkeypatch.setattr(passes, "backward_pass", spy)
    for _ in range(30):
        graph.value_and_grad(**logistic_feeds())
    tg.train(graph, logistic_feeds(), epochs=30)
    assert seen == [{(np.ndarray, 4)}] * 60


def test_from_value_and_grad_to_a_rule_is_two_files(monkeypatch):
    files = []

    def rule(self, grad, out, a, b):
        files.extend(Path(frame.filename) for frame in traceback.extract_stack())
        return a.T @ grad

    monkeypatch.setattr(tg.MatMul, "backward_b", rule)
    logistic().value_and_grad(**logistic_feeds())
    after_this_test = files[files.index(Path(__file__)) :]
    assert {file.name for file in after_this_test} == {"test_passes.py", "graph.py", "passes.py"}


@pytest.mark.parametrize("prepare", [lambda graph: graph, tg.Graph.compile])
def test_a_gradient_that_nobody_needs_is_never_computed(monkeypatch, prepare):
    monkeypatch.setattr(tg.MatMul, "backward_a", lambda *_: pytest.fail("the gradient of X was computed"))
    assert set(prepare(logistic()).value_and_grad(**logistic_feeds())[1]) == {"w", "b"}


def test_four_files_are_the_framework():
    files = {file.name: file for file in Path(tg.__file__).parent.glob("*.py")}
    assert set(files) == {"__init__.py", "nodes.py", "op.py", "passes.py", "graph.py"}


def test_a_first_gradient_enters_few_files():
    graph, feeds, files = logistic(), logistic_feeds(), set()
    sys.setprofile(lambda frame, *_: files.add(Path(frame.f_code.co_filename)))
    try:
        graph.value_and_grad(**feeds)
    finally:
        sys.setprofile(None)
    ours = [file for file in files if Path(tg.__file__).parent in file.parents and file.parent.name != "ops"]
    assert not any(file.parent.name in ("fast", "symbolic") for file in ours)
    assert len(ours) <= 12


def test_the_framework_needs_numpy_alone():
    script = """
import sys

class OnlyNumPy:
    def find_spec(self, name, path, target=None):
        if name.split(".")[0] not in {"numpy", "tinygraph", *sys.stdlib_module_names}:
            raise ImportError(name)

sys.meta_path.insert(0, OnlyNumPy())
import numpy as np, tinygraph as tg
X, w = tg.Input("X", ("n", 2)), tg.Parameter("w", [0.0, 0.0])
graph = tg.Graph(tg.Mean(tg.BCE(tg.Sigmoid(X @ w), 1)))
assert tg.train(graph, {"X": np.eye(2)}, epochs=3).loss[-1] < np.log(2)
assert tg.Graph(tg.grad(graph.output, w)).jacobian(X=np.eye(2))["w"].shape == (2, 2)
assert "∂L/∂w" in str(tg.explain(graph)) and "def value_and_grad" in tg.explain(graph).numpy()
assert graph.forward(X=np.zeros((2_000_000, 2))) > 0.69
"""
    subprocess.run([sys.executable, "-c", script], check=True)
