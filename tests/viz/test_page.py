"""The pictures and the step-through page, in a real browser."""

import pytest
from example_graphs import AWKWARD_NAMES, logistic, logistic_feeds, network, with_names

import tinygraph as tg
from tinygraph.viz import draw


@pytest.fixture
def page(browser):
    """A page on which a script error, or a request for anything but the file itself, fails the test."""
    page, problems = browser.new_page(viewport={"width": 1280, "height": 720}), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("request", lambda request: request.is_navigation_request() or problems.append(request.url))
    yield page
    page.close()
    assert not problems


def visit(page, diagram, folder):
    page.goto(diagram.save(folder / "steps.html").as_uri())


def lit(page):
    return [text.split(" = ")[0] for text in page.locator(".node.lit text:first-of-type").all_text_contents()]


def places(page):
    return page.eval_on_selector_all(".node", "all => all.map(box => box.getBoundingClientRect().toJSON())")


def test_keys_step_forward_and_then_backward_on_a_fixed_layout(page, tmp_path):
    visit(page, draw(logistic().trace(**logistic_feeds())), tmp_path)
    before, seen = places(page), []
    for _ in range(8):
        seen.append((page.inner_text("section:visible h2").split(":")[0], "".join(sorted(lit(page)))))
        assert places(page) == before
        page.keyboard.press("ArrowRight")
    assert seen == [
        ("Given", "Xbwy"), ("Forward", "z"), ("Forward", "p"), ("Forward", "L"),
        ("Backward ①", "L"), ("Backward ②", "p"), ("Backward ③", "z"), ("Gradients", "bw"),
    ]  # fmt: skip
    assert page.inner_text("#counter") == "8 / 8"
    assert page.is_disabled("#next")


def test_a_step_shows_its_rule_shapes_and_numbers_and_no_gradient_shows_early(page, tmp_path):
    visit(page, draw(logistic().trace(X=[[2, 1, 0]], y=[1])), tmp_path)
    gradient = page.locator(".node text", has_text="∂L/∂w")
    assert not gradient.is_visible()
    page.keyboard.press("End")
    page.click("#previous")
    step = page.locator("section:visible")
    assert step.locator("tr[title='∂L/∂w = Xᵀ(∂L/∂z)'] math").count() == 2
    assert "(3,) = (3, n) @ (n,)" in step.inner_text()
    assert "∂L/∂w\t(3,)\t[−1, −0.5, 0]" in step.inner_text()
    assert gradient.is_visible()
    page.keyboard.press("ArrowLeft")
    assert "cancels" in page.inner_text("section:visible")
    assert not gradient.is_visible()
    page.click(".node:has-text('z = Xw')")
    page.click("#next")
    assert page.inner_text("section:visible h2") == "Forward: Sigmoid"


def test_names_stay_text_on_the_page(page, tmp_path):
    visit(page, draw(with_names(AWKWARD_NAMES).trace(data=[1])), tmp_path)
    assert set(page.locator("section:visible td:first-child").all_text_contents()) >= set(AWKWARD_NAMES)
    assert page.locator("img").count() == 0


@pytest.mark.parametrize(
    "graph", [logistic(0.1).trace(**logistic_feeds(9)), network(3), with_names(AWKWARD_NAMES)]
)
def test_text_fits_its_box_and_a_narrow_notebook_crops_nothing(page, graph):
    page.set_content(f'<div style="width:500px">{draw(graph)._repr_html_()}</div>')
    assert page.locator("svg").bounding_box()["width"] <= 500
    sticking_out = """all => all.filter(text => {
        const inner = text.getBBox(), outer = text.parentNode.querySelector("path, polygon").getBBox();
        return inner.x < outer.x || inner.x + inner.width > outer.x + outer.width;
    }).map(text => text.textContent)"""
    assert page.eval_on_selector_all(".node text", sticking_out) == []


@pytest.mark.parametrize("direction", ["LR", "TB"])
def test_every_step_fits_a_projector_without_scrolling(page, tmp_path, direction):
    visit(page, draw(network(1).trace(X=[[1, 2, 3]], Y=[[0, 1, 0]]), direction=direction), tmp_path)
    while not page.is_disabled("#next"):
        page.keyboard.press("ArrowRight")
        assert page.eval_on_selector("main", "panel => panel.scrollHeight <= panel.clientHeight")
        formulas = page.locator("section:visible .tinygraph-math table").bounding_box()
        assert formulas["x"] + formulas["width"] <= 1280


def test_a_derivation_keeps_its_alignment_under_jupyters_styles(page):
    style = ".lab :not(.a).output td { text-align: right } .lab tr:nth-child(odd) { background: grey }"
    html = tg.explain(logistic()).html()
    page.set_content(f'<style>{style}</style><div class="lab"><div class="output">{html}</div></div>')
    assert page.eval_on_selector("td.left + td", "cell => getComputedStyle(cell).textAlign") == "left"
    assert page.eval_on_selector("tr", "row => getComputedStyle(row).backgroundColor") == "rgba(0, 0, 0, 0)"


def test_a_derivation_is_typeset_with_no_script(page):
    page.set_content(tg.explain(logistic()).html())
    top, bottom = (each.bounding_box() for each in page.locator("mfrac").first.locator("> *").all())
    assert top["y"] < bottom["y"]
    assert page.locator("script").count() == 0
