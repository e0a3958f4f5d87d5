"""`serve --export-space`: a folder that runs the web app on Hugging Face Spaces, or anywhere else."""

import shutil
import tempfile
from importlib import import_module, metadata
from pathlib import Path

from tinygraph.models import save

from ..reports.pages import render
from ..terminal import say
from .server import example_models, load_models

_NOT_SOURCE = shutil.ignore_patterns("__pycache__", ".*")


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
