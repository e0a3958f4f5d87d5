"""From DOT text to a picture, by the `dot` program or else by the Graphviz inside pygraphviz."""

import html
import os
import re
import shutil
import tempfile
import threading
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import graphviz

_LOCK = threading.Lock()  # the bundled engine keeps its state in globals
_PNG_DPI = 144


def render(source: str, format: str) -> bytes:
    if format == "png":
        source = source.replace("{", f"{{ dpi={_PNG_DPI}", 1)
    if shutil.which("dot"):
        return bytes(graphviz.pipe("dot", format, source.encode(), quiet=True))
    with _LOCK:
        try:
            import pygraphviz
        except (ImportError, OSError) as error:
            raise RuntimeError(
                "drawing needs Graphviz's `dot` program on the PATH. Install it with `apt install graphviz`, "
                "`brew install graphviz` or `winget install graphviz`. pygraphviz would bring its own copy, "
                f"but it didn't load ({error}). The DOT text, diagram.source, needs neither."
            ) from error
        _load_fonts(pygraphviz)
        return bytes(pygraphviz.AGraph(string=source).draw(format=format, prog="dot"))


def render_svg(source: str) -> str:
    svg = re.sub(r"<title>.*?</title>\n", "", render(source, "svg").decode())  # or ids show as tooltips
    svg = re.sub(r'baseline-shift="sub" font-size="([0-9.]+)"', _as_subscript, svg)
    return svg.replace("<svg", '<svg text-rendering="geometricPrecision"', 1)  # text scales as boxes do


def _as_subscript(size: re.Match[str]) -> str:
    """Graphviz leaves a subscript at full size, and lowers it in a way that not every browser knows."""
    return f'dy="0.25em" font-size="{float(size[1]) * 0.86:.1f}"'


@cache
def _load_fonts(pygraphviz: Any) -> None:
    """Give the bundled engine matplotlib's copy of DejaVu Sans, because a fresh machine may have no fonts.

    It reads its font settings once, on its first drawing, and only from a file that the environment names.
    """
    matplotlib = find_spec("matplotlib")
    if "FONTCONFIG_FILE" in os.environ or not (matplotlib and matplotlib.origin):
        return
    fonts = Path(matplotlib.origin).parent / "mpl-data" / "fonts" / "ttf"
    template = (Path(__file__).parent / "templates" / "fonts.conf").read_text("utf-8")
    with tempfile.TemporaryDirectory() as folder, open(os.devnull, "wb") as nowhere:
        settings = Path(folder, "fonts.conf")
        settings.write_text(template.format(fonts=html.escape(str(fonts))), "utf-8")
        os.environ["FONTCONFIG_FILE"] = str(settings)
        stderr = os.dup(2)
        try:
            os.dup2(nowhere.fileno(), 2)  # it complains of newer settings on the machine, which it won't use
            pygraphviz.AGraph(string="digraph { a }").draw(format="svg", prog="dot")
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)
            del os.environ["FONTCONFIG_FILE"]
