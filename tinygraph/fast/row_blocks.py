"""Runs a plan on large data in blocks of rows, where the ops' declarations say that the answer is the same.

That holds when the rows pass through `rowwise` ops into the output, or into one total such as a Mean.
The total and its gradients add up over the blocks. The chain rule joins them to the rest, such as a penalty.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..arrays import ONE, is_sparse
from ..feeds import Sizes
from ..fusion import running_op
from ..nodes import Input, Node
from ..ops import Op
from ..order import gradient_nodes, order_after, topological_order
from ..passes import Values
from ..plan import Plan
from ..sizes import evaluate_all, names_in
from .parallel import BLOCK_CELLS, map_blocks, row_slices

Evaluate = Callable[[Plan, Values, Sizes, Any], tuple[Values, Values]]


class Split(NamedTuple):
    """`inner` runs on each block. If it ends in a total, `outer` goes from that total to the output."""

    rows: str
    inner: Plan
    outer: Plan | None


class Blocks(NamedTuple):
    split: Split
    slices: list[slice]


def cut(plan: Plan, arrays: Values, sizes: Sizes) -> Blocks | None:
    """The blocks to run, or None if the data is small or the plan can't be split."""
    if plan.for_sizes(_largest_array, sizes) < 2 * BLOCK_CELLS or (split := plan.kept(find_split)) is None:
        return None
    on_rows = (node for node in split.inner.order if split.rows in node.shape)
    widest = max(arrays[x].nnz if is_sparse(arrays.get(x)) else cell_count(x, sizes) for x in on_rows)
    # Each block gives a full set of gradients, so it must be much larger than they are.
    block = max(BLOCK_CELLS, 8 * sum(cell_count(node, sizes) for node in plan.grads))
    slices = row_slices(sizes[split.rows], widest * BLOCK_CELLS // block)
    return Blocks(split, slices) if len(slices) > 1 else None


def _largest_array(plan: Plan, sizes: Sizes) -> int:
    return max(cell_count(node, sizes) for node in plan.order)


def cell_count(node: Node, sizes: Sizes) -> int:
    return int(math.prod(evaluate_all(node.shape, sizes)))


def find_split(plan: Plan) -> Split | None:
    if len(plan.values) > 1 or any(node.inputs for node in plan.grads):
        return None
    firsts = [node.shape[0] for node in plan.leaves if isinstance(node, Input) and node.shape]
    splits = (_split_over(plan, size) for size in dict.fromkeys(firsts) if names_in(size) == [size])
    return next(filter(None, splits), None)


def _split_over(plan: Plan, rows: str) -> Split | None:
    for node in plan.order:
        for axis, size in enumerate(node.shape):
            if rows in names_in(size) and (axis > 0 or size != rows or node in plan.grads):
                return None
    ops = [node for node in plan.order if isinstance(node, Op)]
    on_rows = [op for op in ops if any(rows in node.shape for node in (op, *op.inputs))]
    if any(op.is_modified for op in on_rows):
        return None
    totals = [op for op in on_rows if not (op.rowwise and rows in op.shape)]
    output = plan.values[0]
    if not totals and rows in output.shape:
        return Split(rows, plan, None)
    if len(totals) != 1 or totals[0].shape or not totals[0].merge_rows or rows in output.shape:
        return None
    inner_grads = _reached(topological_order(totals), plan.grads)
    outer_grads = _reached(order_after(output, totals), [*plan.grads, *totals] if inner_grads else plan.grads)
    return Split(rows, Plan(totals, inner_grads, running_op), Plan([output], outer_grads, running_op, totals))


def _reached(order: Sequence[Node], wrt: Sequence[Node]) -> list[Node]:
    has_gradient = set(gradient_nodes(order, wrt))
    return [node for node in wrt if node in has_gradient]


def run(blocks: Blocks, evaluate: Evaluate, arrays: Values, sizes: Sizes) -> tuple[Values, Values]:
    rows, inner, outer = blocks.split
    total: Any = inner.values[0]
    data = {x: a.tocsr() if is_sparse(a) else a for x, a in arrays.items() if rows in x.shape}

    def run_block(part: slice) -> list[Any]:
        count = part.stop - part.start
        block = arrays | {leaf: array[part] for leaf, array in data.items()}
        share = np.float64(count / sizes[rows] if outer and total.merge_rows == "mean" else 1)
        values, grads = evaluate(inner, block, sizes | {rows: count}, share)
        return [share * values[total], *(grads[node] for node in inner.grads)]

    results = map_blocks(run_block, blocks.slices)
    if outer is None:
        return {total: np.concatenate([value for (value,) in results])}, {}
    sums: list[Any] = [0] * (1 + len(inner.grads))
    for result in results:
        sums = [so_far + each for so_far, each in zip(sums, result, strict=True)]
    return join(blocks.split, sums, evaluate, arrays, sizes)


def join(
    split: Split, sums: Sequence[Any], evaluate: Evaluate, arrays: Values, sizes: Sizes
) -> tuple[Values, Values]:
    """The output and the gradients, from the total and its gradients over all the rows."""
    assert split.outer is not None
    total = split.inner.values[0]
    if total is split.outer.values[0]:
        return split.inner.by_node(sums)
    values, grads = evaluate(split.outer, arrays | {total: np.asarray(sums[0])}, sizes, ONE)
    for node, grad in zip(split.inner.grads, sums[1:], strict=True):
        grads[node] = grads[total] * grad + grads[node] if node in grads else grads[total] * grad
    return values, grads
