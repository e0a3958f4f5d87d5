"""The fuller results of a graph: its Jacobian, and the trace of a run."""

import html
import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..common.arrays import Array, is_sparse, read_only
from ..common.text import printable
from ..nodes import Constant
from ..passes import Values
from ..shapes import Sizes, format_shape
from .faults import first_faults
from .feeds import ByName

if TYPE_CHECKING:
    from ..graph import Graph

LARGEST_JACOBIAN = 10**9  # elements
_MOST_ROWS = 200  # of a trace's table. With more, only named nodes and faults are listed


def jacobian(graph: "Graph", arrays: Values, sizes: Sizes) -> dict[str, Array]:
    """Each row comes from an upstream gradient that is 1 at one element of the output."""
    shape, dtype = sizes.of(graph.output.shape), graph.feeder.dtype
    shapes = {graph.names[node]: shape + sizes.of(node.shape) for node in graph.wrt}
    count = sum(map(math.prod, shapes.values()))
    if count > LARGEST_JACOBIAN:
        raise ValueError(f"a Jacobian of {count:,} cells is over the limit of {LARGEST_JACOBIAN:,}; use vjp")
    jacobians = ByName({name: np.zeros(each, dtype) for name, each in shapes.items()})
    for element in np.ndindex(shape):
        upstream = np.zeros(shape, dtype)
        upstream[element] = 1
        _, *grads = graph.run((graph.output,), graph.reached, arrays, sizes, read_only(upstream))
        for node, grad in zip(graph.reached, grads, strict=True):
            jacobians[graph.names[node]][element] = grad
    return jacobians


@dataclass(frozen=True, repr=False)
class Trace:
    """One run in full: every node's value, and the gradient of every node between `wrt` and the output."""

    graph: "Graph"
    values: dict[str, Array]
    grads: dict[str, Array]
    sizes: dict[str, int]
    """The number behind each named size, such as {"n": 455}."""

    @classmethod
    def of(cls, graph: "Graph", results: list[Any], sizes: Sizes) -> Self:
        """A trace with copies of a run's output, the values of `order` and the gradients of `grad_nodes`."""
        copies = (x.copy() if is_sparse(x) else np.array(x) for x in results[1:])
        values = ByName({name: next(copies) for name in graph.nodes})
        grads = ByName({graph.names[node]: next(copies) for node in graph.grad_nodes})
        return cls(graph, values, grads, {str(name): size for name, size in sizes.items()})

    def __str__(self) -> str:
        """A table of the nodes: shape, range, share of zeros, the gradient's norm, and the first NaN."""
        rows = self._table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    def _repr_html_(self) -> str:
        table = ""
        for row in self._table():
            tag = "td" if table else "th"
            table += "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
        return f"<table>{table}</table>"

    def __repr__(self) -> str:
        return f"<Trace of {len(self.values)} values and {len(self.grads)} gradients>"

    @np.errstate(all="ignore")  # a norm may overflow
    def _table(self) -> list[list[str]]:
        faults, names = first_faults(self), self.graph.names
        nodes = [x for x in names if x in faults or x.name or x.shape or not isinstance(x, Constant)]
        if len(nodes) > _MOST_ROWS:
            nodes = [x for x in nodes if x in faults or x.name or x is self.graph.output]
        rows = [["node", "op", "shape", "min", "max", "zeros", "|gradient|", ""]]
        for node in nodes:
            value: Any = self.values[names[node]]
            nonzero = value.count_nonzero() if is_sparse(value) else np.count_nonzero(value)
            row = [printable(names[node]), type(node).__name__, format_shape(value.shape)]
            row += [f"{value.min():.3g}", f"{value.max():.3g}", f"{1 - nonzero / math.prod(value.shape):.0%}"]
            row.append(f"{np.linalg.norm(self.grads[names[node]]):.3g}" if names[node] in self.grads else "")
            note = ""
            if fault := faults.get(node):
                note = f"← {fault.what} first arises {'in its gradient' if fault.is_in_gradient else 'here'}"
            rows.append([*row, note])
        return rows
