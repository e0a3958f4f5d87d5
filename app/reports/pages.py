"""Filling the HTML templates. Whatever goes into one is escaped, and pictures travel inside the page."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

import tinygraph as tg
from tinygraph import viz
from tinygraph.common.files import replacing

from .printing import percent
from .symbols import symbol_table

_WIDEST_DIAGRAM = 680  # points. On A4, its smallest text is then 9 pt


def render(template: str, /, **values: Any) -> str:
    return _environment().get_template(template).render(values)


def write_page(path: Path, template: str, /, **values: Any) -> None:
    """Write a page. A failure leaves an existing file as it was."""
    with replacing(path) as draft:
        draft.write_text(render(template, **values), encoding="utf-8")


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("tinygraph.app"),
        autoescape=True,
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(derive=tg.explain, diagram_of=_diagram_of, symbols_of=symbol_table)
    environment.filters.update(count="{:,}".format, percent=percent)
    return environment


def _diagram_of(graph: tg.Graph) -> tuple[str, str]:
    """The diagram as SVG, or else why there is none: the rest of a page is worth having without it."""
    try:
        # Paper and phones are tall. Where that is still too wide, the derivation has the rules.
        svg = viz.draw(graph, direction="TB").svg()
        is_too_wide = float(svg.split('width="')[1].split("pt")[0]) > _WIDEST_DIAGRAM
        return viz.draw(graph, direction="TB", detail=False).svg() if is_too_wide else svg, ""
    except (RuntimeError, ValueError) as error:
        return "", str(error)
