"""From a program's assignments to loops and matrix products on views.

Slices, transposes, windows and most reshapes are views. Sums, products and the reverse of slicing add into
a view, so a gradient with many terms is collected in one buffer.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...ops.windows import window_view
from ...shapes import Shape
from ...sizes import evaluate_all
from ...symbolic import expressions as ex
from ...symbolic.expressions import Expr
from ...symbolic.primitives import REDUCTIONS, as_index, primitive
from .loops import ELEMENTWISE, IDENTITIES, LONGEST_LOOP, Loop, Read, RowIndex, Write
from .products import PRODUCTS, MatrixProduct, cheapest_product
from .scheduling import Scheduler
from .views import View

VIEWS = {"expand_dims", "transpose", "permute", "index", "reshape", "windows"}
SUMS = {*PRODUCTS, "sum", "place", "fold", "sum_by_index"}  # these can add into a view
SUPPORTED = {*ELEMENTWISE, *VIEWS, *SUMS, *REDUCTIONS, "concatenate", "stack", "take", "one_hot", "require"}


class Lowering(Scheduler):
    """`steps` computes the assignments, and adds each result to its view in `totals`, if there are any.

    `invalid` counts the elements that fail a check. `ranges` must hold 0, 1, 2 and so on.
    """

    def __init__(
        self,
        assignments: Mapping[Expr, Expr],
        results: Sequence[Expr],
        views: Mapping[Expr, View],
        sizes: dict[str, int],
        innermost: Any,
        totals: Sequence[View] = (),
    ) -> None:
        super().__init__(assignments, views, sizes, innermost)
        self._uses = Counter([*results, *(arg for expr in assignments.values() for arg in expr.args)])
        self.ranges: list[View] = []
        self.invalid = self.new(())
        if not totals:
            self.fill(self.invalid, 0)
        pairs = list(zip(results, totals, strict=False))
        self._totals = {first: total for x, total in pairs if (first := self._first_term(x))}
        self._lower(assignments)
        for x, total in pairs:
            if self._first_term(x) is None:
                self.write(Write(total, x, "sum"))

    def _lower(self, assignments: Mapping[Expr, Expr]) -> None:
        absorbed = {self._term_to_add(expr) for expr in assignments.values()}
        absorbed |= {self._product_inside(expr) for expr in assignments.values()}
        waiting: dict[Expr, set[Expr]] = {}  # each variable that waits, with those that it waits for
        for variable, expr in assignments.items():
            behind = {variable}.union(*(waiting.get(arg, ()) for arg in expr.args))
            behind = {x for x in behind if x not in self.views and x not in self.loop_of}
            can_wait = expr.kind in VIEWS or self.is_elementwise(variable)
            if expr.kind == "one_hot":
                self.definitions[variable] = self._as_comparison(expr)
            elif expr.kind == "require":
                failed = self.define(ex.apply("logical_not", expr.args[0]))
                self.write(Write(self.invalid, failed, "sum"), after=self.invalid.buffer.last_write)
            elif variable in absorbed:
                continue
            elif can_wait and (len(behind) < LONGEST_LOOP // 2 or expr.args[0] in absorbed):
                waiting[variable] = behind
            else:
                self.view(variable)

    def is_elementwise(self, x: Expr) -> bool:
        expr = self.definitions.get(x)
        return expr is not None and expr.kind in ELEMENTWISE and not self._term_to_add(expr)

    def view(self, x: Expr) -> View:
        if x not in self.views:
            self.views[x] = self._compute(x)
        return self.views[x]

    def _compute(self, x: Expr) -> View:
        expr = self.definitions.get(x, x)
        if expr.kind in VIEWS:
            return self._view_of(expr)
        if term := self._term_to_add(expr):
            return self._add_into(self.view(expr.args[0]), self.definitions[term], is_empty=False)
        if x in self._totals:
            return self._add_into(self._totals[x], expr, is_empty=False)
        out = self.new(x.shape)
        if expr.kind in SUMS or expr.kind in REDUCTIONS:
            return self._add_into(out, expr, is_empty=True)
        if expr.kind in ("concatenate", "stack"):
            (axis,) = expr.detail
            ends = np.cumsum(
                [1 if expr.kind == "stack" else self.numbers(arg.shape)[axis] for arg in expr.args]
            )
            for arg, part in zip(expr.args, np.split(out.model, ends[:-1], axis), strict=True):
                self.write(Write(View(out.buffer, part.reshape(self.numbers(arg.shape))), arg))
            return out
        if expr.kind == "take":
            first_row, rows = self._by_rows(self.view(expr.args[0]), expr.args[1], len(x.shape))
            loop = self.loop_of[x] = self.loop_with(
                [rows.ids], x.shape, after=first_row.buffer.last_write + 1
            )
            loop.body[x] = Read(first_row, rows)
        self.write(Write(out, x))
        return out

    def _view_of(self, expr: Expr) -> View:
        (x,), detail = expr.args, evaluate_all(expr.detail, self.sizes)
        if expr.kind == "index":
            return self.view(x).through(_at, detail)
        if expr.kind == "windows":
            size, stride, padding = detail
            if padding == (0, 0):
                return self.view(x).through(window_view, size, stride)
            padded, middle = self._padded(x.shape, padding)
            self.write(Write(middle, x), after=padded.buffer.last_write + 1)
            return padded.through(window_view, size, stride)
        if expr.kind != "reshape":
            return self.view(x).through(primitive(expr.kind).function, *detail)
        with suppress(ValueError):
            return self.view(x).through(_reshaped, detail)
        with suppress(ValueError):  # a copy with the same axis innermost may do
            View.new(self.numbers(x.shape), self.order(x.shape)).through(_reshaped, detail)
            return self.copied(x, self.order(x.shape)).through(_reshaped, detail)
        return self.copied(x, tuple(range(len(x.shape)))).through(_reshaped, detail)

    def _add_into(self, out: View, expr: Expr, is_empty: bool) -> View:
        """out += expr, or the like for a maximum. An empty `out` has no values yet."""
        kind = expr.kind
        x = expr.args[0]
        detail = evaluate_all(expr.detail, self.sizes)
        if kind in PRODUCTS:
            self._multiply(out, expr, is_empty)
        elif kind in REDUCTIONS:
            self._reduce(expr, Write(out.through(np.expand_dims, detail), x, kind), out if is_empty else None)
        elif kind == "place":
            self._reduce(expr, Write(out.through(_at, detail[1]), x, "sum"), out if is_empty else None)
        elif kind == "sum_by_index":
            first_row, rows = self._by_rows(out, expr.args[1], len(x.shape))
            self._reduce(expr, Write(first_row, x, "sum", rows), out if is_empty else None)
        else:  # fold
            _, stride, padding = detail
            image, middle = self._padded(expr.shape, padding) if any(padding) else (out, out)
            target = image.through(window_view, self.numbers(x.shape)[2:4], stride)
            self._reduce(expr, Write(target, x, "sum"), out if is_empty and image is out else None)
            if image is not out and is_empty:
                return middle
            if image is not out:
                self.transfer(middle, out, "sum")
        return out

    def _reduce(self, expr: Expr, write: Write, empty: View | None) -> None:
        """Do a write that combines, after giving an `empty` view its starting value."""
        assert write.update is not None
        if product := self._product_inside(expr):
            if empty:
                self.fill(empty, 0)
            target, inner = write.view, self.definitions[write.value]
            if inner.kind == "permute":
                target = target.through(np.transpose, np.argsort(inner.detail))
            self._multiply(target, self.definitions[product], is_empty=False)
            return
        loop = self.write(write, after=write.view.buffer.last_write + 1)
        if empty:
            start = Write(empty, ex.number(IDENTITIES[write.update]))
            loop.before.append(Loop(empty.model.shape, empty.memory_order, -1, writes=[start]))

    def _multiply(self, out: View, expr: Expr, is_empty: bool) -> None:
        """out += a product. `out` may have size 1 along axes that are summed too, and may overlap itself."""
        views = [out, *(self._floats(x) for x in expr.args)]
        product, (target, *factors) = cheapest_product(expr, self.numbers(expr.shape), views)
        for given, factor in zip(views[1:], factors, strict=True):
            if factor is not given:
                self.transfer(given, factor)
        starts_empty = is_empty or target is not out
        if isinstance(product, MatrixProduct):
            product.overwrites = starts_empty and product.writes_once
        if starts_empty and not (isinstance(product, MatrixProduct) and product.overwrites):
            self.fill(target, 0)
        target.buffer.last_write = len(self.steps)
        self.steps.append(product)
        if target is not out:
            self.transfer(target, out, None if is_empty else "sum")

    def _floats(self, x: Expr) -> View:
        view = self.view(x)
        return self.copied(x, self.order(x.shape)) if view.buffer.holds_integers else view

    def _only_here(self, x: Expr) -> Expr | None:
        """The definition of `x`, if nothing else uses it."""
        return self.definitions.get(x) if self._uses[x] == 1 else None

    def _term_to_add(self, expr: Expr) -> Expr | None:
        """For old + new: `new`, if it can be added into the memory of `old`."""
        if expr.kind != "add" or any(x.shape != expr.shape for x in expr.args):
            return None
        old, new = map(self._only_here, expr.args)
        return expr.args[1] if old and new and old.kind not in VIEWS and new.kind in SUMS else None

    def _first_term(self, x: Expr) -> Expr | None:
        """For a sum of terms that can all be added into a view: the first of them."""
        while (expr := self._only_here(x)) and self._term_to_add(expr):
            x = expr.args[0]
        return x if expr and expr.kind in SUMS else None

    def _product_inside(self, expr: Expr) -> Expr | None:
        """For the sum or the fold of a product: that product, which then needs no memory of its own."""
        if expr.kind not in ("sum", "fold"):
            return None
        x = expr.args[0]
        if (inner := self._only_here(x)) and inner.kind == "permute":
            x = inner.args[0]
        return x if (inner := self._only_here(x)) and inner.kind in PRODUCTS else None

    def _padded(self, shape: Shape, padding: tuple[int, int]) -> tuple[View, View]:
        """A new, larger image of zeros, and its middle."""
        (top, left), (n, channels, height, width) = padding, self.numbers(shape)
        padded = View.new((n, channels, height + 2 * top, width + 2 * left), self.order(shape))
        self.fill(padded, 0)
        return padded, padded.through(lambda model: model[:, :, top : top + height, left : left + width])

    def _by_rows(self, table: View, ids: Expr, ndim: int) -> tuple[View, RowIndex]:
        """A table's first row, and how to reach the rows `ids` from it, in a loop with `ndim` axes."""
        new_axes = tuple(range(len(ids.shape), ndim))
        ids = self.define(ex.expanded(ids, new_axes)) if new_axes and ids.shape else ids
        return table.through(_at, (0,)), RowIndex(ids, table.model.strides[0], len(table.model))

    def _as_comparison(self, one_hot: Expr) -> Expr:
        (labels,) = one_hot.args
        classes, axis = evaluate_all(one_hot.detail, self.sizes)
        self.ranges.append(View.given([classes], [1], 0, holds_integers=False))
        numbers = self.ranges[-1].through(np.expand_dims, tuple(range(1, len(one_hot.shape) - axis)))
        labels = self.define(ex.expanded(labels, (axis,))) if labels.shape else labels
        shape = (one_hot.shape[axis], *numbers.model.shape[1:])
        return ex.build("equal", [labels, self.name(numbers, shape)], one_hot.shape)


def _at(model: Any, index: tuple[Any, ...]) -> Any:
    return model[(*as_index(index), ...)]  # with the dots, even one element is a view


def _reshaped(model: Any, shape: Shape) -> Any:
    return np.reshape(model, shape, copy=False)
