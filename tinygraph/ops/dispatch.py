"""The op behind each of Python's operators and NumPy's functions, when they are given a node."""

import math
import operator
from collections import namedtuple
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ..common.spelling import OPS
from ..nodes import Node
from ..op import Op, as_node
from ..shapes import ShapeError, as_size, axes_of, format_shape
from ..shapes.indexing import ALL, basic_index
from .activations import Exp, Sigmoid, Tanh
from .arithmetic import Abs, Add, Div, Mul, Neg, Power, Sub
from .functions import Function
from .linalg import Cumsum, Det, DetSign, Inverse, LogDet, Pattern, Solve
from .logarithms import Log
from .masks import Mask, Maximum, Minimum, Where, compare
from .matrix import Broadcast, Concat, MatMul, Rearrangement, Reshape, Stack, Tensordot, Transpose
from .reductions import Max, Mean, Min, Sum
from .selection import Index, Take

UFUNCS: dict[np.ufunc, type[Op]] = {
    np.add: Add,
    np.subtract: Sub,
    np.multiply: Mul,
    np.divide: Div,
    np.power: Power,
    np.negative: Neg,
    np.absolute: Abs,
    np.maximum: Maximum,
    np.minimum: Minimum,
    np.exp: Exp,
    np.log: Log,
    np.tanh: Tanh,
}

# What to write instead of a NumPy function that has no op.
_ADVICE = {
    "tg.MatMul, which is a @ b": "inner vdot einsum vecdot",
    "np.sum or np.mean": "nansum nanmean average",
    "np.concatenate or np.stack": "hstack vstack append column_stack",
    "tg.SumOfSquares": "norm",
    "tg.Pad": "pad",
    "tinygraph's ops in place of the SciPy function that called it, such as tg.LogSumExp": "result_type",
    "tg.Gather": "take_along_axis",
}


def value_type(node: Node) -> type:
    """float, int or bool. Numbers that were only moved keep their type."""
    while isinstance(node, Rearrangement) and not node.is_variadic:
        node = node.inputs[0]
    return node.value_type


def _other_function(function: Any, /, *args: Any, **options: Any) -> Node:
    """Any other elementwise function of floats, or else a TypeError that says what to use."""
    name = function.__name__
    if isinstance(function, np.ufunc) and options:
        raise TypeError(f"np.{name} on a tinygraph node takes no keywords, and can't work in place")
    if isinstance(function, np.ufunc) and not function.signature:
        if name == "expit":
            return Sigmoid(*args)
        for result, op in ("?", Mask), ("d", Function):
            if f"{'d' * len(args)}->{result}" in function.types:
                return op(*args, function=function)
    advice = (instead for instead, names in _ADVICE.items() if name in names.split())
    instead = next(advice, "tinygraph's ops, such as tg.Sum and tg.Exp, or write a tg.Op")
    home = "np.linalg" if "linalg" in getattr(function, "__module__", "") else "np"
    raise TypeError(f"{home}.{name} works on arrays, not on nodes: use {instead}")


def _logic(function: np.ufunc, *masks: Any) -> Node:
    for mask in masks:
        if (value_type(mask) if isinstance(mask, Node) else np.asarray(mask).dtype) not in (bool, np.bool_):
            raise TypeError("&, | and ~ take masks, such as x > 0. Put each comparison in brackets")
    return Mask(*masks, function=function)


def _where(condition: Any, a: Any, b: Any, /) -> Node:
    mask = as_node(condition)
    return Where(mask if value_type(mask) is bool else mask != 0, a, b)


