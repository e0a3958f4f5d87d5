"""`tinygraph serve`: the server, a tab for each model, and the tab with the graph."""

try:
    from gradio import Blocks  # noqa: F401 (uninstalling Gradio leaves a folder that still imports)
except ImportError as error:
    # The name tinygraph on PyPI is someone else's, so the extra can't be asked for by that name.
    raise ImportError(
        f'The web app needs the "web" extra ({error}). In the folder of tinygraph\'s source, run: '
        'pip install ".[web]" (or, from anywhere: pip install "gradio>=6.17.3")'
    ) from error

from .server import build_app, example_models, export_space, launch, load_models, serve_models

__all__ = ["build_app", "example_models", "export_space", "launch", "load_models", "serve_models"]
