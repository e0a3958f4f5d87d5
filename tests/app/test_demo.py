import contextlib
import io
import re

import numpy as np
import pytest

import tinygraph as tg
from tinygraph.app import demo
from tinygraph.app.examples import NEW_EMAIL, Tumours, spam_filter
from tinygraph.testing import GradientError


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("demo") / "new" / "folder"
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        demo.run_demo(out)
    return out, printed.getvalue()


def test_mean_accuracy_over_20_splits():
    accuracies = [tumours.evaluate(tumours.descend()).accuracy for tumours in map(Tumours, range(20))]
    assert len(set(accuracies)) > 1
    assert np.mean(accuracies) >= 0.965


def test_class_1_is_malignant_and_only_training_rows_are_scaled_by():
    tumours = Tumours()
    model = tumours.descend()
    feeds = tumours.feeds(model)
    assert model.classes_[1] == "malignant" and (tumours.y == "malignant").sum() == 212
    assert feeds["X"].shape == (455, 30) and feeds["y"].sum() == 170
    np.testing.assert_allclose([feeds["X"].mean(axis=0), feeds["X"].std(axis=0) - 1], 0, atol=1e-12)
    assert model[-1].graph_.forward(**feeds) == pytest.approx(model[-1].loss_curve_[-1], rel=1e-2)


def test_the_spam_example():
    np.testing.assert_allclose(spam_filter().predict_proba([NEW_EMAIL]), [[0.2, 0.8]])


def test_the_demo_prints_its_scores_and_writes_the_diagram(run):
    out, printed = run
    assert 95 <= float(re.search(r"Accuracy ([\d.]+)%", printed)[1]) <= 99
    for part in ("precision", "recall", "Confusion", "Least certain", "check passed", "GaussianNB", "3/24"):
        assert part in printed
    assert "Xᵀ(p − y)/n" in (out / "graph.svg").read_text("utf-8")


def test_the_report_is_one_offline_page(run, browser):
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((run[0] / "report.html").as_uri())
    assert len([url for url in requests if not url.startswith("data:")]) == 1
    story = "data.*Scaling.*graph.*derivation.*gradient check.*Training.*Evaluation.*Bayes.*spam"
    assert re.search(story, " ".join(page.locator("h2").all_inner_texts()))
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 11
    assert page.locator(".diagram svg").is_visible()


def test_a_wrong_rule_stops_the_demo(tmp_path, monkeypatch):
    monkeypatch.setattr(tg.Sigmoid, "backward_x", lambda self, grad, out, x: grad * out)
    with pytest.raises(GradientError, match="Sigmoid"):
        demo.run_demo(tmp_path)
