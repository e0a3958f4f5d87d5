"""`draw`: a graph as a picture for a slide, a notebook or a page to step through."""

import os
import re
from functools import cached_property
from pathlib import Path
from typing import Any

from tinygraph import Trace
from tinygraph.formulas import Derivation, Step, graph_or_trace

from .layout import render
from .picture import Picture

DIRECTIONS = ("LR", "TB", "RL", "BT")
MOST_BOXES = 300
MOST_CROSSED_LAYERS = 1500
_WIDEST = 190  # characters across. Past that, the text would be too small on a slide


def draw(source: Any, *, backward: bool = True, direction: str | None = None, fold: bool = True) -> "Diagram":
    """The diagram of a graph or a fitted model, or of a trace, which adds its numbers.

    `backward=False` leaves out the gradients. `direction` is "LR", "TB", "RL" or "BT". By default a graph
    runs left to right, or top to bottom if it would be too wide. `fold=False` gives every op its own box.
    """
    if direction is not None and str(direction).upper() not in DIRECTIONS:
        raise ValueError(f"direction is one of {', '.join(DIRECTIONS)}, not {direction!r}")
    found = graph_or_trace(source)
    picture = Picture(Derivation(found, fold=fold), found if isinstance(found, Trace) else None, backward)
    return Diagram(picture, direction and direction.upper())


class Diagram:
    """`source` is its DOT text. It shows itself in a notebook."""

    def __init__(self, picture: Picture, direction: str | None) -> None:
        self._picture = picture
        self._layers = _layers(picture.derivation.steps)
        widths: dict[int, int] = {}
        for step, layer in self._layers.items():
            widths[layer] = max(widths.get(layer, 0), picture.width(step))
        self.source = picture.source(direction or ("TB" if sum(widths.values()) > _WIDEST else "LR"))

    def svg(self) -> str:
        """An <svg> element to put in a page. It shrinks to fit, and is never cropped."""
        svg = self._svg_file[self._svg_file.index("<svg") :]
        return svg.replace("<svg", '<svg style="max-width:100%;height:auto"', 1)

    def html(self) -> str:
        """A page that steps through the forward and the backward pass. It needs no other file."""
        from .page import step_through_page  # which loads Jinja2

        return step_through_page(self._picture, self.svg())

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a .svg, .png, .pdf or .dot file, or the step-through page as .html."""
        path = Path(path)
        match path.suffix.lower():
            case ".svg":
                content = self._svg_file.encode()
            case ".png" | ".pdf" as suffix:
                content = self._render(suffix[1:])
            case ".dot" | ".gv":
                content = self.source.encode()
            case ".html" | ".htm":
                content = self.html().encode(errors="backslashreplace")
            case _:
                raise ValueError(f"can't save {path.name!r}: it must end in .svg, .png, .pdf, .dot or .html")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    @cached_property
    def _svg_file(self) -> str:
        svg = re.sub(r"<title>.*?</title>\n", "", self._render("svg").decode())  # or ids show as tooltips
        return svg.replace("<svg", '<svg text-rendering="geometricPrecision"', 1)  # text scales as boxes do

    def _render(self, format: str) -> bytes:
        if refusal := self._refusal():
            raise ValueError(refusal)
        return render(self.source, format)

    def _refusal(self) -> str:
        """Layout's time depends on the boxes, and even more on how many layers the arrows cross."""
        layers, steps = self._layers, self._picture.derivation.steps
        crossed = sum(layers[step] - layers[source] for step in steps for source in step.sources)
        if len(steps) <= MOST_BOXES and crossed <= MOST_CROSSED_LAYERS:
            return ""
        return (
            f"this diagram is too large to lay out: it has {len(steps):,} boxes and its arrows cross "
            f"{crossed:,} layers, and the limits are {MOST_BOXES} and {MOST_CROSSED_LAYERS:,}. "
            'Its DOT text is in diagram.source, and diagram.save("graph.dot") writes that.'
        )

    def _repr_html_(self) -> str:
        return self._refusal() or self.svg()

    def _repr_svg_(self) -> str | None:
        return None if self._refusal() else self.svg()

    def __repr__(self) -> str:
        return f"<Diagram of {len(self._layers)} boxes>"


def _layers(steps: list[Step]) -> dict[Step, int]:
    """Roughly the column that each box will be in. A leaf stands just before its first user."""
    layers: dict[Step, int] = {}
    for step in steps:
        layers[step] = 1 + max((layers[source] for source in step.sources), default=0)
    for step in sorted(steps, key=layers.__getitem__, reverse=True):
        layers |= {leaf: layers[step] - 1 for leaf in step.sources if not leaf.sources}
    return layers
