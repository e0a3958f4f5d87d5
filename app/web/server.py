"""Putting the tabs together, and serving them: on this computer only, or from a Hugging Face Space."""

import os
import shutil
import signal
import tempfile
from collections.abc import Iterable, Mapping
from importlib import import_module, metadata
from pathlib import Path
from typing import Any

import gradio as gr

from tinygraph.models import save

from ..examples import SPAM_CAPTION, Tumours, is_spam_example, spam_filter
from ..learning.adapting import load_model
from ..reports.pages import render
from ..terminal import say
from .tabs import MAX_MEGABYTES, add_form, add_training, add_upload

_NOT_SOURCE = shutil.ignore_patterns("__pycache__", ".*")


def serve_models(models: Mapping[str, Any], host: str | None = "127.0.0.1", port: int | None = None) -> None:
    """Serve, by default to this computer only, until Ctrl+C or a signal to stop. Then delete all uploads."""
    for stop in signal.Signals:  # Windows has no SIGHUP, and nohup ignores it
        if stop.name in ("SIGTERM", "SIGHUP") and signal.getsignal(stop) == signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)
    if parent := os.environ.get("GRADIO_TEMP_DIR"):
        os.makedirs(parent, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="tinygraph-", dir=parent) as uploads:
        os.environ["GRADIO_TEMP_DIR"] = uploads
        launch(build_app(models), host, port)


def example_models() -> dict[str, Any]:
    return {"cancer": Tumours().descend(), "spam": spam_filter()}


def load_models(paths: Iterable[Path]) -> dict[str, Any]:
    return {path.stem: load_model(path) for path in paths}


def build_app(models: Mapping[str, Any]) -> gr.Blocks:
    """The app for some Pipelines that start with a TableEncoder, by the titles of their tabs."""
    ten_minutes = (600, 600)  # uploads of this age are deleted this often
    with gr.Blocks(title="tinygraph", analytics_enabled=False, delete_cache=ten_minutes) as app:
        gr.Markdown("# tinygraph")
        for title, model in models.items():
            with gr.Tab(title[:1].upper() + title[1:]):
                if is_spam_example(model):
                    gr.Markdown(SPAM_CAPTION)
                with gr.Column():  # the answer stays in view only as far as this goes
                    add_form(model)
                add_upload(model)
        with gr.Tab("Graph"):
            add_training(models)
    built: gr.Blocks = app
    return built


def launch(app: gr.Blocks, host: str | None = "127.0.0.1", port: int | None = None, wait: bool = True) -> str:
    """Start the app, and return its address. With no `host`, GRADIO_SERVER_NAME decides, as Spaces needs."""
    os.environ["GRADIO_RUN_HISTORY"] = "False"  # or the browser would keep what visitors type
    try:
        _, address, _ = app.launch(
            server_name=host,
            server_port=port,
            share=False,
            enable_monitoring=False,
            mcp_server=False,
            ssr_mode=False,
            footer_links=[],
            max_file_size=f"{MAX_MEGABYTES}mb",
            theme=gr.themes.Base(font=["system-ui", "sans-serif"], font_mono=["ui-monospace", "monospace"]),
            css=render("style.css"),
            quiet=True,
            prevent_thread_lock=True,
        )
    except OSError as error:
        if port is None:
            raise
        raise OSError(f"Port {port} is taken or not allowed. Give another --port, or none.") from error
    print(f"The web app is at {address} (Ctrl+C stops it)", flush=True)
    if wait:
        app.block_thread()
    return str(address)


def export_space(model: Path | None, folder: Path) -> None:
    """Write the app, the model file (or else the examples) and a copy of this package into `folder`."""
    # A fresh clone's .git may stay, but a visible file could be overwritten or published by mistake.
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise ValueError(f"{folder} is not empty. Give a new folder, or empty this one first.")
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch, "space")
        draft.mkdir()
        if model:
            load_models([model])  # a file that can't be served is refused here, not on the server
            shutil.copyfile(model, draft / f"{model.stem}.tg")
        else:
            for title, example in example_models().items():
                save(example, draft / f"{title}.tg")
        for name in ("tinygraph", "tinygraph.models", "tinygraph.viz", "tinygraph.app"):
            source = import_module(name).__path__[0]
            place = draft.joinpath(*name.split("."))
            shutil.copytree(source, place, ignore=_NOT_SOURCE, dirs_exist_ok=True)
        needs = [need for need in metadata.requires("tinygraph") or () if "extra ==" not in need]
        gradio_version = metadata.version("gradio")
        texts = {
            "app.py": render("space_app.py.txt"),
            "README.md": render("space_readme.md.txt", gradio_version=gradio_version),
            "requirements.txt": "\n".join([*needs, f"gradio=={gradio_version}"]),
            "packages.txt": "graphviz",
        }
        for name, text in texts.items():  # the host is Linux, where "graphviz\r" is no package
            (draft / name).write_text(text + "\n", encoding="utf-8", newline="\n")
        shutil.copytree(draft, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    say(f"Wrote the Space to {folder}. Upload all of it to a new Gradio Space, or run app.py there.")
