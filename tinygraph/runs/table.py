"""A trace as a table of its nodes."""

import html
import math
from typing import Any

import numpy as np

from ..common.arrays import is_sparse
from ..common.text import printable
from ..nodes import Constant
from ..shapes import format_shape
from .faults import first_faults

_HEADINGS = ["node", "op", "shape", "min", "max", "zeros", "|gradient|", ""]
_MOST_ROWS = 200  # with more, only named nodes and faults are listed


def trace_rows(trace: Any) -> list[list[str]]:
    faults, names = first_faults(trace), trace.graph.names
    nodes = [x for x in names if x in faults or x.name or x.shape or not isinstance(x, Constant)]
    if len(nodes) > _MOST_ROWS:
        nodes = [x for x in nodes if x in faults or x.name or x is trace.graph.output]
    rows = [_HEADINGS]
    for node in nodes:
        value, grad = trace.values[names[node]], trace.grads.get(names[node])
        nonzero = value.count_nonzero() if is_sparse(value) else np.count_nonzero(value)
        with np.errstate(all="ignore"):
            norm = "" if grad is None else f"{np.linalg.norm(grad):.3g}"
        numbers = [
            f"{value.min():.3g}",
            f"{value.max():.3g}",
            f"{1 - nonzero / math.prod(value.shape):.0%}",
            norm,
        ]
        note = ""
        if fault := faults.get(node):
            note = f"← {fault.what} first arises " + ("in its gradient" if fault.is_in_gradient else "here")
        rows.append([printable(names[node]), type(node).__name__, format_shape(value.shape), *numbers, note])
    return rows


def as_text(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def as_html(rows: list[list[str]]) -> str:
    tags = ["th", *["td"] * (len(rows) - 1)]
    cells = (
        "".join(f"<{tag}>{html.escape(x)}</{tag}>" for x in row) for tag, row in zip(tags, rows, strict=True)
    )
    return f"<table>{''.join(f'<tr>{each}</tr>' for each in cells)}</table>"
