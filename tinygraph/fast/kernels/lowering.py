"""From a graph of primitives to loops and matrix products on views.

Slices, transposes, windows and most reshapes are views. Sums, products and the reverse of slicing add into
a view, so a gradient with many terms is collected in one buffer.
"""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...common.arrays import FLOAT
from ...nodes import Constant, Node
from ...ops import Add, Concat, Index, Max, Reshape, Stack, Sum, Take, Transpose
from ...ops.dispatch import value_type
from ...ops.masks import Mask
from ...ops.selection import Place, SumByIndex
from ...ops.windows import Fold, Windows, window_view
from ...shapes import Shape, axes_of, evaluate_all
from ...shapes.fitting import LONGEST_FLOAT32_SUM
from ...shapes.indexing import basic_index
from ...symbolic.primitives import Require
from .loops import ELEMENTWISE, IDENTITIES, LONGEST_LOOP, Loop, Read, RowIndex, Write, operation
from .products import Contraction, Product, cheapest_product
from .scheduling import Scheduler
from .views import RESULTS, SCRATCH, View

Viewing = Transpose | Index | Reshape | Windows
Summing = Product | Sum | Place | Fold | SumByIndex  # these can add into a view


def is_supported(op: Node) -> bool:
    others = Viewing | Summing | Max | Concat | Stack | Take | Require
    return operation(op) in ELEMENTWISE or isinstance(op, others)


