"""The checker on a course's layers: no false alarm, options and indices drawn, the cause named."""

import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from checker_cases import layers
from checker_cases.mistakes import MISTAKES, edited, stated_cause
from hypothesis import configuration, given, settings
from hypothesis import strategies as st

import tinygraph as tg
from tinygraph.testing import GradientError, check_graph, check_op, op_check


def message(op, **settings):
    with pytest.raises(GradientError) as caught:
        check_op(op, **settings)
    return str(caught.value)


def rerun(text, **names):
    """The message from the line under "reproduce"."""
    with pytest.raises(GradientError) as caught:
        eval(text.split("reproduce:")[1].strip(), {"check_op": check_op, "tg": tg, "np": np, **names})
    return str(caught.value)


@pytest.mark.parametrize("layer", layers.LAYERS)
def test_a_right_layer_passes(layer):
    check_op(layer, examples=12)


@pytest.mark.slow
@pytest.mark.parametrize("words", MISTAKES)
def test_the_cause_is_named_and_the_last_line_reproduces_the_failure(words, monkeypatch):
    op = MISTAKES[words]
    text = message(op)
    assert words in stated_cause(text)
    monkeypatch.setattr(op_check, "likely_cause", lambda *_: "not looked for")  # for speed
    assert rerun(text, **{op.__name__: op}).splitlines()[0] == text.splitlines()[0]


@pytest.mark.parametrize("layer", [layers.BatchNorm, layers.StagedBatchNorm])
def test_batch_normalisation_where_its_output_has_lost_its_digits(layer):
    point = {
        "x": [[-1.5e-11], [-3.2e-11], [-3.9e-11]],
        "gain": [-3e-12],
        "bias": [5],
        "grad": [[2], [3], [-1]],
    }
    check_op(layer, at=point)


def test_attention_where_a_whole_row_is_masked():
    check_op(layers.MaskedAttention, seed=8)


def test_a_loss_whose_probability_has_lost_its_digits():
    z = tg.Parameter("z", [[0.0, -740.0, 0.0], [1.0, 2.0, 3.0]])
    check_graph(tg.Graph(layers.SoftmaxLoss(z, [1, 0])))
    check_graph(tg.Graph(layers.LogitLoss(tg.Parameter("z", [35.0, 1.0, 32.0]), [0, 1, 0])))


def test_an_option_hides_nothing_unless_the_caller_fixes_it():
    elu = MISTAKES["a missing factor alpha"]
    assert "options:      alpha=0.6\n" in message(elu)
    check_op(elu, alpha=1.0, examples=20)
    pool = MISTAKES["overlapping windows"]
    assert "stride=1" in message(pool, size=2)
    check_op(pool, size=2, stride=2, examples=20)


def test_a_value_that_the_forward_pass_refuses_is_skipped():
    class Picky(layers.ELU):
        def forward(self, x):
            if self.alpha != 1:
                raise ValueError("alpha must be 1")
            return super().forward(x)

        def backward_x(self, grad, out, x):
            return grad * np.where(x > 0, 1, out + 1)

    assert check_op(Picky, examples=30).judged["x"] > 15


def test_sizes_are_distinct_in_the_case_that_is_shown():
    text = message(MISTAKES["a missing 1/n"])
    n, k = np.shape(eval(text.split("at=")[1][:-1])["z"])
    assert n != k and f"n = {n}: a missing 1/n?" in text


def test_a_wrong_rule_on_a_structured_domain_and_a_right_one_in_a_graph():
    wrong = edited("LogDet", "backward_a", "grad *", "2 * grad *")
    text = message(wrong)
    assert "2 times too large" in text and rerun(text, LogDet=wrong).startswith("LogDet.backward_a is wrong")
    w = tg.Parameter("w", [[1.0, 2.0], [0.5, -1.0]])
    check_graph(tg.Graph(layers.LogDet(w @ w.T + np.eye(2))))


def test_a_helper_is_not_a_misspelt_rule():
    class Scale(tg.Op):
        def _backward(self, grad, y):
            return self.backward_both(grad, y)

        def backward_both(self, grad, y):
            return grad * y

        def forward(self, x, y):
            return x * y

        def backward_x(self, grad, out, x, y):
            return tg.unbroadcast(self._backward(grad, y), x.shape)

    assert list(check_op(Scale, examples=10).judged) == ["x"]


def test_attention_gets_no_huge_input():
    rows = []

    class Attention(layers.CausalAttention):
        def forward(self, q, k, v):
            rows.append(len(q))
            return super().forward(q, k, v)

    check_op(Attention, examples=100)
    assert 7 < max(rows) <= 130


def test_any_number_of_inputs_in_the_line_to_paste():
    class Concat(tg.Concat):
        def backward_xs(self, grad, out, *xs):
            return super().backward_xs(grad, out, *xs)[::-1]

    text = message(Concat)
    assert "'xs': [[" in text and rerun(text, Concat=Concat) == text


@pytest.mark.parametrize("side", [2, 16])
def test_a_graph_names_the_pool_that_gives_every_tie_the_whole_gradient(side):
    class Pool(tg.MaxPool2d):
        def backward_x(self, grad, out, x):
            grad, out = (each.repeat(2, axis=2).repeat(2, axis=3) for each in (grad, out))
            return grad * (x == out)

    images = np.random.default_rng(0).integers(2, size=(8, 1, side, side))
    X = tg.Input("X", ("n", 1, side, side))
    loss = tg.Sum(Pool(X * tg.Parameter("w", 1.5) + tg.Parameter("b", 0.25), name="P") ** 2)
    with pytest.raises(GradientError, match=r"(?s)^Pool.backward_x at 'P'.*ties are counted"):
        check_graph(tg.Graph(loss), X=images)


def test_an_unrelated_module_does_not_change_what_is_drawn(tmp_path):
    (tmp_path / "unused.py").write_text("UNUSED = 100\nOTHERS = 0.123, 127, -2.2, 240")
    script = """
import hashlib, tinygraph as tg, tinygraph.testing as testing

def digest():
    seen = hashlib.sha1()
    class Op(tg.Tanh):
        def forward(self, x):
            seen.update(x.tobytes())
            return super().forward(x)
    testing.check_op(Op, examples=60)
    return seen.hexdigest()

before = digest()
import unused
assert digest() == before
try:
    testing.check_op(type("Wrong", (tg.Tanh,), {"backward_x": lambda self, grad, out, x: grad}))
except testing.GradientError as error:
    assert "x = 3" in str(error)
"""
    (tmp_path / "script.py").write_text(script)
    environment = {name: value for name, value in os.environ.items() if not name.startswith("HYPOTHESIS")}
    done = subprocess.run(
        [sys.executable, "-B", "script.py"], cwd=tmp_path, env=environment, capture_output=True
    )
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert sorted(os.listdir(tmp_path)) == ["script.py", "unused.py"]


@settings(max_examples=2)
@given(st.integers(0, 100))
def test_inside_given(seed):
    check_op(tg.Tanh, seed=seed, examples=5)
    assert "a missing 1/n" in message(MISTAKES["a missing 1/n"], seed=seed)


def test_in_two_threads_and_nothing_global_changes():
    def state():
        home = configuration.storage_directory(intent_to_write=False).path
        return home, random.getstate(), np.random.get_state()[1].tolist(), np.geterr(), settings.default

    before, op = state(), MISTAKES["repeated indices aren't summed"]
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(message, [op] * 2)) == [message(op)] * 2
    assert state() == before
