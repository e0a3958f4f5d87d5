import io
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tinygraph.app.dataset import load_dataset
from tinygraph.app.learning.training import train
from tinygraph.models import save

pytest.importorskip("gradio")

from playwright.sync_api import expect

from tinygraph.app import web
from tinygraph.app.web import form, space, upload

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
    save(result.pipeline, folder / "own.model")
    return folder / "own.model"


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
    assert server.max_file_size == upload.MAX_MEGABYTES * 2**20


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


def test_the_slider_retrains(page):
    tab = open_tab(page, "Graph")
    expect(tab.locator(".diagram svg")).to_have_count(2)
    expect(tab.get_by_alt_text("Loss: converging")).to_be_visible()
    tab.locator("input[type=range]").fill("-6")
    expect(tab.get_by_alt_text("Loss: flat")).to_be_visible()


def test_no_training_row_reaches_the_page(server):
    """The class "lonely" has one row, so its median would be that row."""
    assert "Typical small" in str(server.config)
    assert "7.654" not in str(server.config)


def test_the_threshold_decides_and_says_so(model_file):
    model = web.load_models([model_file])["own"]
    verdict, probabilities, _ = form.predict_row(model, 1.5, "red")
    assert max(probabilities, key=probabilities.get) == "small"
    assert "onerror" in verdict and "threshold decides" in verdict


def test_mistakes_get_a_message(model_file, tmp_path):
    model = web.load_models([model_file])["own"]
    assert "holds numbers" in form.predict_row(model, "big", "red")[0]
    (tmp_path / "other.csv").write_text("height,width\n1,2\n")
    result, message = upload.predict_file(model, str(tmp_path / "other.csv"), *[""] * 5)
    assert result is None and "lacks columns" in message and "size" in message


def test_a_missing_extra_says_how_to_install_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "gradio", None)
    monkeypatch.delitem(sys.modules, "tinygraph.app.web")
    with pytest.raises(ImportError, match=r'pip install "\.\[web\]"'):
        import tinygraph.app.web  # noqa: F401


def test_the_exported_space_starts_from_its_own_wheel(model_file, tmp_path, monkeypatch):
    space.export_space(model_file, tmp_path)
    assert (tmp_path / "own.model").read_bytes() == model_file.read_bytes()
    needs = (tmp_path / "requirements.txt").read_text().splitlines()
    assert not any(need.startswith(("tinygraph", "torch")) for need in needs)
    (wheel,) = tmp_path.glob("*.whl")
    assert {Path(name).parts[0][:9] for name in zipfile.ZipFile(wheel).namelist()} == {"tinygraph"}

    # Run app.py up to the point where it would wait for visitors.
    script = (
        "import gradio, runpy, sys; gradio.Blocks.block_thread = gradio.Blocks.close;"
        "runpy.run_path('app.py'); print(sys.modules['tinygraph.app.web'].__file__)"
    )
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("GRADIO_SERVER_NAME", "127.0.0.1")
    run = subprocess.run([sys.executable, "-I", "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "http://127.0.0.1:" in run.stdout and str(tmp_path) in run.stdout, run.stderr


def test_export_overwrites_nothing_and_refuses_a_bad_model(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    with pytest.raises(ValueError, match="not empty"):
        space.export_space(None, tmp_path)
    with pytest.raises(ValueError, match="not a tinygraph model"):
        space.export_space(tmp_path / "README.md", tmp_path / "space")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
