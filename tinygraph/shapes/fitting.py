"""Shapes, whose sizes are numbers or names such as "n", and the ways in which they fit together."""

import math
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from numbers import Integral
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ..common.arrays import INTEGER, Array, as_numbers, is_sparse, read_only
from ..common.text import printable
from .sizes import Size, as_size, evaluate, is_rounded, names_in

Shape = tuple[Any, ...]  # each size is an int or a NamedSize
Axis = int | tuple[int, ...] | None
LONGEST_FLOAT32_SUM = 512  # terms


class ShapeError(ValueError):
    """Shapes that don't fit together."""


def format_shape(shape: Sequence[Size]) -> str:
    return printable(f"({', '.join(map(str, shape))}{',' if len(shape) == 1 else ''})")


def as_shape(sizes: Size | Iterable[Size], what: str) -> Shape:
    shape = tuple(sizes) if isinstance(sizes, Iterable) and not isinstance(sizes, str) else (sizes,)
    for size in shape:
        if not (size != "" if isinstance(size, str) else isinstance(size, Integral) and size > 0):
            raise ShapeError(f"{what}: each size must be a positive integer or a name, got {sizes!r}")
    return tuple(map(as_size, shape))


def bind_sizes(declared: Iterable[tuple[object, Shape, Sequence[Any]]]) -> dict[str, Any]:
    """The value of each named size, from (whose it is, its declared shape, its actual shape)."""
    axes = []
    for what, shape, actual in declared:
        if len(shape) != len(actual):
            raise ShapeError(_mismatch(what, shape, actual))
        axes += [(size, value, what, shape, actual) for size, value in zip(shape, actual, strict=True)]
    sizes: dict[str, Any] = {}
    set_by: dict[str, object] = {}
    axes.sort(key=lambda axis: names_in(axis[0]) != [axis[0]])  # plain names first, then computed sizes
    for size, value, what, shape, actual in axes:
        for name, solution in _solve(size, value, sizes).items():
            sizes[name], set_by[name] = solution, what
        expected = evaluate(size, sizes)
        if expected != value and not is_rounded(expected):
            known = [name for name in names_in(size) if name in sizes]
            cause = "".join(f", and {set_by[name]} makes {name} = {sizes[name]}" for name in known)
            raise ShapeError(_mismatch(what, shape, actual) + printable(cause))
    return sizes


def _mismatch(what: object, shape: Shape, actual: Sequence[Size]) -> str:
    return f"{what} has shape {format_shape(actual)} but must have {format_shape(shape)}"


def as_shaped(value: Any, shape: Shape, what: str, dtype: np.dtype[Any] | None = None) -> Any:
    """`value` as a read-only array of this shape, and of `dtype` if that is given."""
    array = as_numbers(value, what)
    if array.shape != shape:
        raise ShapeError(_mismatch(what, shape, array.shape))
    return read_only(np.asarray(array, dtype))


def _solve(size: Any, value: Any, known: dict[str, Any]) -> dict[str, Any]:
    """What `size == value` adds to the known sizes. For example, 4·h = 12 gives h = 3."""
    unknown = [name for name in names_in(size) if name not in known]
    if not unknown or size in known:
        return {}
    if len(unknown) == 1 and unknown != [size]:
        offset, at_one, at_two = (evaluate(size, known | {unknown[0]: trial}) for trial in (0, 1, 2))
        if at_two - at_one == at_one - offset != 0:  # linear; any other size stands for itself
            solution = (value - offset) // (at_one - offset)
            return {unknown[0]: solution if isinstance(solution, str) else max(solution, 1)}
    return {size: value}


def broadcast(shapes: Sequence[Shape]) -> Shape:
    """NumPy's broadcasting. A named size matches only itself and 1."""
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        larger = set(sizes) - {1}
        if len(larger) > 1:
            raise ShapeError(f"the sizes {' and '.join(map(str, sizes))} differ, and only 1 broadcasts")
        result.append(larger.pop() if larger else 1)
    return tuple(reversed(result))


def is_vector_against_column(shapes: Sequence[Shape]) -> bool:
    """Whether broadcasting would make a matrix of them, which is hardly ever meant."""
    has_vector = any(len(shape) == 1 and shape != (1,) for shape in shapes)
    has_column = any(len(shape) == 2 and shape[0] != 1 and shape[1] == 1 for shape in shapes)
    return has_vector and has_column and not any(len(shape) > 1 and 1 not in shape[-2:] for shape in shapes)


