"""Checks on X and on settings.

`as_matrix` looks at the whole of X, but only at its shape and types. The cells are converted and
checked later, a block at a time, so that large data is never copied and takes no pass of its own.
"""

from collections.abc import Sequence
from copy import copy
from functools import lru_cache
from numbers import Real
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from sklearn.utils.validation import check_array, validate_data

Array: TypeAlias = NDArray[Any]
Matrix: TypeAlias = Any  # a 2-D array, a CSR matrix or a DataFrame

NUMERIC = "biuf"  # the kinds of dtype that hold real numbers
EXACT_IN_A_FLOAT = 2**53  # a float64 holds every whole number up to this


def is_dask(data: object) -> bool:
    return hasattr(data, "__dask_graph__")


def check_number(name: str, value: Any, low: float = 0.0, high: float = np.inf) -> float:
    """Return a setting that has to be a finite number from `low` to `high`."""
    if not isinstance(value, Real) or not low <= float(value) <= high or np.isinf(float(value)):
        limits = f"of at least {low:g}" if high == np.inf else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number {limits}, got {value!r}.")
    return float(value)


def check_choice(name: str, value: Any, choices: Sequence[Any], reason: str = "") -> None:
    if value not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, got {value!r}. {reason}".strip())


def check_count(name: str, value: Any) -> int:
    if not isinstance(value, int | np.integer) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, got {value!r}.")
    return int(value)


def as_matrix(X: Any, text: bool) -> Matrix:
    """Return X as a Matrix, or as the Dask collection that it is. `text` lets through cells of any type.

    Ordinary input goes straight through; scikit-learn's slower checks convert or refuse the rest.
    """
    if is_dask(X):
        if X.ndim != 2:
            raise ValueError(f"X must have rows and columns, but it has {X.ndim} dimension(s).")
        _check_types(X._meta, text)
        return X
    if isinstance(X, pd.DataFrame) and X.size:
        if not isinstance(X.dtypes.iloc[0], pd.SparseDtype):
            _check_types(X, text)
            return X
    elif isinstance(X, list | tuple):
        X = as_cells(X)
    if isinstance(X, np.ndarray) or sparse.issparse(X):
        kinds = NUMERIC + "OU" if text else NUMERIC
        if X.ndim == 2 and X.dtype.kind in kinds and 0 not in X.shape:
            return as_block(X)
    return check_array(
        as_block(X), accept_sparse="csr", dtype=None if text else "numeric", ensure_all_finite=False
    )


def as_block(X: Matrix) -> Matrix:
    """An array or sparse matrix of any class as a plain array or CSR. A masked cell is missing."""
    if isinstance(X, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(X), np.nan, X.data)
    if isinstance(X, np.ndarray):
        return np.asarray(X)
    return X.tocsr() if sparse.issparse(X) else X


def as_cells(rows: Any) -> Array:
    """Lists as an array: of numbers if that changes none of them, and otherwise of the objects themselves."""
    array = np.asarray(rows)
    kind = array.dtype.kind
    may_be_rounded = kind == "f" and isinstance(rows, list | tuple) and (abs(array) >= EXACT_IN_A_FLOAT).any()
    return array if kind in NUMERIC and not may_be_rounded else np.asarray(rows, dtype=object)


def _check_types(X: Matrix, text: bool) -> None:
    """Refuse the types that would turn into floats without an error, but not into the right ones."""
    refused = "c" if text else "cmM"
    dtypes = X.dtypes.tolist() if isinstance(X, pd.DataFrame) else [X.dtype]
    for column, dtype in enumerate(dtypes):
        if dtype.kind in refused:
            name = column_name(getattr(X, "columns", None), column)
            raise ValueError(f"Column {name} of X holds {dtype} values, not real numbers.")


def check_columns(model: Any, X: Matrix, reset: bool) -> None:
    """Record or compare X's columns. Only unusual ones go to scikit-learn's check, which is slow."""
    names: Any = X.columns.tolist() if isinstance(X, pd.DataFrame) else getattr(X, "columns", None)
    if reset:
        model.n_features_in_ = X.shape[1]
        if names and all(type(name) is str for name in names) and len(set(names)) == len(names):
            model.feature_names_in_ = np.array(names, dtype=object)
    known = getattr(model, "feature_names_in_", None)
    if X.shape[1] != model.n_features_in_ or names != (None if known is None else list(known)):
        validate_data(model, X, reset=reset, skip_check_array=True)


