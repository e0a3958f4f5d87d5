"""The arrays that graphs compute with."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.floating[Any]]
Result = Array | Any  # of a sum or a maximum, which NumPy types as Any since it may be a scalar
Integers = NDArray[np.intp]
FLOAT, INTEGER = np.dtype(np.float64), np.dtype(np.intp)
_DENSE = (np.ndarray, np.generic)


def is_sparse(value: object) -> bool:
    """Whether this is a SciPy sparse matrix. It avoids importing SciPy."""
    return hasattr(type(value), "tocsr")


def as_numbers(value: Any, what: str) -> NDArray[Any]:
    """`value` as an array of real numbers, copied only if necessary. `what` names it in errors."""
    if is_sparse(value):
        raise ValueError(
            f"{what} is sparse. Feed a sparse matrix to an Input that enters nothing but MatMul's left side"
        )
    is_subclass = isinstance(value, np.ndarray) and type(value) is not np.ndarray
    try:
        if value is None or (is_subclass and np.ma.is_masked(value)):
            raise ValueError("it has missing values")
        array = np.asarray(value)
        if array.dtype == object:  # for example, a DataFrame with boolean and float columns
            array = np.array([float(cell) for cell in array.flat]).reshape(array.shape)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{what} is not an array of numbers: {error}") from None
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{what} must hold real numbers, not {array.dtype}")
    if array.size == 0:
        raise ValueError(f"{what} is empty: its shape is {array.shape}")
    return array


def read_only(value: Any) -> Any:
    """A read-only view of an array. A sparse matrix is returned as it is."""
    if isinstance(value, _DENSE):
        value = np.asarray(value).view()
        value.setflags(False)
    return value
