"""What stands between the engine and a rule that it didn't ship with."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from .arrays import FLOAT, Array, as_numbers, read_only
from .shapes import Shape, ShapeError, format_shape


def guarded(op: Any, method: str, shape: Shape) -> Any:
    """Something with `op.method`, which is given read-only arrays and made to return floats of `shape`.

    The built-in rules are tested to behave, so a built-in op stands for itself and is spared the cost.
    """
    if op is np or is_built_in(op, method):
        return op
    what = f"the result of {type(op).__name__}.{method}" + ("" if op.name is None else f" at '{op.name}'")

    def call(*arguments: Array) -> Array:
        result = getattr(op, method)(*map(read_only, arguments))
        if result is None:
            raise ValueError(f"{what} is None: is a `return` missing?")
        array = as_numbers(result, what)
        if array.shape != shape:  # it is never summed to fit: that would hide a wrong rule
            raise ShapeError(
                f"{what} has shape {format_shape(array.shape)} but must have {format_shape(shape)}"
            )
        return array.astype(FLOAT, copy=False)

    return SimpleNamespace(**{method: call})


def is_built_in(op: Any, method: str) -> bool:
    """Whether the op and its method are both as shipped: not a user's, a subclass's or a replacement."""
    modules = type(op).__module__, getattr(getattr(op, method), "__module__", None)
    return all(str(module).startswith("tinygraph.ops.") for module in modules)
