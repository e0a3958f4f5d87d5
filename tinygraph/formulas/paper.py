"""Primitive ops, sizes and numbers in the few forms that algebra and notation know from paper."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..nodes import Constant, Node
from ..op import SizeValue
from ..ops import Concat, Index, MatMul, Max, Reshape, Stack, Sum, Take, Transpose
from ..ops.linalg import Cumsum, Det, DetSign, Diagonals, Inverse, LogDet, Solve
from ..ops.matrix import Broadcast, Tensordot
from ..ops.selection import Place, Range, SumByIndex, one_hot
from ..ops.windows import Fold, Windows
from ..shapes import Shape, Size, axes_of
from ..shapes.indexing import ALL, basic_index, format_index
from ..shapes.sizes import Quotient, terms_of
from ..symbolic.builder import elementwise_function
from ..symbolic.symbols import Helper, new_axes
from . import expressions as ex
from .expressions import ONE, ZERO, Call, Expr, apply, build, number

PI = Expr("size", detail="π")  # like a size, it is told apart from a node of that name


def leaf_formula(leaf: Node) -> Expr:
    match leaf:
        case SizeValue():
            return size_formula(leaf.size)
        case Constant() if not leaf.shape:
            return number(float(leaf.value))
        case Range():
            return build("arange", [size_formula(leaf.shape[0])], leaf.shape)
        case Diagonals():
            rows, columns = leaf.shape
            arguments = (rows, columns, leaf.k) if leaf.k or rows != columns else (rows,)
            if leaf.function is np.eye and len(arguments) == 1:
                return Expr("identity", (), leaf.shape)
            return build(leaf.function.__name__, [size_formula(each) for each in arguments], leaf.shape)
    raise TypeError("an array from elsewhere has no formula")


def primitive_formula(node: Node, args: list[Expr]) -> Expr | None:
    """The op on its `args`, unless it is made of simpler ones, as a Mean is."""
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
        case Sum() | Max():
            axes = tuple(sorted(axes_of(x.shape, node.axis)))
            long_axes = tuple(axis for axis in axes if x.shape[axis] != 1)
            if node.keepdims:
                return ex.expanded(ex.reduced(kind, x, long_axes), long_axes)
            return ex.reduced(kind, x, axes)
        case MatMul() if len(x.shape) == 1 and len(args[1].shape) == 2:
            return apply("matmul", ex.transposed(args[1]), x)  # a vector is a column, so x @ W is Wᵀx
        case MatMul():
            return apply("matmul", *args)
        case Tensordot():
            return _tensordot(x, args[1], tuple(range(node.summed)), shape)
        case Reshape() if x.shape == tuple(size for size in shape if size != 1):
            return ex.expanded(x, tuple(axis for axis, size in enumerate(shape) if size == 1))
        case Transpose() if node.order(x.shape)[:-2] == tuple(range(len(shape) - 2)):
            return ex.transposed(x)
        case Transpose():
            return build("permute", args, shape, node.order(x.shape))
        case Index():
            entries = basic_index(node.index, len(x.shape))
            if all(each is None or each == ALL for each in entries):
                return ex.expanded(x, new_axes(entries))
            return build("index", args, shape, _index_text(entries))
        case Place():
            return build(kind, args, shape, _index_text(node.index))
        case SumByIndex():
            return build("sum_by_index", args, shape)
        case Reshape() | Take() | Det():
            return build(kind, args, shape)
        case Concat() | Stack() | Cumsum():
            return build(kind, args, shape, axes_of(shape, node.axis))
        case Windows() | Fold():
            return build(kind, args, shape, (node.stride, node.padding))
        case Solve() if args[1].kind != "identity":
            return apply("matmul", apply("inv", x), args[1])
        case Solve() | Inverse():
            return apply("inv", x)
        case LogDet():
            return apply("log", apply("absolute", build("det", args, shape)))
        case DetSign():
            return apply("sign", build("det", args, shape))
    return None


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


def size_formula(size: Size | str) -> Expr:
    """A size such as n·t − 1 as arithmetic on its names, so that they can cancel."""
    terms = []
    for monomial, factor in terms_of(size).items():
        coefficient = [number(abs(factor))] if abs(factor) != 1 else []
        term = ex.product(coefficient + [_name_formula(name) for name in monomial])
        terms.append(ex.negated(term) if factor < 0 else term)
    return ex.total(sorted(terms, key=lambda term: term.kind == "negative"))


def _name_formula(name: str) -> Expr:
    if isinstance(name, Quotient):
        return apply("floor", apply("divide", size_formula(name.top), size_formula(name.bottom)))
    return Expr("size", detail=name)


def is_brief(value: float) -> bool:
    """Whether six digits give it exactly."""
    return f"{value:.6g}" == f"{value:.15g}"


def has_many_digits(expr: Expr) -> bool:
    """Whether it is a fraction with no short way to write it."""
    value = abs(ex.as_number(expr) or 0)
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
