"""`serve --export-space`: a folder that runs the web app on Hugging Face Spaces, or anywhere else."""

import shutil
import subprocess
import sys
import tempfile
from importlib import import_module, metadata
from pathlib import Path

from tinygraph.models import save

from ..reports.pages import render
from ..terminal import say
from .server import example_models, load_models

_WHEEL = "Wheel-Version: 1.0\nGenerator: tinygraph\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def export_space(model: Path | None, folder: Path) -> None:
    """Write the app, the model file (or else the examples) and a wheel of this package into `folder`."""
    # A fresh clone's .git may stay, but a visible file could be overwritten or published by mistake.
    if folder.exists() and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise ValueError(f"{folder} is not empty. Give a new folder, or empty this one first.")
    package = metadata.distribution("tinygraph")
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch)
        if model:
            load_models([model])  # a file that can't be served is refused here, not on the server
            shutil.copyfile(model, draft / f"{model.stem}.model")
        else:
            for title, example in example_models().items():
                save(example, draft / f"{title}.model")
        _build_wheel(package, draft)
        needs = [need for need in package.requires or () if "extra ==" not in need]
        gradio_version = metadata.version("gradio")
        texts = {
            "app.py": render("space_app.py.txt"),
            "README.md": render("space_readme.md.txt", gradio_version=gradio_version),
            "requirements.txt": "\n".join(
                [f"# What {next(draft.glob('*.whl')).name} needs.", *needs, f"gradio=={gradio_version}"]
            ),
            "packages.txt": "graphviz",
        }
        for name, text in texts.items():
            (draft / name).write_text(text + "\n", encoding="utf-8")
        folder.mkdir(parents=True, exist_ok=True)
        for file in draft.iterdir():
            shutil.copyfile(file, folder / file.name)
    say(f"Wrote the Space to {folder}. Upload its files to a new Gradio Space, or run app.py there.")


def _build_wheel(package: metadata.Distribution, folder: Path) -> None:
    """Pack the code that is running. An installed copy has no pyproject.toml to build from."""
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("tinygraph", "tinygraph.models", "tinygraph.viz", "tinygraph.app"):
            source, place = import_module(name).__path__[0], Path(scratch, *name.split("."))
            shutil.copytree(
                source, place, ignore=shutil.ignore_patterns("__pycache__", ".*"), dirs_exist_ok=True
            )
        about = {
            "METADATA": package.read_text("METADATA") or package.read_text("PKG-INFO"),
            "entry_points.txt": package.read_text("entry_points.txt"),
            "WHEEL": _WHEEL,
        }
        info = Path(scratch, f"tinygraph-{package.version}.dist-info")
        info.mkdir()
        for name, text in about.items():
            (info / name).write_text(text or "", encoding="utf-8")
        command = [sys.executable, "-P", "-m", "wheel", "pack", scratch, "--dest-dir", str(folder)]
        packed = subprocess.run(command, capture_output=True, text=True)
    if packed.returncode:
        raise OSError(f"Packing the wheel failed. It needs: pip install wheel. {packed.stderr.strip()}")
