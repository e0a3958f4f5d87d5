import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")


def pytest_itemcollected(item):
    """A test in a browser is slow. Those of the built manual have a mark of their own."""
    if "browser" in item.fixturenames and not item.get_closest_marker("site"):
        item.add_marker(pytest.mark.slow)


def pytest_collection_finish():
    """The libraries' objects last. Searching them for garbage would take a tenth of the suite's time."""
    given(strategies.none())(lambda _: None)()  # Hypothesis's first run warns if it meets frozen objects
    gc.freeze()
    gc.set_threshold(100_000)


@pytest.fixture(scope="session")
def public_data():
    """The folder of other people's data sets, which a plain clone doesn't have."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside this clone")
    return folder


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium. Its tests skip where there is none, except in CI."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-background-networking"])
