"""Rewrites what a rule does in NumPy into the few forms that algebra and notation know from paper."""

import math

from ..shapes import Shape
from ..sizes import Quotient, terms_of
from ..symbolic import expressions as ex
from ..symbolic.expressions import ONE, ZERO, Expr, apply, number
from ..symbolic.primitives import RELATIONS, primitive

_AS_POWERS = {"square": 2, "sqrt": 0.5, "reciprocal": -1}


def on_paper(expr: Expr) -> Expr:
    """An equal formula. In it "add" takes any number of terms, and a − b is a + (−b)."""
    if expr.kind == "size":
        return size_formula(expr.detail)
    if expr.kind == "named":
        return ex.build("call", [on_paper(each) for each in expr.args[1:]], expr.shape, expr.detail)
    if not expr.args:
        return expr
    kind, args = expr.kind, [on_paper(each) for each in expr.args]
    if kind not in ("call", "item") and primitive(kind).is_elementwise:
        args = [_with_all_axes(each, len(expr.shape)) for each in _without_needless_axes(args)]
    match kind:
        case "subtract":
            return apply("add", args[0], apply("negative", args[1]))
        case "square" | "sqrt" | "reciprocal":
            return apply("power", args[0], number(_AS_POWERS[kind]))
        case "as_float":
            return args[0]
        case "broadcast_to":
            return repeated(args[0], expr.shape)
        case "where" if args[0].kind in RELATIONS and args[2] == ZERO:
            return apply("multiply", args[1], args[0])
        case "matmul" if len(args[0].shape) == 1 and len(args[1].shape) == 2:
            # A vector is a column, so x @ W is Wᵀx.
            return apply("matmul", ex.transposed(args[1]), args[0])
        case "outer" if len(expr.shape) > 2:
            new_axes = tuple(range(len(args[0].shape), len(expr.shape)))
            return apply("multiply", ex.expanded(args[0], new_axes), args[1])
        case "tensordot" if len(args[0].shape) == len(expr.detail) + 1:
            return _sum_over_batch(args[0], args[1], expr.detail)
    return ex.with_args(expr, args)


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


def _sum_over_batch(a: Expr, b: Expr, axes: tuple[int, ...]) -> Expr:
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
    return apply("ones", detail=shape) if shape else ONE


def repeated(expr: Expr, shape: Shape) -> Expr:
    """`expr`, repeated to fill `shape`."""
    if expr.shape == shape:
        return expr
    return ones(shape) if expr == ONE else apply("multiply", expr, ones(shape))


def is_brief(value: float) -> bool:
    """Whether six digits give it exactly."""
    return f"{value:.6g}" == f"{value:.15g}"


def square_of(value: float) -> int | None:
    """3 for 1.7320508…, which is better written √3."""
    square = round(value**2) if 1 < value < 1000 and value % 1 else 0
    return square if square and math.isclose(math.sqrt(square), value, rel_tol=1e-15) else None
