"""The pictures and the step-through page, in a real browser."""

import course_models
import numpy as np
import pytest
from example_graphs import AWKWARD_NAMES, layers, logistic, logistic_feeds, network, rnn, swish, with_names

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
    gradient = page.locator("svg text", has_text="∂L/∂w")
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
    assert page.inner_text("section:visible h2") == "Backward ③: MatMul, Add"
    page.keyboard.press("Home")
    page.click(".node:has-text('z = Xw')")
    assert page.inner_text("section:visible h2") == "Forward: MatMul, Add"


def traced(graph):
    return graph.trace(**course_models.random_feeds(graph, n=2))


def results(page):
    return page.locator("section:visible header td:first-child").all_text_contents()


@pytest.mark.parametrize(
    ("graph", "detail", "weight", "gradients"),
    [
        (rnn(1), True, "v", ["∂L/∂v"]),
        (rnn(5, lambda f: f), True, "b", ["∂L/∂b"]),
        (rnn(5), False, ", b", ["∂L/∂b"]),
        (
            course_models.transformer()[0],
            False,
            "γ₂, β₂, W₁, b₁, W₂",
            ["∂L/∂W₂", "∂L/∂W₁", "∂L/∂γ₂", "∂L/∂W₂"],
        ),
    ],
    ids=["a box", "a copy", "a shared tab", "a tab of several"],
)
def test_in_the_backward_pass_a_click_on_a_weight_goes_to_its_gradient(
    page, tmp_path, graph, detail, weight, gradients
):
    visit(page, draw(traced(graph), detail=detail), tmp_path)
    page.keyboard.press("End")
    for gradient in gradients:
        page.locator(f".node text:text-is('{weight}')").last.click()
        assert page.inner_text("section:visible h2").startswith("Backward")
        assert gradient in results(page)


@pytest.mark.slow
def test_on_an_old_projector_results_are_in_view_and_a_clicker_skips_nothing(page, tmp_path):
    page.set_viewport_size({"width": 1024, "height": 768})
    visit(page, draw(traced(course_models.transformer()[0])), tmp_path)
    state = """() => {
        const bottom = part => document.querySelector(part).getBoundingClientRect().bottom - innerHeight;
        return [location.hash, bottom("section:not([hidden]) header"), bottom("section:not([hidden])")];
    }"""
    first, last = {}, {}
    for _ in range(60):
        step, results_below, all_below = page.evaluate(state)
        first.setdefault(step, (results_below, all_below))
        last[step] = all_below
        page.keyboard.press("PageDown")
    assert len(first) == page.locator("section").count()
    assert max(results_below for results_below, _ in first.values()) <= 0
    assert max(all_below for _, all_below in first.values()) > 100
    assert max(last.values()) <= 13  # the padding


def test_a_worksheets_page_shows_its_blanks_and_prints_on_one_sheet(page, tmp_path):
    visit(page, draw(network(2).trace(X=np.ones((2, 3)), Y=np.eye(2, 3)), blank=True), tmp_path)
    blanks = page.locator("svg text", has_text="___").all()
    assert len(blanks) == 16
    assert all(blank.is_visible() for blank in blanks)
    assert page.pdf(format="A4").count(b"/Type /Page\n") == 1


def test_a_large_worksheets_page_prints_a_sheet_for_each_part(page, tmp_path):
    visit(page, draw(network(6).trace(X=np.ones((2, 3)), Y=np.eye(2, 3)), blank=True), tmp_path)
    assert page.locator("svg text", has_text="___").count() == 48
    assert page.pdf(prefer_css_page_size=True).count(b"/Type /Page\n") == page.locator("svg").count() > 1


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
        assert page.evaluate("document.documentElement.scrollHeight <= innerHeight")


PROBLEMS_ON_EVERY_STEP = """() => {
    const problems = [], next = document.querySelector("#next"), figure = document.querySelector("figure");
    for (let isLast = false; !isLast; next.click()) {
        isLast = next.disabled;
        const report = (what, part) => problems.push(`${location.hash}: ${what}: ${part.textContent}`);
        for (const part of document.querySelectorAll("nav *, section:not([hidden]) :is(h2, td, math)")) {
            const box = part.getBoundingClientRect();
            if (box.left < 0 || box.right > innerWidth) report("cut", part);
            if (parseFloat(getComputedStyle(part).fontSize) < 13) report("small", part);
        }
        const view = figure.getBoundingClientRect(), lit = document.querySelectorAll(".node.lit");
        if (!lit.length && location.hash !== "#1") report("nothing is lit", next);
        for (const part of lit) {
            const box = part.getBoundingClientRect();
            const beyond = [view.left - box.left, box.right - view.right, view.top - box.top];
            if (Math.max(...beyond, box.bottom - view.bottom) > 0.5) report("out of view", part);
            if (box.width < 0.85 * part.getBBox().width) report("shrunk", part);
        }
    }
    return problems;
}"""


@pytest.mark.parametrize(
    "source",
    [
        swish().trace(**logistic_feeds(3)),
        course_models.transformer()[0],
        rnn(),
        layers()[0].trace(),
        layers()[3],
    ],
    ids=["swish", "transformer", "rnn", "convolution", "selection"],
)
def test_no_step_is_cut_shrunk_or_out_of_view_on_a_phone_or_an_old_projector(page, tmp_path, source):
    visit(page, draw(source), tmp_path)
    for width, height in [(390, 844), (1024, 768)]:
        page.set_viewport_size({"width": width, "height": height})
        page.keyboard.press("Home")
        page.reload()
        assert page.evaluate(PROBLEMS_ON_EVERY_STEP) == []


def test_the_step_survives_a_reload_and_a_step_in_a_block_lights_the_block(page, tmp_path):
    visit(page, draw(rnn()), tmp_path)
    for _ in range(3):
        page.keyboard.press("ArrowRight")
    page.reload()
    assert page.inner_text("section:visible h2") == "Forward: MatMul, Add, Tanh, in cell 3"
    assert lit(page) == ["cell 3"]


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
