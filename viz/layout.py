"""From DOT text to a picture, by the `dot` program or else by the Graphviz inside pygraphviz."""

import shutil
import threading

import graphviz

_BUNDLED_ENGINE = threading.Lock()  # it keeps its state in globals
_PNG_DPI = 144


def render(source: str, format: str) -> bytes:
    if format == "png":
        source = source.replace("{", f"{{ dpi={_PNG_DPI}", 1)
    if shutil.which("dot"):
        return bytes(graphviz.pipe("dot", format, source.encode(), quiet=True))
    with _BUNDLED_ENGINE:
        try:
            import pygraphviz
        except (ImportError, OSError) as error:
            raise RuntimeError(
                f"laying out a diagram needs Graphviz, and pygraphviz's own copy didn't load ({error}). "
                "Install it with `apt install graphviz`, `brew install graphviz` or `winget install graphviz`. "
                "The DOT text, diagram.source, needs nothing."
            ) from error
        return bytes(pygraphviz.AGraph(string=source).draw(format=format, prog="dot"))
