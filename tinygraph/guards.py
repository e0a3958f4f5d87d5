"""What stands between the engine and a rule that it didn't ship with."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .arrays import FLOAT, Array, as_numbers, read_only
from .shapes import Shape, ShapeError, format_shape


def guarded(op: Any, method: str, shape: Shape) -> Callable[..., Array]:
    """`op.method`, given read-only arrays and made to return floats of `shape`.

    The built-in rules are tested to behave, and are spared the cost unless they have been replaced.
    """
    function: Callable[..., Array] = getattr(op, method)
    if op is np or (_is_built_in(type(op)) and _is_built_in(getattr(function, "__func__", None))):
        return function
    what = f"the result of {type(op).__name__}.{method}" + ("" if op.name is None else f" at '{op.name}'")

    def call(*arguments: Array) -> Array:
        result = function(*map(read_only, arguments))
        if result is None:
            raise ValueError(f"{what} is None: is a `return` missing?")
        array = as_numbers(result, what)
        if array.shape != shape:  # it is never summed to fit: that would hide a wrong rule
            raise ShapeError(
                f"{what} has shape {format_shape(array.shape)} but must have {format_shape(shape)}"
            )
        return array.astype(FLOAT, copy=False)

    return call


def _is_built_in(definition: object) -> bool:
    return str(getattr(definition, "__module__", "")).startswith("tinygraph.ops.")