class Lowering(Scheduler):
    def lower(self, places: Sequence[View], adds: bool) -> None:
        """Make the `steps` that put each result in its place, or else add it to what is there."""
        ops, results = self.flat.ops, self.flat.results
        uses = Counter([*results, *(x for op in ops for x in op.inputs)])
        self._used_once = {op for op in ops if uses[op] == 1}
        invalid = self.new(())  # counts the elements that fail a check
        invalid.buffer.base = RESULTS
        if not adds:
            self.fill(invalid, 0)
        self._lower_ops(ops, invalid)
        for x, place in zip(results, places, strict=True):
            if adds:
                self.write(Write(place, x, "sum"))
            else:
                self._set_result(self.view(x), place)

    def _set_result(self, view: View, place: View) -> None:
        """Move the result's buffer to its place among the results, or else copy it there."""
        is_whole = view.model.flags.c_contiguous and view.buffer.cells == view.model.size
        if view.buffer.base == SCRATCH and is_whole and view.dtype == place.dtype:
            view.buffer.base, view.buffer.start = RESULTS, place.buffer.start
        else:
            self.transfer(view, place)

    def _lower_ops(self, ops: Sequence[Node], invalid: View) -> None:
        absorbed = {*map(self._term_to_add, ops), *map(self._product_inside, ops)}
        waiting: dict[Node, set[Node]] = {}  # each op that waits, with those that it waits for
        for op in ops:
            behind = {op}.union(*(waiting.get(x, ()) for x in op.inputs))
            behind = {x for x in behind if x not in self.views and x not in self.loop_of}
            can_wait = isinstance(op, Viewing) or self.is_elementwise(op)
            if isinstance(op, Require):
                failed = Mask(*op.inputs, function=np.logical_not)
                self.write(Write(invalid, failed, "sum"), after=invalid.buffer.last_write)
            elif op in absorbed:
                continue
            elif can_wait and (len(behind) < LONGEST_LOOP // 2 or op.inputs[0] in absorbed):
                waiting[op] = behind
            else:
                self.view(op)

    def is_elementwise(self, x: Node) -> bool:
        return bool(operation(x)) and self._term_to_add(x) is None

    def view(self, x: Node) -> View:
        """Where `x` is in memory. It is computed first, if need be."""
        if x not in self.views:
            self.views[x] = self._compute(x)
        return self.views[x]

    def _compute(self, x: Node) -> View:
        if isinstance(x, Viewing) and not self._is_summing(x):
            return self._view_of(x)
        if term := self._term_to_add(x):
            return self._add_into(self.view(x.inputs[0]), term, is_empty=False)
        out = self.new(x.shape, FLOAT if isinstance(x, Take) and value_type(x) is int else self.dtype)
        if self._is_summing(x) or isinstance(x, Max):
            return self._add_into(out, x, is_empty=True)
        if isinstance(x, Concat | Stack):
            lengths = [1 if isinstance(x, Stack) else self.numbers(each.shape)[x.axis] for each in x.inputs]
            parts = np.split(out.model, np.cumsum(lengths)[:-1], x.axis)
            for each, part in zip(x.inputs, parts, strict=True):
                self.write(Write(View(out.buffer, part).reshaped(self.numbers(each.shape)), each))
            return out
        if isinstance(x, Take):
            first_row, rows = self._by_rows(self.view(x.inputs[0]), x.inputs[1], len(x.shape))
            loop = self.loop_of[x] = self.loop_with([rows.ids], x.shape, first_row.buffer.last_write + 1)
            loop.body[x] = Read(first_row, rows)
        self.write(Write(out, x))
        return out

    def _view_of(self, op: Viewing) -> View:
        (x,) = op.inputs
        if isinstance(op, Index):
            return self.view(x).through(self._at, op.index)
        if isinstance(op, Transpose):
            return self.view(x).through(np.transpose, op.order(x.shape))
        if isinstance(op, Windows):
            size = self.numbers(op.size)
            if op.padding == (0, 0):
                return self.view(x).through(window_view, size, op.stride)
            padded, middle = self._padded(x.shape, op.padding)
            self.write(Write(middle, x), after=padded.buffer.last_write + 1)
            return padded.through(window_view, size, op.stride)
        shape = self.numbers(op.shape)
        with suppress(ValueError):
            return self.view(x).reshaped(shape)
        with suppress(ValueError):  # a copy with the same axis innermost may do
            self.new(x.shape).reshaped(shape)
            return self.copied(x, self.order(x.shape)).reshaped(shape)
        return self.copied(x, tuple(range(len(x.shape)))).reshaped(shape)

    def _add_into(self, out: View, op: Node, is_empty: bool) -> View:
        """out += op, or the like for a maximum. An empty `out` has no values yet."""
        x, empty = op.inputs[0], out if is_empty else None
        if isinstance(op, Product):
            self._multiply(out, op, is_empty)
        elif isinstance(op, Transpose):
            self._add_into(out.through(np.transpose, np.argsort(op.order(x.shape))), x, is_empty)
        elif out.dtype != FLOAT and self._is_long_sum(op):
            self.transfer(self._add_into(self.new(op.shape, FLOAT), op, True), out, None if empty else "sum")
        elif isinstance(op, Sum | Max):
            target = out if op.keepdims else out.through(np.expand_dims, axes_of(x.shape, op.axis))
            self._reduce(op, Write(target, x, type(op).__name__.lower()), empty)
        elif isinstance(op, Place):
            self._reduce(op, Write(out.through(self._at, op.index), x, "sum"), empty)
        elif isinstance(op, SumByIndex):
            first_row, rows = self._by_rows(out, op.inputs[1], len(x.shape))
            self._reduce(op, Write(first_row, x, "sum", rows), empty)
        elif isinstance(op, Fold):
            image, middle = self._padded(op.shape, op.padding) if any(op.padding) else (out, out)
            target = image.through(window_view, self.numbers(x.shape)[2:4], op.stride)
            self._reduce(op, Write(target, x, "sum"), empty if image is out else None)
            if image is not out and is_empty:
                return middle
            if image is not out:
                self.transfer(middle, out, "sum")
        return out

    def _reduce(self, op: Node, write: Write, empty: View | None) -> None:
        """Do a write that combines, after giving an `empty` view its starting value."""
        assert write.update is not None
        if self._product_inside(op):
            if empty:
                self.fill(empty, 0)
            self._add_into(write.view, write.value, is_empty=False)
            return
        loop = self.write(write, after=write.view.buffer.last_write + 1)
        if empty:
            start = Write(empty, Constant(IDENTITIES[write.update]))
            loop.before.append(Loop(empty.model.shape, empty.memory_order, -1, writes=[start]))

    def _multiply(self, out: View, op: Product, is_empty: bool) -> None:
        """out += a product. `out` may have size 1 along axes that are summed too, and may overlap itself."""
        product = cheapest_product(op, [out, *map(self._floats, op.inputs)])
        if is_empty and isinstance(product, Contraction) and product.writes_once:
            product.overwrites = True
        elif is_empty:
            self.fill(out, 0)
        out.buffer.last_write = len(self.steps)
        self.steps.append(product)

    def _floats(self, x: Node) -> View:
        view = self.view(x)
        if view.dtype != self.dtype:
            self.transfer(view, view := self.new(x.shape))
        return view

    def _is_long_sum(self, op: Node) -> bool:
        terms, sums = (math.prod(self.numbers(x.shape)) for x in (op.inputs[0], op))
        if isinstance(op, SumByIndex):  # one row may get every term. A larger table isn't worth widening
            return math.prod(self.numbers(op.inputs[1].shape)) > LONGEST_FLOAT32_SUM and terms >= sums
        return isinstance(op, Sum) and terms > LONGEST_FLOAT32_SUM * sums and not self._product_inside(op)

    def _is_summing(self, x: Node) -> bool:
        return isinstance(x, Summing) or self._product_inside(x) is not None

    def _term_to_add(self, op: Node) -> Node | None:
        """For old + new: `new`, if it can be added into the memory of `old`."""
        if type(op) is not Add or not all(x.shape == op.shape and x in self._used_once for x in op.inputs):
            return None
        old, new = op.inputs
        owns_floats = self._is_summing(old) or not (isinstance(old, Viewing) or value_type(old) is int)
        return new if owns_floats and self._is_summing(new) else None

    def _product_inside(self, op: Node) -> Product | None:
        """For a sum, fold or transpose of a product: that product, which needs no memory of its own."""
        if not (isinstance(op, Sum | Fold) or (isinstance(op, Transpose) and len(op.shape) == 2)):
            return None
        x = op.inputs[0]
        if x in self._used_once and isinstance(x, Transpose):
            x = x.inputs[0]
        return x if x in self._used_once and isinstance(x, Product) else None

    def _padded(self, shape: Shape, padding: tuple[int, int]) -> tuple[View, View]:
        """A new, larger image of zeros, and its middle."""
        (top, left), (n, channels, height, width) = padding, self.numbers(shape)
        padded = View.new((n, channels, height + 2 * top, width + 2 * left), self.order(shape), self.dtype)
        self.fill(padded, 0)
        return padded, padded.through(lambda model: model[:, :, top : top + height, left : left + width])

    def _by_rows(self, table: View, ids: Node, ndim: int) -> tuple[View, RowIndex]:
        """A table's first row, and how to reach the rows `ids` from it, in a loop with `ndim` axes."""
        new_axes = (None,) * (ndim - len(ids.shape))
        ids = Index(ids, index=(..., *new_axes)) if new_axes and ids.shape else ids
        return table.through(self._at, 0), RowIndex(ids, table.model.strides[0], len(table.model))

    def _at(self, model: Any, index: Any) -> Any:
        entries = basic_index(evaluate_all(index, self.sizes), model.ndim)
        return model[(*entries, ...)]  # with the dots, even one element is a view
