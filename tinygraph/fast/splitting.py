"""Finds out whether a graph gives the same answer on blocks of rows, from what its ops declare.

That holds when the rows pass through `rowwise` ops into the output, or into one total such as a Mean.
"""

from collections.abc import Sequence
from typing import NamedTuple

from ..common.links import topological_order
from ..nodes import Input, Node
from ..op import Op
from ..shapes import names_in


class Split(NamedTuple):
    """The named size `rows` can be cut, up to the node `end`: the output, or else a total."""

    rows: str
    end: Op


def find_split(outputs: Sequence[Node], wrt: Sequence[Node]) -> Split | None:
    if len(outputs) > 1 or any(node.inputs for node in wrt):
        return None
    order = topological_order(outputs)
    firsts = [node.shape[0] for node in order if isinstance(node, Input) and node.shape]
    splits = (_split_over(order, wrt, size) for size in dict.fromkeys(firsts) if names_in(size) == [size])
    return next(filter(None, splits), None)


def _split_over(order: Sequence[Node], wrt: Sequence[Node], rows: str) -> Split | None:
    for shape in {node.shape for node in order}:
        if any(rows in names_in(size) and (axis > 0 or size != rows) for axis, size in enumerate(shape)):
            return None
    ops = [node for node in order if isinstance(node, Op)]
    on_rows = [op for op in ops if any(rows in node.shape for node in (op, *op.inputs))]
    if not on_rows or any(rows in node.shape for node in wrt) or any(op.is_modified for op in on_rows):
        return None
    totals = [op for op in on_rows if not (op.rowwise and rows in op.shape)]
    if rows in order[-1].shape:
        return None if totals else Split(rows, ops[-1])
    is_one_total = len(totals) == 1 and not totals[0].shape and totals[0].merge_rows
    return Split(rows, totals[0]) if is_one_total else None