def float32_columns(X: Matrix) -> Array | bool:
    """Whether each column, or all of them, is stored as float32."""
    if hasattr(X, "columns"):
        return np.array([dtype.type is np.float32 for dtype in X.dtypes.tolist()])
    return bool(X.dtype == np.float32)


def column_name(names: Any, column: int) -> str:
    return str(column) if names is None else repr(names[column])


def as_floats(X: Matrix) -> Matrix:
    """Return a block as a float64 array or CSR matrix, which may share the caller's memory."""
    if isinstance(X, np.ndarray):
        return X.astype(np.float64, copy=False)
    if sparse.issparse(X):
        return X if X.dtype == np.float64 else with_values(X, X.data.astype(np.float64))
    try:
        return X.to_numpy(np.float64)
    except (TypeError, ValueError):
        return np.column_stack([_column_as_floats(name, cells) for name, cells in X.items()])


def _column_as_floats(name: object, cells: pd.Series) -> Any:
    try:
        return cells.astype(object).to_numpy(np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"Column {name!r} of X is not numeric ({error}). Encode it first, or use MixedNB."
        ) from None


def as_dense(X: Matrix) -> Matrix:
    return X.toarray() if sparse.issparse(X) else X


def csr_view(values: Array, columns: Array, row_starts: Array, width: int) -> Matrix:
    """A CSR matrix on the given arrays. SciPy's constructor would scan them, and copy a slice."""
    matrix = copy(_empty_csr(len(row_starts) - 1, width))
    matrix.data, matrix.indices, matrix.indptr = values, columns, row_starts
    return matrix


@lru_cache(maxsize=8)
def _empty_csr(rows: int, width: int) -> Matrix:
    return sparse.csr_array((rows, width))


def with_values(X: Matrix, values: Array) -> Matrix:
    """A CSR matrix with X's pattern and other values."""
    return csr_view(values, X.indices, X.indptr, X.shape[1])


def read_numbers(X: Matrix, start: int, names: Any, check: bool = True) -> Matrix:
    """Return a block, whose first row is number `start`, as finite floats with one entry to a cell."""
    X = as_floats(X)
    if sparse.issparse(X) and not X.has_canonical_format:  # SciPy would mend the caller's matrix in place
        if X.nnz > X.shape[1]:
            X = X + _empty_csr(*X.shape)  # needs no sorting, but a workspace as wide as X
        else:
            X = X.copy()
            X.sum_duplicates()
    if check:
        refuse_cells(X, ~np.isfinite(stored_values(X)), start, names)
    return X


def subtract(X: Matrix, shift: Array) -> Matrix:
    """X − shift. A sparse X stays sparse, apart from the columns that are shifted."""
    if isinstance(X, np.ndarray):
        return X - shift
    columns = np.flatnonzero(shift)
    starts = np.arange(X.shape[0] + 1) * len(columns)
    cells = (np.tile(shift[columns], X.shape[0]), np.tile(columns, X.shape[0]), starts)
    return X - type(X)(cells, shape=X.shape)


def stored_values(X: Matrix) -> Array:
    return X if isinstance(X, np.ndarray) else X.data


def refuse_cells(X: Matrix, marked: Array, start: int, names: Any, message: str = "X contains {}.") -> None:
    """If any of a block's stored values is marked, name the first: "NaN in column 'age', row 5"."""
    if not marked.any():
        return
    first = int(marked.argmax())
    if isinstance(X, np.ndarray):
        row, column = divmod(first, X.shape[1])
    else:
        row = int(np.searchsorted(X.indptr, first, side="right")) - 1
        column = X.indices[first]
    value = stored_values(X).flat[first]
    shown = "NaN" if np.isnan(value) else f"{value:g}".replace("inf", "infinity")
    cell = f"{shown} in column {column_name(names, column)}, row {start + row} (counting from 0)"
    raise ValueError(message.format(cell))
