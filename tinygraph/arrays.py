"""The arrays that graphs compute with: float64, and read-only while a rule holds them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any] | Any  # NumPy gives a scalar for a 0-d result, and types much of its arithmetic as Any
FLOAT = np.dtype(np.float64)

# glibc hands freed memory back to the system until it has seen a large array freed. Each training step would
# then fault its temporaries in afresh, at up to three times the cost. These 16 MB are never touched.
np.empty(2_000_000)


def is_sparse(value: object) -> bool:
    """Whether this is a SciPy sparse matrix, without the cost of importing SciPy."""
    return hasattr(value, "tocsr")


def as_numbers(value: Any, what: str) -> Array:
    """`value` as an array of real numbers, copied only if it must be. `what` names it in errors."""
    if is_sparse(value):
        raise ValueError(f"{what} is sparse; only an Input that enters nothing but MatMul's left side can be")
    try:
        if value is None or (hasattr(value, "filled") and value.mask.any()):
            raise ValueError("it has missing values")
        array = np.asarray(value)
        if array.dtype == object:  # a DataFrame with boolean and float columns, for one
            array = np.array([float(cell) for cell in array.flat]).reshape(array.shape)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} is not an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{what} must hold real numbers, not {array.dtype}")
    if array.size == 0:
        raise ValueError(f"{what} is empty: its shape is {array.shape}")
    return array


def matmul(a: Array, b: Array) -> Array:
    """a @ b. When the result is small, `@` stops other threads while it works, and `dot` doesn't."""
    return a.dot(b) if type(a) is np.ndarray and a.flags.forc else a @ b  # dot would copy a strided array


def read_only(value: Any) -> Any:
    """A view of an array that can't be written to. Anything else, such as a sparse matrix, is left alone."""
    if isinstance(value, np.ndarray | np.generic):
        value = np.asarray(value).view()
        value.setflags(write=False)
    return value
