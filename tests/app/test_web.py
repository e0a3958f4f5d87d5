import io
import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from tinygraph.app.dataset import load_dataset
from tinygraph.app.learning.training import train
from tinygraph.models import GaussianNB, TableEncoder, save

pytest.importorskip("gradio")

import gradio as gr
import httpx
from playwright.sync_api import expect

from tinygraph.app import web
from tinygraph.app.web import tabs

MARKUP = "<img src=x onerror=window.ran=1>${window.ran=1}{{ran}}"
PATIENCE = 20_000  # milliseconds


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("web"), np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "size": [*(rng.normal(size=60) + np.tile([0, 4], 30)), 7.654321],
            MARKUP: [*rng.choice([MARKUP, "red"], 60), "red"],
            "label": [*["small", MARKUP] * 30, "lonely"],
        }
    )
    table.to_csv(folder / "data.csv", index=False)
    result = train(load_dataset(folder / "data.csv", "label"), positive=MARKUP, threshold=0.1)
    save(result.pipeline, folder / "own.tg")
    return folder / "own.tg"


@pytest.fixture(scope="module")
def server(model_file):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GRADIO_TEMP_DIR", str(model_file.parent / "uploads"))
        patch.setenv("GRADIO_SERVER_NAME", "localhost")  # must lose to the default, 127.0.0.1
        app = web.build_app(web.example_models() | web.load_models([model_file]))
        web.launch(app, wait=False)
        yield app
        app.close()


@pytest.fixture(scope="module")
def page(browser, server):
    page, outside = browser.new_page(), []
    page.route(
        lambda url: not url.startswith(server.local_url),
        lambda route: (outside.append(route.request.url), route.abort()),
    )
    expect.set_options(timeout=PATIENCE)
    page.goto(server.local_url)
    yield page
    assert page.evaluate("window.ran") is None
    page.close()
    assert not outside


def open_tab(page, name):
    page.get_by_role("tab", name=name).click()
    return page.locator("[role=tabpanel]:visible")


def test_the_server_is_private(server):
    assert server.local_url.startswith("http://127.0.0.1:")
    assert not (server.share or server.analytics_enabled)
    assert server.max_file_size == tabs.MAX_MEGABYTES * 2**20


def test_an_example_fills_the_form_and_predicts(page):
    tab = open_tab(page, "Cancer")
    expect(tab.locator(".prediction")).to_have_text("benign")
    tab.get_by_role("button", name="Typical malignant").click()
    expect(tab.locator(".prediction")).to_have_text("malignant")


def test_typing_an_email_shows_label_probabilities_and_working(page):
    tab = open_tab(page, "Spam")
    tab.get_by_label("email", exact=True).fill("hôm nay trời đẹp")
    expect(tab.locator(".prediction")).to_have_text("ham")
    expect(tab).to_contain_text("90%")
    expect(tab.locator("tr", has_text="trời")).to_contain_text("2/24")


def test_a_users_model_and_file(page):
    tab = open_tab(page, "Own")
    tab.get_by_label("size").fill("5")
    expect(tab.locator(".prediction")).to_have_text(MARKUP)
    rows = f"{MARKUP};size\nred;-1,5\nnew;\nred;4,5\n".encode()
    tab.locator("input[type=file]").first.set_input_files(
        {"name": "a.csv", "mimeType": "text/csv", "buffer": rows}
    )
    expect(tab).to_contain_text("Predicted 3 rows")
    download = page.request.get(tab.locator("a[download='predictions.csv']").get_attribute("href"))
    assert pd.read_csv(io.BytesIO(download.body()))["prediction"][[0, 2]].tolist() == ["small", MARKUP]


def send(tab, name):
    if tab.get_by_label("Clear", exact=True).count():
        tab.get_by_label("Clear", exact=True).click()
    file = {"name": name, "mimeType": "text/csv", "buffer": f"{MARKUP};size\nred;1.500\n".encode()}
    tab.locator("input[type=file]").first.set_input_files(file)
    expect(tab).to_contain_text("Predicted 1 row.")


