"""Training rows, handed out in blocks. A model sees `Rows` and never asks where the data lies."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from tinygraph.fast.parallel import map_blocks, row_slices

from .inputs import Array, Matrix, csr_view
from .labels import as_labels, check_length, check_weights, encode_labels

Result = TypeVar("Result")
Merge = Callable[[Result, Result], Result]


class Reader(NamedTuple):
    read: Callable[[Matrix, int, bool], Matrix]  # (cells, first row's number, check them?) -> a block's X
    fills_zeros: bool  # whether it makes sparse cells dense


class Block(NamedTuple):
    """Consecutive rows. The arrays may be the caller's own, so they are never written to."""

    X: Matrix  # (rows, features): float64, dense or CSR
    y: Array  # (rows,): class numbers
    weights: Array | None  # (rows,)
    start: int  # the first row's number

    @property
    def row_weights(self) -> Array:
        return np.ones(len(self.y)) if self.weights is None else self.weights

    def take(self, numbers: Array) -> "Block":
        X = self.X[numbers] if sparse.issparse(self.X) else self.X.take(numbers, axis=0)
        return Block(X, self.y[numbers], None if self.weights is None else self.weights[numbers], 0)


def stack(blocks: Sequence[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    X, y, weights, _ = zip(*blocks, strict=True)
    cells = sparse.vstack(X, format="csr") if sparse.issparse(X[0]) else np.vstack(X)
    return Block(cells, np.hstack(y), None if weights[0] is None else np.hstack(weights), 0)


def add(left: Any, right: Any) -> Any:
    """Merge two results by adding them: numbers, arrays, or tuples and lists of those."""
    if isinstance(left, tuple | list):
        return getattr(left, "_make", type(left))(map(add, left, right))
    return left + right


@np.errstate(all="ignore")
def quietly(work: Callable[..., Result], *arguments: Any) -> Result:
    """Call `work` without NumPy's warnings: log 0 is meant, and whatever overflows is refused by name."""
    return work(*arguments)


class Rows(ABC):
    """Labelled, weighted rows. Cells are checked when they are first read, while they are in cache."""

    n_rows: int
    n_features: int
    is_sparse: bool
    is_weighted: bool
    is_compact = False  # is there room here for a float copy of X, and for all its scores?
    is_float32: Array | bool  # how each column, or all of them, was stored
    classes: Array  # (classes,): the labels, sorted
    class_totals: Array  # (classes,): the weight of each class, or its number of rows

    @abstractmethod
    def reduce(self, work: Callable[[Block], Result], merge: Merge[Result] = add) -> Result:
        """Return `work(block)` for every block, merged in row order. No block is empty."""

    @abstractmethod
    def take(self, numbers: Array) -> Block:
        """Return the rows with the given, rising numbers as one block in memory. They may be unchecked."""

    def collect(self, work: Callable[[Block], Result]) -> list[Result]:
        """Return `work(block)` for every block, as a list."""
        return self.reduce(lambda block: [work(block)], list.__add__)

    def sample(self, count: int) -> Block:
        """Up to `count` evenly spaced rows, since the data may be sorted."""
        count = min(count, self.n_rows)
        return self.take(np.arange(1, 2 * count, 2) * self.n_rows // (2 * count))


class LocalRows(Rows):
    """Rows in this process's memory, or mapped into it. They are read at each pass, so no copy is kept."""

    def __init__(
        self, X: Matrix, y: Any, weights: Any, reader: Reader, classes: Array | None = None, start: int = 0
    ) -> None:
        self.n_rows, self.n_features = X.shape
        self.is_sparse = sparse.issparse(X)
        self.is_weighted = weights is not None
        labels = as_labels(y)
        check_length("y", len(labels), self.n_rows)
        self.classes, self._y = encode_labels(labels, classes)
        self._weights = check_weights(weights, self.n_rows, start)
        self.class_totals = np.zeros(len(self.classes))
        np.add.at(self.class_totals, self._y, 1.0 if self._weights is None else self._weights)
        self._X, self._read, self._start = X, reader.read, start
        self.checked = False

        # A block's result is about as large as the model, so a wide model needs larger blocks.
        model_cells = self.n_features * len(self.classes)
        cells = self.n_rows * self.n_features if reader.fills_zeros else X.size
        widest = max(cells, self.n_rows * len(self.classes))  # the cells, or their scores
        self._slices = row_slices(self.n_rows, widest, 4 * model_cells)
        self.is_compact = len(self._slices) == 1 or (self.is_sparse and widest <= 4 * X.size)

    def reduce(self, work: Callable[[Block], Result], merge: Merge[Result] = add) -> Result:
        result = reduce(merge, map_blocks(lambda rows: work(self._block(rows)), self._slices))
        self.checked = True
        return result

    def take(self, numbers: Array) -> Block:
        """Here the numbers may be in any order."""
        weights = None if self._weights is None else self._weights[numbers]
        cells = self._X.iloc[numbers] if isinstance(self._X, pd.DataFrame) else self._X[numbers]
        return Block(self._read(cells, 0, False), self._y[numbers].astype(np.intp), weights, 0)

    def _block(self, rows: slice) -> Block:
        start = self._start + rows.start
        X = self._read(slice_rows(self._X, rows), start, not self.checked)
        weights = None if self._weights is None else self._weights[rows]
        return Block(X, self._y[rows].astype(np.intp), weights, start)


def slice_rows(X: Matrix, rows: slice) -> Matrix:
    """Return consecutive rows of X without copying them."""
    if isinstance(X, pd.DataFrame):
        return X if rows.stop - rows.start == len(X) else X.iloc[rows]
    if not sparse.issparse(X):
        return X[rows]
    row_starts = X.indptr[rows.start : rows.stop + 1]
    stored = slice(row_starts[0], row_starts[-1])
    return csr_view(X.data[stored], X.indices[stored], row_starts - row_starts[0], X.shape[1])


def map_rows(work: Callable[[Matrix, int], Array], X: Matrix, width: int, start: int = 0) -> Array:
    """Stack `work(cells, first row's number)` over the blocks of X. Each row makes `width` scores."""
    n_rows = X.shape[0]
    slices = row_slices(n_rows, max(X.size, n_rows * width))
    if len(slices) == 1:
        return np.ascontiguousarray(work(X, start))
    first = work(slice_rows(X, slice(0, 1)), start)
    result = np.empty((n_rows, *first.shape[1:]), first.dtype)

    def fill(rows: slice) -> None:
        result[rows] = work(slice_rows(X, rows), start + rows.start)

    list(map_blocks(fill, slices))
    return result
