"""Rewrites the nodes that a rule builds into the few forms that algebra and notation know from paper."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ..common.links import topological_order
from ..nodes import Constant, Node
from ..op import Op, SizeValue
from ..ops import Concat, Index, MatMul, Max, Reshape, Stack, Sum, Take, Transpose
from ..ops.linalg import Cumsum, Det, DetSign, Diagonals, Inverse, LogDet, Solve
from ..ops.matrix import Broadcast, Tensordot
from ..ops.selection import Place, Range, SumByIndex, one_hot
from ..ops.windows import Fold, Windows
from ..shapes import Shape, axes_of
from ..shapes.indexing import ALL, basic_index
from ..shapes.sizes import Quotient, terms_of
from ..symbolic.builder import elementwise_function
from ..symbolic.symbols import Helper, new_axes
from ..symbolic.tracing import Slot
from . import expressions as ex
from .expressions import ONE, ZERO, Call, Expr, apply, build, number

PI = ex.size("π")  # like a size, it is told apart from a node of that name
_LONGEST = 5000  # parts. A rule with a loop in it can double its formula at every turn


def on_paper(result: Node, formula_of: Callable[[Op, list[Expr]], Expr]) -> Expr:
    """An equal formula. In it "add" takes any number of terms, and a − b is a + (−b).

    `formula_of` writes an op that is made of simpler ones, such as a Mean, on its arguments.
    """
    known: dict[Node, Expr] = {}
    for node in topological_order([result], _arguments):
        args = [known[x] for x in _arguments(node)]
        known[node] = _leaf(node) or _elementwise(node, args) or _other(node, args) or formula_of(node, args)  # type: ignore[arg-type]
        if known[node].length > _LONGEST:
            raise TypeError("the formula is too long")
    return known[result]


def _arguments(node: Node) -> Sequence[Node]:
    return node.inputs[2:] if isinstance(node, Helper) else node.inputs


def _leaf(node: Node) -> Expr | None:
    match node:
        case Slot():
            return Expr("slot", (), node.shape, node.role)
        case SizeValue():
            return size_formula(node.size)
        case Constant() if not node.shape:
            return number(float(node.value))
        case Range():
            return build("arange", [size_formula(node.shape[0])], node.shape)
        case Diagonals():
            return diagonals_formula(node)
    if not node.inputs:
        raise TypeError("an array from elsewhere has no formula")
    return None


def diagonals_formula(node: Diagonals) -> Expr:
    """I, or else a call as NumPy takes it."""
    rows, columns = node.shape
    arguments = (rows, columns, node.k) if node.k or rows != columns else (rows,)
    if node.function is np.eye and len(arguments) == 1:
        return Expr("identity", (), node.shape)
    return build(node.function.__name__, [size_formula(each) for each in arguments], node.shape)


def _elementwise(node: Node, args: list[Expr]) -> Expr | None:
    function = elementwise_function(node)
    if function is None:
        return None
    kind = function.__name__
    if getattr(np, kind, None) is not function:  # such as SciPy's erf
        return build("call", args, node.shape, Call(kind, function, "__call__"))
    args = [_with_all_axes(each, len(node.shape)) for each in _without_needless_axes(args)]
    if kind == "subtract":
        return apply("add", args[0], apply("negative", args[1]))
    if kind == "where" and ex.is_mask(args[0]) and args[2] == ZERO:
        is_all_ones = args[1] == ones(args[0].shape)
        return args[0] if is_all_ones else apply("multiply", args[1], args[0])
    return ex.with_args(Expr(kind, shape=node.shape), args)


def _other(node: Node, args: list[Expr]) -> Expr | None:
    x, shape = args[0], node.shape
    match node:
        case Helper() if node.function is one_hot:
            return build("one_hot", args, shape, tuple(value for _, value in node.keywords))
        case Helper():
            return build(
                "call", args, shape, Call(node.function.label, node.function, "__call__", "", node.keywords)
            )
        case Broadcast():
            return repeated(x, shape)
        case Sum() | Max():
            axes = tuple(
                axis
                for axis in sorted(axes_of(x.shape, node.axis))
                if x.shape[axis] != 1 or not node.keepdims
            )
            return ex.expanded(
                ex.reduced(type(node).__name__.lower(), x, axes), axes if node.keepdims else ()
            )
        case MatMul() if len(x.shape) == 1 and len(args[1].shape) == 2:
            return apply("matmul", ex.transposed(args[1]), x)  # a vector is a column, so x @ W is Wᵀx
        case MatMul():
            return apply("matmul", *args)
        case Tensordot():
            return _tensordot(x, args[1], tuple(range(node.summed)), shape)
        case Reshape() if x.shape == tuple(size for size in shape if size != 1):
            return ex.expanded(x, tuple(axis for axis, size in enumerate(shape) if size == 1))
        case Reshape():
            return build("reshape", args, shape, shape)
        case Transpose():
            order = node.order(x.shape)
            return (
                ex.transposed(x)
                if order[:-2] == tuple(range(len(shape) - 2))
                else build("permute", args, shape, order)
            )
        case Index():
            entries = basic_index(node.index, len(x.shape))
            if all(each is None or each == ALL for each in entries):
                return ex.expanded(x, new_axes(entries))
            return build("index", args, shape, _hashable(entries))
        case Place():
            return build("place", args, shape, (shape, _hashable(node.index)))
        case Take():
            return build("take", args, shape)
        case SumByIndex():
            return build("sum_by_index", args, shape, shape[:1])
        case Concat() | Stack():
            return build(
                "stack" if isinstance(node, Stack) else "concatenate", args, shape, axes_of(shape, node.axis)
            )
        case Inverse():
            return ex.inverted(x)
        case Solve():
            return ex.inverted(x) if args[1].kind == "identity" else apply("matmul", ex.inverted(x), args[1])
        case Det():
            return build("det", args, shape)
        case LogDet():
            return apply("log", apply("absolute", build("det", args, shape)))
        case DetSign():
            return apply("sign", build("det", args, shape))
        case Cumsum():
            return build("cumsum", args, shape, axes_of(shape, node.axis))
        case Windows() | Fold():
            return build(type(node).__name__.lower(), args, shape, (node.stride, node.padding))
    return None


def _hashable(index: tuple[Any, ...]) -> tuple[Any, ...]:
    while index[-1:] == (ALL,):
        index = index[:-1]
    return tuple((each.start, each.stop, each.step) if isinstance(each, slice) else each for each in index)


def _without_needless_axes(args: list[Expr]) -> list[Expr]:
    """A scalar broadcasts with no help from keepdims."""
    ndim = max((len(each.shape) for each in args if not _is_expanded_scalar(each)), default=-1)
    return [each.args[0] if _is_expanded_scalar(each) and len(each.shape) <= ndim else each for each in args]


def _with_all_axes(expr: Expr, ndim: int) -> Expr:
    """With several new axes, count them as the result does: a vector of channels lacks axes 0, 2 and 3."""
    missing = ndim - len(expr.shape)
    if expr.kind != "expand_dims" or len(expr.detail) < 2 or not missing:
        return expr
    return ex.expanded(expr.args[0], (*range(missing), *(axis + missing for axis in expr.detail)))


def _is_expanded_scalar(expr: Expr) -> bool:
    return expr.kind == "expand_dims" and not expr.args[0].shape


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


def size_formula(size: int | str) -> Expr:
    """A size such as n·t − 1 as arithmetic on its names, so that they can cancel."""
    terms = []
    for monomial, factor in terms_of(size).items():
        factors = [_name_formula(name) for name in monomial]
        term = number(abs(factor)) if abs(factor) != 1 or not factors else factors.pop(0)
        for each in factors:
            term = apply("multiply", term, each)
        terms.append(apply("negative", term) if factor < 0 else term)
    terms.sort(key=lambda term: term.kind == "negative")
    return apply("add", *terms) if len(terms) > 1 else terms[0]


def _name_formula(name: str) -> Expr:
    if isinstance(name, Quotient):
        return apply("floor", apply("divide", size_formula(name.top), size_formula(name.bottom)))
    return ex.size(name)


def ones(shape: Shape) -> Expr:
    return build("ones", [], shape, shape) if shape else ONE


def repeated(expr: Expr, shape: Shape) -> Expr:
    """`expr`, repeated to fill `shape`."""
    if expr.shape == shape:
        return expr
    return ones(shape) if expr == ONE else apply("multiply", expr, ones(shape))


def is_matrix_times_vector(expr: Expr) -> bool:
    return expr.kind == "matmul" and len(expr.shape) == 1 and all(x.kind == "name" for x in expr.args)


def is_brief(value: float) -> bool:
    """Whether six digits give it exactly."""
    return f"{value:.6g}" == f"{value:.15g}"


def has_many_digits(value: float) -> bool:
    """Whether it is a fraction with no short way to write it."""
    return value % 1 > 0 and not (is_brief(value) or as_root(value))


def as_root(value: float) -> Expr | None:
    """√3 for 1.7320508…, and likewise √(2π), √(2/π) and 1/√(2π)."""
    if not (0.001 < value < 1000 and value % 1):
        return None
    square, half = value**2, number(0.5)
    if whole := _as_whole(square):
        return apply("power", whole, half)
    if whole := _as_whole(square * math.pi):
        return apply("power", apply("divide", whole, PI), half)
    if whole := _as_whole(square / math.pi) or _as_whole(1 / square / math.pi):
        root = apply("power", PI if whole == ONE else apply("multiply", whole, PI), half)
        return root if value > 1 else apply("divide", ONE, root)
    return None


def _as_whole(value: float) -> Expr | None:
    return number(round(value)) if math.isclose(value, round(value), rel_tol=2e-15) else None
