"""The README, the manual and the lessons say what the code does."""

import re
import runpy
import sys
import types
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
GENERATED = runpy.run_path(str(ROOT / "docs" / "generate.py"))["PAGES"]


def examples(page):
    """Each Python block, padded so that an error gives the page's own line number."""
    text = page.read_text(encoding="utf-8")
    blocks = re.finditer(r"^```python[^\n]*\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in blocks]


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setitem(sys.modules, "example", module := types.ModuleType("example"))
    for source in examples(page):
        exec(compile(source, page, "exec"), vars(module))


@pytest.mark.parametrize("file", GENERATED)
def test_generated_pages_are_current(file):
    assert (ROOT / "docs" / file).read_text(encoding="utf-8") == GENERATED[file](), "run docs/generate.py"