def send_and_type_an_option(tab):
    send(tab, "first.csv")
    tab.get_by_text("Options for this file").click()
    tab.get_by_label("--decimal").fill(",")
    expect(tab).to_contain_text("first.csv: In the column 'size', '1.500' on line 2 would be")


def test_options_apply_as_they_are_typed_and_to_one_file_only(page):
    tab = open_tab(page, "Own")
    send_and_type_an_option(tab)
    send(tab, "second.csv")
    expect(tab.get_by_label("--decimal")).to_have_value("")


def test_a_late_answer_about_a_cleared_file_leaves_the_next_ones_outcome(page):
    page.reload()
    tab, held = open_tab(page, "Own"), []
    send_and_type_an_option(tab)

    def hold_answer_to_options(route):
        """Clearing asks twice: about the file, and then about the emptied options."""
        if len(route.request.post_data_json["data"]) == 1:
            route.continue_()
        else:
            held.append((route, route.fetch()))

    page.route("**/queue/join*", hold_answer_to_options, times=2)
    tab.get_by_label("Clear", exact=True).click()
    for _ in range(PATIENCE // 50):
        if not held:
            page.wait_for_timeout(50)
    send(tab, "second.csv")
    route, answer = held.pop()
    route.fulfill(response=answer)
    page.wait_for_timeout(500)
    assert "Predicted 1 row." in tab.inner_text()


CATEGORY = "input[role]"  # a combobox, which older Gradio calls a listbox


def test_what_is_typed_is_what_is_read(page):
    tab = open_tab(page, "Own")
    size, colour = tab.get_by_label("size"), tab.locator(CATEGORY)
    size.fill("-400,25")
    expect(tab.locator(".verdict").first).to_contain_text("far outside the training range")
    expect(tab.locator(".verdict").first).to_contain_text("'-400.25'")
    size.hover()
    page.mouse.wheel(0, 200)
    page.wait_for_function("() => scrollY > 0")
    expect(size).to_have_value("-400,25")
    for text in (MARKUP, "red"):
        colour.fill(text)
        colour.press("Tab")
        expect(tab.locator(".working")).to_contain_text(f"{MARKUP} = {text}")


def test_tab_closes_a_categorys_list_and_a_click_still_chooses(page):
    tab = open_tab(page, "Own")
    tab.locator(CATEGORY).click()
    tab.get_by_role("option", name=MARKUP).click()
    expect(tab.locator(CATEGORY)).to_have_value(MARKUP)
    tab.get_by_label("size").press("Tab")
    expect(tab.locator("ul[role=listbox]")).to_be_visible()
    page.keyboard.press("Tab")
    expect(tab.locator("ul[role=listbox]")).to_be_hidden(timeout=2000)


@pytest.fixture
def phone(page):
    page.set_viewport_size({"width": 390, "height": 760})
    yield page
    page.set_viewport_size({"width": 1280, "height": 720})


def test_a_note_moves_no_field(phone):
    tab, places = open_tab(phone, "Own"), set()
    for text, shown in [("0", "small"), ("900", "far outside"), ("big", "holds numbers")]:
        tab.get_by_label("size").fill(text)
        expect(tab.locator(".verdict").first.get_by_text(shown)).to_be_in_viewport(ratio=0.95)
        places.add(tab.get_by_label("size").evaluate("field => field.getBoundingClientRect().top + scrollY"))
    assert len(places) == 1


def test_the_working_starts_with_the_predicted_class_and_keeps_its_names_in_view(phone):
    tab = open_tab(phone, "Own")
    tab.get_by_label("size").fill("-1")
    expect(tab.locator(".working th")).to_have_text(["term", "value", "small", MARKUP, "lonely"])
    shares = tab.locator(".working tr").last.locator("td")
    assert float(shares.nth(2).inner_text()) > 0.9
    shares.first.scroll_into_view_if_needed()
    expect(shares.nth(2)).to_be_in_viewport(ratio=1)
    shares.last.scroll_into_view_if_needed()
    expect(shares.first).to_be_in_viewport(ratio=1)


def test_a_refused_file_shows_why_and_can_be_mended(phone, tmp_path):
    phone.reload()
    tab = open_tab(phone, "Own")

    def choose(content):
        (tmp_path / "rows.csv").write_text(content)
        with phone.expect_file_chooser() as chooser:
            tab.get_by_text("Click to Upload").click()
        tab.locator("div.upload").evaluate("area => area.scrollIntoView({block: 'end'})")
        chooser.value.set_files(tmp_path / "rows.csv")

    choose("1" * (tabs.MAX_MEGABYTES * 2**20 + 1))
    expect(phone.get_by_text("maximum allowed size")).to_be_visible()
    expect(tab.get_by_text("Error", exact=True)).to_be_hidden()
    expect(tab.get_by_text("too large")).to_be_in_viewport(ratio=1)
    choose(f"{MARKUP};size\nred;-\nred;about 3\nred;3\n")
    expect(tab.get_by_text("Correct that")).to_be_in_viewport(ratio=1)
    expect(tab.locator("div.download")).to_be_hidden()
    expect(tab.get_by_text("too large")).to_be_hidden()
    tab.get_by_text("Options for this file").click()
    tab.get_by_label("--missing").fill("-\nabout 3\n")
    expect(tab).to_contain_text("Predicted 3 rows")
    expect(tab.locator("a[download='predictions.csv']")).to_be_visible()


def test_only_columns_are_said_to_be_in_standard_deviations(model_file):
    data = load_dataset(model_file.with_name("data.csv"), "label")
    assert "standard deviations" in tabs.predict_row(train(data).pipeline, 1, "red")[2]
    working = tabs.predict_row(train(data, "mlp").pipeline, 1, "red")[2]
    assert "hidden unit" in working and "standard deviations" not in working


def test_a_tie_is_called_one(page):
    tab = open_tab(page, "Spam")
    tab.get_by_label("email", exact=True).fill("hello there")
    expect(tab.locator(".prediction")).to_have_text("a tie")
    expect(tab).to_contain_text("no known word")
    expect(tab).to_contain_text("four emails")


def test_the_working_of_three_classes_fits(page):
    table = open_tab(page, "Own").locator(".working .wide")
    assert table.evaluate("table => table.scrollWidth <= table.clientWidth")


def test_the_slider_retrains(page):
    tab = open_tab(page, "Graph")
    expect(tab.locator(".diagram svg")).to_have_count(2)
    expect(tab.get_by_alt_text("Loss: converging")).to_be_visible()
    tab.locator("input[type=range]").fill("-6")
    expect(tab.get_by_alt_text("Loss: flat")).to_be_visible()
    tab.locator("input[type=number]").fill("")
    expect(tab).to_contain_text("Give the learning rate")


def test_a_phone_keeps_the_answer_in_view_and_the_diagram_legible(page, phone):
    tab = open_tab(page, "Cancer")
    tab.get_by_label("worst symmetry").scroll_into_view_if_needed()
    expect(tab.locator(".prediction")).to_be_in_viewport()
    assert open_tab(page, "Graph").locator(".diagram svg text").first.bounding_box()["height"] >= 14
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_no_training_row_reaches_the_page(server):
    """The class "lonely" has one row, so its median would be that row."""
    assert "Typical small" in str(server.config)
    assert "Typical lonely" not in str(server.config) and "7.654" not in str(server.config)


def test_the_threshold_decides_and_says_so(model_file):
    model = web.load_models([model_file])["own"]
    verdict, probabilities, _ = tabs.predict_row(model, 1.5, "red")
    assert max(probabilities, key=probabilities.get) == "small"
    assert "onerror" in verdict and "threshold decides" in verdict


def test_mistakes_get_a_message(model_file, tmp_path):
    model = web.load_models([model_file])["own"]
    assert "holds numbers" in tabs.predict_row(model, "big", "red")[0]
    (tmp_path / "other.csv").write_text("height,width\n1,2\n")
    result, message = tabs.predict_file(model, str(tmp_path / "other.csv"), *[""] * 5)
    assert result is None and "lacks columns" in message and "size" in message
    assert "expired" in tabs.predict_file(model, str(tmp_path / "deleted.csv"))[1]


def test_examples_are_named_by_their_class_not_their_prediction():
    rows = pd.DataFrame({"x": np.arange(50) % 10})
    encoder, labels = TableEncoder({"x": "number"}), ["common"] * 40 + ["rare"] * 10
    with gr.Blocks() as form:
        tabs.add_form(make_pipeline(encoder, GaussianNB()).fit(rows, labels))
    assert "['Typical common', 'Typical rare']" in str(form.get_config_file())


def test_examples_with_no_recorded_class_show_their_values_as_text(browser, model_file):
    model = web.load_models([model_file])["own"]
    model[0].example_classes_ = []  # as in a version 1 file
    model[0].examples_ = [{"size": 4.5, MARKUP: MARKUP}]
    app, page = web.build_app({"old": model}), browser.new_page()
    try:
        page.goto(web.launch(app, wait=False))
        examples = page.locator("table:not(.plain)")  # the working is a table too
        expect(examples.locator("th")).to_have_text(["size", MARKUP], timeout=PATIENCE)
        examples.locator("td", has_text=MARKUP).click()
        expect(page.get_by_label("size")).to_have_value("4.5", timeout=PATIENCE)
        assert page.evaluate("window.ran") is None
    finally:
        page.close()
        app.close()


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "gradio", None)
    monkeypatch.delitem(sys.modules, "tinygraph.app.web")
    with pytest.raises(ImportError, match=r'pip install "\.\[web\]"'):
        import tinygraph.app.web  # noqa: F401


