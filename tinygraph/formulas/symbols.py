"""A stand-in for an array, which notes down the arithmetic that a rule does with it.

It holds no numbers and its named sizes are symbols too. So a rule that looks at a value or at a size raises
an error, and can't leave one particular answer behind in the formula.
"""

import math
import sys
from collections.abc import Callable
from functools import cache, partialmethod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..nodes import Input
from ..ops import MatMul, Reshape
from ..shapes import Shape, axes_of, match_signature, unbroadcast
from . import expressions as ex
from .algebra import simplify
from .expressions import Call, Expr

_LONGEST = 150  # a rule with a loop in it could otherwise double its formula at every turn
_SAME_AS = {"bitwise_and": "logical_and", "bitwise_or": "logical_or", "invert": "logical_not"}


class Symbol(NDArrayOperatorsMixin):
    dtype = np.dtype(float)

    def __init__(self, expr: Expr) -> None:
        if expr.length > _LONGEST:
            raise TypeError("the formula is too long to read")
        self.expr = expr

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(_named_size(size) if isinstance(size, str) else size for size in self.expr.shape)

    @property
    def ndim(self) -> int:
        return len(self.expr.shape)

    @property
    def size(self) -> Any:
        return math.prod(self.shape[1:], start=self.shape[0]) if self.ndim else 1

    @property
    def T(self) -> "Symbol":
        return Symbol(ex.transposed(self.expr))

    def __bool__(self) -> bool:
        if sys._getframe(1).f_globals is unbroadcast.__globals__:
            return False  # unbroadcast asks whether sizes are equal, and does right with "no" either way
        raise TypeError("a formula can't follow a branch on values or sizes")

    def __array__(self, *args: Any, **options: Any) -> Any:
        raise TypeError("a symbol has no numbers")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> "Symbol":
        if method == "reduce":
            kind = {"add": "sum", "maximum": "max", "minimum": "min"}[ufunc.__name__]
            return self._reduce(kind, **{"axis": 0, **options})
        (out,) = options.pop("out", [None])
        if options or ufunc.nout != 1 or (method != "__call__" and (ufunc, method) != (np.multiply, "outer")):
            raise TypeError(f"{ufunc} has no formula")
        args = [as_expr(each) for each in inputs]
        result = Symbol(_outer(*args) if method == "outer" else _applied(ufunc, *args))
        if out is not None:
            out.expr = result.expr
        return result

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        first, *others = args
        name = function.__name__
        if name in _FUNCTIONS and function is getattr(np, name):
            return Symbol(_FUNCTIONS[name](as_expr(first), *others, **options))
        found = getattr(Symbol(as_expr(first)), name)  # np.sum(x) is x.sum(), and np.ndim(x) is x.ndim
        return found if name in ("shape", "ndim", "size") and not others else found(*others, **options)

    def _reduce(self, kind: str, axis: Any = None, *, keepdims: bool = False) -> "Symbol":
        axes = tuple(sorted(axes_of(self.expr.shape, axis)))
        return Symbol(ex.expanded(ex.reduced(kind, self.expr, axes), axes if keepdims else ()))

    sum = partialmethod(_reduce, "sum")
    max = partialmethod(_reduce, "max")
    min = partialmethod(_reduce, "min")

    def mean(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        total = self._reduce("sum", axis, keepdims=keepdims)
        return total / (self.size // total.size)

    def reshape(self, *sizes: Any) -> "Symbol":
        asked, old = _as_shape(sizes[0] if len(sizes) == 1 else sizes), self.expr.shape
        new = Reshape(Input("x", old), shape=asked).shape if -1 in asked else asked
        if self.expr.kind == "sum":  # as in unbroadcast: an axis of size 1 needn't be summed and put back
            (summand,) = self.expr.args
            plainer = ex.reduced("sum", summand, tuple(x for x in self.expr.detail if summand.shape[x] != 1))
            if plainer.shape == new:
                return Symbol(plainer)
        added = tuple(axis for axis, size in enumerate(new) if size == 1)
        if new == old or old == tuple(size for size in new if size != 1):
            return Symbol(ex.expanded(self.expr, () if new == old else added))
        return Symbol(ex.build("reshape", (self.expr, *map(ex.size, asked)), new))

    def __getitem__(self, index: Any) -> "Symbol":
        """Only new axes, as in x[:, None] and x[..., None]."""
        marks = [*(index if isinstance(index, tuple) else [index])]
        if not all(mark is None or mark is ... or repr(mark) == repr(slice(None)) for mark in marks):
            raise TypeError("indexing has no formula")
        if ... in marks:
            at = marks.index(...)
            marks[at : at + 1] = [slice(None)] * (self.ndim - marks.count(slice(None)))
        return Symbol(ex.expanded(self.expr, tuple(at for at, mark in enumerate(marks) if mark is None)))

    def __setitem__(self, mask: Any, value: Any) -> None:
        """Only x[...] = y, and a number put where a condition holds, as in grad[x < 0] = 0."""
        if mask is ...:
            self.expr = ex.stretched(as_expr(value), self.expr.shape)
        elif ex.is_boolean(mask.expr) and mask.expr.shape == self.expr.shape and not as_expr(value).shape:
            self.expr = ex.apply("where", mask.expr, as_expr(value), self.expr)
        else:
            raise TypeError("indexing has no formula")

    def astype(self, dtype: Any) -> "Symbol":
        if np.dtype(dtype) != self.dtype:
            raise TypeError("rounding has no formula")
        return Symbol(ex.apply("multiply", ex.ONE, self.expr) if ex.is_boolean(self.expr) else self.expr)

    def clip(self, low: Any, high: Any) -> "Symbol":
        return Symbol(ex.apply("clip", self.expr, as_expr(low), as_expr(high)))

    def dot(self, other: Any) -> Any:
        return self @ other if self.ndim and as_expr(other).shape else self * other

    def copy(self) -> "Symbol":
        return Symbol(self.expr)

    def transpose(self) -> "Symbol":
        return self.T


def as_expr(value: Any) -> Expr:
    if isinstance(value, Symbol):
        return value.expr
    array = np.asarray(value, float)
    if array.min() != array.max():
        raise TypeError("an array from elsewhere has no formula")
    return ex.stretched(ex.number(array.min()), array.shape)


@cache
def _named_size(name: str) -> Symbol:
    return Symbol(ex.size(name))  # one object for each name, so that equal shapes compare equal


def _as_shape(sizes: Any) -> Shape:
    sizes = sizes if isinstance(sizes, tuple | list) else [sizes]
    if any(isinstance(each, Symbol) and each.expr.kind != "size" for each in sizes):
        raise TypeError("a computed size has no name")
    return tuple(each.expr.detail if isinstance(each, Symbol) else int(each) for each in sizes)


def _applied(ufunc: np.ufunc, *args: Expr) -> Expr:
    """`ufunc` of `args`, in the terms that formulas use."""
    kind, a, b = ufunc.__name__, args[0], args[-1]
    if ufunc is np.matmul:
        shape = match_signature(MatMul.signature, [a.shape, b.shape])
        is_row = (len(a.shape), len(b.shape)) == (1, 2)  # on paper a vector is a column, so x @ W is Wᵀx
        return ex.build(kind, (ex.transposed(b), a) if is_row else args, shape)
    if ufunc.signature or not kind.isidentifier():
        raise TypeError(f"{kind} is not a known elementwise function")
    if getattr(np, kind, None) is not ufunc:  # such as SciPy's erf
        return ex.apply("call", *args)._replace(detail=Call(kind, ufunc, "__call__"))
    if b.kind == "expand_dims" and not b.args[0].shape and len(args) == 2 and len(a.shape) >= len(b.shape):
        return _applied(ufunc, a, b.args[0])  # a scalar broadcasts with no help from keepdims
    if kind == "subtract":
        return ex.apply("add", a, ex.apply("negative", b))
    if kind in ("square", "sqrt", "reciprocal"):
        return ex.apply("power", a, ex.number({"square": 2, "sqrt": 0.5, "reciprocal": -1}[kind]))
    if kind == "floor_divide":  # exact for sizes that divide, as in x.size // out.size
        ratio = simplify(ex.apply("divide", a, b))
        if all(each.kind in ("size", "multiply", "power") or _is_whole(each) for each in ex.parts(ratio)):
            return ratio
    if kind == "add" and ex.is_boolean(a) and ex.is_boolean(b):
        return ex.apply("logical_or", a, b)
    return ex.apply(_SAME_AS.get(kind, kind), *args)


def _outer(a: Expr, b: Expr) -> Expr:
    if len(a.shape) == len(b.shape) == 1:
        return ex.build("outer", (a, b), a.shape + b.shape)
    if a.shape and b.shape:
        raise TypeError("only two vectors have an outer product")
    return ex.apply("multiply", a, b)


def _is_whole(expr: Expr) -> bool:
    return expr.kind == "number" and expr.detail.is_integer()


_FUNCTIONS: dict[str, Callable[..., Expr]] = {
    "where": lambda test, yes, no: ex.apply("where", test, as_expr(yes), as_expr(no)),
    "outer": lambda a, b: _outer(a, as_expr(b)),
    "ones_like": lambda x: ex.ones(x.shape),
    "zeros_like": lambda x: ex.stretched(ex.number(0), x.shape),
    "empty_like": lambda x: ex.stretched(ex.number(np.nan), x.shape),
    "full_like": lambda x, value: ex.stretched(as_expr(value), x.shape),
    "broadcast_to": lambda x, shape: ex.stretched(x, _as_shape(shape)),
    "expand_dims": lambda x, axis: ex.expanded(
        x, tuple(sorted(normalize_axis_tuple(axis, len(x.shape) + np.size(axis))))
    ),
}
