"""Decides which loop computes each elementwise variable, and which variables are stored.

Elementwise work waits until something needs its result, and then joins the latest loop of its shape.
"""

from collections.abc import Callable
from typing import Any

from ...nodes import Constant, Node
from ...shapes import Shape, Sizes
from ...symbolic.primitives import FlatGraph, is_inline
from ...symbolic.tracing import Slot
from .loops import Loop, Read, Write
from .products import Contraction
from .views import DType, View

Step = Loop | Contraction


class Scheduler:
    """`views` must get the inputs. An array that has the size `innermost` keeps that axis contiguous."""

    # Lowering knows the ops, and so it supplies these.
    view: Callable[[Node], View]
    is_elementwise: Callable[[Node], bool]

    def __init__(self, flat: FlatGraph, sizes: Sizes, innermost: Any) -> None:
        self.flat, self.dtype, self.sizes, self.numbers = flat, flat.dtype, sizes, sizes.of
        self.views: dict[Node, View] = {}
        self.steps: list[Step] = []
        self.loop_of: dict[Node, Loop] = {}  # the loop that computes a variable
        self.innermost = innermost
        self._latest: dict[Shape, Loop] = {}
        self._copies: dict[tuple[Node, tuple[int, ...]], View] = {}

    def write(self, write: Write, after: int = 0) -> Loop:
        """Do `write` in a loop over the shape of its value, at position `after` or later."""
        loop = self.loop_of.get(write.value)
        if loop and write.value in self.views and not loop.has_room(1):
            loop = None  # another loop can read it
        if loop is None or loop.position < after or write.rows:
            wanted = [write.value, write.rows.ids] if write.rows else [write.value]
            loop = self.loop_with(wanted, write.value.shape, after)
        loop.add_write(write)
        return loop

    def loop_with(self, wanted: list[Node], shape: Shape, after: int) -> Loop:
        """A loop over `shape`, at position `after` or later, whose body has the `wanted` variables."""
        computed, sources = self._needs(wanted, shape)
        loop = self._latest.get(shape)
        outside = [x for x in sources if loop is None or x not in loop.body]
        reads = {x: self._readable(x, shape) for x in outside}
        ready = max([after, *(view.buffer.last_write + 1 for view in reads.values())])
        if loop is None or loop.position < ready or not loop.has_room(len(computed) + len(reads)):
            reads = {x: self._readable(x, shape) for x in sources}
            loop = self._latest[shape] = self.new_loop(self.numbers(shape), self.order(shape))
        loop.body.update({x: Read(view) for x, view in reads.items()})
        for x in computed:
            loop.body.setdefault(x, x)
            if x.shape == shape:
                self.loop_of[x] = loop
        return loop

    def _needs(self, wanted: list[Node], shape: Shape) -> tuple[dict[Node, None], list[Node]]:
        """What a loop over `shape` would compute, in order, and what it would take from elsewhere."""
        computed: dict[Node, None] = {}
        sources: dict[Node, None] = {}

        def visit(x: Node) -> None:
            if is_inline(x) or x in computed:
                return
            is_waiting = self.is_elementwise(x) and x not in self.views and x not in self.loop_of
            if is_waiting and x.shape in (shape, ()):  # a scalar is cheap enough to compute in every loop
                for arg in x.inputs:
                    visit(arg)
                computed[x] = None
            else:
                sources[x] = None

        for x in wanted:
            visit(x)
        placed_before = len(self.loop_of)
        for x in sources:
            if x not in self.loop_of or x.shape != shape:
                self._readable(x, shape)
        # Computing the sources may have computed some of the others too.
        return (computed, list(sources)) if len(self.loop_of) == placed_before else self._needs(wanted, shape)

    def _readable(self, x: Node, shape: Shape) -> View:
        """A view of `x` that is contiguous, or constant, along the inner loop over `shape`."""
        view, numbers = self.view(x), self.numbers(shape)
        order = [axis for axis in self.order(shape) if numbers[axis] > 1]
        if not order or view.strides_in(numbers)[order[-1]] in (0, 1):
            return view
        added = len(shape) - len(x.shape)
        return self.copied(x, tuple(axis - added for axis in self.order(shape) if axis >= added))

    def copied(self, x: Node, order: tuple[int, ...]) -> View:
        """`x` in a buffer of its own, with its axes in this order."""
        if (x, order) not in self._copies:
            source = self.view(x)
            self._copies[x, order] = View.new(source.model.shape, order, source.dtype)
            self.transfer(source, self._copies[x, order])
        return self._copies[x, order]

    def transfer(self, source: View, target: View, update: str | None = None) -> None:
        """Copy one view to another, or combine them by the reduction `update`, in a loop of its own."""
        value = Slot("source", ())
        loop = self.new_loop(source.model.shape, target.memory_order)
        loop.body[value] = Read(source)
        loop.add_write(Write(target, value, update))

    def new_loop(self, shape: tuple[int, ...], order: tuple[int, ...]) -> Loop:
        self.steps.append(loop := Loop(shape, order, len(self.steps)))
        return loop

    def fill(self, view: View, value: float) -> None:
        self.new_loop(view.model.shape, view.memory_order).add_write(Write(view, Constant(value)))

    def order(self, shape: Shape) -> tuple[int, ...]:
        """The axes of an array of this shape, from the slowest to the contiguous one."""
        inner = shape.index(self.innermost) if self.innermost in shape else len(shape)
        return tuple(sorted(range(len(shape)), key=lambda axis: axis == inner))

    def new(self, shape: Shape, dtype: DType | None = None) -> View:
        return View.new(self.numbers(shape), self.order(shape), self.dtype if dtype is None else dtype)
