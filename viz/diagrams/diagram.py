"""`draw`: a graph as a picture for a slide, a notebook or a page to step through."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from tinygraph import Trace
from tinygraph.common.files import replacing
from tinygraph.formulas import Derivation, graph_or_trace

from .arrangement import A4, Arrangement, arrange
from .boxes import first_calls
from .dot import dot_source
from .layout import render
from .picture import Style
from .summaries import Numbers

DIRECTIONS = ("LR", "TB", "RL", "BT")
MAX_BOXES = 300
MAX_CROSSED_LAYERS = 1500
_MARGIN = 20  # points at the edge of paper, where a printer can't reach
_SHEET = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Worksheet</title>
<style>@media print { body { margin: 0 } svg { display: block; margin: auto; max-height: 100vh } }</style>"""


def draw(
    source: Any,
    *,
    backward: bool = True,
    direction: str | None = None,
    fold: bool = True,
    expand: bool = False,
    detail: bool | None = None,
    blank: bool = False,
) -> "Diagram":
    """The diagram of a graph or a fitted model, or of a trace, which adds its numbers.

    `backward=False` leaves out the gradients. `blank=True` makes a worksheet, with every formula and value
    and a space for each gradient. `direction` is "LR", "TB", "RL" or "BT"; by default it is whatever suits a
    slide. `fold=False` gives every op its own box, and `expand=True` opens each block's first call. A graph
    that is too big for a slide is drawn as an overview, without its backward rules, unless `detail=True`.
    """
    if direction is not None and str(direction).upper() not in DIRECTIONS:
        raise ValueError(f"direction is one of {', '.join(DIRECTIONS)}, not {direction!r}")
    found = graph_or_trace(source)
    derivation = Derivation(found, fold=fold)
    numbers = Numbers(found, derivation) if isinstance(found, Trace) else None
    opened = first_calls(derivation) if expand else set()
    if blank:  # it can be solved only with every formula and value
        opened, detail = {call for step in derivation.steps for call in step.node.made_in}, True
    style = Style(backward, blank, opened)
    return Diagram(arrange(derivation, numbers, style, direction and direction.upper(), detail))


class Diagram:
    """`source` is its DOT text. It shows itself in a notebook."""

    def __init__(self, arrangement: Arrangement) -> None:
        self._arrangement, self._picture = arrangement, arrangement.picture
        self.source = dot_source(arrangement)

    def svg(self) -> str:
        """An `<svg>` element to put in a page. It shrinks to fit, and is never cropped."""
        return _as_element(self._svg_file)

    def html(self) -> str:
        """A page that steps through the forward and the backward pass. It needs no other file.

        A worksheet has no steps: its page is the whole picture, ready to print.
        """
        if self._picture.style.blank:
            return _SHEET + self.svg()
        from .page import step_through_page  # which loads Jinja2

        source = dot_source(self._arrangement, with_headline=False)  # which would give the answer away
        return step_through_page(self._picture, _as_element(_tidied(self._render(source, "svg"))))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a .svg, .png, .pdf or .dot file, or the step-through page as .html."""
        path = Path(path)
        match path.suffix.lower():
            case ".svg":
                content = self._svg_file.encode()
            case ".pdf" if self._picture.style.blank:
                content = self._render(self._on_paper(), "pdf")
            case ".png" | ".pdf" as suffix:
                content = self._render(self.source, suffix[1:])
            case ".dot" | ".gv":
                content = self.source.encode()
            case ".html" | ".htm":
                content = self.html().encode(errors="backslashreplace")
            case _:
                raise ValueError(f"can't save {path.name!r}: it must end in .svg, .png, .pdf, .dot or .html")
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(content)
        return path

    @cached_property
    def _svg_file(self) -> str:
        return _tidied(self._render(self.source, "svg"))

    def _on_paper(self) -> str:
        """The DOT text, with the picture in the middle of an A4 page, which is turned if it is wide."""
        width, height = map(float, re.findall(r'"(\d+)pt"', self._svg_file)[:2])
        across, down = sorted(A4, reverse=width > height)
        zoom = min(1, (across - 2 * _MARGIN) / width, (down - 2 * _MARGIN) / height)
        return self.source.replace("{", f'{{ margin=0 viewport="{across},{down},{zoom}"', 1)

    def _render(self, source: str, format: str) -> bytes:
        if refusal := self._refusal():
            raise ValueError(refusal)
        return render(source, format)

    def _refusal(self) -> str:
        """Layout's time depends on the boxes, and even more on how many layers the arrows cross."""
        ranks = self._arrangement.ranks
        crossed = sum(abs(ranks[arrow.end] - ranks[arrow.start]) for arrow in self._picture.boxes.arrows)
        if len(ranks) <= MAX_BOXES and crossed <= MAX_CROSSED_LAYERS:
            return ""
        return (
            f"this diagram is too large to lay out: it has {len(ranks):,} boxes and its arrows cross "
            f"{crossed:,} layers, and the limits are {MAX_BOXES} and {MAX_CROSSED_LAYERS:,}. "
            "A layer or a cell is one box if its function is marked with @tg.block, except on a worksheet. "
            'The DOT text is in diagram.source, and diagram.save("graph.dot") writes that.'
        )

    def _repr_html_(self) -> str:
        return self._refusal() or self.svg()

    def _repr_svg_(self) -> str | None:
        return None if self._refusal() else self.svg()

    def __repr__(self) -> str:
        return f"<Diagram of {len(self._picture.boxes.all)} boxes>"


def _as_element(svg_file: str) -> str:
    return '<svg style="max-width:100%;height:auto"' + svg_file.partition("<svg")[2]


def _tidied(svg_file: bytes) -> str:
    svg = re.sub(r"<title>.*?</title>\n", "", svg_file.decode())  # or ids show as tooltips
    svg = re.sub(r'baseline-shift="sub" font-size="([0-9.]+)"', _as_subscript, svg)
    return svg.replace("<svg", '<svg text-rendering="geometricPrecision"', 1)  # text scales as boxes do


def _as_subscript(size: re.Match[str]) -> str:
    """Graphviz leaves a subscript at full size, and lowers it in a way that not every browser knows."""
    return f'dy="0.25em" font-size="{float(size[1]) * 0.86:.1f}"'
