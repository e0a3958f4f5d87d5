"""A plan as a graph of primitives: the simplest ops, each of which is one call of NumPy's."""

from typing import Any

from ..common.arrays import Array
from ..nodes import Constant, Node
from ..op import Op, SizeValue
from ..ops import Concat, Index, MatMul, Max, Min, Reshape, Stack, Sum, Take, Transpose
from ..ops.checks import Check, IndexCheck
from ..ops.dispatch import value_type
from ..ops.linalg import SOURCES, Pattern
from ..ops.matrix import Broadcast, Tensordot
from ..ops.selection import Place, SumByIndex, place, sum_by_index
from ..ops.windows import Fold, Windows, fold, windows
from ..passes import Plan, backward_pass, forward_pass
from ..shapes import axes_of
from .builder import Builder, as_number, elementwise_function
from .calls import MethodCall
from .tracing import Slot


class Require(Op):
    """A run is valid only if the mask is 1 everywhere."""

    signature = "(...)->()"

    def forward(self, mask: Array) -> Any:
        return mask.all()


# {} is the next input as an array of floats, and {:any} is that input in whatever type it has.
_TEMPLATES = SOURCES | {
    Pattern: "{op.function}{op.numbers}.astype({dtype})",
    IndexCheck: "np.asarray({:any}, np.intp)",  # with nothing to check, it only gives whole numbers
    Broadcast: "np.full({op.shape}, {:any}, {dtype})",
    Reshape: "{:any}.reshape({op.shape})",
    Index: "{:any}[{op.index:index}]",
    Take: "{:any}[{:any}]",
    MatMul: "({} @ {})",
    Concat: "np.concatenate({op.inputs}, {op.axis})",
    Stack: "np.stack({op.inputs}, {op.axis})",
    Place: "{place}({}, {op.shape}, np.s_[{op.index:index}])",
    SumByIndex: "{sum_by_index}({}, {:any}, {op.shape[0]})",
    Windows: "{windows}({}, {op.size}, {op.stride}, {op.padding})",
    Fold: "{fold}({}, {op.shape}, {op.stride}, {op.padding})",
}
HELPERS = {each.__name__: each for each in (place, sum_by_index, windows, fold)}
_PRIMITIVES = {*_TEMPLATES, Max, MethodCall, Min, Require, Sum, Tensordot, Transpose}  # and the elementwise


def template_of(op: Any) -> str:
    """How NumPy spells a primitive that is not elementwise."""
    if type(op) in _TEMPLATES:
        return _TEMPLATES[type(op)]
    shape = op.inputs[0].shape
    if isinstance(op, Transpose):
        order = op.order(shape)
        if order[:-2] == tuple(range(len(shape) - 2)):
            return "{:any}.T" if len(shape) == 2 else "{:any}.mT"
        return f"{{:any}}.transpose({order})"
    if isinstance(op, Tensordot):
        axes = tuple(range(op.summed))
        return f"np.tensordot({{}}, {{}}, {axes, axes})" if axes else "np.multiply.outer({}, {})"
    axes = axes_of(shape, op.axis)  # it is Sum, Max or Min
    axis = f", axis={axes if len(axes) > 1 else axes[0]}" if op.shape else ""
    return f"np.{type(op).__name__.lower()}({{}}{axis}{', keepdims=True' if op.keepdims else ''})"


def is_inline(node: Node) -> bool:
    """Whether it is a plain number or a size, which needs no array."""
    return type(node) is SizeValue or as_number(node) is not None


class _Kept(dict[Node, Node]):
    def __delitem__(self, node: Node) -> None:
        """The passes free what they have done with, but a listing needs it for its names."""


class FlatGraph(Builder):
    """Both passes of a plan, run on nodes. `ops` compute its `results` from the `leaves`.

    With `has_upstream`, ∂L/∂output is a leaf too; otherwise it is 1. `for_export` leaves out the tests of
    inputs, and tries to trace every op.
    """

    helper_input = 0  # its own careful code

    def __init__(self, plan: Plan, has_upstream: bool = False, for_export: bool = False) -> None:
        super().__init__(plan.dtype, traces_all=for_export)
        self._for_export = for_export
        self.upstream = Slot("upstream", plan.outputs[0].shape) if has_upstream else None
        values = _Kept({leaf: self.leaf(leaf) if is_inline(leaf) else leaf for leaf in plan.leaves})
        grads = _Kept({plan.outputs[0]: self.upstream or self.leaf(Constant(1))})
        forward_pass(plan, values, self)
        forward_ops = set(self.built)
        backward_pass(plan, values, grads, self)
        self.results = [values[x] for x in plan.outputs] + [grads[x] for x in plan.wrt]
        self.backward_ops = self.built.keys() - forward_ops

        # The node that stands for the value, and for the gradient, of each node that the user wrote.
        self.values = {written: values[x] for x, written in plan.written.items()}
        self.grads = {plan.written[op]: grads[op] for op in reversed(plan.rules) if op in plan.written}
        self.grads |= {plan.written[x]: grads[x] for x in plan.wrt}

        needed = dict.fromkeys([*self.results, *(op for op in self.built if type(op) is Require)])
        for op in reversed(self.built):
            if op in needed:
                needed.update(dict.fromkeys(op.inputs))
        self.ops: list[Any] = [op for op in self.built if op in needed]
        others = (x for x in needed if not x.inputs and x is not self.upstream)
        self.leaves = [x for x in dict.fromkeys([*plan.leaves, *others]) if not is_inline(x)]

    def forward(self, op: Op, inputs: list[Node]) -> Node:
        if not isinstance(op, Check):
            return super().forward(op, inputs)
        if op.allowed is not None and not self._for_export:
            for_anyone = op.with_inputs(op.inputs, user=None)  # so that checks that are alike share a trace
            (is_valid,) = self._call(for_anyone, "is_valid", inputs)
            if as_number(is_valid) != 1:
                self.emit(Require(is_valid))
        (x,) = inputs
        return self.emit(IndexCheck(x)) if type(op) is IndexCheck and value_type(x) is not int else x

    def simplified(self, op: Op) -> Node:
        is_primitive = type(op) in _PRIMITIVES or elementwise_function(op)
        return super().simplified(op) if is_primitive else super().forward(op, list(op.inputs))
