"""What the passes call when they run on nodes: each method then adds its ops to a new graph.

Repeated work is built once, and work that changes no number is left out. Nothing is reordered or cancelled.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..common.links import topological_order
from ..nodes import Constant, Node
from ..op import Op
from ..ops import Add, Div, Index, Mul, Power, Reshape, Transpose, Where
from ..ops.dispatch import UFUNCS
from ..ops.functions import Function
from ..ops.masks import Mask
from ..ops.matrix import Broadcast
from ..shapes import Shape
from ..shapes.declarations import op_key
from ..shapes.fitting import is_vector_against_column
from .symbols import Helper
from .tracing import Template, as_call

Tracer = Callable[[Op, str, np.dtype[Any]], Template | None]
_FUNCTIONS: dict[type, Any] = {op: ufunc for ufunc, op in UFUNCS.items()} | {Where: np.where}


def elementwise_function(node: Node) -> Any:
    """The NumPy or SciPy function that this op is, if it is one that works element by element."""
    return node.function if type(node) in (Mask, Function) else _FUNCTIONS.get(type(node))  # type: ignore[attr-defined]


def as_number(node: Node) -> float | None:
    """The value of a constant that is one number and has no name."""
    is_number = type(node) is Constant and not node.shape and node.name is None
    return float(node.value) if is_number else None  # type: ignore[attr-defined]


class Builder:
    """`tracer` gives a method's template, or None if the method must be called as it is."""

    helper_input = 1  # a helper is built from whole ops, which have exact derivatives of every order

    def __init__(self, tracer: Tracer, dtype: np.dtype[Any]) -> None:
        self._tracer, self.dtype = tracer, dtype
        self._steps: dict[object, tuple[Op, Template, list[tuple[Node, object]]]] = {}
        self._known: dict[object, Node] = {}
        self.built: dict[Node, None] = {}  # in order

    def forward(self, op: Op, inputs: list[Node]) -> Node:
        return self._call(op, "forward", inputs)[0]

    def backward(
        self, op: Op, rule: str, sources: list[Any], arguments: list[Node]
    ) -> list[tuple[Node, Node]]:
        parts = zip(sources, self._call(op, rule, arguments), strict=True)
        return [(x, part) for x, part in parts if x is not None]

    def add(self, total: Node, part: Node) -> Node:
        return self.emit(Add(total, part))

    def reuse(self, op: Op) -> None:
        """Take this node, where a rule would build its like."""
        self._known.setdefault((op_key(op), *op.inputs), op)

    def _call(self, op: Op, method: str, arguments: Sequence[Node]) -> list[Node]:
        """Ops that are alike share a template, so a long chain is traced only once."""
        key = (op_key(op), method)
        if key not in self._steps or (self._steps[key][0] is not op and not op.traceable):
            template = self._tracer(op, method, self.dtype) or as_call(op, method, self.dtype)
            order = topological_order(template.results, self._inputs_of)
            self._steps[key] = op, template, [(x, op_key(x) if isinstance(x, Op) else None) for x in order]
        _, template, steps = self._steps[key]
        new: dict[Node, Node] = dict(zip(template.slots, arguments, strict=True))
        for node, node_key in steps:
            if type(node) is Helper:
                new[node] = new[node.inputs[self.helper_input]]
            elif node_key:
                new[node] = self._emit(node, node_key, [new[x] for x in node.inputs])  # type: ignore[arg-type]
            elif node not in new:
                new[node] = self.leaf(node)
        return [new[x] for x in template.results]

    def _inputs_of(self, node: Node) -> Sequence[Node]:
        return [node.inputs[self.helper_input]] if type(node) is Helper else node.inputs

    def leaf(self, node: Node) -> Node:
        """One node for each number, size and range."""
        number = as_number(node)
        if number is not None:
            return self._known.setdefault(number.hex(), node)  # which tells −0 from 0
        if type(node) is Constant:
            return node
        state = (value for name, value in vars(node).items() if name != "made_in")
        return self._known.setdefault((type(node), *state), node)

    def emit(self, node: Node) -> Node:
        """A node whose inputs are in the new graph already."""
        if node in self.built or not isinstance(node, Op):
            return node
        return self._emit(node, op_key(node), list(node.inputs))

    def _emit(self, op: Op, key: object, inputs: list[Node]) -> Node:
        full_key = (key, *inputs)
        if full_key not in self._known:
            twin = op.relinked(inputs, {})
            simpler = self.simplified(twin)
            if simpler is None:
                self.built[twin] = None
            self._known[full_key] = twin if simpler is None else simpler
        return self._known[full_key]

    def simplified(self, op: Op) -> Node | None:
        """A simpler node of the new graph with the same value, if there is one."""
        x = op.inputs[0]
        if type(op) is Transpose and type(x) is Transpose and x in self.built:
            first = x.order(x.inputs[0].shape)
            axes = tuple(first[axis] for axis in op.order(x.shape))
            return (
                x.inputs[0] if axes == tuple(sorted(axes)) else self.emit(Transpose(x.inputs[0], axes=axes))
            )
        smaller = [self._unbroadcast(each) for each in op.inputs]
        if type(op) in (Index, Reshape, Broadcast) and not smaller[0].shape:
            return None if type(op) is Broadcast and x is smaller[0] else self._repeated(smaller[0], op.shape)
        function = elementwise_function(op)
        if function is None:
            return None
        is_repeated = any(a is not b for a, b in zip(smaller, op.inputs, strict=True))
        if is_repeated and not is_vector_against_column([each.shape for each in smaller]):
            return self._repeated(self.emit(type(op)(*smaller, **op.options)), op.shape)
        numbers = [as_number(each) for each in op.inputs]
        if None not in numbers:
            with np.errstate(all="ignore"):
                return self.leaf(Constant(function(*numbers)))
        if type(op) is Where and numbers[0] is not None:
            return self._repeated(op.inputs[1] if numbers[0] else op.inputs[2], op.shape)
        if type(op) is Mul and numbers[0] == 1:
            return op.inputs[1]  # type: ignore[no-any-return]
        return x if type(op) in (Mul, Div, Power) and numbers[1] == 1 else None

    def _unbroadcast(self, node: Node) -> Node:
        return node.inputs[0] if type(node) is Broadcast and node in self.built else node

    def _repeated(self, node: Node, shape: Shape) -> Node:
        return node if node.shape == shape else self.emit(Broadcast(node, shape=shape))
