"""examples/gpt2.py, on the real weights. The reference values are from transformers 5.27 on PyTorch 2.14."""

import re
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import tinygraph as tg

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[1] / "examples"
PROMPT = [464, 6333, 3896, 1139, 326]  # The chain rule says that
CONTINUATION = [262, 1664, 1276, 1414, 257, 5288, 286, 720]  # the company must pay a minimum of $
COLUMNS = [0, 262, 1000, 50256]
LOGITS = [
    [-31.6921, -28.7903, -33.8833, -31.2937],
    [-55.0448, -52.8693, -59.1530, -55.2913],
    [-63.3775, -61.4969, -70.4469, -64.5914],
    [-64.9351, -55.8673, -70.6094, -64.2157],
    [-75.2644, -65.0042, -81.3528, -73.8587],
]


@pytest.fixture(scope="module")
def example():
    pytest.importorskip("safetensors", reason="needs the extra gpt2")
    return SimpleNamespace(**runpy.run_path(str(EXAMPLES / "gpt2.py")))


def test_the_logits_the_loss_and_the_likeliest_text_are_those_of_transformers(example):
    model = example.gpt2(example.MODEL)
    (logits,) = tg.Graph(model(tg.Input("ids", ("n", "t"), int))).forward(ids=[PROMPT])
    assert logits.dtype == np.float32
    np.testing.assert_allclose(logits[:, COLUMNS], LOGITS, atol=1e-3)
    loss = example.loss_graph(model).forward(ids=[PROMPT[:-1]], following=[PROMPT[1:]])
    assert loss == pytest.approx(8.3748, abs=1e-3)
    assert example.write(model, PROMPT, len(CONTINUATION), top_k=1) == PROMPT + CONTINUATION


def test_the_script_learns_a_short_file(example, tmp_path, capsys):
    file = tmp_path / "short.txt"
    file.write_text("The chain rule says that gradients multiply along a path.", encoding="utf-8")
    example.main(["The chain rule", "--tokens", "2", "--train", str(file), "--steps", "3"])
    output = capsys.readouterr().out
    first, second, third = map(float, re.findall(r"loss ([\d.]+)", output))
    assert first > second > third and output.count("The chain rule") == 2


def test_an_empty_file_is_refused(example, tmp_path, capsys):
    (tmp_path / "empty.txt").touch()
    with pytest.raises(SystemExit):
        example.main(["--train", str(tmp_path / "empty.txt")])
    assert "too little text" in capsys.readouterr().err
