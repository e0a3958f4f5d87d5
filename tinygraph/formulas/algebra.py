"""What one does to a gradient on paper: cancel, collect like terms, and move constants to the outside."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product as cartesian_product

from ..shapes import Shape
from . import expressions as ex
from .expressions import PI, Expr, apply, as_root, is_brief, negated, number, size_formula

_MAX_TERMS = 8  # brackets are multiplied out only up to this many terms
_REARRANGEMENTS = ("transpose", "permute", "reshape", "index")


@dataclass(slots=True)
class Product:
    """top/bottom times each base to its power. It forgets factors of ones, so `expr` is told the shape."""

    top: float = 1.0
    bottom: float = 1.0
    powers: dict[Expr, float] = field(default_factory=dict)

    def times(self, expr: Expr, power: float = 1) -> "Product":
        """Multiply it by `expr` to a whole `power`, in place."""
        kind, args = expr.kind, expr.args
        if kind in ("multiply", "divide"):
            self.times(args[0], power).times(args[1], power if kind == "multiply" else -power)
        elif kind == "negative":
            self.top *= -1 if power % 2 else 1
            self.times(args[0], power)
        elif kind == "number" and _is_moderate(expr.detail, power):
            self.top *= expr.detail ** max(power, 0)
            self.bottom *= expr.detail ** max(-power, 0)
        elif kind == "power" and (exponent := ex.as_number(args[1])) is not None and math.isfinite(exponent):
            if exponent.is_integer():
                self.times(args[0], power * exponent)
            else:  # √(x²) is not x, so the base stays whole
                self.powers[args[0]] = self.powers.get(args[0], 0) + power * exponent
        elif kind == "add" and (opposite := self._opposite(expr)):  # so that p − 1 cancels 1 − p
            self.times(apply("negative", opposite), power)
        elif kind != "ones":
            self.powers[expr] = self.powers.get(expr, 0) + power
        return self

    def _opposite(self, total: Expr) -> Expr | None:
        """The base that is minus this sum, if there is one."""
        sums = (base for base in self.powers if base.kind == "add" and total not in self.powers)
        return next((x for x in sums if Counter(x.args) == Counter(map(negated, total.args))), None)

    def take(self, wanted: Callable[[Expr], object]) -> "Product":
        """Remove the factors whose base is `wanted`, and return them."""
        return Product(powers={base: self.powers.pop(base) for base in list(self.powers) if wanted(base)})

    def expr(self, shape: Shape | None = None) -> Expr:
        top, bottom = abs(self.top), self.bottom
        if not top:
            return ex.repeated(number(0), shape or ())
        if top.is_integer() and bottom.is_integer():
            common = math.gcd(int(top), int(bottom))
            top, bottom = top / common, bottom / common
        elif is_brief(top / bottom):
            top, bottom = top / bottom, 1.0
        if (top, bottom) == (0.5, 1) and any(p < 0 and b.kind == "size" for b, p in self.powers.items()):
            top, bottom = 1.0, 2.0  # x/(2n)
        above = [number(top)] if top != 1 else []
        below = [number(bottom)] if bottom != 1 else []
        for base, power in sorted(self.powers.items(), key=lambda item: _place(item[0])):
            if power:
                factor = base if abs(power) == 1 else apply("power", base, number(abs(power)))
                (above if power > 0 else below).append(factor)
        result, is_negative = ex.product(above), self.top < 0
        match result:
            case Expr("add", (a, Expr("negative", (b,)))) if is_negative:  # p − 1, not −(1 − p)
                result, is_negative = apply("add", b, negated(a)), False
        if shape is not None and apply("multiply", result, *below).shape != shape:
            result = ex.repeated(result, shape)
        if below:
            result = apply("divide", result, ex.product(below))
        return apply("negative", result) if is_negative else result


def factorised(expr: Expr) -> Product:
    return Product().times(expr)


def _place(factor: Expr) -> int:
    """Numbers and other scalars go first, and a product such as Xv goes last."""
    if factor.kind == "number":
        return -1
    return 2 if ex.is_matrix_times_vector(factor) else int(bool(factor.shape))


def _is_moderate(value: float, power: float) -> bool:
    """Whether it may be multiplied into the other numbers. 3·√(2π) would no longer be recognised."""
    if (root := as_root(value)) and PI in ex.parts(root):
        return False
    return abs(power * math.log10(value)) < 20 if value else power >= 0


def simplify(expr: Expr) -> Expr:
    """An equal formula of the same shape, wherever `expr` is defined."""
    expr = ex.with_args(expr, [simplify(each) for each in expr.args]) if expr.args else expr
    return _SIMPLIFIERS[expr.kind](expr) if expr.kind in _SIMPLIFIERS else expr


def add(terms: Sequence[Expr]) -> Expr:
    """The sum of simplified terms, with like terms collected and a positive one first."""
    like: dict[object, Product] = {}
    for term in (inner for outer in terms for inner in _terms(outer)):
        new = factorised(term)
        old = like.setdefault(frozenset(new.powers.items()), new)
        if old is not new and old.bottom == new.bottom:
            old.top += new.top
        elif old is not new:
            old.top, old.bottom = old.top * new.bottom + new.top * old.bottom, old.bottom * new.bottom
    left = [each.expr() for each in like.values() if each.top] or [number(0)]
    first_positive = next((at for at, each in enumerate(left) if each.kind != "negative"), 0)
    left.insert(0, left.pop(first_positive))
    total, shape = ex.total(left), ex.total(terms).shape
    return total if total.shape == shape else factorised(total).expr(shape)


def without_ones(terms: Sequence[Expr]) -> Expr:
    """The sum as it stands, but an array of ones is left out where other terms give the shape."""
    total, short = apply("add", *terms), apply("add", *(factorised(each).expr() for each in terms))
    return short if short.shape == total.shape else total


def gathered(terms: Sequence[Expr]) -> Expr:
    """Their sum, with common factors outside brackets if that is shorter: a/n − b/n is (a − b)/n."""
    total = add(terms)
    first, *others = products = [factorised(term) for term in _terms(total)]
    if not others:
        return total
    shared = {b: p for b, p in first.powers.items() if all(each.powers.get(b) == p for each in others)}
    top = abs(first.top) if all(abs(each.top) == abs(first.top) for each in others) else 1.0
    bottom = first.bottom if all(each.bottom == first.bottom for each in others) else 1.0
    for each in products:
        each.take(shared.__contains__)
        each.top, each.bottom = each.top / top, each.bottom / bottom
    factored = Product(top, bottom, shared).times(add([each.expr() for each in products])).expr()
    return factored if factored.length < total.length and factored.shape == total.shape else total


def _terms(expr: Expr) -> Sequence[Expr]:
    return expr.args if expr.kind == "add" else (expr,)


def _product(expr: Expr) -> Expr:
    """A factor goes inside brackets only if it cancels there, as in p ⊙ (a − y/p)."""
    product = factorised(expr)
    for brackets in [base for base in product.powers if base.kind == "add"]:
        if product.powers.get(brackets) != 1 or len(brackets.args) > _MAX_TERMS:
            continue
        inside = [factorised(term).powers for term in brackets.args]
        opposed = {b for each in inside for b in each if each[b] < 0 < product.powers.get(b, 0)}
        if opposed:
            del product.powers[brackets]
            factor = product.take(opposed.__contains__).expr()
            terms = [factorised(factor).times(term).expr() for term in brackets.args]
            opened = [each for term in terms for each in _multiplied_out(term)]
            product.times(min(gathered(terms), gathered(opened), key=lambda each: each.length))
    return product.expr(expr.shape)


def _multiplied_out(term: Expr) -> list[Expr]:
    rest = factorised(term)
    sums = [base.args for base in rest.take(lambda b: b.kind == "add" and rest.powers[b] == 1).powers]
    if math.prod(map(len, sums)) > _MAX_TERMS:
        return [term]
    terms = (ex.product([rest.expr(), *picked]) for picked in cartesian_product(*sums))
    return [factorised(each).expr() for each in terms]


def _linear(expr: Expr) -> Expr:
    """A matrix product, and whatever only moves numbers, lets scalars through: Xᵀ(r/n) is Xᵀr/n."""
    scalars, args = Product(), list(expr.args)
    for at in range(2 if expr.kind in ("matmul", "outer") else 1):
        whole = factorised(args[at])
        args[at] = whole.take(lambda base: base.shape).expr(args[at].shape)
        scalars.times(whole.expr())
    x = args[0]
    is_of_matrices = x.kind == "matmul" and all(len(each.shape) > 1 for each in x.args)
    is_turned = x.kind == "outer" or (is_of_matrices and any(each.kind == "transpose" for each in x.args))
    if expr.kind == "transpose" and is_turned:  # (abᵀ)ᵀ is baᵀ, and (AᵀB)ᵀ is BᵀA
        scalars.times(apply(x.kind, *map(ex.transposed, reversed(x.args))))
    elif x.kind not in ("ones", "number") or expr.kind not in _REARRANGEMENTS:  # ones stay all ones
        scalars.times(ex.with_args(expr, args))
    return scalars.expr(expr.shape)


def _sum(expr: Expr) -> Expr:
    """What is the same in every term goes outside the Σ."""
    (summand,), axes = expr.args, expr.detail
    outside = factorised(summand)
    varying = outside.take(lambda base: base.shape)
    for base, power in list(varying.powers.items()):
        if base.kind == "expand_dims" and base.detail == axes and len(base.shape) == len(summand.shape):
            outside.powers[base.args[0]] = power
            del varying.powers[base]
    match list(varying.powers.items()):
        case []:
            outside.times(ex.product([size_formula(summand.shape[axis]) for axis in axes]))
        case [(Expr("one_hot", detail=(_, axis)), 1)] if axes == (axis,):
            pass  # each row of it sums to 1
        case _:
            outside.times(ex.reduced("sum", varying.expr(summand.shape), axes))
    return outside.expr(expr.shape)


def _expand_dims(expr: Expr) -> Expr:
    """Each factor gets the new axes by itself, so that it can meet its like."""
    product, rank = factorised(expr.args[0]), len(expr.args[0].shape)
    if any(len(base.shape) not in (0, rank) for base in product.powers):
        return expr
    product.powers = {ex.expanded(b, expr.detail) if b.shape else b: p for b, p in product.powers.items()}
    return product.expr(expr.shape)


def cancelled(first: Expr, second: Expr) -> list[Expr]:
    """The factors of `second` that `first` divides by."""
    below = factorised(first).powers
    return [base for base in dict.fromkeys(_factors(second)) if below.get(base, 0) < 0]


def _factors(expr: Expr) -> list[Expr]:
    """The bases of the numerators in it, however deep."""
    bases = [base for base, power in factorised(expr).powers.items() if power > 0]
    return bases + [deeper for base in bases for each in base.args for deeper in _factors(each)]


_SIMPLIFIERS: dict[str, Callable[[Expr], Expr]] = {
    **dict.fromkeys(("multiply", "divide", "negative", "power"), _product),
    **dict.fromkeys((*_REARRANGEMENTS, "matmul", "outer", "place", "sum_by_index"), _linear),
    "add": lambda expr: add(expr.args),
    "sum": _sum,
    "expand_dims": _expand_dims,
}
