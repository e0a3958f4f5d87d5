"""`draw`: a graph as a picture for a slide, a notebook or a page to step through."""

import io
import os
import re
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from tinygraph.common.files import replacing
from tinygraph.formulas import Derivation

from .arrangement import A4, Arrangement, arrange, in_pages
from .boxes import first_calls
from .dot import dot_source
from .layout import render, render_svg
from .picture import Picture
from .summaries import Numbers

DIRECTIONS = ("LR", "TB", "RL", "BT")
MAX_BOXES = 300
MAX_CROSSED_LAYERS = 1500
_MARGIN = 20  # points at the edge of paper, where a printer can't reach
_LEGIBLE = 0.5  # the smallest scale of a worksheet on one page. Its numbers then have 8 pt
_SHEET = """<!doctype html><html lang="en"><meta charset="utf-8"><title>Worksheet</title>
<style>@page {{ size: {}pt {}pt; margin: {}pt }} svg {{ display: block; margin: auto; break-inside: avoid }}
@media print {{ body {{ margin: 0 }} svg {{ max-height: 100vh }} }}</style>"""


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
    derivation = Derivation(source, fold=fold)
    opened = first_calls(derivation) if expand else set()
    if blank:  # it can be solved only with every formula and value
        opened, detail = {call for step in derivation.steps for call in step.node.made_in}, True
    picture_for = partial(Picture, Numbers(derivation, blank), opened, backward)
    arrangement = arrange(picture_for, direction and direction.upper(), detail)
    return Worksheet(arrangement) if blank else Diagram(arrangement)


class Diagram:
    """`source` is its DOT text. It shows itself in a notebook."""

    def __init__(self, arrangement: Arrangement) -> None:
        self._arrangement, self._picture = arrangement, arrangement.picture
        self.source = dot_source(arrangement, self._picture.headline())

    def svg(self) -> str:
        """An `<svg>` element to put in a page. It shrinks to fit, and is never cropped."""
        return _as_element(self._svg_file)

    def html(self) -> str:
        """A page that steps through the forward and the backward pass. It needs no other file.

        A worksheet has no steps: its page is ready to print.
        """
        from .page import Page  # which loads Jinja2

        source = dot_source(self._arrangement, headline=[])  # which would give the answer away
        return Page(self._picture).html(_as_element(render_svg(self._checked(source))))

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write a .svg, .png, .pdf or .dot file, or the step-through page as .html."""
        path = Path(path)
        match path.suffix.lower():
            case ".svg":
                content = self._svg_file.encode()
            case ".png":
                content = render(self._checked(self.source), "png")
            case ".pdf":
                content = self._pdf()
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
        return render_svg(self._checked(self.source))

    def _pdf(self) -> bytes:
        return render(self._checked(self.source), "pdf")

    def _checked(self, source: str) -> str:
        if refusal := self._refusal():
            raise ValueError(refusal)
        return source

    def _refusal(self) -> str:
        """Layout's time depends on the boxes, and even more on how many layers the arrows cross."""
        ranks = self._arrangement.ranks
        crossed = sum(abs(ranks[arrow.end] - ranks[arrow.start]) for arrow in self._picture.arrows)
        if len(ranks) <= MAX_BOXES and crossed <= MAX_CROSSED_LAYERS:
            return ""
        return (
            f"this diagram is too large to lay out: it has {len(ranks):,} boxes and its arrows cross "
            f"{crossed:,} layers, and the limits are {MAX_BOXES} and {MAX_CROSSED_LAYERS:,}. "
            "A layer or a cell is one box if its function is marked with @tg.block. A worksheet opens "
            "every block, but has no limit as .pdf or .html. "
            'The DOT text is in diagram.source, and diagram.save("graph.dot") writes that.'
        )

    def _repr_html_(self) -> str:
        return self._refusal() or self.svg()

    def _repr_svg_(self) -> str | None:
        return None if self._refusal() else self.svg()

    def __repr__(self) -> str:
        return f"<Diagram of {len(self._picture.boxes)} boxes>"


class Worksheet(Diagram):
    """A diagram with blanks. On paper it takes as many A4 pages as keep it legible."""

    def html(self) -> str:
        paper, pages = self._pages()
        return _SHEET.format(*paper, _MARGIN) + "".join(_as_element(render_svg(page)) for page in pages)

    def _pdf(self) -> bytes:
        from pypdf import PdfWriter  # Graphviz writes only one page to a PDF

        paper, pages = self._pages()
        writer, file = PdfWriter(), io.BytesIO()
        for page in pages:
            view = f'margin=0 viewport="{paper[0]},{paper[1]},{_zoom(render_svg(page), paper)}"'
            writer.append(io.BytesIO(render(page.replace("{", "{ " + view, 1), "pdf")))
        writer.write(file)
        return file.getvalue()

    def _pages(self) -> tuple[tuple[int, int], list[str]]:
        """The paper's width and height, and the DOT text of each page."""
        paper = A4[::-1] if self._arrangement.direction in ("LR", "RL") else A4
        if not self._refusal() and _zoom(self._svg_file, paper) >= _LEGIBLE:
            return paper, [self.source]
        pages, sizes = in_pages(self._picture), self._picture.headline()
        return A4, [dot_source(x, [*sizes, f"page {at} of {len(pages)}"]) for at, x in enumerate(pages, 1)]


def _zoom(svg_file: str, paper: tuple[int, int]) -> float:
    """The scale at which a picture fits within the paper's margins."""
    width, height = map(float, re.findall(r'"(\d+)pt"', svg_file)[:2])
    return min(1, (paper[0] - 2 * _MARGIN) / width, (paper[1] - 2 * _MARGIN) / height)


def _as_element(svg_file: str) -> str:
    return '<svg style="max-width:100%;height:auto"' + svg_file.partition("<svg")[2]
