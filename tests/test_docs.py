"""The README, the manual and the lessons say what the code does."""

import re
import sys
import types
from pathlib import Path

import generate
import pytest
from examples import blocks, has_examples, run_page

import tinygraph as tg

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
LONG_LESSONS = {"convolution", "sequences", "second-derivatives", "generating"}  # which train networks
WITH_EXAMPLES = [
    pytest.param(page, marks=[pytest.mark.slow] if page.stem in LONG_LESSONS else [])
    for page in filter(has_examples, PAGES)
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run_and_give_what_the_page_quotes(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setitem(sys.modules, "example", module := types.ModuleType("example"))
    for file in run_page(page, vars(module)):
        assert file.is_file(), "run docs/images/make_lessons.py"


EXAMPLE = "```python\nprint('loss  0.25')\n[1, 2]\n```\n\nSome prose.\n\n"
COMMAND = "```console\n$ tinygraph --help\n"


@pytest.mark.parametrize(
    ("text", "is_right"),
    [
        (EXAMPLE + "```text\nloss 0.25\n[1, 2]\n", True),
        (EXAMPLE + "```text\nloss ... 2]\n", True),
        (EXAMPLE + "```text\nloss 0.26\n", False),
        (EXAMPLE + "```text\nloss 0.2\n", False),
        (EXAMPLE + "```python\nx = 1\n```\n```text\nloss 0.25\n", False),
        (COMMAND + "... predict ...\n", True),
        (COMMAND + "... forecast ...\n", False),
    ],
)
def test_a_wrong_quotation_is_caught(text, is_right, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(text + "```\n", encoding="utf-8")
    if is_right:
        assert run_page(page, {}) == {}
    else:
        with pytest.raises(AssertionError, match=r"page\.md:\d+ quotes"):
            run_page(page, {})


def test_the_ops_page_is_current():
    assert generate.OPS_FILE.read_text(encoding="utf-8") == generate.ops_page(), "run docs/generate.py"


def test_a_new_op_gets_a_row_with_its_options(monkeypatch):
    class Reduction(tg.Op):
        axis = None

    class Norm(Reduction):
        """out = |x|, summed."""

        signature = "(n)->()"
        domain = {"xs": (0, 1)}
        order = 2
        is_even = property(lambda self: self.order % 2 == 0)

        def forward(self, weights, *xs): ...

    monkeypatch.setattr(tg, "Norm", Norm, raising=False)
    monkeypatch.setattr(tg, "__all__", [*tg.__all__, "Norm"])
    page = generate.ops_page()
    assert "| **`Norm(weights, *xs, axis=None, order=2)`**<br>`(n)->()` | out = \\|x\\|, summed. |" in page
    assert "Conv2d(x, kernel, stride=1, padding=0)" in page


def test_model_files_have_one_ending():
    named = r'(?:(?<![.\w])save\(\w+, "|(?<![.\w])load\("|tinygraph (?:serve|predict|explain) )[\w-]+(\.\w+)'
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    assert set(re.findall(named, text)) == {".tg"}


def test_no_lesson_has_a_shell_block_which_its_notebook_would_run():
    lessons = [page for page in PAGES if page.read_text(encoding="utf-8").startswith("---\njupyter:")]
    assert {block.language for page in lessons for block in blocks(page)} == {"python", "text", "console"}
