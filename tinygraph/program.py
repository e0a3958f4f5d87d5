"""The passes, noted down once as a flat list of calls, so that a run costs little more than its NumPy."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from .arrays import FLOAT
from .guards import guarded
from .nodes import Node
from .ops import Op
from .ops.from_scores import SigmoidBCE, SoftmaxCrossEntropy
from .passes import backward_pass, forward_pass
from .shapes import Shape, bind_sizes

_ONE = np.float64(1)
_SHAPES_KEPT = 8  # a program remembers its checks for this many different sets of feed shapes


@dataclass(slots=True, eq=False)
class _Result:
    """Stands for what `owner.method(*arguments)` will give: an array shaped like `node`, if there is one."""

    owner: Any = None
    method: str = ""
    arguments: Sequence["_Result"] = ()
    node: Node | None = None
    serial: int = field(default_factory=count().__next__)

    def __add__(self, other: "_Result") -> "_Result":
        return _Result(np, "add", (self, other), self.node)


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
        leaf_results = {leaf: _Result() for leaf in self.leaves}
        one = _Result()
        all_values, all_grads = _note_passes(order, leaf_results, one if grads else None)
        wanted = [all_values[node] for node in values] + [all_grads[node] for node in grads]
        self._calls = _calls_behind(wanted)
        for call in self._calls:
            if not hasattr(call.owner, call.method):
                raise ValueError(
                    f"{call.owner} is not differentiable in {call.method.removeprefix('backward_')!r}: "
                    f"it has no {call.method} rule, so no gradient reaches {call.node}"
                )
        self._slots = _assign_slots([*leaf_results.values(), one], self._calls, wanted)
        self._other_slots = [_ONE] * (max(self._slots.values()) + 1 - len(self.leaves))
        self._get_wanted = _getter([self._slots[each] for each in wanted])
        self._steps_by_shapes: dict[tuple[Shape, ...], list[Any]] = {}

    def run(self, arrays: Sequence[Any]) -> Sequence[Any]:
        """The values and then the gradients, given an array for each leaf. They may share memory."""
        shapes, slots = [], []
        for array in arrays:
            shapes.append(array.shape)
            slots.append(array if array.dtype is FLOAT else array.astype(FLOAT, copy=False))
        slots += self._other_slots
        for function, get_arguments, slot in self._steps_by_shapes.get(key := tuple(shapes)) or self._steps(
            key
        ):
            slots[slot] = function(*get_arguments(slots))
        return self._get_wanted(slots)

    def shapes(self, leaf_shapes: Sequence[Any]) -> dict[Node, Shape]:
        """Every node's shape in numbers. Raises ShapeError if the leaves' shapes aren't as declared."""
        shapes: dict[Node, Any] = dict(zip(self.leaves, leaf_shapes, strict=True))
        sizes = bind_sizes((str(leaf), leaf.shape, shape) for leaf, shape in shapes.items())
        for node in self.order:
            if isinstance(node, Op) and node not in shapes:
                shapes[node] = tuple([sizes.get(size, size) for size in node.shape])  # type: ignore[arg-type]
                if str in map(type, shapes[node]):  # a size that the op made up, such as Reshape's "3·n"
                    shapes[node] = node.shape_from([shapes[source] for source in node.inputs])
        return shapes

    def _steps(self, leaf_shapes: tuple[Shape, ...]) -> list[Any]:
        shapes = self.shapes(leaf_shapes)
        steps = [
            (
                guarded(call.owner, call.method, shapes[call.node]) if call.node else call.owner.prepare,
                _getter([self._slots[each] for each in call.arguments]),
                self._slots[call],
            )
            for call in self._calls
        ]
        if len(self._steps_by_shapes) >= _SHAPES_KEPT:
            self._steps_by_shapes.clear()
        self._steps_by_shapes[leaf_shapes] = steps
        return steps


def _note_passes(
    order: Sequence[Node], leaves: dict[Node, _Result], one: _Result | None
) -> tuple[dict[Node, _Result], dict[Node, _Result]]:
    prepared: dict[Op, _Result] = {}

    def note(op: Op, method: str, arguments: list[_Result], node: Node) -> _Result:
        if type(op) in (SigmoidBCE, SoftmaxCrossEntropy):  # their shared work is a call of its own
            if method == "forward":
                prepared[op] = _Result(op, "prepare", arguments)
            arguments = [*arguments, prepared[op]]
        return _Result(op, method, arguments, node)

    steps = [(node, node.computed_as()) for node in order if isinstance(node, Op) and node not in leaves]
    values, grads = dict(leaves), {}
    forward_pass(steps, values, note)
    if one:
        grads[order[-1]] = one
        backward_pass(steps, values, grads, note)
        # The gradient went around each paired loss's p. Now ∂L/∂p is added, only to be looked at.
        for loss in (node for node, op in steps if op is not node):
            p, y = loss.inputs
            part = note(loss, "backward_p", [grads[loss], values[loss], values[p], values[y]], p)
            grads[p] = grads[p] + part if p in grads else part
    return values, grads


def _calls_behind(wanted: list[_Result]) -> list[_Result]:
    """The calls that the wanted results need, in the order in which the passes made them."""
    needed, stack = set(), list(wanted)
    while stack:
        result = stack.pop()
        if result.method and result not in needed:
            needed.add(result)
            stack += result.arguments
    return sorted(needed, key=attrgetter("serial"))


def _assign_slots(given: list[_Result], calls: list[_Result], wanted: list[_Result]) -> dict[_Result, int]:
    """A place in a run's list for each result. It takes one that is done with, whose array is then freed."""
    last_reader = {argument: call for call in calls for argument in call.arguments}
    kept = set(wanted)
    slots = {each: slot for slot, each in enumerate(given)}
    free, fresh = [], count(len(given))
    for call in calls:
        done = (each for each in dict.fromkeys(call.arguments) if last_reader[each] is call)
        free += [slots[each] for each in done if each not in kept]
        slots[call] = free.pop() if free else next(fresh)
    return slots


def _getter(slots: list[int]) -> Callable[[list[Any]], Sequence[Any]]:
    return itemgetter(*slots) if len(slots) > 1 else itemgetter(slice(slots[0], slots[0] + 1))
