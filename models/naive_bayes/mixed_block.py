"""Blocks of a table as it comes: numbers, text and blanks, side by side."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from ..categories import Distinct, distinct_values
from ..inputs import NUMERIC, Array, Matrix, as_dense, as_floats, column_name, refuse_cells

NUMBER_TYPES = {"integer", "floating", "mixed-integer-float", "boolean", "decimal", "empty"}  # pandas' words


class MixedBlock:
    """A block's columns, sorted into numbers and categories. Those in `declared` are categories anyway."""

    def __init__(self, X: Matrix, start: int, names: Any, declared: Collection[int] = ()) -> None:
        self._cells = X = as_dense(X)
        self.numbers: Array  # (rows, columns): NaN in missing cells and in categorical columns
        self.categorical: dict[int, Distinct] = {}
        is_array = isinstance(X, np.ndarray)
        dtypes = [X.dtype] if is_array else X.dtypes.tolist()
        if not declared and all(isinstance(dtype, np.dtype) and dtype.kind in NUMERIC for dtype in dtypes):
            self.numbers = as_floats(X)
        else:
            self.numbers = np.full(X.shape, np.nan, order="F")
            for at, cells in enumerate(X.T if is_array else (cells.array for _, cells in X.items())):
                values = None if at in declared else _as_numbers(cells)
                if values is None:
                    self.categorical[at] = _as_categories(cells, column_name(names, at), at in declared)
                else:
                    self.numbers[:, at] = values
        refuse_cells(self.numbers, np.isinf(self.numbers), start, names)

    def distinct(self, column: int) -> Distinct:
        """The values of any column. Numbers keep their own type, since a float64 may not hold them."""
        if column in self.categorical:
            return self.categorical[column]
        cells = self._cells[:, column] if isinstance(self._cells, np.ndarray) else self._cells.iloc[:, column]
        return distinct_values(self.numbers[:, column] if cells.dtype.kind in "mM" else cells)

    def first_row(self) -> list[Any]:
        """The cells of the first row, for showing. A missing one is empty."""
        cells = ["" if np.isnan(value) else value for value in self.numbers[0]]
        for column, (places, values) in self.categorical.items():
            cells[column] = "" if places[0] < 0 else values[places[0]]
        return cells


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
            missing = pd.isna(cells) | pd.Series(cells).isin([""]).to_numpy()
            if pd.api.types.infer_dtype(cells[~missing]) in NUMBER_TYPES:
                return np.where(missing, np.nan, cells).astype(np.float64)
    return None


def _as_categories(cells: Any, name: str, declared: bool) -> Distinct:
    try:
        column = distinct_values(cells)
    except TypeError as error:
        message = f"The X argument must be made of strings and numbers, but column {name} is not: {error}."
        raise TypeError(message) from None
    if not (declared or isinstance(cells.dtype, pd.CategoricalDtype)):
        others = [value for value in column.values if not isinstance(value, int | float)]
        if 0 < len(others) < len(column.values):
            raise numbers_and_text(name, others[0])
    return column


def numbers_and_text(name: str, example: object) -> ValueError:
    return ValueError(
        f"Column {name} holds both numbers and text, such as {example!r}. "
        "Correct its cells, or name it in MixedNB's `categorical`."
    )
