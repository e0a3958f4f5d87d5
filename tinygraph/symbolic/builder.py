"""What the passes call when they run on nodes: each method then adds its ops to a new graph.

Repeated work is built once, and work that changes no number is left out. Nothing is reordered or cancelled.
"""

from collections.abc import Sequence
from contextlib import suppress
from operator import is_not
from typing import Any

import numpy as np

from ..common.links import topological_order
from ..nodes import Constant, Node
from ..ops import Add, Div, Index, Mul, Op, Power, Reshape, Transpose, Where
from ..ops.dispatch import UFUNCS
from ..ops.functions import Function
from ..ops.masks import Mask
from ..ops.matrix import Broadcast
from ..shapes.declarations import op_key
from ..shapes.fitting import is_vector_against_column
from .calls import as_call
from .symbols import Helper
from .tracing import Template, is_trusted
from .trials import verified_trace

_FUNCTIONS: dict[type, Any] = {op: ufunc for ufunc, op in UFUNCS.items()} | {Where: np.where}


def elementwise_function(node: Node) -> Any:
    """The NumPy or SciPy function that this op is, if it is one that works element by element."""
    return node.function if type(node) in (Mask, Function) else _FUNCTIONS.get(type(node))  # type: ignore[attr-defined]


def as_number(node: Node) -> float | None:
    """The value of a constant that is one number and has no name."""
    is_number = type(node) is Constant and not node.shape and node.name is None
    return float(node.value) if is_number else None  # type: ignore[attr-defined]


class Builder:
    """It traces the ops that promise to be `traceable` or, with `traces_all`, any op. It calls the rest."""

    helper_input = 1  # a helper is built from whole ops, which have exact derivatives of every order

    def __init__(self, dtype: np.dtype[Any], traces_all: bool) -> None:
        self.dtype, self._traces_all = dtype, traces_all
        self._traces: dict[object, tuple[Template, list[Node]]] = {}
        self._known: dict[object, Node] = {}
        self.built: dict[Node, None] = {}  # in order

    def forward(self, op: Op, inputs: list[Node]) -> Node:
        return self._call(op, "forward", inputs)[0]

    def backward(self, op: Op, rule: str, sources: list[Any], arguments: list[Node]) -> list[tuple[Any, Any]]:
        parts = zip(sources, self._call(op, rule, arguments), strict=True)
        return [(x, part) for x, part in parts if x is not None]

    def add(self, total: Node, part: Node) -> Node:
        return self.emit(Add(total, part))

    def reuse(self, op: Op) -> None:
        """Take this node, where a rule would build its like."""
        self._known.setdefault((op_key(op), *op.inputs), op)

    def _call(self, op: Op, method: str, arguments: Sequence[Node]) -> list[Node]:
        """Ops that are alike share a template, so a long chain is traced only once."""
        key = (op_key(op) if op.traceable else op, method)
        if key not in self._traces:
            template = self._template(op, method)
            self._traces[key] = template, topological_order(template.results, self._inputs_of)
        template, order = self._traces[key]
        new: dict[Node, Node] = dict(zip(template.slots, arguments, strict=True))
        for node in order:
            if type(node) is Helper:
                new[node] = new[node.inputs[self.helper_input]]
            elif isinstance(node, Op):
                new[node] = self.emit(node.relinked([new[x] for x in node.inputs], {}))
            elif node not in new:
                new[node] = self.leaf(node)
        return [new[x] for x in template.results]

    def _template(self, op: Op, method: str) -> Template:
        if self._traces_all or is_trusted(op):
            with suppress(Exception):  # whatever a symbol can't do has no formula
                return verified_trace(op, method, dtype=self.dtype)
        return as_call(op, method, self.dtype)

    def _inputs_of(self, node: Node) -> Sequence[Node]:
        return [node.inputs[self.helper_input]] if type(node) is Helper else node.inputs

    def leaf(self, node: Node) -> Node:
        """One node for each number, size and range."""
        if type(node) is Constant:
            number = as_number(node)  # whose hex tells −0 from 0
            return node if number is None else self._known.setdefault(number.hex(), node)
        state = (value for name, value in vars(node).items() if name != "made_in")
        return self._known.setdefault((type(node), *state), node)

    def emit(self, op: Op) -> Node:
        """The new graph's node for an op whose inputs are in that graph already."""
        key = (op_key(op), *op.inputs)
        if key not in self._known:
            self._known[key] = self.simplified(op)
            if self._known[key] is op:
                self.built[op] = None
        return self._known[key]

    def simplified(self, op: Op) -> Node:
        """A simpler node of the new graph with the same value, or else the op itself."""
        first: Node = op.inputs[0]
        if type(op) is Transpose and type(first) is Transpose and first in self.built:
            inner: Node = first.inputs[0]
            axes = tuple(first.order(inner.shape)[axis] for axis in op.order(first.shape))
            return inner if axes == tuple(sorted(axes)) else self.emit(Transpose(inner, axes=axes))
        smaller = [x.inputs[0] if type(x) is Broadcast and x in self.built else x for x in op.inputs]
        is_repeated = any(map(is_not, smaller, op.inputs))
        if type(op) in (Index, Reshape, Broadcast) and not smaller[0].shape:
            return self._repeated(smaller[0], op) if is_repeated or type(op) is not Broadcast else op
        if not (function := elementwise_function(op)):
            return op
        if is_repeated and not is_vector_against_column([each.shape for each in smaller]):
            return self._repeated(self.emit(type(op)(*smaller, **op.options)), op)
        numbers = [as_number(each) for each in op.inputs]
        if None not in numbers:
            with np.errstate(all="ignore"):
                return self.leaf(Constant(function(*numbers)))
        if type(op) is Where and numbers[0] is not None:
            return self._repeated(op.inputs[1] if numbers[0] else op.inputs[2], op)
        if type(op) is Mul and numbers[0] == 1:
            return op.inputs[1]  # type: ignore[no-any-return]
        return first if type(op) in (Mul, Div, Power) and numbers[1] == 1 else op

    def _repeated(self, node: Node, like: Node) -> Node:
        return node if node.shape == like.shape else self.emit(Broadcast(node, shape=like.shape))
