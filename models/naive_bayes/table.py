"""Blocks of a table as it comes: numbers, text and blanks, side by side."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.arrays import NumpyExtensionArray
from scipy import sparse

from ..inputs import NUMERIC, Array, Matrix, as_floats, column_name, first_cell

NUMBER_TYPES = {"integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty"}  # pandas' words


class DenseBlocks:
    """A sparse matrix for models to which 0 is a value like any other: filled in one block at a time."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix, self.shape, self.size = matrix, matrix.shape, matrix.shape[0] * matrix.shape[1]

    @classmethod
    def of(cls, X: Matrix) -> Matrix:
        return cls(X) if sparse.issparse(X) else X

    def __getitem__(self, rows: slice) -> Matrix:
        return self.matrix[rows]


def dense(X: Matrix) -> Matrix:
    X = X.matrix if isinstance(X, DenseBlocks) else X
    return X.toarray() if sparse.issparse(X) else X


class Labelled(NamedTuple):
    """A column of categories."""

    places: Array  # (rows,): each cell's place in `labels`, or −1 if it is missing
    labels: Array  # floats, or strings in an object array


class Table(NamedTuple):
    numbers: Array  # (rows, columns): NaN in missing cells and in labelled columns
    labelled: dict[int, Labelled]

    def categories(self, column: int) -> Labelled:
        """Any column as categories: each distinct number is one."""
        return self.labelled.get(column) or Labelled(*pd.factorize(self.numbers[:, column]))

    def first_row(self) -> list[Any]:
        """The cells of the first row, for showing. A missing one is None."""
        cells = [None if np.isnan(value) else value for value in self.numbers[0]]
        for column, (places, labels) in self.labelled.items():
            cells[column] = None if places[0] < 0 else as_text(labels)[places[0]]
        return cells


def read_table(X: Matrix, start: int, names: Any, categorical: Collection[int]) -> Table:
    """Sort a block's columns into numbers and categories. Those in `categorical` are categories anyway."""
    X = dense(X)
    is_array = isinstance(X, np.ndarray)
    dtypes = [X.dtype] if is_array else X.dtypes.tolist()
    labelled = {}
    if not categorical and all(isinstance(dtype, np.dtype) and dtype.kind in NUMERIC for dtype in dtypes):
        numbers = as_floats(X)
    else:
        numbers = np.full(X.shape, np.nan, order="F")
        for column, cells in enumerate(X.T if is_array else (cells.array for _, cells in X.items())):
            values = None if column in categorical else _as_numbers(cells)
            if values is None:
                labelled[column] = _as_labelled(cells, column_name(names, column), column in categorical)
            else:
                numbers[:, column] = values
    if (infinite := np.isinf(numbers)).any():
        raise ValueError(f"X contains {first_cell(numbers, infinite, start, names)}.")
    return Table(numbers, labelled)


def _as_numbers(cells: Any) -> Any:
    """The column as floats, or None if it holds categories. Dates and durations count in days."""
    if cells.dtype.kind in "mM":
        times = pd.Series(cells)
        if cells.dtype.kind == "M":
            times = pd.to_datetime(times, utc=True) - pd.Timestamp(0, tz="UTC")
        return times / pd.Timedelta(days=1)
    if cells.dtype.kind in NUMERIC:
        return cells if isinstance(cells, np.ndarray) else cells.to_numpy(np.float64, na_value=np.nan)
    if pd.api.types.is_object_dtype(cells.dtype):
        cells = np.asarray(cells)
        if pd.api.types.infer_dtype(cells) != "string":
            missing = pd.isna(cells)
            if pd.api.types.infer_dtype(cells[~missing]) in NUMBER_TYPES:
                return np.where(missing, np.nan, cells).astype(np.float64)
    return None


def _as_labelled(cells: Any, name: str, declared: bool) -> Labelled:
    try:
        places, labels = pd.factorize(np.asarray(cells) if type(cells) is NumpyExtensionArray else cells)
    except TypeError as error:
        message = f"The X argument must be made of strings and numbers, but column {name} is not: {error}."
        raise TypeError(message) from None
    labels = np.asarray(labels, dtype=object)
    kind = pd.api.types.infer_dtype(labels)
    if kind in NUMBER_TYPES:
        return Labelled(places, labels.astype(np.float64))
    if kind == "string":
        return Labelled(places, labels)
    declared = declared or isinstance(cells.dtype, pd.CategoricalDtype)
    if not declared and any(isinstance(label, int | float) for label in labels):
        raise numbers_and_text(name, next(label for label in labels if not isinstance(label, int | float)))
    return Labelled(places, as_text(labels))


def numbers_and_text(name: str, example: object) -> ValueError:
    return ValueError(
        f"Column {name} holds both numbers and text, such as {example!r}. "
        "Mend its cells, or name it in `categorical`."
    )


def as_text(labels: Array) -> Array:
    """Spell labels as strings, and whole numbers without ".0", as a file would have them."""
    if pd.api.types.infer_dtype(labels) == "string":
        return labels
    words = [str(label).removesuffix(".0") if isinstance(label, float) else str(label) for label in labels]
    return np.array(words, dtype=object)
