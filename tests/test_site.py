"""The built manual, opened from disk with no network. `make docs` builds it and runs these."""

from pathlib import Path
from urllib.parse import unquote, urlsplit
from urllib.request import url2pathname

import pytest
from examples import blocks

from tinygraph import viz

pytestmark = pytest.mark.site
ROOT = Path(__file__).parents[1]
SITE = ROOT / "site"
PAGES = sorted(page.relative_to(ROOT / "docs").with_suffix(".html") for page in ROOT.glob("docs/**/*.md"))
ARE_CUT = "all => all.filter(each => each.scrollWidth > each.clientWidth).map(each => each.textContent)"


@pytest.fixture
def tab(browser):
    """A tab that is offline, and fails the test if anything doesn't load or a script raises."""
    tab, faults = browser.new_context(offline=True).new_page(), []
    tab.on(
        "request", lambda request: request.url.startswith(("file:", "data:")) or faults.append(request.url)
    )
    tab.on("requestfailed", lambda request: "ABORTED" in request.failure or faults.append(request.url))
    tab.on("pageerror", lambda error: faults.append(error.message))
    yield tab
    tab.context.close()
    assert faults == []


def visit(tab, page):
    tab.goto((SITE / page).as_uri())


def test_links_from_the_index_reach_every_page_and_lead_only_to_files(tab):
    waiting, ids, anchors = [SITE / "index.html"], {}, set()
    while waiting:
        if (page := waiting.pop()) in ids:
            continue
        visit(tab, page)
        ids[page] = set(tab.eval_on_selector_all("[id]", "all => all.map(each => each.id)"))
        assert tab.evaluate("[...document.images].filter(image => !image.naturalWidth).map(i => i.src)") == []
        for link in map(urlsplit, set(tab.evaluate("[...document.links].map(link => link.href)"))):
            if link.scheme == "file":
                target = Path(url2pathname(link.path))
                assert target.is_file() and target.is_relative_to(SITE), f"{page} links to {target}"
                waiting += [target] if target.suffix == ".html" else []
                anchors |= {(target, unquote(link.fragment))} if link.fragment else set()
    assert set(ids) == {SITE / page for page in PAGES}
    assert [(page, anchor) for page, anchor in anchors if anchor not in ids[page]] == []


def test_search_works_from_disk(tab):
    visit(tab, "index.html")
    tab.get_by_role("textbox", name="Search").press_sequentially("negative sampling")
    tab.locator(".md-search-result__link[href*='embeddings.html']").first.click()
    tab.wait_for_url("**/lessons/embeddings.html*")


@pytest.mark.parametrize("width", [390, 1024])
def test_pages_formulas_and_the_ops_rules_fit_the_window(tab, width):
    tab.set_viewport_size({"width": width, "height": 768})
    for page in PAGES:
        visit(tab, page)
        assert tab.evaluate("document.documentElement.scrollWidth") <= width, page
        assert tab.eval_on_selector_all(".arithmatex", ARE_CUT) == [], page
    visit(tab, "ops.html")
    assert tab.locator("article table").evaluate("table => table.getBoundingClientRect().right") <= width


@pytest.mark.parametrize(
    "lesson", sorted({*ROOT.glob("docs/lessons/*.md")} - {ROOT / "docs/lessons/index.md"})
)
def test_a_lesson_shows_its_outputs_pictures_and_mathematics(tab, lesson):
    tab.set_viewport_size({"width": 1280, "height": 768})
    visit(tab, f"lessons/{lesson.stem}.html")
    key_pictures = sum(block.picture is not None for block in blocks(lesson))
    assert tab.locator("article img").count() == tab.locator(".output img").count() >= key_pictures > 0
    assert tab.locator(".output pre").count() > 0
    assert tab.eval_on_selector_all(".highlight code", ARE_CUT) == []
    assert (
        tab.locator(".arithmatex:has(math)").count() == lesson.read_text(encoding="utf-8").count("$$") / 2 > 0
    )
    assert "\\" not in "".join(tab.locator(".arithmatex").all_text_contents())  # no unknown LaTeX command
    with tab.expect_download() as download:
        tab.get_by_role("link", name="Download as a notebook").click()
    assert download.value.suggested_filename == f"{lesson.stem}.ipynb"
    assert download.value.path().read_bytes() == (SITE / f"lessons/{lesson.stem}.ipynb").read_bytes()


def test_the_api_reference_has_inherited_methods_and_real_defaults(tab):
    visit(tab, "api.html")
    for name in ["Graph.vjp", "tinygraph.train", "testing.check_op", "viz.draw", "MultinomialNB.partial_fit"]:
        assert tab.locator(f"[id$='{name}']").count() == 1, name
    for name in dir(viz):
        assert tab.locator(f"[id^='viz.'][id$='.{name}']").count() == 1, name
    text = tab.locator("article").inner_text()
    assert "<factory>" not in text and " at 0x" not in text
    assert "forward(**feeds)" in text and "*_" not in text
    assert tab.locator("article p :not(code, a, em, strong)").count() == 0, (
        "a docstring's <tag> needs backticks"
    )
