import io
import re
import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pypdf
import pytest

from tinygraph import viz
from tinygraph.app.dataset import load_dataset
from tinygraph.app.learning.coefficients import coefficient_table
from tinygraph.app.learning.training import train
from tinygraph.app.reports.pages import report_page
from tinygraph.models import LogisticRegression

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def report(tmp_path, monkeypatch):
    """Train on a table with these labels. Return the page and its plots' titles, without painting them."""
    monkeypatch.setattr(viz.Plot, "png", lambda plot: b"")

    def write(labels, model=None, tested=None, **options):
        rng = np.random.default_rng(0)
        for name, column in [("data.csv", labels), ("test.csv", tested or labels)]:
            size = pd.factorize(np.array(column))[0] + rng.normal(size=len(column))
            pd.DataFrame({f"size {MARKUP}": size, "label": column}).to_csv(tmp_path / name, index=False)
        data = load_dataset(tmp_path / "data.csv", "label")
        result = train(data, model, test=tested and tmp_path / "test.csv", **options)
        page = report_page(result)
        (tmp_path / "report.html").write_text(page, "utf-8")
        assert f"{result.evaluation.accuracy:.1%}" in page
        return page, " | ".join(re.findall('<img alt="(.*?)"', page))

    return write


def test_a_graph_model_gets_its_diagram_and_derivation_and_names_stay_text(report):
    page, plots = report([MARKUP, "$\\x$"] * 20, positive=MARKUP, threshold=0.25)
    assert MARKUP not in page and "&lt;img src=x" in page
    assert "<svg" in page and "<math" in page
    assert "② g ⊙ p(1 − p)" in page  # the diagram has the backward rules
    assert re.search("Confusion.*wrong at 0.25.*ROC.*Precision.*Loss.*telling", plots)


@pytest.mark.parametrize(("model", "last_plot"), [("gaussian", "bell curve"), ("mixed", "recall")])
def test_naive_bayes_has_no_graph(report, model, last_plot):
    page, plots = report([1, 2, 3] * 15, model)
    assert "<svg" not in page and plots.endswith(last_plot)


def test_a_test_file_with_one_known_class_and_a_new_one(report):
    assert "ROC" not in report([1, 2] * 20, "mixed", tested=["1", "other"] * 3)[1]


def test_many_classes_keep_the_pictures_small(report):
    assert "30 commonest classes" in report([f"c{number}" for number in range(32)] * 5, "mixed")[1]


def test_without_graphviz_the_page_says_why(report, monkeypatch):
    def fail(diagram):
        raise RuntimeError("needs Graphviz")

    monkeypatch.setattr(viz.Diagram, "svg", fail)
    page, _ = report(["a", "b"] * 20)
    assert "needs Graphviz" in page and "<math" in page


