"""The formula to show for each method of an op: its declared one, its trace, or else just its name."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

import numpy as np

from .. import ops
from ..nodes import Constant, Node
from ..op import Op, SizeValue
from ..ops.linalg import Cumsum, Det, DetSign, Inverse, LogDet, Pattern, Solve
from ..ops.matrix import Broadcast, Tensordot
from ..ops.selection import Place, SumByIndex, one_hot
from ..shapes import Shape, axes_of
from ..shapes.declarations import op_key
from ..shapes.indexing import ALL, basic_index, format_index
from ..symbolic import tracing
from ..symbolic.builder import elementwise_function
from ..symbolic.calls import MethodCall
from ..symbolic.symbols import Helper, new_axes
from ..symbolic.trials import verified_trace
from . import expressions as ex
from .expressions import ZERO, Call, Expr, apply, build, number, size_formula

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

    def gradient(self, position: int, arguments: Sequence[Expr]) -> Expr:
        return ex.substitute(self.backward(position), dict(zip(self.slots, arguments, strict=True)))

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
        return [_written(each, given) for each in results]

    def _forward_call(self) -> Expr:
        """It leaves out the inputs that the definition ignores, and the mode, which the definition shows."""
        op, name, inputs = self._op, type(self._op).__name__, self.slots[2:]
        if isinstance(op, MethodCall):
            return build("call", inputs, op.shape, Call(op.label, op, "forward"))
        if getattr(ops, name, type(op)) is not type(op):  # it must not pass for the built-in op
            name += ".forward"
        options = ""
        for key, value in op.options.items():
            if not (self.definition and key == "training"):
                options += f", {key}={value!r}" if isinstance(value, _PLAIN_OPTIONS) else f", {key}=…"
        read = [each for each in inputs if self.definition and each in ex.parts(self.definition)]
        call = Call(self._symbol or name, op, "forward", options)
        return build("call", read or inputs, op.shape, call)

    def _backward_call(self, method: str) -> list[Expr]:
        op, shapes = self._op, tracing.result_shapes(self._op, method)
        detail = Call(f"{type(op).__name__}.{method}", op, method)
        if not op.gives_list(method):
            return [build("call", self.slots, shapes[0], detail)]
        call = build("call", self.slots, (), detail)
        return [build("item", [call], shape, f"[{at}]") for at, shape in enumerate(shapes)]


def rules_of(nodes: Iterable[Node]) -> dict[Op, Rules]:
    """The rules of each op. Ops that are alike share them, so a long chain is traced only once."""
    rules, shared = {}, {}
    for op in (node for node in nodes if isinstance(node, Op)):
        if (key := op_key(op)) not in shared:
            shared[key] = Rules(op)
        rules[op] = shared[key]
    return rules


def _written(node: Node, known: dict[Node, Expr]) -> Expr:
    """The formula of a node that a rule has built from the `known` ones, to which it is added."""
    if node not in known:
        arguments = node.inputs[2:] if isinstance(node, Helper) else node.inputs
        args = [_written(x, known) for x in arguments]
        known[node] = _op_formula(node, args) if isinstance(node, Op) else leaf_formula(node)
        if known[node].length > _LONGEST_BUILT:
            raise TypeError("the formula is too long")
    return known[node]


def leaf_formula(leaf: Node) -> Expr:
    match leaf:
        case SizeValue():
            return size_formula(leaf.size)
        case Constant() if not leaf.shape:
            return number(float(leaf.value))
        case Pattern():
            n, *others = leaf.numbers
            arguments = [n] if others == [n, 0] else leaf.numbers
            if leaf.function is np.eye and len(arguments) == 1:
                return Expr("identity", (), leaf.shape)
            return build(leaf.function.__name__, [size_formula(each) for each in arguments], leaf.shape)
    raise TypeError("an array from elsewhere has no formula")


def _op_formula(node: Op, args: list[Expr]) -> Expr:
    """The op on its `args`, in the few forms that algebra and notation know from paper."""
    x, shape, kind = args[0], node.shape, type(node).__name__.lower()
    if function := elementwise_function(node):
        return _elementwise(function, args, shape)
    match node:
        case Helper() if node.function is one_hot:
            return build("one_hot", args, shape, tuple(value for _, value in node.keywords))
        case Helper():
            call = Call(node.function.label, node.function, keywords=node.keywords)
            return build("call", args, shape, call)
        case Broadcast():
            return ex.repeated(x, shape)
        case ops.Sum() | ops.Max():
            axes = tuple(sorted(axes_of(x.shape, node.axis)))
            long_axes = tuple(axis for axis in axes if x.shape[axis] != 1)
            if node.keepdims:
                return ex.expanded(ex.reduced(kind, x, long_axes), long_axes)
            return ex.reduced(kind, x, axes)
        case ops.MatMul() if len(x.shape) == 1 and len(args[1].shape) == 2:
            return apply("matmul", ex.transposed(args[1]), x)  # a vector is a column, so x @ W is Wᵀx
        case ops.MatMul():
            return apply("matmul", *args)
        case Tensordot():
            return _tensordot(x, args[1], tuple(range(node.summed)), shape)
        case ops.Reshape() if x.shape == tuple(size for size in shape if size != 1):
            return ex.expanded(x, tuple(axis for axis, size in enumerate(shape) if size == 1))
        case ops.Transpose() if node.order(x.shape)[:-2] == tuple(range(len(shape) - 2)):
            return ex.transposed(x)
        case ops.Transpose():
            return build("permute", args, shape, node.order(x.shape))
        case ops.Index():
            entries = basic_index(node.index, len(x.shape))
            if all(each is None or each == ALL for each in entries):
                return ex.expanded(x, new_axes(entries))
            return build("index", args, shape, _index_text(entries))
        case Place():
            return build(kind, args, shape, _index_text(node.index))
        case SumByIndex():
            return build("sum_by_index", args, shape)
        case ops.Reshape() | ops.Take() | Det():
            return build(kind, args, shape)
        case ops.Concat() | ops.Stack() | Cumsum():
            return build(kind, args, shape, axes_of(shape, node.axis))
        case Solve() if args[1].kind != "identity":
            return apply("matmul", apply("inv", x), args[1])
        case Solve() | Inverse():
            return apply("inv", x)
        case LogDet():
            return apply("log", apply("absolute", build("det", args, shape)))
        case DetSign():
            return apply("sign", build("det", args, shape))
    return Rules(node).value(args)  # it is made of simpler ops, as a Mean is


def _elementwise(function: Callable[..., object], args: list[Expr], shape: Shape) -> Expr:
    kind = function.__name__
    if getattr(np, kind, None) is not function:  # such as SciPy's erf
        return build("call", args, shape, Call(kind, function))
    args = _aligned(args, len(shape))
    if kind == "subtract":
        return apply("add", args[0], apply("negative", args[1]))
    if kind == "where" and ex.is_mask(args[0]) and args[2] == ZERO:
        return args[0] if args[1] == ex.ones(args[0].shape) else apply("multiply", args[1], args[0])
    return build(kind, args, shape)


def _aligned(args: Sequence[Expr], ndim: int) -> list[Expr]:
    """The operands of a result with `ndim` axes. A scalar broadcasts with no help from keepdims.

    Several new axes are counted as the result counts them: a vector of channels lacks axes 0, 2 and 3.
    """
    scalars = [x for x in args if x.kind == "expand_dims" and not x.args[0].shape]
    most_axes = max((len(x.shape) for x in args if x not in scalars), default=-1)
    aligned = []
    for x in args:
        missing = ndim - len(x.shape)
        if x in scalars and len(x.shape) <= most_axes:
            x = x.args[0]
        elif x.kind == "expand_dims" and len(x.detail) > 1:
            x = ex.expanded(x.args[0], (*range(missing), *(axis + missing for axis in x.detail)))
        aligned.append(x)
    return aligned


def _index_text(index: tuple[object, ...]) -> str:
    while index[-1:] == (ALL,):
        index = index[:-1]
    return f"[{format_index(index)}]"


def _tensordot(a: Expr, b: Expr, axes: tuple[int, ...], shape: Shape) -> Expr:
    """An outer product, or a sum over a batch of products."""
    if not axes and len(shape) == 2:
        return apply("outer", a, b)
    if not axes:
        return apply("multiply", ex.expanded(a, tuple(range(len(a.shape), len(shape)))), b)
    if len(a.shape) != len(axes) + 1 or len(b.shape) > len(a.shape):
        return build("tensordot", [a, b], shape, axes)
    if len(b.shape) == len(axes):
        return ex.reduced("sum", apply("multiply", a, ex.expanded(b, (len(axes),))), axes)
    return ex.reduced("sum", apply("matmul", ex.transposed(a), b), axes[:-1])
