"""A graph of primitives at one set of sizes and strides, as a program."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...common.arrays import INTEGER
from ...nodes import Node
from ...shapes import Sizes, evaluate
from ...symbolic.primitives import FlatGraph
from .lowering import Lowering
from .program import FIRST_INPUT, LINE, RESULTS, SCRATCH, Program, whole_lines
from .views import View

MAX_INNER_ROWS = 4096  # with more, turning the data round misses the cache


class Machine(Program):
    """`strides` has each input's, in bytes. A machine for `tiles` adds to its results.

    Arrays are in C order or, if that is estimated to be quicker, have the size `rows` innermost.
    That turns a softmax over ten classes, or a 2×2 window, into long and contiguous loops.
    """

    def __init__(
        self, flat: FlatGraph, strides: Mapping[Node, Sequence[int]], sizes: Sizes, rows: Any, tiles: bool
    ) -> None:
        self._tiles, self._dtype = tiles, flat.dtype
        cell = flat.dtype.itemsize
        self.cells = LINE // cell  # the first line counts the invalid inputs
        self.layout: list[tuple[slice, tuple[int, ...]]] = []
        for shape in (sizes.of(result.shape) for result in flat.results):
            self.layout.append((slice(self.cells, self.cells + math.prod(shape)), shape))
            self.cells += whole_lines(math.prod(shape) * cell) // cell
        may_turn = rows is not None and 1 < evaluate(rows, sizes) <= MAX_INNER_ROWS
        options = [self._lower(flat, strides, sizes, each) for each in ([None, rows] if may_turn else [None])]
        best = min(options, key=lambda option: sum(step.cycles for step in option.steps))
        self.innermost = best.innermost
        super().__init__(best.steps, sizes, flat.dtype, may_share=not tiles)

    def _lower(
        self, flat: FlatGraph, strides: Mapping[Node, Sequence[int]], sizes: Sizes, innermost: Any
    ) -> Lowering:
        views, places = {}, []
        for base, x in enumerate(strides, FIRST_INPUT):
            dtype = flat.dtype if x.value_type is float else INTEGER
            views[x] = View.given(sizes.of(x.shape), strides[x], base, dtype)
        for part, shape in self.layout:
            place = View.new(shape, range(len(shape)), flat.dtype)
            place.buffer.base, place.buffer.start = RESULTS, part.start * flat.dtype.itemsize
            places.append(place)
        lowering = Lowering(flat, views, sizes, innermost, places if self._tiles else ())
        if not self._tiles:
            for result, place in zip(flat.results, places, strict=True):
                _set_result(lowering, result, place)
        lowering.invalid.buffer.base = RESULTS
        return lowering

    def run(
        self, arrays: Sequence[Any], tiles: int = 1, steps: Sequence[int] = (), stacks: bool = False
    ) -> Any:
        """All results in one array, which starts with the count of invalid inputs.

        From tile to tile each array moves on by its step, in bytes.
        With `stacks`, each tile has results of its own.
        """
        start = np.zeros if self._tiles else np.empty
        results = start(self.cells * tiles if stacks else self.cells, self._dtype)
        steps = steps and [0, self.cells * results.itemsize if stacks else 0, *steps]
        self.execute(results, arrays, tiles, steps)
        return results.reshape(tiles, -1) if stacks else results

    def unpack(self, results: Any) -> list[Any]:
        return [results[part].reshape(shape) for part, shape in self.layout]


def _set_result(lowering: Lowering, result: Node, place: View) -> None:
    """Move the result's buffer to its place among the results, or else copy it there."""
    view = lowering.view(result)
    is_whole = view.model.flags.c_contiguous and view.buffer.cells == view.model.size
    if view.buffer.base == SCRATCH and is_whole and view.dtype == place.dtype:
        view.buffer.base, view.buffer.start = RESULTS, place.buffer.start
    else:
        lowering.transfer(view, place)
