"""`tinygraph check --reference`, on a class with every kind of homework."""

import json

import pytest
from typer.testing import CliRunner

from tinygraph.app.check import check_ops
from tinygraph.app.cli import app

pytestmark = pytest.mark.slow  # each check starts a process

SOLUTION = """
import os, time
import numpy as np
import tinygraph as tg
from helper import TWO

class Scale(tg.Op):
    beta = 1.0

    def forward(self, x):
        return self.beta * x

    def backward_x(self, grad, out, x):
        return self.beta * grad

class Affine(tg.Op):
    signature = "(n),(n)->(n)"

    def forward(self, a, b):
        return TWO * a + b

    def backward_a(self, grad, out, a, b):
        return 2 * grad

    def backward_b(self, grad, out, a, b):
        return grad
"""
SCALE_RULE = "return self.beta * grad"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    (tmp_path / "solution.py").write_text(SOLUTION)
    (tmp_path / "helper.py").write_text("TWO = 2")
    return tmp_path


def mark(folder, files, *options):
    """Each file's messages by op, with None for a pass."""
    for name, text in files.items():
        (folder / name).write_text(text)
    result = CliRunner().invoke(app, ["check", *files, "--reference", "solution.py", "--json", *options])
    data = json.loads(result.stdout)
    assert result.exit_code == (not data["passed"]) == any(each["message"] for each in data["ops"])
    return {name: {op["op"]: op["message"] for op in data["ops"] if op["file"] == name} for name in files}


def test_the_table_of_files_by_ops(folder, capsys):
    (folder / "an.py").write_text(SOLUTION.replace("x", "z") + "print('done')")
    (folder / "bình.py").write_text(SOLUTION.replace("self.beta *", "0 *").replace("backward_b", "_unused"))
    assert not check_ops("an.py", "bình.py", reference="solution.py")
    printed = capsys.readouterr().out
    rows = [" ".join(line.split()) for line in printed.splitlines()]
    assert rows[0] == "File Scale Affine Passed"
    assert rows[2:4] == ["an.py passed passed 2 of 2", "bình.py FAILED FAILED 0 of 2"]
    assert "Scale.forward differs from the reference" in printed and "backward_b is missing" in printed
    assert "reference=solution.Scale)" in printed


def test_what_is_missing_or_broken_fails_alone(folder):
    (folder / "own").mkdir()
    (folder / "own" / "helper.py").write_text("TWO = 3")
    files = {
        "misnamed.py": SOLUTION.replace("Scale", "Scaled"),
        "no_option.py": SOLUTION.replace("self.beta * ", "").replace("beta = 1.0", ""),
        "syntax.py": "def (",
        "asks.py": SOLUTION + "input()",
        "crashes.py": SOLUTION.replace(SCALE_RULE, "os._exit(0)"),
        "own/work.py": SOLUTION,
    }
    marks = mark(folder, files)
    assert "Scale is missing" in marks["misnamed.py"]["Scale"]
    assert "option `beta`" in marks["no_option.py"]["Scale"]
    assert "crashed Python" in marks["crashes.py"]["Scale"]
    assert [marks[name]["Affine"] for name in ("misnamed.py", "no_option.py", "crashes.py")] == [None] * 3
    assert "SyntaxError" in marks["syntax.py"]["Scale"] and "EOFError" in marks["asks.py"]["Affine"]
    assert marks["own/work.py"]["Scale"] is None and "differs" in marks["own/work.py"]["Affine"]


def test_a_call_that_never_returns_fails_and_many_slow_calls_do_not(folder):
    files = {
        "endless_rule.py": SOLUTION.replace(SCALE_RULE, "while True: np.exp(x)"),
        "endless_import.py": SOLUTION + "while True: pass",
        "slow.py": SOLUTION.replace(SCALE_RULE, f"time.sleep(0.005); {SCALE_RULE}"),
    }
    marks = mark(folder, files, "--timeout", "2")
    assert "did not return" in marks["endless_rule.py"]["Scale"] and not marks["endless_rule.py"]["Affine"]
    assert "can't be imported: it did not return" in marks["endless_import.py"]["Scale"]
    assert marks["slow.py"] == {"Scale": None, "Affine": None}


def test_a_wrong_solution_marks_nobody(folder):
    (folder / "wrong.py").write_text(SOLUTION.replace(SCALE_RULE, "return grad"))
    with pytest.raises(ValueError, match=r"The reference fails its own check: Scale\.backward_x is wrong"):
        check_ops("solution.py", reference="wrong.py")


def test_several_files_with_no_solution(capsys):
    assert not check_ops("solution.py", "absent.py")
    printed = " ".join(capsys.readouterr().out.split())
    assert "absent.py FAILED FAILED 0 of 1" in printed and "There is no file absent.py" in printed