def _clip(x: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for op, bound in (Maximum, a_min), (Maximum, min), (Minimum, a_max), (Minimum, max):
        x = x if bound is None else op(x, bound)
    return x


def _reduce(op: type[Op], x: Any, axis: Any = None, *, keepdims: bool = False) -> Node:
    options: dict[str, Any] = {"keepdims": True} if keepdims else {}
    return op(x, **options) if axis is None else op(x, axis=axis, **options)


def _variance(x: Node, axis: Any = None, *, keepdims: bool = False, ddof: int = 0) -> Any:
    count = math.prod(x.shape[each] for each in axes_of(x.shape, axis))
    deviations = x - _reduce(Mean, x, axis, keepdims=True)
    return _reduce(Sum, deviations**2, axis, keepdims=keepdims) / (count - ddof)


def _index(x: Node, index: Any) -> Node:
    """x[index]: rows by an array of indices, or NumPy's basic indexing."""
    if isinstance(index, Node):
        if value_type(index) is bool:
            raise TypeError(f"{x} takes whole numbers as indices, got the mask {index}; use tg.Where")
        return Take(x, index)
    if isinstance(index, list | range | np.ndarray):
        ids = np.asarray(index)
        if ids.dtype.kind not in "iu":
            raise TypeError(f"{x} takes whole numbers as indices, got {ids.dtype}; for a mask, use tg.Where")
        if x.shape and isinstance(x.shape[0], int):
            ids = np.where((-x.shape[0] <= ids) & (ids < 0), ids + x.shape[0], ids)
        return Take(x, ids)
    return Index(x, index=index)


def _expand_dims(x: Node, axis: Any) -> Node:
    ndim = len(x.shape) + np.size(axis)
    axes = axes_of((1,) * ndim, axis)
    return Index(x, index=tuple(None if at in axes else ALL for at in range(ndim)))


def _squeeze(x: Node, axis: Any = None) -> Node:
    axes = [at for at, size in enumerate(x.shape) if size == 1] if axis is None else axes_of(x.shape, axis)
    return Reshape(x, shape=tuple(size for at, size in enumerate(x.shape) if at not in axes))


def _swapaxes(x: Node, axis1: int, axis2: int) -> Node:
    if len(x.shape) < 2:
        raise ShapeError(f"mT needs at least two axes, but {x} has shape {format_shape(x.shape)}")
    order = list(range(len(x.shape)))
    order[axis1], order[axis2] = order[axis2], order[axis1]
    return Transpose(x, axes=tuple(order))


def _along(x: Node, axis: Any, entry: Any) -> Node:
    """x with this number or slice as its index along the `axis`, or along each of several."""
    axes, ndim = axes_of(x.shape, axis), len(x.shape)
    return Index(x, index=basic_index(tuple(entry if at in axes else ALL for at in range(ndim)), ndim))


def _split(x: Node, ends: Any, axis: int = 0) -> list[Node]:
    if isinstance(ends, int):  # that many equal parts
        length = x.shape[axis] // ends
        if length * ends != x.shape[axis]:
            raise ShapeError(f"{x} has {x.shape[axis]} along axis={axis}, which isn't {ends} equal parts")
        ends = [length * at for at in range(1, ends)]
    return [_along(x, operator.index(axis), slice(*each)) for each in pairwise([None, *ends, None])]


def _dot(a: Any, b: Any, /) -> Node:
    a, b = as_node(a), as_node(b)
    if len(b.shape) > 2:
        raise TypeError("np.dot on nodes stops at matrices: use tg.MatMul, which is a @ b")
    return MatMul(a, b) if a.shape and b.shape else Mul(a, b)


def _tensordot(a: Any, b: Any, axes: Any = 2) -> Node:
    """The op sums over the first axes of both, so those are moved to the front."""
    factors = [as_node(a), as_node(b)]
    if isinstance(axes, int):
        axes = tuple(range(-axes, 0)), tuple(range(axes))
    for at, (x, summed) in enumerate(zip(factors, axes, strict=True)):
        first = axes_of(x.shape, summed)
        order = (*first, *(axis for axis in range(len(x.shape)) if axis not in first))
        factors[at] = x if order == tuple(sorted(order)) else Transpose(x, axes=order)
    if all(x.shape for x in factors):
        return Tensordot(*factors, summed=len(first))
    return Mul(*factors)


def _flat(x: Any) -> Any:
    return x if np.ndim(x) == 1 else np.ravel(x)


def _broadcast_to(x: Any, shape: Any) -> Node:
    sizes = shape if isinstance(shape, tuple | list) else [shape]
    return Broadcast(x, shape=tuple(map(as_size, sizes)))


def _full_like(x: Node, fill_value: Any, dtype: Any = float, *, shape: Any = None) -> Node:
    if np.dtype(dtype).kind != "f":
        raise TypeError(f"a graph computes in floats, not in {np.dtype(dtype)}")
    return _broadcast_to(fill_value, x.shape if shape is None else shape)


_Slogdet = namedtuple("_Slogdet", "sign logabsdet")

_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    None: _other_function,
    operator.getitem: _index,
    operator.eq: partial(compare, np.equal),
    operator.ne: partial(compare, np.not_equal),
    np.matmul: MatMul,
    np.sqrt: lambda x: Power(x, 0.5),
    np.square: lambda x: Power(x, 2),
    np.reciprocal: lambda x: Power(x, -1),
    np.bitwise_and: partial(_logic, np.logical_and),
    np.bitwise_or: partial(_logic, np.logical_or),
    np.invert: partial(_logic, np.logical_not),
    np.sum: partial(_reduce, Sum),
    np.mean: partial(_reduce, Mean),
    **dict.fromkeys([np.max, np.amax], partial(_reduce, Max)),
    **dict.fromkeys([np.min, np.amin], partial(_reduce, Min)),
    np.add.reduce: partial(_reduce, Sum, axis=0),
    np.maximum.reduce: partial(_reduce, Max, axis=0),
    np.minimum.reduce: partial(_reduce, Min, axis=0),
    np.where: _where,
    np.clip: _clip,
    np.var: _variance,
    np.std: lambda x, axis=None, **options: _variance(x, axis, **options) ** 0.5,
    np.dot: _dot,
    np.tensordot: _tensordot,
    np.multiply.outer: lambda a, b: _tensordot(a, b, 0),
    np.outer: lambda a, b: _tensordot(_flat(a), _flat(b), 0),
    np.transpose: lambda x, axes=None: Transpose(x) if axes is None else Transpose(x, axes=tuple(axes)),
    np.swapaxes: _swapaxes,
    np.matrix_transpose: lambda x: _swapaxes(x, -1, -2),
    np.reshape: lambda x, shape: Reshape(x, shape=shape),
    np.ravel: Reshape,
    np.squeeze: _squeeze,
    np.expand_dims: _expand_dims,
    np.concatenate: lambda arrays, axis=0: Concat(*arrays, axis=operator.index(axis)),
    np.stack: lambda arrays, axis=0: Stack(*arrays, axis=axis),
    np.split: _split,
    np.unstack: lambda x, axis=0: [_along(x, axis, at) for at in range(x.shape[axis])],
    np.broadcast_to: _broadcast_to,
    np.full_like: _full_like,
    np.zeros_like: lambda x, dtype=float, shape=None: _full_like(x, 0, dtype, shape=shape),
    np.ones_like: lambda x, dtype=float: _full_like(x, 1, dtype),
    np.empty_like: lambda x, dtype=float: _full_like(x, np.inf, dtype),
    np.flip: lambda x, axis=None: _along(x, axis, slice(None, None, -1)),
    np.tril: lambda x, k=0: _where(Pattern(np.tri, x.shape[-2], x.shape[-1], k), x, 0),
    np.triu: lambda x, k=0: _where(Pattern(np.tri, x.shape[-1], x.shape[-2], -k).T, x, 0),
    np.cumsum: lambda x, axis=None: Cumsum(_flat(x)) if axis is None else Cumsum(x, axis=axis),
    np.linalg.inv: Inverse,
    np.linalg.solve: Solve,
    np.linalg.det: Det,
    np.linalg.slogdet: lambda a: _Slogdet(DetSign(a), LogDet(a)),
    np.arange: lambda stop: Pattern(np.arange, stop),
    np.shape: lambda x: x.shape,
    np.ndim: lambda x: len(x.shape),
}
OPS.update({**UFUNCS, **_FUNCTIONS})
