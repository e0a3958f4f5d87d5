"""Shapes, whose sizes are numbers or names such as "n", and the ways in which they fit together."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import zip_longest
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .arrays import Array

Size = int | str
Shape = tuple[Size, ...]


class ShapeError(ValueError):
    """Shapes that don't fit together."""


def format_shape(shape: Sequence[Size]) -> str:
    return f"({', '.join(map(str, shape))}{',' if len(shape) == 1 else ''})"


def as_shape(sizes: Size | Iterable[Size], what: str) -> Shape:
    shape = tuple(sizes) if isinstance(sizes, Iterable) and not isinstance(sizes, str) else (sizes,)
    if not all(size > 0 if isinstance(size, Integral) else isinstance(size, str) and size for size in shape):
        raise ShapeError(f"{what}: each size is a positive integer or a name such as 'n', unlike {sizes!r}")
    return tuple(size if isinstance(size, str) else int(size) for size in shape)


def bind_sizes(declared: Iterable[tuple[str, Shape, Sequence[int]]]) -> dict[str, int]:
    """The number behind each named size, from (what it is, its declared shape, its actual shape)."""
    sizes: dict[str, int] = {}
    set_by: dict[str, str] = {}
    for what, shape, actual in declared:
        misfit = f"{what} has shape {format_shape(actual)} but must have {format_shape(shape)}"
        if len(shape) != len(actual):
            raise ShapeError(misfit)
        for size, number in zip(shape, actual, strict=True):
            if isinstance(size, str):
                set_by.setdefault(size, what)
                if sizes.setdefault(size, number) != number:
                    raise ShapeError(f"{misfit}, and {set_by[size]} makes {size} = {sizes[size]}")
            elif size != number:
                raise ShapeError(misfit)
    return sizes


def broadcast(shapes: Sequence[Shape]) -> Shape:
    """NumPy's broadcasting, without its trap: a vector against a column."""
    vector = any(len(shape) == 1 and shape != (1,) for shape in shapes)
    if vector and any(len(shape) == 2 and shape[0] != 1 and shape[1] == 1 for shape in shapes):
        raise ShapeError("a vector against a column would make a matrix; reshape one of them")
    result = []
    for sizes in zip_longest(*map(reversed, shapes), fillvalue=1):
        stretched = set(sizes) - {1}
        if len(stretched) > 1:
            raise ShapeError(f"the sizes {' and '.join(map(str, sizes))} differ, and only 1 stretches")
        result.append(stretched.pop() if stretched else 1)
    return tuple(reversed(result))


def unbroadcast(grad: Array, shape: tuple[int, ...]) -> Any:
    """Sum `grad` down to `shape`: a number that was used many times gets the sum of its gradients."""
    if grad.shape == shape:
        return grad
    if not shape:
        return np.add.reduce(grad, None)
    if type(grad) is np.ndarray and grad.ndim == 2 and grad.shape[1:] == shape:
        return np.ones(len(grad)).dot(grad)  # a bias: this sums short rows much quicker than sum does
    added = grad.ndim - len(shape)
    stretched = [added + axis for axis, size in enumerate(shape) if size == 1]
    return np.add.reduce(grad, (*range(added), *stretched)).reshape(shape)


class Form(NamedTuple):
    """One alternative of a signature. A leading "..." stands for any number of axes."""

    inputs: tuple[Shape, ...]
    output: Shape


@cache
def parse_signature(signature: str) -> tuple[Form, ...]:
    """Read a signature such as "(n,k),(k)->(n) | (k),(k)->()"."""
    group = r"\((?:(?:\.\.\.|\w+)(?:,\w+)*,?)?\)"
    forms = []
    for text in "".join(signature.split()).split("|"):
        if not re.fullmatch(rf"{group}(,{group})*->{group}", text):
            raise ShapeError(
                f'its signature {signature!r} is neither "elementwise" nor like "(n),(m)->(n,m)"'
            )
        *inputs, output = (
            tuple(int(size) if size.isdecimal() else size for size in sizes.split(",") if size)
            for sizes in re.findall(r"\((.*?)\)", text)
        )
        if any(isinstance(size, str) and all(size not in shape for shape in inputs) for size in output):
            raise ShapeError(f"no input in {signature!r} gives the output's sizes; override infer_shape")
        forms.append(Form(tuple(inputs), output))
    return tuple(forms)


def match_signature(signature: str, shapes: Sequence[Shape]) -> Shape:
    """The output shape, by the first alternative that the input shapes fit."""
    for form in parse_signature(signature):
        bound: dict[Size, Shape] = {}
        if len(form.inputs) == len(shapes) and all(
            _fits(pattern, shape, bound) for pattern, shape in zip(form.inputs, shapes, strict=True)
        ):
            return tuple(size for symbol in form.output for size in bound.get(symbol, (symbol,)))
    raise ShapeError(f"they must fit {signature}")


def _fits(pattern: Shape, shape: Shape, bound: dict[Size, Shape]) -> bool:
    """Whether `shape` fits `pattern`, given the sizes `bound` so far, which it adds to."""
    parts: list[Shape] = [(size,) for size in shape]
    if pattern[:1] == ("...",):
        leading = max(0, len(shape) - len(pattern) + 1)
        parts[:leading] = [shape[:leading]]
    return len(parts) == len(pattern) and all(
        part == (bound.setdefault(symbol, part) if isinstance(symbol, str) else (symbol,))
        for symbol, part in zip(pattern, parts, strict=True)
    )


def axes_of(shape: Shape, axis: int | tuple[int, ...] | None) -> tuple[int, ...]:
    """An `axis` option as the axes of `shape` that it means, counted from 0."""
    try:
        return tuple(range(len(shape))) if axis is None else normalize_axis_tuple(axis, len(shape))
    except (TypeError, ValueError) as error:
        raise ShapeError(f"axis={axis!r} doesn't fit: {error}") from None
