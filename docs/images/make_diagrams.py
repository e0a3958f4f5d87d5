"""Redraw the pictures of diagrams.md: python docs/images/make_diagrams.py"""

import contextlib
import shutil
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from playwright.sync_api import sync_playwright

from tinygraph.viz import draw

here = Path(__file__).resolve().parent
sys.path += [str(here.parent), str(here.parents[1] / "tests")]
from examples import run_page  # noqa: E402

with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
    run_page(here.parent / "diagrams.md", names := {})
trace = names["trace"]
draw(names["graph"]).save(here / "logistic.svg")
draw(trace).save(here / "trace.svg")
draw(names["rnn"]).save(here / "rnn.svg")
draw(import_module("course_models").transformer()[0], expand=True).save(here / "transformer.svg")

with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": 1200, "height": 760})
    page.goto(draw(trace).save(Path(folder, "steps.html")).as_uri())
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    page.screenshot(path=here / "steps.png", animations="disabled")
