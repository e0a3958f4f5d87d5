"""A formula as a small tree. Unlike nodes, two formulas that read the same are equal, which algebra needs."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ..shapes import Shape, Size, as_size, broadcast
from ..shapes.fitting import matmul_shape, reduced_shape
from .vocabulary import MASKS


class Expr(NamedTuple):
    """`kind` is the function that it applies to `args`, with the options in `detail`. Or it is one of these:

    number    a float, never negative         size      a named size
    slot      a rule's parameter, by name     name      a node, by name
    gradient  ∂L/∂x, as the names (L, x)      call      a Call, on `args`
    item      one of the results of a call
    """

    kind: str
    args: tuple["Expr", ...] = ()
    shape: Shape = ()
    detail: Any = ()
    length: int = 1  # how many parts it has, itself included


class Call(NamedTuple):
    """A method of an op, or another function, that is shown by its `label` and not as its arithmetic."""

    label: str
    owner: Any
    method: str
    options: str = ""  # as they are shown
    keywords: tuple[tuple[str, Any], ...] = ()


def build(kind: str, args: Sequence[Expr], shape: Shape, detail: Any = ()) -> Expr:
    return Expr(kind, tuple(args), shape, detail, 1 + sum([each.length for each in args]))


def apply(kind: str, *args: Expr) -> Expr:
    """Arithmetic on `args`: a matrix product, an outer product, or else element by element."""
    shapes = [each.shape for each in args]
    if kind in ("matmul", "outer"):
        return build(kind, args, matmul_shape(*shapes) if kind == "matmul" else shapes[0] + shapes[1])
    return build(kind, args, shapes[0] if len(set(shapes)) == 1 else broadcast(shapes))


def number(value: float) -> Expr:
    magnitude = Expr("number", detail=abs(float(value)))
    return apply("negative", magnitude) if value < 0 else magnitude


ZERO, ONE = number(0), number(1)


def as_number(expr: Expr) -> float | None:
    if expr.kind == "negative" and expr.args[0].kind == "number":
        return -float(expr.args[0].detail)
    return float(expr.detail) if expr.kind == "number" else None


def size(size: Size) -> Expr:
    return Expr("size", detail=as_size(size)) if isinstance(size, str) else number(size)


def reduced(kind: str, expr: Expr, axes: tuple[int, ...]) -> Expr:
    return build(kind, [expr], reduced_shape(expr.shape, axes), axes) if axes else expr


def expanded(expr: Expr, axes: tuple[int, ...]) -> Expr:
    """`expr` with new axes of size 1, which are at `axes` in the result."""
    old = iter(expr.shape)
    shape = tuple(1 if axis in axes else next(old) for axis in range(len(expr.shape) + len(axes)))
    return build("expand_dims", [expr], shape, axes) if axes else expr


def transposed(expr: Expr) -> Expr:
    """`expr` with its last two axes swapped. A vector stays as it is."""
    if expr.kind == "transpose":
        return expr.args[0]
    return (
        build("transpose", [expr], (*expr.shape[:-2], *expr.shape[:-3:-1])) if len(expr.shape) > 1 else expr
    )


def inverted(expr: Expr) -> Expr:
    """The inverse of a matrix. A transpose goes outside, so that A⁻ᵀ has one form."""
    return (
        transposed(inverted(expr.args[0])) if expr.kind == "transpose" else build("inv", [expr], expr.shape)
    )


def parts(expr: Expr) -> Iterator[Expr]:
    """The expression and everything in it, from left to right."""
    stack = [expr]
    while stack:
        yield (part := stack.pop())
        stack += reversed(part.args)


def with_args(expr: Expr, args: Sequence[Expr]) -> Expr:
    if (expr.kind, *args[1:]) in (("equal", ONE), ("not_equal", ZERO)) and is_mask(args[0]):
        return args[0]
    if expr.kind in ("transpose", "inv"):
        return transposed(args[0]) if expr.kind == "transpose" else inverted(args[0])
    return build(expr.kind, args, expr.shape, expr.detail)


def is_mask(expr: Expr) -> bool:
    return is_mask(expr.args[0]) if expr.kind == "transpose" else expr.kind in MASKS


def name_in(expr: Expr) -> str | None:
    """x, for x itself and for ∂L/∂x."""
    name: str | None = expr.detail[1] if expr.kind == "gradient" else expr.detail
    return name if expr.kind in ("name", "gradient") else None


def substitute(expr: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    if expr in replacements:
        return replacements[expr]
    return with_args(expr, [substitute(each, replacements) for each in expr.args]) if expr.args else expr


def folded(expr: Expr) -> Expr:
    """A function of plain numbers as its value. Anything else stays as it is."""
    values: list[Any] = [as_number(each) for each in expr.args]
    if expr.shape or expr.detail or not values or None in values:
        return expr
    with np.errstate(all="ignore"):
        function = getattr(np, expr.kind)
        return number(float(reduce(function, values) if expr.kind == "add" else function(*values)))


def as_index(entries: tuple[Any, ...]) -> tuple[Any, ...]:
    """In a formula a slice is (start, stop, step), since slices can't be hashed."""
    return tuple(slice(*each) if isinstance(each, tuple) else each for each in entries)
