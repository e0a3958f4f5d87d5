"""A plan as a graph of primitives: the simplest ops, each of which is one call of NumPy's."""

from itertools import islice
from typing import Any

from ..common.arrays import Array
from ..common.links import topological_order
from ..nodes import Constant, Node
from ..op import Op, SizeValue
from ..ops import Concat, Index, MatMul, Max, Min, Reshape, Stack, Sum, Take, Transpose
from ..ops.checks import Check, IndexCheck
from ..ops.dispatch import value_type
from ..ops.linalg import SOURCES
from ..ops.matrix import Broadcast, Tensordot
from ..ops.selection import Place, SumByIndex
from ..ops.windows import Fold, Windows
from ..passes import Plan
from ..shapes import Shape
from .builder import Builder, Tracer, as_number, elementwise_function
from .calls import MethodCall
from .tracing import Slot, exact_trace


class AsIndices(Op):
    """out = x, as whole numbers."""

    value_type = int

    def forward(self, x: Array) -> Array:
        return x


class Require(Op):
    """A run is valid only if the mask is 1 everywhere."""

    def infer_shape(self, *shapes: Shape) -> Shape:
        return ()

    def forward(self, mask: Array) -> Any:
        return mask.all()


# Beside the elementwise functions.
PRIMITIVES = {
    AsIndices, Broadcast, Concat, Fold, Index, MatMul, Max, MethodCall, Min, Place, Require, Reshape,
    Stack, Sum, SumByIndex, Take, Tensordot, Transpose, Windows, *SOURCES,
}  # fmt: skip


def is_primitive(node: Node) -> bool:
    return type(node) in PRIMITIVES or elementwise_function(node) is not None


def is_inline(node: Node) -> bool:
    """Whether it is a plain number or a size, which needs no array."""
    return type(node) is SizeValue or as_number(node) is not None


class FlatGraph(Builder):
    """Both passes of a plan, run on nodes. `ops` compute its `results` from the `leaves`.

    With `has_upstream`, ∂L/∂output is a leaf too; otherwise it is 1. `checks` keeps the tests of inputs.
    """

    helper_input = 0  # its own careful code

    def __init__(
        self, plan: Plan, has_upstream: bool, tracer: Tracer = exact_trace, checks: bool = True
    ) -> None:
        super().__init__(tracer, plan.dtype)
        self._checks, self._written = checks, plan.written
        values = {leaf: self.leaf(leaf) if is_inline(leaf) else leaf for leaf in plan.leaves}
        self.values: dict[Node, Node] = {plan.written[leaf]: x for leaf, x in values.items()}
        self.grads: dict[Node, Node] = {}
        """The node that stands for the value, and for the gradient, of each node that the user wrote."""
        self.forward_ops: set[Node] = set()
        self.upstream = Slot("upstream", plan.outputs[0].shape) if has_upstream else None
        self.results = plan.run(
            values, self.leaf(Constant(1)) if self.upstream is None else self.upstream, self
        )
        grads = self.results[len(plan.outputs) :]
        self.grads |= {plan.written[x]: grad for x, grad in zip(plan.wrt, grads, strict=True)}

        needed = topological_order([*self.results, *(op for op in self.built if type(op) is Require)])
        is_needed = set(needed)
        self.ops: list[Any] = [op for op in self.built if op in is_needed]
        others = (x for x in needed if not x.inputs and x is not self.upstream)
        self.leaves = [x for x in dict.fromkeys([*plan.leaves, *others]) if not is_inline(x)]

    def forward(self, op: Op, inputs: list[Node]) -> Node:
        before = len(self.built)
        result = self._checked(op, inputs[0]) if isinstance(op, Check) else super().forward(op, inputs)
        self.forward_ops.update(islice(reversed(self.built), len(self.built) - before))
        if op in self._written:
            self.values[self._written[op]] = result
        return result

    def backward(
        self, op: Op, rule: str, sources: list[Any], arguments: list[Node]
    ) -> list[tuple[Node, Node]]:
        if op in self._written:
            self.grads[self._written[op]] = arguments[0]
        return super().backward(op, rule, sources, arguments)

    def simplified(self, op: Op) -> Node | None:
        return super().simplified(op) if is_primitive(op) else super().forward(op, list(op.inputs))

    def _checked(self, check: Check, x: Node) -> Node:
        if self._checks and check.allowed is not None:
            (is_valid,) = self._call(check, "is_valid", [x])
            if as_number(is_valid) != 1:
                self.emit(Require(is_valid))
        return self.emit(AsIndices(x)) if type(check) is IndexCheck and value_type(x) is not int else x