def test_coefficients_are_in_the_columns_own_units(tmp_path):
    """A fit on raw numbers and reference coding, made by hand, is the reference."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"mass": rng.normal(70, 9, 300).round(1), "grade": rng.choice(list("cab"), 300)})
    table["label"] = (table.mass - 70) / 9 + (table.grade == "b") + rng.logistic(size=300) > 0
    table.assign(mass=table.mass.astype(str) + " kg").to_csv(tmp_path / "t.csv", index=False)
    result = train(load_dataset(tmp_path / "t.csv", "label"), C=np.inf, refit=True)
    shown, _ = coefficient_table(result.pipeline, *result.fitted_on)

    X = pd.get_dummies(table[["mass", "grade"]], drop_first=True, dtype=float)
    expected = LogisticRegression(C=np.inf).fit(X, table.label).summary(X, table.label)
    terms = ["intercept", "mass (kg)", "grade = b (against a)", "grade = c (against a)"]
    np.testing.assert_allclose(shown.loc[terms], expected, rtol=2e-3)


def test_coefficients_beside_free_text_give_the_models_own_log_odds(tmp_path):
    rng = np.random.default_rng(0)
    remarks = [" ".join(rng.choice(["good", "bad", "slow", "fine", "very", "work"], 7)) for _ in range(90)]
    table = pd.DataFrame({"remark": remarks, "mass": rng.normal(70, 9, 90).round(1)})
    table["label"] = table.mass + 9 * rng.logistic(size=90) > 70
    table.to_csv(tmp_path / "t.csv", index=False)
    result = train(load_dataset(tmp_path / "t.csv", "label"))
    shown = coefficient_table(result.pipeline, *result.fitted_on)[0].coefficient.to_dict()
    at_0, at_1 = result.pipeline.decision_function(pd.DataFrame({"remark": "", "mass": [0, 1]}))
    assert shown == pytest.approx({"intercept": at_0, "mass": at_1 - at_0}, rel=1e-3)


def test_a_penalised_table_says_how_to_get_p_values(report):
    page, _ = report(["a", "b", "c"] * 15)
    assert "odds ratio" in page and "--C inf" in page and "AUC" in page


def test_it_says_what_its_symbols_and_probabilities_mean(report):
    page, _ = report(["no", "yes"] * 20)
    assert "1 for “yes” and 0 for “no”" in page and "probability of “yes”" in page
    assert "strength of the penalty" in page and "read the ROC curve" in page
    assert re.search(r"[0-9]% for (yes|no)<", page)


def test_the_least_certain_rows_come_with_their_text(tmp_path):
    words = ["good fine nice", "bad poor awful"]
    texts = [f"{words[at % 2]} film number {at} <b>" for at in range(60)]
    pd.DataFrame({"review": texts, "label": ["up", "down"] * 30}).to_csv(tmp_path / "t.csv", index=False)
    result = train(load_dataset(tmp_path / "t.csv", "label"))
    page, rows = report_page(result), [doubt["row"] for doubt in result.summary()["least_certain"]]
    assert len(rows) == 5
    assert all(texts[row - 1].replace("<b>", "&lt;b&gt;") in page for row in rows)


def test_the_bars_unit_and_sign_are_explained_and_the_penalty_is_short(report):
    page, _ = report(["no", "yes"] * 21)
    assert re.search(r"standard\s+deviation", page) and "right favours “yes”" in page
    assert not re.search(r"<mn>[0-9.]{12}", page)
    assert "against\n“a” alone" in report(["a", "b", "c"] * 15)[0]


BROKEN_WORDS = """cells => cells.flatMap(cell => [...cell.textContent.matchAll(/[a-z]+/g)].filter(word => {
    const range = new Range();
    range.setStart(cell.firstChild, word.index);
    range.setEnd(cell.firstChild, word.index + word[0].length);
    return range.getClientRects().length > 1;
}).map(word => word[0]))"""


@pytest.mark.slow
def test_words_stay_whole_and_paper_has_headers_and_a_large_plot(browser, tmp_path):
    address, rng = "w" * 150, np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(90, 70)).round(2), columns=[address, *(f"x{n}" for n in range(69))])
    table.assign(label=["malignant", "benign", "borderline"] * 30).to_csv(tmp_path / "t.csv", index=False)
    result = train(load_dataset(tmp_path / "t.csv", "label"))
    (tmp_path / "report.html").write_text(report_page(result), "utf-8")
    page = browser.new_page(viewport={"width": 390, "height": 844})
    page.goto((tmp_path / "report.html").as_uri())
    assert set(page.eval_on_selector_all(".plain :is(td, th)", BROKEN_WORDS)) == {address}

    sheets = [x.extract_text() for x in pypdf.PdfReader(io.BytesIO(page.pdf(format="A4"))).pages]
    with_coefficients = [text for text in sheets if re.search(r"malignant\s+x[0-9]+\s+-?[0-9]", text)]
    assert len(with_coefficients) > 1 and all("class term" in text for text in with_coefficients)
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 672, "height": 1000})
    assert page.evaluate("document.documentElement.scrollWidth") <= 672
    assert page.get_by_alt_text("Precision and recall").bounding_box()["width"] > 500  # the third of three
    page.close()


SMALLEST_DIAGRAM_TEXT = """texts => Math.min(...texts.map(
    text => text.getAttribute("font-size") * text.getBoundingClientRect().width / text.getBBox().width))"""


@pytest.mark.parametrize(("model", "options"), [("logistic", {"C": np.inf}), ("mlp", {})])
def test_paper_keeps_all_the_text_and_a_phone_can_read_the_diagram(report, browser, tmp_path, model, options):
    report(["Adelie Penguin", "Chinstrap penguin", "Gentoo penguin"] * 15, model, **options)
    page = browser.new_page(viewport={"width": 390, "height": 844})
    page.goto((tmp_path / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.eval_on_selector(".tinygraph-math", "math => math.scrollWidth <= math.clientWidth")
    assert page.eval_on_selector_all("svg text", SMALLEST_DIAGRAM_TEXT) >= 10

    def letters(text):
        return Counter(x for x in unicodedata.normalize("NFKC", text) if x.isascii() and x.isalnum())

    printed = "".join(x.extract_text() for x in pypdf.PdfReader(io.BytesIO(page.pdf(format="A4"))).pages)
    assert not letters(page.text_content("body").replace(page.text_content("body style"), "")) - letters(
        printed
    )
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 672, "height": 1000})  # A4, less its margins
    assert page.evaluate("document.documentElement.scrollWidth") <= 672
    assert page.eval_on_selector_all("svg text", SMALLEST_DIAGRAM_TEXT) >= 11  # which is over 8 pt
    page.close()
