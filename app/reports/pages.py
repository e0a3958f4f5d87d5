"""Filling the HTML templates. Whatever goes into one is escaped, and pictures travel inside the page."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

import tinygraph as tg
from tinygraph import viz
from tinygraph.common.files import replacing

from .printing import percent

_WIDEST_DIAGRAM = 680  # points. On A4, its smallest text is then 9 pt
_SIZES = {"n": "the number of rows", "d": "the number of columns of X", "k": "the number of classes"}


def render(template: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)


def write_page(path: Path, template: str, /, **values: Any) -> None:
    """Write a page. A failure leaves an existing file as it was."""
    with replacing(path) as draft:
        draft.write_text(render(template, **values), encoding="utf-8")


def _diagram_of(graph: tg.Graph) -> tuple[str, str]:
    """The diagram as SVG, or else why there is none: the rest of a page is worth having without it."""
    try:
        # Paper and phones are tall. Where that is still too wide, the derivation has the rules.
        svg = viz.draw(graph, direction="TB").svg()
        is_too_wide = float(svg.split('width="')[1].split("pt")[0]) > _WIDEST_DIAGRAM
        return viz.draw(graph, direction="TB", detail=False).svg() if is_too_wide else svg, ""
    except (RuntimeError, ValueError) as error:
        return "", str(error)


def _symbol_table(graph: tg.Graph, classes: Sequence[Any] = ()) -> list[tuple[str, str]]:
    """What each letter of a fitted model's graph stands for. `classes` are the model's, in its order."""
    second = f"“{classes[1]}”" if len(classes) == 2 else "the second class"
    first = f"“{classes[0]}”" if len(classes) == 2 else "the first"
    order = f", in the order {', '.join(map(str, classes))}" if 0 < len(classes) <= 10 else ""
    meanings = {
        "X": "the data as the model sees it: a row for each example, and a column for each encoded feature",
        "y": f"the labels: 1 for {second} and 0 for {first}",
        "Y": f"the labels: each row has 1 in the column of its class and 0 in the others{order}",
        "w": "the weights that are learnt, one for each column of X",
        "W": "the weights that are learnt, one for each input and output of a layer",
        "b": "the bias, or intercept, that is learnt and added to every row",
        "z": f"each row's score: the log-odds of {second}",
        "Z": "each row's scores, one for each output of a layer",
        "H": "a hidden layer's outputs",
        "p": f"each row's probability of {second}",
        "P": "each row's probability of each class, in the columns of Y",
        "s": "how much each row counts",
        "λ": "the strength of the penalty on large weights",
        "scale": "each column's spread, so that the penalty doesn't depend on its units",
        "L": "the loss, which training makes as small as it can",
    }
    rows = []
    for letter, meaning in meanings.items():
        if names := [name for name in graph.nodes if name.rstrip("0123456789") == letter]:
            rows.append((", ".join(names), meaning))
    return [
        *rows,
        *((size, meaning) for size, meaning in _SIZES.items() if any(size in x.shape for x in graph.order)),
        ("∂L/∂x", "the gradient: how fast L grows with each number in x"),
        ("⊙", "multiplies element by element, where two arrays side by side are a matrix product"),
        ("ᵀ, Σ", "the transpose, and the sum"),
    ]


_TEMPLATES = Environment(
    loader=PackageLoader("tinygraph.app"),
    autoescape=True,
    extensions=["jinja2.ext.do"],
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(derive=tg.explain, diagram_of=_diagram_of, symbols_of=_symbol_table)
_TEMPLATES.filters.update(count="{:,}".format, percent=percent)