def unbroadcast(grad: Array, shape: tuple[int, ...]) -> Array:
    """Sum `grad` down to `shape`: a number that was used many times gets the sum of its gradients."""
    if grad.ndim > len(shape):
        grad = long_sum(grad, tuple(range(grad.ndim - len(shape))))
    for axis, size in enumerate(shape):
        if isinstance(size, int) and size == 1:  # a named size is never broadcast
            grad = long_sum(grad, axis, keepdims=True)
    return grad


def long_sum(x: Array, axis: Axis, keepdims: Any = False) -> Any:
    """x.sum(axis). NumPy adds rows one by one, which loses float32's digits, so many add up in float64."""
    if isinstance(x, np.ndarray) and x.dtype.type is np.float32:
        count = x.size if axis is None else math.prod(x.shape[at] for at in np.ravel(axis))
        if count > LONGEST_FLOAT32_SUM:
            return x.sum(axis, np.float64, keepdims=keepdims).astype(np.float32)
    return np.add.reduce(x, axis=axis, keepdims=keepdims)


def axes_of(shape: Shape, axis: Axis) -> tuple[int, ...]:
    """The axes of `shape` that an `axis` option means, counted from 0."""
    try:
        return tuple(range(len(shape))) if axis is None else normalize_axis_tuple(axis, len(shape))
    except (TypeError, ValueError) as error:
        raise ShapeError(f"axis={axis!r} doesn't fit: {error}") from None


def reduced_shape(shape: Shape, axis: Axis, keepdims: bool = False) -> Shape:
    axes = axes_of(shape, axis)
    if keepdims:
        return tuple(1 if at in axes else size for at, size in enumerate(shape))
    return tuple(size for at, size in enumerate(shape) if at not in axes)


def matmul_shape(a: Shape, b: Shape) -> Shape:
    """The shape of a @ b. The last two axes are matrices, and the axes before them broadcast."""
    if not a or not b:
        raise ShapeError("a scalar has no matrix product; use *")
    inner = b[-2] if len(b) > 1 else b[0]
    if a[-1] != inner:
        raise ShapeError(f"the inner sizes {a[-1]} and {inner} differ")
    columns = b[-1:] if len(b) > 1 else ()
    return broadcast([a[:-2], b[:-2]]) + a[-2:-1] + columns


def checked(result: Any, shape: Shape, dtype: np.dtype[Any], op: Any, method: str) -> Any:
    """A method's result as a read-only array of this shape. Summing it to fit would hide a wrong rule."""
    if op.value_type is int:
        dtype = INTEGER
    if type(result) is np.ndarray and result.dtype is dtype:
        array: Any = result.view()
    elif type(result) in (np.ndarray, dtype.type) and result.dtype.kind in "bif" and result.size:
        array = np.array(result, dtype)
    elif result is None:
        raise ValueError(f"{_result_of(op, method)} is None: is a `return` missing?")
    elif is_sparse(result) and op.keeps_sparse:
        return result
    else:
        array = as_numbers(result, _result_of(op, method)).astype(dtype)
    if array.shape != shape:
        raise ShapeError(_mismatch(_result_of(op, method), shape, array.shape))
    array.setflags(False)  # write=False; the keyword would double the cost
    return array


def one_for_each(result: Any, sources: Sequence[Any], op: Any, rule: str) -> list[tuple[Any, Any]]:
    """Each source that isn't None, with its gradient. The rule for `*xs` gives a list of them."""
    if not (op.is_variadic and op.gives_list(rule)):
        return [(sources[0], result)]
    count = len(sources)
    if not (isinstance(result, list | tuple) or np.ndim(result)) or len(result) != count:
        raise ValueError(f"{_result_of(op, rule)} must be a list of {count} gradients, one for each input")
    return [(x, part) for x, part in zip(sources, result, strict=True) if x is not None]


def _result_of(op: object, method: str) -> str:
    kind, _, name = str(op).partition(" ")
    return f"the result of {kind}.{method}" + (f" at {name}" if name else "")
