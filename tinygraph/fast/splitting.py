"""Runs large data in blocks of rows, on threads. They depend on the sizes alone, and add up in order.

Kernels take a block in tiles, each of which goes forward and backward while it is in cache.
A total and its gradients add up over the blocks. The chain rule joins them to the rest, such as a penalty.
"""

import math
from contextlib import closing
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..common.arrays import FLOAT, is_sparse
from ..common.links import topological_order
from ..graph import Nodes
from ..nodes import Input, Node
from ..op import Op, SizeValue
from ..passes import Values, gradient_nodes
from ..rewrites import cached_property, rewritten
from ..shapes import Sizes, names_in
from ..symbolic.tracing import Slot
from .kernels.program import MAX_INNER_ROWS
from .kernels.views import THREADED_CYCLES
from .parallel import BLOCK_CELLS, map_blocks, row_slices
from .runner import Runner
from .threads import single_threaded_blas

_BLOCK_CYCLES, _MAX_BLOCKS = 4_000_000, 64
_CACHED_BYTES = 512_000
_MAX_ROWS = 512  # in a tile
_TRIAL_CELLS = 4_000_000  # in an array of the layout that tiles are sized by, which takes memory of its own
_FLOAT32_TERMS = 48  # tiles, or blocks, that may add up in float32 without losing digits
_VECTOR = 64  # bytes in the widest registers
# The blocks, each as the range of its tiles' first rows, and whether they are worth threads.
Cut = tuple[list[range], bool]
Split = tuple[str, Op]  # the named size that can be cut, up to this node: the output, or else a total


def find_split(outputs: Nodes, wrt: Nodes) -> Split | None:
    """Blocks give the same answer if rows pass through `rowwise` ops into the output, or into one total."""
    if len(outputs) > 1 or any(node.inputs for node in wrt):
        return None
    order = topological_order(outputs)
    firsts = [node.shape[0] for node in order if isinstance(node, Input) and node.shape]
    splits = (_split_over(order, wrt, size) for size in dict.fromkeys(firsts) if names_in(size) == [size])
    return next(filter(None, splits), None)


def _split_over(order: list[Node], wrt: Nodes, rows: str) -> Split | None:
    for shape in {node.shape for node in order}:
        if any(rows in names_in(size) and (axis > 0 or size != rows) for axis, size in enumerate(shape)):
            return None
    ops = [node for node in order if isinstance(node, Op)]
    on_rows = [op for op in ops if any(rows in node.shape for node in (op, *op.inputs))]
    if not on_rows or any(rows in node.shape for node in wrt) or any(op.is_modified for op in on_rows):
        return None
    totals = [op for op in on_rows if not (op.rowwise and rows in op.shape)]
    if rows in order[-1].shape:
        return None if totals else (rows, ops[-1])
    is_one_total = len(totals) == 1 and not totals[0].shape and totals[0].merge_rows
    return (rows, totals[0]) if is_one_total else None


