"""A formula as a small tree, and the few things that can be done with any of them."""

import math
from collections.abc import Iterator, Mapping
from functools import reduce
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from ..arrays import Array
from ..shapes import Shape, ShapeError, Size

RELATIONS = {"greater": ">", "greater_equal": "≥", "less": "<", "less_equal": "≤", "equal": "=",
             "not_equal": "≠", "logical_and": "∧", "logical_or": "∨"}  # fmt: skip
REDUCTIONS = ("sum", "max", "min")


class Expr(NamedTuple):
    """`kind` is the NumPy function that it applies to `args`, or one of these, with its `detail`:

    number: a float, never negative      name: a node's name      size: a size's name
    gradient: (L, x), for ∂L/∂x          slot: a rule's parameter      call: a Call

    The detail of a reduction or of expand_dims is its axes. The args of ones and reshape end with sizes.
    "add" takes any number of terms, and a − b is a + (−b).
    """

    kind: str
    args: tuple["Expr", ...] = ()
    shape: Shape = ()
    detail: Any = None
    length: int = 1  # how many parts it has, itself included


class Call(NamedTuple):
    """A method of an op, or of another library's function, shown by its `label` and not as its arithmetic."""

    label: str
    owner: object
    method: str
    options: str = ""


def build(kind: str, args: tuple[Expr, ...], shape: Shape, detail: Any = None) -> Expr:
    return Expr(kind, args, shape, detail, 1 + sum([each.length for each in args]))


def apply(kind: str, *args: Expr) -> Expr:
    """An elementwise function of `args`, which broadcast."""
    shape = args[0].shape
    for each in args:
        if each.shape and each.shape != shape:
            shape = _stretch(shape, each.shape)
    return build(kind, args, shape)


def _stretch(first: Shape, second: Shape) -> Shape:
    pairs = list(zip_longest(reversed(first), reversed(second), fillvalue=1))
    if any(a != b and 1 not in (a, b) for a, b in pairs):
        raise ShapeError(f"{first} and {second} don't broadcast")
    return tuple(b if a == 1 else a for a, b in reversed(pairs))


def number(value: float) -> Expr:
    magnitude = Expr("number", detail=abs(float(value)))
    return apply("negative", magnitude) if value < 0 else magnitude


ONE = number(1)


def as_number(expr: Expr) -> float | None:
    if expr.kind == "negative" and expr.args[0].kind == "number":
        return -float(expr.args[0].detail)
    return float(expr.detail) if expr.kind == "number" else None


def is_brief(value: float) -> bool:
    """Whether six digits say it all."""
    return f"{value:.6g}" == f"{value:.15g}"


def square_of(value: float) -> int | None:
    """3 for 1.7320508…, which is better written √3."""
    square = round(value**2) if 1 < value < 1000 and value % 1 else 0
    return square if square and math.isclose(math.sqrt(square), value, rel_tol=1e-15) else None


def size(size: Size) -> Expr:
    return Expr("size", detail=size) if isinstance(size, str) else number(size)


def ones(shape: Shape) -> Expr:
    return build("ones", tuple(map(size, shape)), shape) if shape else ONE


def stretched(expr: Expr, shape: Shape) -> Expr:
    """`expr`, repeated to fill `shape`."""
    if expr.shape == shape:
        return expr
    return ones(shape) if expr == ONE else apply("multiply", expr, ones(shape))


def reduced(kind: str, expr: Expr, axes: tuple[int, ...]) -> Expr:
    shape = tuple(size for axis, size in enumerate(expr.shape) if axis not in axes)
    return build(kind, (expr,), shape, axes) if axes else expr


def expanded(expr: Expr, axes: tuple[int, ...]) -> Expr:
    """`expr` with new axes of size 1, which are at `axes` in the result."""
    old = iter(expr.shape)
    shape = tuple(1 if axis in axes else next(old) for axis in range(len(expr.shape) + len(axes)))
    return build("expand_dims", (expr,), shape, axes) if axes else expr


def transposed(expr: Expr) -> Expr:
    if expr.kind == "transpose":
        return expr.args[0]
    return build("transpose", (expr,), expr.shape[::-1]) if len(expr.shape) > 1 else expr


def is_boolean(expr: Expr) -> bool:
    """Whether NumPy might hold it as True and False, which don't add and negate as 1 and 0 do."""
    if expr.kind in ("multiply", "transpose", "expand_dims", "maximum", "minimum", "absolute", "max", "min"):
        return all(map(is_boolean, expr.args))
    return expr.kind in RELATIONS or expr.kind.startswith(("logical_", "is"))


def parts(expr: Expr) -> Iterator[Expr]:
    """The formula and everything in it, from left to right."""
    stack = [expr]
    while stack:
        yield (part := stack.pop())
        stack += reversed(part.args)


def with_args(expr: Expr, args: list[Expr]) -> Expr:
    if expr.kind == "transpose":
        return transposed(args[0])
    return build(expr.kind, tuple(args), expr.shape, expr.detail)


def substitute(expr: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    if expr in replacements:
        return replacements[expr]
    return with_args(expr, [substitute(each, replacements) for each in expr.args]) if expr.args else expr


def folded(expr: Expr) -> Expr:
    """A function of plain numbers as its value. Anything else stays as it is."""
    if expr.shape or expr.kind == "call" or not expr.args or None in map(as_number, expr.args):
        return expr
    with np.errstate(all="ignore"):
        return number(float(evaluate(expr, {})))


def evaluate(expr: Expr, values: Mapping[Expr, Any]) -> Array:
    """Its value, given that of each name, size, gradient and slot in it."""
    if not expr.args:
        return np.asarray(expr.detail if expr.kind == "number" else values[expr], float)
    args = [evaluate(each, values) for each in expr.args]
    if expr.kind == "call":
        result = getattr(expr.detail.owner, expr.detail.method)(*args)
    elif expr.kind == "add":
        result = reduce(np.add, args)
    elif expr.kind == "ones":
        result = np.ones([int(each) for each in args])
    elif expr.kind == "reshape":
        result = args[0].reshape([int(each) for each in args[1:]])
    elif expr.detail is not None:
        result = getattr(np, expr.kind)(*args, expr.detail)
    else:
        result = getattr(np, expr.kind)(*args)
    return np.asarray(result, float)
