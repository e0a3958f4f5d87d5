"""A formula as a small tree. Unlike nodes, two formulas that read the same are equal, which algebra needs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

from ..shapes import Shape, Size, broadcast
from ..shapes.fitting import matmul_shape, reduced_shape
from ..shapes.sizes import Quotient, terms_of

RELATIONS = {
    "greater": ">", "greater_equal": "≥", "less": "<", "less_equal": "≤", "equal": "=", "not_equal": "≠",
    "logical_and": "∧", "logical_or": "∨",
}  # fmt: skip
_MASKS = (*RELATIONS, "identity", "eye", "tri")


class Expr(NamedTuple):
    """`kind` is the function that it applies to `args`, with the options in `detail`. Or it is one of these:

    number    a float, never negative         size      a named size
    slot      a rule's parameter, by name     name      a node, by name
    gradient  ∂L/∂x, as the names (L, x)      call      a Call, on `args`
    item      one of the results of a call    add       any number of terms; a − b is a + (−b)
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
    method: str = "__call__"
    options: str = ""  # as they are shown
    keywords: tuple[tuple[str, Any], ...] = ()


def build(kind: str, args: Sequence[Expr], shape: Shape, detail: Any = ()) -> Expr:
    """The formula in its one form: Aᵀᵀ is A, (Aᵀ)⁻¹ is (A⁻¹)ᵀ, and [mask = 1] is the mask."""
    if kind == "transpose" and args[0].kind == "transpose":
        return args[0].args[0]
    if kind == "inv" and args[0].kind == "transpose":
        return transposed(build(kind, args[0].args, shape))
    if kind in RELATIONS and (kind, args[1]) in (("equal", ONE), ("not_equal", ZERO)) and is_mask(args[0]):
        return args[0]
    return Expr(kind, tuple(args), shape, detail, 1 + sum([each.length for each in args]))


def apply(kind: str, *args: Expr) -> Expr:
    """Arithmetic on `args`: a matrix product, an outer product, or else element by element."""
    shapes = [each.shape for each in args]
    if kind in ("matmul", "outer"):
        return build(kind, args, matmul_shape(*shapes) if kind == "matmul" else shapes[0] + shapes[1])
    return build(kind, args, shapes[0] if len(set(shapes)) == 1 else broadcast(shapes))


def number(value: float) -> Expr:
    magnitude = Expr("number", detail=abs(float(value)))
    return negated(magnitude) if value < 0 else magnitude


ZERO, ONE = number(0), number(1)
PI = Expr("size", detail="π")  # like a size, it is told apart from a node of that name


def as_number(expr: Expr) -> float | None:
    if expr.kind == "negative" and expr.args[0].kind == "number":
        return -float(expr.args[0].detail)
    return float(expr.detail) if expr.kind == "number" else None


def negated(expr: Expr) -> Expr:
    return expr.args[0] if expr.kind == "negative" else apply("negative", expr)


def total(terms: Sequence[Expr]) -> Expr:
    return terms[0] if len(terms) == 1 else apply("add", *terms)


def product(factors: Sequence[Expr]) -> Expr:
    return reduce(partial(apply, "multiply"), factors) if factors else ONE


def ones(shape: Shape) -> Expr:
    return Expr("ones", shape=shape) if shape else ONE


def repeated(expr: Expr, shape: Shape) -> Expr:
    """`expr`, repeated to fill `shape`."""
    if expr.shape == shape:
        return expr
    return ones(shape) if expr == ONE else apply("multiply", expr, ones(shape))


def reduced(kind: str, expr: Expr, axes: tuple[int, ...]) -> Expr:
    return build(kind, [expr], reduced_shape(expr.shape, axes), axes) if axes else expr


def expanded(expr: Expr, axes: tuple[int, ...]) -> Expr:
    """`expr` with new axes of size 1, which are at `axes` in the result."""
    old = iter(expr.shape)
    shape = tuple(1 if axis in axes else next(old) for axis in range(len(expr.shape) + len(axes)))
    return build("expand_dims", [expr], shape, axes) if axes else expr


def transposed(expr: Expr) -> Expr:
    """`expr` with its last two axes swapped. A vector stays as it is."""
    shape = (*expr.shape[:-2], *expr.shape[:-3:-1])
    return build("transpose", [expr], shape) if len(shape) > 1 else expr


def parts(*formulas: Expr) -> Iterator[Expr]:
    """The formulas and everything in them, from left to right."""
    stack = list(reversed(formulas))
    while stack:
        yield (part := stack.pop())
        stack += reversed(part.args)


def with_args(expr: Expr, args: Sequence[Expr]) -> Expr:
    return build(expr.kind, args, expr.shape, expr.detail)


def substitute(expr: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    if expr in replacements:
        return replacements[expr]
    return with_args(expr, [substitute(each, replacements) for each in expr.args]) if expr.args else expr


def is_mask(expr: Expr) -> bool:
    return is_mask(expr.args[0]) if expr.kind == "transpose" else expr.kind in _MASKS


def is_matrix_times_vector(expr: Expr) -> bool:
    return expr.kind == "matmul" and len(expr.shape) == 1 and all(x.kind == "name" for x in expr.args)


def name_in(expr: Expr) -> str | None:
    """x, for x itself and for ∂L/∂x."""
    name: str | None = expr.detail[1] if expr.kind == "gradient" else expr.detail
    return name if expr.kind in ("name", "gradient") else None


def size_formula(size: Size | str) -> Expr:
    """A size such as n·t − 1 as arithmetic on its names, so that they can cancel."""
    terms = []
    for monomial, factor in terms_of(size).items():
        coefficient = [number(abs(factor))] if abs(factor) != 1 else []
        term = product(coefficient + [_name_formula(name) for name in monomial])
        terms.append(negated(term) if factor < 0 else term)
    return total(sorted(terms, key=lambda term: term.kind == "negative"))


def _name_formula(name: str) -> Expr:
    if isinstance(name, Quotient):
        return apply("floor", apply("divide", size_formula(name.top), size_formula(name.bottom)))
    return Expr("size", detail=name)


def is_brief(value: float) -> bool:
    """Whether six digits give it exactly."""
    return f"{value:.6g}" == f"{value:.15g}"


def has_many_digits(expr: Expr) -> bool:
    """Whether it is a fraction with no short way to write it."""
    value = abs(as_number(expr) or 0)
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