@pytest.mark.slow
def test_the_exported_space_starts_on_zerogpu_and_deletes_uploads_when_stopped(model_file, tmp_path):
    folder, uploads = tmp_path / "space", tmp_path / "uploads"
    web.export_space(model_file, folder)
    assert (folder / "own.tg").read_bytes() == model_file.read_bytes()
    needs = (folder / "requirements.txt").read_text().splitlines()
    assert not any(need.startswith(("tinygraph", "torch")) for need in needs)

    # A stand-in for the host's package. It also shows which tinygraph is found.
    (folder / "spaces.py").write_text("import tinygraph\ndef GPU(function): print(tinygraph.__file__)")
    host = {"SPACES_ZERO_GPU": "true", "GRADIO_SERVER_NAME": "127.0.0.1", "GRADIO_TEMP_DIR": str(uploads)}
    command = [sys.executable, "app.py"]
    with subprocess.Popen(
        command, cwd=folder, env=os.environ | host, stdout=subprocess.PIPE, text=True
    ) as app:
        try:
            assert app.stdout.readline().startswith(str(folder))
            address = re.search(r"http://127.0.0.1:\d+", app.stdout.readline())[0]
            sent = httpx.post(f"{address}/gradio_api/upload", files={"files": b"a,b"}, trust_env=False)
            assert Path(sent.json()[0]).is_relative_to(uploads) and Path(sent.json()[0]).exists()
        finally:
            app.terminate()
    assert not any(path.is_file() for path in uploads.rglob("*"))


def test_export_overwrites_nothing_and_refuses_a_bad_model(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(ValueError, match="not empty"):
        web.export_space(None, tmp_path)
    with pytest.raises(ValueError, match="not a tinygraph model"):
        web.export_space(tmp_path / "README.md", tmp_path / "space")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
