"""A graph's calls as a flat list, planned once, so that a run costs little more than its NumPy."""

from collections.abc import Container, Sequence
from itertools import count
from typing import Any

import numpy as np

from .arrays import FLOAT
from .calls import Call, calls_behind, note_passes
from .guards import guarded
from .nodes import Node
from .ops import Op
from .shapes import Shape, bind_sizes

ONE = np.float64(1)  # ∂L/∂L
_SHAPES_KEPT = 8  # a program remembers its checks for this many different sets of feed shapes


class Program:
    """Computes the chosen `values` and `grads` of the graph in `order`, and nothing else."""

    def __init__(
        self,
        order: Sequence[Node],
        values: Sequence[Node],
        grads: Sequence[Node],
        given: Container[Node] = (),
    ) -> None:
        self.order = order
        self.leaves = [node for node in order if not node.inputs or node in given]
        leaves, one = {leaf: Call() for leaf in self.leaves}, Call()
        all_values, all_grads = note_passes(order, leaves, one if grads else None)
        wanted = [all_values[node] for node in values] + [all_grads[node] for node in grads]
        self._calls = calls_behind(wanted)
        slots = _assign_slots([one, *leaves.values()], self._calls, wanted)
        self.steps = [(c.method, [slots[each] for each in c.arguments], slots[c]) for c in self._calls]
        self.wanted = [slots[each] for each in wanted]
        self.owners_by_shapes: dict[tuple[Shape, ...], list[Any]] = {}

    def run(self, arrays: Sequence[Any]) -> Sequence[Any]:
        """The values and then the gradients, given an array for each leaf. They may share memory."""
        shapes = tuple(array.shape for array in arrays)
        owners = self.owners_by_shapes.get(shapes) or self._owners(shapes)
        slots = dict(enumerate([ONE, *(array.astype(FLOAT, copy=False) for array in arrays)]))
        for owner, (method, reads, writes) in zip(owners, self.steps, strict=True):
            slots[writes] = getattr(owner, method)(*[slots[slot] for slot in reads])
        return [slots[slot] for slot in self.wanted]

    def shapes(self, leaf_shapes: Sequence[Any]) -> dict[Node, Shape]:
        """Every node's shape in numbers. Raises ShapeError if the leaves' shapes aren't as declared."""
        shapes: dict[Node, Any] = dict(zip(self.leaves, leaf_shapes, strict=True))
        sizes: dict[Any, int] = bind_sizes((str(leaf), leaf.shape, shape) for leaf, shape in shapes.items())
        for node in self.order:
            if isinstance(node, Op) and node not in shapes:
                shapes[node] = tuple([sizes.get(size, size) for size in node.shape])
                if str in map(type, shapes[node]):  # a size that the op made up, such as Reshape's "3·n"
                    shapes[node] = node.shape_from([shapes[source] for source in node.inputs])
        return shapes

    def _owners(self, leaf_shapes: tuple[Shape, ...]) -> list[Any]:
        """Check the leaves' shapes, and put each call's op behind a guard for the shape that it must give."""
        shapes = self.shapes(leaf_shapes)
        owners = [guarded(c.owner, c.method, shapes[c.node]) if c.node else c.owner for c in self._calls]
        if len(self.owners_by_shapes) >= _SHAPES_KEPT:
            self.owners_by_shapes.clear()
        self.owners_by_shapes[leaf_shapes] = owners
        return owners


def _assign_slots(given: list[Call], calls: list[Call], wanted: list[Call]) -> dict[Call, int]:
    """A variable for each result. It takes one that is done with, whose array is then freed."""
    last_reader = {argument: call for call in calls for argument in call.arguments}
    kept = set(wanted)
    slots = {each: slot for slot, each in enumerate(given)}
    free, fresh = [], count(len(given))
    for call in calls:
        done = (each for each in dict.fromkeys(call.arguments) if last_reader[each] is call)
        free += [slots[each] for each in done if each not in kept]
        slots[call] = free.pop() if free else next(fresh)
    return slots