class RowBlocks:
    """A plan's inner part runs on each block. If that ends in a total, the outer part goes on from it."""

    def __init__(self, whole: Runner, split: Split) -> None:
        self._whole, (self._rows, self._end) = whole, split
        self._is_total, self._total = not self._end.shape, Slot("total", ())
        self._is_mean = self._is_total and self._end.merge_rows == "mean"
        self._order: list[Node] = topological_order([self._end])
        # A size that is used as a number stays that of the whole data.
        self._numbers: dict[Node, Node] = {x: Slot("size", ()) for x in self._order if type(x) is SizeValue}

    @cached_property
    def _inner(self) -> Runner:
        return self._runner(self._end, self._numbers, self._whole.wrt, self._whole.kernels)

    @cached_property
    def _outer(self) -> Runner:
        wrt = (*self._whole.wrt, self._total) if self._inner.wrt else self._whole.wrt
        return self._runner(self._whole.outputs[0], {self._end: self._total}, wrt, kernels=False)

    def _runner(self, node: Node, slots: dict[Node, Node], wrt: Nodes, kernels: bool) -> Runner:
        """It computes `node`, with `slots` in place of some of the nodes behind it."""
        output = rewritten([node], lambda x: slots.get(x, x))[node]
        if output is self._whole.outputs[0]:
            return self._whole
        reached = set(gradient_nodes(output, wrt))
        return Runner((output,), tuple(x for x in wrt if x in reached), self._whole.dtype, kernels, False)

    def cut(self, arrays: Values, sizes: Sizes) -> Cut | None:
        """How to run data like this, or None if it is best run whole."""
        fed = [arrays[x] for x in self._order if x in arrays and self._rows in x.shape]
        gradients = sum(_cells(x, sizes) for x in self._whole.wrt)
        if self._whole.fuses and gradients < 2 * BLOCK_CELLS and not any(map(is_sparse, fed)):  # in cache
            converts = any(x.dtype not in (self._whole.dtype, np.intp) for x in fed)
            return self._cut_into_tiles(sizes, sum(x[0].size for x in fed), gradients, converts)
        on_rows = (x for x in self._order if self._rows in x.shape)
        widest = max(arrays[x].nnz if is_sparse(arrays.get(x)) else _cells(x, sizes) for x in on_rows)
        # Each block gives a full set of gradients, so it must be much larger than they are.
        slices = row_slices(sizes[self._rows], widest, at_least=8 * gradients)
        if len(slices) == 1:
            return None
        return [range(part.start, part.stop, part.stop - part.start) for part in slices], True

    def _cut_into_tiles(self, sizes: Sizes, row_cells: int, gradients: int, converts: bool) -> Cut | None:
        """Blocks of whole tiles, and then the rest as one tile. Data to be converted gets small blocks."""
        rows, weights = sizes[self._rows], set(self._whole.wrt)
        widest = max(_cells(x, sizes) for x in self._order if self._rows in x.shape)
        trial_rows = min(rows, MAX_INNER_ROWS, max(64, rows * _TRIAL_CELLS // widest))
        trial = self._whole.machine(Sizes(sizes | {self._rows: trial_rows}))
        cycles = trial.cycles * rows / trial_rows
        # Each block has gradients of its own. If they are a large part of the work, sharing steps is quicker.
        if rows == trial_rows and cycles <= max(THREADED_CYCLES, 20 * gradients):
            return None
        cell = self._whole.dtype.itemsize
        multiple = 1 if trial.innermost is None else _VECTOR // cell
        ideal = _CACHED_BYTES / (cell * row_cells + trial.scratch_bytes / trial_rows)
        if self._is_total:  # each tile adds to a gradient at every use of its weight, so it can't be small
            uses = (x for node in self._order for x in node.inputs if x in weights)  # an RNN has one a step
            ideal = max(ideal, 20 * sum(_cells(x, sizes) for x in uses) * rows / cycles)
        ideal = min(max(ideal, 4 * multiple), _MAX_ROWS)
        pairs = max(1, round(rows / ideal / 2))  # of tiles, so that two threads get equal shares
        tile = multiple * math.ceil(rows / (2 * pairs) / multiple)
        if multiple > 1:  # a product's patch is slow on a single vector
            tile = max(tile, 2 * multiple)
        if tile >= rows:
            return None

        tiles, rest = divmod(rows, tile)
        if 0 < rest < multiple:
            tiles, rest = tiles - 1, rest + tile
        count = 2 * math.ceil(min(cycles / _BLOCK_CYCLES, _MAX_BLOCKS) / 2)
        if converts:
            count = max(count, rows * row_cells // BLOCK_CELLS)
        fewest = 1 if self._whole.dtype == FLOAT else math.ceil(tiles / _FLOAT32_TERMS)
        count = min(max(count, fewest) if cycles > THREADED_CYCLES else fewest, tiles)
        ends = [tile * (tiles * at // max(count, 1)) for at in range(count + 1)]
        blocks = [range(start, stop, tile) for start, stop in pairwise(ends)]
        return [*blocks, range(rows - rest, rows, rest)] if rest else blocks, cycles > THREADED_CYCLES

    def run(self, cut: Cut, arrays: Values, sizes: Sizes) -> list[Any]:
        blocks, on_threads = cut
        arrays = arrays | {slot: arrays[leaf] for leaf, slot in self._numbers.items()}
        arrays |= {x: a.tocsr() for x, a in arrays.items() if is_sparse(a) and self._rows in x.shape}
        run_block = partial(self._run_block, arrays, sizes)
        each_block = map_blocks(run_block, blocks) if on_threads else (run_block(x) for x in blocks)
        with single_threaded_blas(), closing(each_block), np.errstate(all="ignore"):
            if not self._is_total:
                return [np.concatenate([value for (value,) in each_block])]
            dtype = FLOAT if len(blocks) > _FLOAT32_TERMS else self._whole.dtype
            sums = [np.asarray(each, dtype) for each in next(each_block)]
            for results in each_block:
                for total, each in zip(sums, results, strict=True):
                    total += each
            sums = [total.astype(self._whole.dtype, copy=False) for total in sums]
            return sums if self._end is self._whole.outputs[0] else self._join(sums, arrays, sizes)

    def _run_block(self, arrays: Values, sizes: Sizes, block: range) -> list[Any]:
        """In tiles if kernels can give its results, and otherwise whole."""
        inner, count = self._inner, block.stop - block.start
        arrays = arrays | {x: a[block.start : block.stop] for x, a in arrays.items() if self._rows in x.shape}
        share = count / sizes[self._rows]
        inputs = inner.leaf_arrays(arrays, sizes)
        if machine := inner.prepare(inputs, Sizes(sizes | {self._rows: block.step}), tiles=True):
            leaves = zip(inner.flat.leaves, inputs, strict=True)
            steps = [block.step * array.strides[0] if self._rows in x.shape else 0 for x, array in leaves]
            weight = share / len(block) if self._is_mean else 1
            if results := machine.run(inputs, len(block), steps, weight if self._is_total else None):
                return results
        results = inner.run(arrays, Sizes(sizes | {self._rows: count}))
        return [share * each for each in results] if self._is_mean else results

    def _join(self, sums: list[Any], arrays: Values, sizes: Sizes) -> list[Any]:
        """The output and the gradients, from the total and its gradients over all the rows."""
        value, *results = self._outer.run(arrays | {self._total: sums[0]}, sizes)
        grads = dict(zip(self._outer.wrt, results, strict=True))
        for x, grad in zip(self._inner.wrt, sums[1:], strict=True):
            grads[x] = grads.get(self._total, 0) * grad + grads.get(x, 0)
        return [value, *(grads[x] for x in self._whole.wrt)]


def _cells(node: Node, sizes: Sizes) -> int:
    return math.prod(sizes.of(node.shape))
