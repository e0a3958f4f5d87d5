"""A stand-in for an array, which records the arithmetic that a rule does with it.

It holds no numbers, and its named sizes are symbols too. So a rule that branches on a value or on a size
raises an error, and can't leave one particular answer behind in the expression.
"""

import inspect
import math
from collections.abc import Callable, Sequence
from functools import partialmethod
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ..arrays import Symbolic
from ..indexing import ALL, BasicIndex, basic_index
from ..shapes import Shape, axes_of, broadcast, reshaped
from ..sizes import SIZE_UFUNCS, NamedSize
from . import expressions as ex
from .expressions import Call, Expr
from .primitives import PRIMITIVES

_LONGEST = 5000  # a rule with a loop in it could otherwise double its expression at every turn
_ON_BOOLEANS = {
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
    "invert": "logical_not",
    "add": "logical_or",
}


class Symbol(Symbolic, NDArrayOperatorsMixin):
    def __init__(self, expr: Expr) -> None:
        if expr.length > _LONGEST:
            raise TypeError("the expression is too long")
        self.expr = expr

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(map(_from_size, self.expr.shape))

    @property
    def ndim(self) -> int:
        return len(self.expr.shape)

    @property
    def size(self) -> Any:
        return _from_size(math.prod(self.expr.shape))

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.expr.dtype)

    @property
    def T(self) -> "Symbol":
        return self.transpose()

    @property
    def mT(self) -> "Symbol":
        return self.swapaxes(-1, -2)

    def __bool__(self) -> bool:
        raise TypeError("an expression can't follow a branch on values or sizes")

    def __array__(self, *args: Any, **options: Any) -> Any:
        raise TypeError("a symbol has no numbers")

    __iter__ = None  # or Python would loop over x[0], x[1], ... for ever

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if method == "reduce":
            kind = {"add": "sum", "maximum": "max", "minimum": "min"}[ufunc.__name__]
            return self._reduce(kind, **{"axis": 0, **options})
        (out,) = options.pop("out", [None])
        if options or ufunc.nout != 1:
            raise TypeError(f"{ufunc} has no expression with these options")
        if (ufunc, method) == (np.add, "at"):
            return inputs[0]._add_at(*inputs[1:])
        if (ufunc, method) == (np.multiply, "outer"):
            return Symbol(_outer(*map(as_expr, inputs)))
        if method != "__call__":
            raise TypeError(f"{ufunc.__name__}.{method} has no expression")
        if ufunc in SIZE_UFUNCS and all(isinstance(as_static(each), Integral | str) for each in inputs):
            return _from_size(SIZE_UFUNCS[ufunc](*as_static(inputs)))
        result = Symbol(_applied(ufunc, *map(as_expr, inputs)))
        if out is not None:
            out.expr = result.expr
        return result if out is None else out

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        name = function.__name__
        if function is not getattr(np, name, None):
            raise TypeError(f"{name} has no expression")
        if name in _FUNCTIONS:
            result = _FUNCTIONS[name](*args, **options)
            return Symbol(result) if isinstance(result, Expr) else result
        first, *others = args
        found = getattr(Symbol(as_expr(first)), name)  # np.sum(x) is x.sum(), and np.ndim(x) is x.ndim
        return found if name in ("shape", "ndim", "size") and not others else found(*others, **options)

    def call(
        self, function: Callable[..., Any], label: str, arrays: Any, options: dict[str, Any]
    ) -> "Symbol":
        """A `named` helper: a primitive if the table has it, or else its label beside its expression."""
        args = [as_expr(each) for each in arrays]
        keywords = {k: as_static(v) for k, v in options.items()}
        row = PRIMITIVES.get(function.__name__)
        if row and row.function is function:
            detail = inspect.signature(function).bind(*args, **keywords).args[len(args) :]
            return Symbol(ex.apply(function.__name__, *args, detail=detail))
        body = as_expr(function(*arrays, **options))
        call = Call(label, function, "__call__", keywords=tuple(keywords.items()))
        return Symbol(ex.build("named", [body, *args], body.shape, call, body.dtype))

    def _reduce(self, kind: str, axis: Any = None, *, keepdims: bool = False) -> "Symbol":
        axes = tuple(sorted(axes_of(self.expr.shape, axis)))
        if keepdims:
            axes = tuple(each for each in axes if self.expr.shape[each] != 1)
        total = ex.reduced(kind, self.expr, axes)
        total = _as_float(total) if kind == "sum" else total
        return Symbol(ex.expanded(total, axes if keepdims else ()))

    sum = partialmethod(_reduce, "sum")
    max = partialmethod(_reduce, "max")
    min = partialmethod(_reduce, "min")

    def mean(self, axis: Any = None, *, keepdims: bool = False) -> Any:
        total = self._reduce("sum", axis, keepdims=keepdims)
        return total / (self.size // total.size)

    def var(self, axis: Any = None, *, keepdims: bool = False, ddof: int = 0) -> Any:
        total = ((self - self.mean(axis, keepdims=True)) ** 2).sum(axis, keepdims=keepdims)
        return total / (self.size // total.size - ddof)

    def std(self, axis: Any = None, **options: Any) -> Any:
        return np.sqrt(self.var(axis, **options))

    def reshape(self, *sizes: Any) -> "Symbol":
        old = self.expr.shape
        new = reshaped(old, _as_shape(sizes[0] if len(sizes) == 1 else sizes))
        if old == tuple(size for size in new if size != 1):
            return Symbol(ex.expanded(self.expr, tuple(axis for axis, size in enumerate(new) if size == 1)))
        return Symbol(self.expr if new == old else ex.apply("reshape", self.expr, detail=new))

    def ravel(self) -> "Symbol":
        return self.reshape(-1)

    def transpose(self, *axes: Any) -> "Symbol":
        unchanged = tuple(range(self.ndim))
        given = axes[0] if len(axes) == 1 else axes or None
        order = unchanged[::-1] if given is None else axes_of(unchanged, given)
        if order == unchanged:
            return self.copy()
        if order[:-2] == unchanged[:-2]:
            return Symbol(ex.transposed(self.expr))
        return Symbol(ex.apply("permute", self.expr, detail=order))

    def swapaxes(self, first: int, second: int) -> "Symbol":
        order = list(range(self.ndim))
        order[first], order[second] = order[second], order[first]
        return self.transpose(order)

    def __getitem__(self, index: Any) -> "Symbol":
        if isinstance(index, Symbol) and index.expr.dtype is int:
            return Symbol(ex.apply("take", self.expr, index.expr))
        entries = basic_index(as_static(index), self.ndim)
        if all(each is None or each == ALL for each in entries):
            return Symbol(ex.expanded(self.expr, _new_axes(entries)))
        return Symbol(ex.apply("index", self.expr, detail=_hashable(entries)))

    def __setitem__(self, index: Any, value: Any) -> None:
        """Only a number put where a condition holds, as in grad[x < 0] = 0, and anything put into zeros."""
        new, shape = _as_float(as_expr(value)), self.expr.shape
        if self.expr.dtype is not float:
            raise TypeError("an assignment that rounds has no expression")
        is_mask = isinstance(index, Symbol) and index.expr.dtype is bool
        if is_mask and index.expr.shape == shape and not new.shape:
            self.expr = ex.apply("where", index.expr, new, self.expr)
            return
        entries = basic_index(as_static(index), self.ndim)
        new = _broadcast(new, self[entries].expr.shape)
        if all(each is None or each == ALL for each in entries):
            self.expr = ex.reduced("sum", new, _new_axes(entries))
        else:
            self._require_zeros()
            self.expr = ex.apply("place", new, detail=(shape, _hashable(entries)))

    def _add_at(self, ids: Any, values: Any) -> None:
        self._require_zeros()
        rows = _broadcast(as_expr(values), self[ids].expr.shape)
        self.expr = ex.apply("sum_by_index", rows, ids.expr, detail=self.expr.shape[:1])

    def _require_zeros(self) -> None:
        if self.expr != ex.broadcast_to(ex.ZERO, self.expr.shape):
            raise TypeError("an assignment to part of an array has no expression, unless the rest is zeros")

    def astype(self, dtype: Any, copy: bool = True) -> "Symbol":
        if np.dtype(dtype) == self.dtype:
            return self.copy()
        if np.dtype(dtype) != float:
            raise TypeError("rounding has no expression")
        return Symbol(_as_float(self.expr))

    def clip(self, low: Any, high: Any) -> "Symbol":
        return Symbol(ex.apply("clip", self.expr, as_expr(low), as_expr(high)))

    def dot(self, other: Any) -> Any:
        if len(as_expr(other).shape) > 2:
            raise TypeError("dot has no expression beyond matrices")
        return self @ other if self.ndim and as_expr(other).shape else self * other

    def copy(self) -> "Symbol":
        return Symbol(self.expr)


def as_expr(value: Any) -> Expr:
    if isinstance(value, Symbol):
        return value.expr
    if isinstance(value, NamedSize):
        return ex.size(value)
    array = np.asarray(value, float)
    if array.min() != array.max():
        raise TypeError("an array from elsewhere has no expression")
    return ex.broadcast_to(ex.number(array.min()), array.shape)


def as_static(value: Any) -> Any:
    """An option, with each symbol for a size replaced by that size."""
    if isinstance(value, Symbol) and value.expr.kind == "size":
        return value.expr.detail
    if isinstance(value, slice):
        return slice(*as_static((value.start, value.stop, value.step)))
    return tuple(map(as_static, value)) if type(value) is tuple else value


def _from_size(size: Any) -> Any:
    return Symbol(ex.size(size)) if isinstance(size, str) else size


def _as_shape(sizes: Any) -> Shape:
    return tuple(map(as_static, sizes if isinstance(sizes, tuple | list) else [sizes]))


def _as_float(expr: Expr) -> Expr:
    return expr if expr.dtype is float else ex.apply("as_float", expr)


def _broadcast(expr: Expr, shape: Shape) -> Expr:
    if broadcast([expr.shape, shape]) != shape:
        raise TypeError(f"{expr.shape} doesn't broadcast to {shape}")
    return ex.broadcast_to(expr, shape)


def _new_axes(index: BasicIndex) -> tuple[int, ...]:
    return tuple(at for at, each in enumerate(index) if each is None)


def _hashable(index: BasicIndex) -> BasicIndex:
    while index[-1:] == (ALL,):
        index = index[:-1]
    return tuple((each.start, each.stop, each.step) if isinstance(each, slice) else each for each in index)


def _applied(ufunc: np.ufunc, *args: Expr) -> Expr:
    kind = ufunc.__name__
    if (ufunc.signature and ufunc is not np.matmul) or not kind.isidentifier():
        raise TypeError(f"{kind} is not a known elementwise function")
    if getattr(np, kind, None) is not ufunc:  # such as SciPy's erf
        shape = broadcast([each.shape for each in args])
        return ex.build("call", args, shape, Call(kind, ufunc, "__call__"))
    if all(each.dtype is bool for each in args):
        kind = _ON_BOOLEANS.get(kind, kind)
    return ex.apply(kind, *args)


def _outer(a: Expr, b: Expr) -> Expr:
    return ex.apply("outer" if a.shape and b.shape else "multiply", a, b)


def _tensordot(a: Any, b: Any, axes: Any) -> Expr:
    """The primitive sums over the leading axes of both, so those are moved to the front."""
    factors = []
    for factor, summed in zip((Symbol(as_expr(a)), Symbol(as_expr(b))), axes, strict=True):
        first = axes_of(factor.shape, summed)
        others = [axis for axis in range(factor.ndim) if axis not in first]
        factors.append(factor.transpose([*first, *others]).expr)
    return ex.apply("tensordot", *factors, detail=tuple(range(len(first))))


def _joined(kind: str, arrays: Sequence[Any], axis: int) -> Expr:
    args = [as_expr(each) for each in arrays]
    ndim = len(args[0].shape) + (kind == "stack")
    return ex.apply(kind, *args, detail=(axis % ndim,))


def _along(x: Symbol, axis: int, entries: Sequence[Any]) -> list[Symbol]:
    return [x[(ALL,) * (axis % x.ndim) + (entry,)] for entry in entries]


def _full_like(x: Any, value: Any, dtype: Any = None) -> Expr:
    if np.dtype(dtype or x.dtype) != float:
        raise TypeError("rounding has no expression")
    return _broadcast(_as_float(as_expr(value)), x.expr.shape)


_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "where": lambda *args: ex.apply("where", *map(as_expr, args)),
    "outer": lambda a, b: _outer(Symbol(as_expr(a)).ravel().expr, Symbol(as_expr(b)).ravel().expr),
    "tensordot": _tensordot,
    "full_like": _full_like,
    "ones_like": lambda x, dtype=None: _full_like(x, 1, dtype),
    "zeros_like": lambda x, dtype=None: _full_like(x, 0, dtype),
    "empty_like": lambda x, dtype=None: _full_like(x, np.inf, dtype),
    "broadcast_to": lambda x, shape: _broadcast(as_expr(x), _as_shape(shape)),
    "expand_dims": lambda x, axis: ex.expanded(
        x.expr, tuple(sorted(axes_of((1,) * (x.ndim + np.size(axis)), axis)))
    ),
    "concatenate": lambda arrays, axis=0: _joined("concatenate", arrays, axis),
    "stack": lambda arrays, axis=0: _joined("stack", arrays, axis),
    "split": lambda x, ends, axis=0: _along(
        x, axis, [slice(*each) for each in pairwise([None, *ends, None])]
    ),
    "unstack": lambda x, axis=0: _along(x, axis, range(x.shape[axis])),
}
