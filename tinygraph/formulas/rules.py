"""The formula to show for each method of an op: its declared one, its trace, or else just its name."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from .. import ops
from ..common.links import topological_order
from ..nodes import Node
from ..ops import Op
from ..shapes.declarations import op_key
from ..symbolic import tracing
from ..symbolic.calls import MethodCall
from ..symbolic.symbols import Helper
from ..symbolic.trials import verified_trace
from . import expressions as ex
from .expressions import Expr
from .paper import leaf_formula, primitive_formula

_LONGEST = 150  # parts in a formula that is still worth reading, for each input
_LONGEST_INLINE = 12  # a forward formula with more parts is shown as Name(x), and defined once
_LONGEST_BUILT = 5000  # a rule with a loop in it can double its formula at every turn
_PLAIN_OPTIONS = (int, float, str, tuple, type(None))  # any other is shown as …


class Rules:
    """An op's formulas, in terms of its `slots`: grad, out and its inputs.

    `forward` is its `definition` if that is short, or else a call, such as σ(x) for an op with a symbol.
    """

    def __init__(self, op: Op) -> None:
        self._op = op
        self.slots = [Expr("slot", (), each.shape, each.role) for each in tracing.slots(op, "backward")]
        self._backward: dict[int, Expr] = {}
        own_forward = vars(type(op)).get("forward")  # a subclass doesn't inherit a symbol
        is_own = own_forward is getattr(op.forward, "__func__", None)
        self._symbol: str | None = getattr(own_forward, "symbol", None) if is_own else None
        self.definition = next(iter(self._formulas("forward")), None)
        longest = _LONGEST_INLINE + (len(op.inputs) if op.is_variadic else 0)
        if self.definition and self.definition.length <= longest and not self._symbol:
            self.forward = self.definition
        else:
            self.forward = self._forward_call()

    def value(self, inputs: Sequence[Expr]) -> Expr:
        return ex.substitute(self.forward, dict(zip(self.slots[2:], inputs, strict=True)))

    def backward(self, position: int) -> Expr:
        """The rule for the input at `position`, or Op.backward_x(…) as a last resort."""
        if position not in self._backward:
            method = f"backward_{self._op.input_name(position)}"
            first = min(position, len(self._op.input_names) - 1)  # the rule for *xs has a result for each
            self._backward.update(enumerate(self._formulas(method) or self._backward_call(method), first))
        return self._backward[position]

    def _formulas(self, method: str) -> list[Expr]:
        """One for each of the method's results, or none."""
        op = self._op
        if (text := getattr(getattr(op, method, None), "formula", None)) is not None:
            try:
                return self._traced(method, text)
            except Exception as reason:
                message = f"The formula {text!r} of {type(op).__name__}.{method} is not shown: {reason}"
                warnings.warn(message, stacklevel=1)
        with suppress(Exception):  # whatever a symbol can't do has no formula
            formulas = self._traced(method)
            if all(each.length <= _LONGEST * len(op.inputs) for each in formulas):
                return formulas
        return []

    def _traced(self, method: str, text: str | None = None) -> list[Expr]:
        trace = verified_trace(self._op, method, text)
        results, first = trace.results, trace.results[0]
        if method == "forward" and isinstance(first, Helper) and first.function.label == self._symbol:
            results = [first.inputs[0]]  # σ(x) is not defined as σ(x)
        given: dict[Node, Expr] = dict(zip(trace.slots, self.slots[-len(trace.slots) :], strict=True))
        return [written(each, given) for each in results]

    def _forward_call(self) -> Expr:
        """It leaves out the inputs that the definition ignores, and the mode, which the definition shows."""
        op, name, inputs = self._op, type(self._op).__name__, self.slots[2:]
        if isinstance(op, MethodCall):
            return ex.build("call", inputs, op.shape, ex.Call(op.label, op, "forward"))
        if getattr(ops, name, type(op)) is not type(op):  # it must not pass for the built-in op
            name += ".forward"
        options = ""
        for key, value in op.options.items():
            if not (self.definition and key == "training"):
                options += f", {key}={value!r}" if isinstance(value, _PLAIN_OPTIONS) else f", {key}=…"
        read = [each for each in inputs if self.definition and each in ex.parts(self.definition)]
        call = ex.Call(self._symbol or name, op, "forward", options)
        return ex.build("call", read or inputs, op.shape, call)

    def _backward_call(self, method: str) -> list[Expr]:
        op, shapes = self._op, tracing.result_shapes(self._op, method)
        detail = ex.Call(f"{type(op).__name__}.{method}", op, method)
        if not op.gives_list(method):
            return [ex.build("call", self.slots, shapes[0], detail)]
        call = ex.build("call", self.slots, (), detail)
        return [ex.build("item", [call], shape, f"[{at}]") for at, shape in enumerate(shapes)]


def rules_of(nodes: Iterable[Node]) -> dict[Op, Rules]:
    """The rules of each op. Ops that are alike share them, so a long chain is traced only once."""
    rules, shared = {}, {}
    for op in (node for node in nodes if isinstance(node, Op)):
        if (key := op_key(op)) not in shared:
            shared[key] = Rules(op)
        rules[op] = shared[key]
    return rules


def written(result: Node, given: Mapping[Node, Expr]) -> Expr:
    """The formula of a node that a rule has built from the `given` ones."""
    known = dict(given)
    for node in topological_order([result], _arguments):
        if isinstance(node, Op):
            args = [known[x] for x in _arguments(node)]
            known[node] = primitive_formula(node, args) or Rules(node).value(args)
        elif node not in known:
            known[node] = leaf_formula(node)
        if known[node].length > _LONGEST_BUILT:
            raise TypeError("the formula is too long")
    return known[result]


def _arguments(node: Node) -> Sequence[Node]:
    return node.inputs[2:] if isinstance(node, Helper) else node.inputs
