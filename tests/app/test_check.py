import json

import pytest
from typer.testing import CliRunner

from tinygraph.app.check import check_ops
from tinygraph.app.cli import app

pytestmark = pytest.mark.slow  # each check starts a process

OPS = """
import tinygraph as tg
from tinygraph import Sigmoid
{imports}

class Base(tg.Op):
    pass

class Scale(Base):
    def forward(self, x, by):
        return x * by

    def backward_x(self, grad, out, x, by):
        return tg.unbroadcast(grad * by * {factor}, x.shape)

if __name__ == "__main__":
    raise RuntimeError("this is not run")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    return tmp_path


def write(folder, **files):
    folder.mkdir(exist_ok=True)
    for name, text in files.items():
        (folder / f"{name}.py").write_text(text)


def test_a_file_called_models_that_imports_its_neighbour(folder, capsys):
    write(
        folder / "work",
        models=OPS.format(imports="from neighbour import ONE", factor="ONE"),
        neighbour="ONE = 1",
    )
    assert check_ops("work/models.py")
    printed = capsys.readouterr().out
    assert "Scale" in printed and "by: no rule" in printed and "1 of 1 passed" in printed
    assert "Sigmoid" not in printed and "Base" not in printed
    assert sorted(path.name for path in folder.rglob("*")) == ["models.py", "neighbour.py", "work"]


@pytest.mark.parametrize("target", ["kit.layers", "kit/layers.py", "kit", "kit/"])
def test_a_wrong_rule_in_a_package(folder, capsys, target):
    layers = OPS.format(imports="from .signs import SIGN", factor="SIGN")
    write(folder / "kit", __init__="from .layers import Scale", layers=layers, signs="SIGN = -1")
    assert not check_ops(target)
    printed = capsys.readouterr().out
    assert "FAILED" in printed and "the sign is flipped" in printed and "0 of 1 passed" in printed


def test_a_broken_op_does_not_hide_the_others(folder, capsys):
    broken = """
class NeedsMore(Scale):
    def __init__(self, x, by, size): ...

class Misspelt(tg.Op):
    def foward(self, x): ...
    def backward_x(self, grad, out, x): ...
"""
    write(folder, mine=OPS.format(imports="", factor=1) + broken)
    assert not check_ops("mine.py")
    printed = capsys.readouterr().out
    assert "NeedsMore could not be checked" in printed and "Misspelt needs a forward" in printed
    assert "1 of 3 passed" in printed


@pytest.mark.parametrize(
    ("text", "target", "message"),
    [
        ("from tinygraph import Sum", "mine.py", "defines no op"),
        ("\n1 / 0", "mine.py", r"ZeroDivisionError.*mine.py, line 2"),
        ("def (", "mine.py", r"SyntaxError.*line 1"),
        ("raise SystemExit(0)", "mine", "SystemExit"),
        ("", "other.py", "There is no file other.py"),
        ("", "no_such_module", "No module named 'no_such_module'"),
    ],
)
def test_a_target_with_nothing_to_check_is_an_error(folder, text, target, message):
    write(folder, mine=text)
    with pytest.raises(ValueError, match=message):
        check_ops(target)


def test_json_and_strict(folder):
    more = """
print("loading")

class Masked(Scale):
    domain = {"by": tg.Indices(2)}
"""
    write(folder, mine=OPS.format(imports="", factor=1) + more)
    lenient = CliRunner().invoke(app, ["check", "mine.py", "--json"])
    data = json.loads(lenient.stdout)
    assert lenient.exit_code == 0 and data["passed"]
    assert data["ops"][0]["rules"]["x"] > 50 and data["ops"][0]["rules"]["by"] is None
    strict = CliRunner().invoke(app, ["check", "mine.py", "--json", "--strict"])
    scale, masked = json.loads(strict.stdout)["ops"]
    assert strict.exit_code == 1 and masked["passed"]
    assert (scale["op"], scale["passed"]) == ("Scale", False) and "backward_by is missing" in scale["message"]
