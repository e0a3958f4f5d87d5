"""The passes, noted down once as a flat list of calls, so that a run costs little more than its NumPy."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, field
from itertools import count
from operator import attrgetter, itemgetter
from typing import Any

import numpy as np

from .arrays import FLOAT, Array, as_numbers, read_only
from .nodes import Node
from .ops import Op
from .ops.from_scores import SigmoidBCE, SoftmaxCrossEntropy
from .passes import backward_pass, forward_pass
from .shapes import Shape, ShapeError, bind_sizes, format_shape

_ONE = read_only(np.array(1.0))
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
                    f"{call.owner} is not differentiable in its input {call.method.removeprefix('backward_')!r}: "
                    f"it has no {call.method} rule, so there is no gradient for {call.node} or what comes before"
                )
        self._slots = {each: i for i, each in enumerate([*leaf_results.values(), one, *self._calls])}
        self._wanted = [self._slots[each] for each in wanted]
        self._steps_by_shapes: dict[tuple[Shape, ...], list[Any]] = {}

    def run(self, arrays: Sequence[Any]) -> list[Any]:
        """The values and then the gradients, read-only, given an array for each of the leaves."""
        shapes = tuple([array.shape for array in arrays])
        steps = self._steps_by_shapes.get(shapes) or self._steps_for(shapes)
        slots = [*map(read_only, arrays), _ONE]
        for owner, method, get_arguments, shape, finished in steps:
            result = getattr(owner, method)(*get_arguments(slots))
            if shape is not None:
                if type(result) is np.float64:
                    result = np.asarray(result)
                if type(result) is not np.ndarray or result.shape != shape or result.dtype is not FLOAT:
                    result = _checked(result, f"{type(owner).__name__}.{method}", owner, shape)
                result = result.view()
                result.setflags(False)
            slots.append(result)
            for slot in finished:
                slots[slot] = None
        return [slots[slot] for slot in self._wanted]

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

    def _steps_for(self, leaf_shapes: tuple[Shape, ...]) -> list[Any]:
        shapes = self.shapes(leaf_shapes)
        steps, read_later = [], set(self._wanted)
        for call in reversed(self._calls):
            slots = [self._slots[each] for each in call.arguments]
            finished = tuple(set(slots) - read_later)  # freed at once, so that their memory is used again
            read_later.update(slots)
            shape = None if call.node is None else shapes[call.node]
            steps.append((call.owner, call.method, _getter(slots), shape, finished))
        steps.reverse()
        if len(self._steps_by_shapes) >= _SHAPES_KEPT:
            self._steps_by_shapes.clear()
        self._steps_by_shapes[leaf_shapes] = steps
        return steps


def _note_passes(
    order: Sequence[Node], leaves: dict[Node, _Result], one: _Result | None
) -> tuple[dict[Node, _Result], dict[Node, _Result]]:
    prepared: dict[Op, _Result] = {}

    def note(op: Op, method: str, arguments: list[_Result], node: Node) -> _Result:
        if type(op) in (SigmoidBCE, SoftmaxCrossEntropy):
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
        # The gradient went around each paired loss's p. Now ∂L/∂p is added, to be looked at and go no further.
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


def _getter(slots: list[int]) -> Callable[[list[Any]], Any]:
    return itemgetter(*slots) if len(slots) > 1 else itemgetter(slice(slots[0], slots[0] + 1))


def _checked(result: object, method: str, op: Op, shape: Shape) -> Array:
    """What an op returned, as floats of the right shape. A wrong shape is never summed to fit."""
    what = f"the result of {method}" + ("" if op.name is None else f" at '{op.name}'")
    if result is None:
        raise ValueError(f"{what} is None: is a `return` missing?")
    array = as_numbers(result, what)
    if array.shape != shape:
        raise ShapeError(f"{what} has shape {format_shape(array.shape)} but must have {format_shape(shape)}")
    return array.astype(FLOAT)
