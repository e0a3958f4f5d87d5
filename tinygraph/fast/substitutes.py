"""Quicker ways to compute some primitives, for the cases where NumPy's obvious way is slow."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from ..ops import MatMul, Max, Sum, Where
from ..shapes import axes_of
from ..symbolic.builder import as_number


def substitute_for(op: Any, types: list[type]) -> Callable[..., Any] | None:
    """A function with the inputs and the result of this primitive, if there is a quicker one."""
    ranks = [len(each.shape) for each in op.inputs]
    if type(op) is Where and types[0] is bool and len(op.shape) > 1 and op.shape[-1] != 1:
        for kept, other in (1, 2), (2, 1):
            is_zero = repr(as_number(op.inputs[other])) == "0.0"
            if is_zero and types[kept] is float and op.inputs[kept].shape == op.shape:
                return masked
    if any(each is not float for each in types):
        return None
    if type(op) is MatMul and max(ranks) <= 2:
        return dot
    axes = axes_of(op.inputs[0].shape, op.axis) if type(op) in (Sum, Max) else None
    if type(op) is Max:
        return row_maxima if axes == (1,) and ranks[0] == 2 else None
    if type(op) is Sum and not op.shape:
        return total
    if axes == (ranks[0] - 1,):
        return row_sums
    return column_sums if axes == (0,) and ranks[0] == 2 else None


def dot(a: Any, b: Any) -> Any:
    """a @ b. For a small result `@` holds the GIL and `dot` doesn't, but `dot` copies a strided array."""
    return a.dot(b) if type(a) is np.ndarray and a.flags.forc else a @ b


def total(x: Any) -> Any:
    return np.add.reduce(x, None)


@lru_cache(16)
def _ones(count: int, dtype: Any) -> Any:
    return np.ones(count, dtype)


def row_sums(x: Any, keepdims: bool = False) -> Any:
    """NumPy's reductions start a loop for each row, which dominates for short rows. BLAS's don't."""
    sums = dot(x.reshape(-1, x.shape[-1]), _ones(x.shape[-1], x.dtype))
    return sums.reshape((*x.shape[:-1], 1) if keepdims else x.shape[:-1])


def column_sums(x: Any, keepdims: bool = False) -> Any:
    sums = dot(x.T, _ones(len(x), x.dtype))
    return sums[None] if keepdims else sums


def row_maxima(x: Any, keepdims: bool = False) -> Any:
    maxima = np.maximum.reduce(np.ascontiguousarray(x.T) if x.shape[1] < 64 else x.T)
    return maxima[:, None] if keepdims else maxima


def masked(condition: Any, yes: Any, no: Any) -> Any:
    """np.where with a 0 on one side. It clears bits instead of branching on each element."""
    kept, mask = (no, ~np.asarray(condition)) if np.ndim(yes) == 0 else (yes, condition)
    return (kept.view(f"i{kept.itemsize}") * mask).view(kept.dtype)
