"""Weighted sums, means and variances of columns, measured a block at a time and then merged.

They give the centring and scaling that keep a fit from depending on the columns' units.
"""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .inputs import Array, Matrix, as_dense, csr_view, subtract, with_values
from .rows import Block, Rows

# A standard deviation below this share of the mean is rounding error.
ROUNDING, FLOAT32_ROUNDING = 1e-14, 2e-7
FAR_OFFSET = 1e3  # a column this many times further from 0 than it is wide loses digits in X @ w


@dataclass(frozen=True)
class Moments:
    """Each array has an entry for each column, or for each class and column. `+` merges two sets of rows."""

    count: Array  # Σ weight
    mean: Array  # 0 where the count is
    squares: Array  # Σ weight · (x − mean)²

    def __add__(self, other: "Moments") -> "Moments":
        """The pairwise update of Chan, Golub and LeVeque."""
        count = self.count + other.count
        difference = other.mean - self.mean
        shift = difference * ratio(other.count, count)
        between = (difference * self.count) * shift
        return Moments(count, self.mean + shift, self.squares + other.squares + between)

    def __getitem__(self, index: object) -> "Moments":
        return Moments(self.count[index], self.mean[index], self.squares[index])  # type: ignore[call-overload]

    @property
    def variance(self) -> Array:
        return ratio(self.squares, self.count)

    def pooled(self) -> "Moments":
        """The moments of all classes together."""
        return reduce(add, (self[number] for number in range(len(self.count))))


def is_constant(mean: Array, deviation: Array, is_float32: Array | bool) -> Array:
    """Whether columns vary by no more than rounding, as one that holds 0.3 and 0.1 + 0.2 does."""
    coarse = np.minimum(FLOAT32_ROUNDING * abs(mean), 1e-3)  # whole numbers in the millions are still exact
    return (deviation <= ROUNDING * abs(mean)) | (is_float32 & (deviation <= coarse))


def column_moments(X: Matrix, weights: Array) -> Moments:
    """Measure each column of a dense or sparse block."""
    if not sparse.issparse(X):
        return class_moments(X, np.zeros(len(X), np.intp), weights, 1)[0]
    count = np.full(X.shape[1], weights.sum())
    return _from_sums(count, np.zeros(()), weights @ X, weights @ with_values(X, X.data**2))


def class_moments(X: Array, y: Array, weights: Array | None, n_classes: int) -> Moments:
    """(classes, features). Each class is measured from its heaviest row, so that offsets cancel."""
    order = np.arange(len(y)) if weights is None else weights.argsort()
    heaviest = np.zeros(n_classes, np.intp)
    heaviest[y[order]] = order
    origins = X[heaviest] if len(X) else np.zeros((n_classes, X.shape[1]))
    deviations = origins.take(y, axis=0)
    np.subtract(X, deviations, out=deviations)
    if weights is not None:
        deviations[weights == 0] = 0.0
    count = np.bincount(y, weights, n_classes)[:, None] * np.ones(X.shape[1])
    sums = class_sums(deviations, y, weights, n_classes)
    squares = class_sums(np.square(deviations, out=deviations), y, weights, n_classes)
    return _from_sums(count, origins, sums, squares)


def _from_sums(count: Array, origin: Array, sums: Array, squares: Array) -> Moments:
    """The moments, given the sums of x − origin and of its square."""
    shift = ratio(sums, count)
    return Moments(count, np.where(count > 0, origin + shift, 0.0), np.maximum(squares - sums * shift, 0.0))


def class_sums(X: Matrix, y: Array, weights: Array | None, n_classes: int) -> Array:
    """Return (classes, features): the weighted sum of each class's rows."""
    if isinstance(X, np.ndarray):
        weights = np.ones(len(y)) if weights is None else weights
        sums: Array = sparse.csc_array((weights, y, np.arange(len(y) + 1)), shape=(n_classes, len(y))) @ X
        return sums
    # Each stored value moves to its place in the class table, laid out as one row. `toarray` adds them up.
    lengths = np.diff(X.indptr)
    values = X.data if weights is None else X.data * weights.repeat(lengths)
    size = n_classes * X.shape[1]
    index = np.int32 if max(size, len(values)) < 2**31 else np.int64
    places = (y * X.shape[1]).astype(index).repeat(lengths)
    places += X.indices
    table: Array = csr_view(values, places, np.array([0, len(places)], index), size).toarray()
    return table.reshape(n_classes, -1)


def ratio(numerator: Array, denominator: Array) -> Array:
    """numerator / denominator, and 0 where the denominator is 0."""
    return np.divide(numerator, denominator, out=np.zeros(numerator.shape), where=denominator > 0)


class Scaling(NamedTuple):
    """Columns become (x − shift)/scale. A constant column has an infinite scale, so it becomes 0."""

    shift: Array
    scale: Array

    def apply(self, X: Matrix) -> Matrix:
        X = subtract(X, self.shift) if self.shift.any() else X
        if (self.scale == 1).all():
            return X
        return X / self.scale if isinstance(X, np.ndarray) else with_values(X, X.data / self.scale[X.indices])


def find_scaling(rows: Rows) -> Scaling:
    """Each column's mean and standard deviation; for sparse data, what brings it within ±1."""
    low, high = rows.reduce(_range, lambda a, b: (np.minimum(a[0], b[0]), np.maximum(a[1], b[1])))
    if rows.is_sparse:
        shift = np.where((low > 0) | (high < 0), (low + high) / 2, 0)  # only columns with no zeros are moved
        scale = np.maximum(high - shift, shift - low)
    else:
        width = np.where(high > low, high - low, 1)
        moments: Moments = rows.reduce(partial(_moments, Scaling(low, width)))
        shift = low + width * moments.mean
        scale = width * np.sqrt(moments.variance)
    return Scaling(shift, np.where(is_constant(shift, scale, rows.is_float32), np.inf, scale))


def find_centres(rows: Rows, drop_constants: bool) -> tuple[Array, Scaling]:
    """The medians of the columns near 0, and what moves the others to 0. A few rows show both, in no pass.

    With `drop_constants`, a pass finds those of the others that vary by rounding alone.
    """
    X, _, weights, _ = rows.sample(15)
    X = X if weights is None or not weights.any() else X[weights > 0]
    columns = np.arange(rows.n_features)
    if rows.is_sparse:  # only a column that is mostly full has a median other than 0
        columns = np.flatnonzero(np.bincount(X.indices) > X.shape[0] // 2)
        X = X[:, columns].toarray()
    middle = len(X) // 2
    median, width = np.zeros((2, rows.n_features))
    median[columns] = np.sort(X, axis=0)[middle]
    distances = np.sort(abs(X - median[columns]), axis=0)
    width[columns] = np.where(distances[middle] > 0, distances[middle], distances[-1])  # most may be equal
    shift = median * (abs(median) > FAR_OFFSET * width)
    scale = np.ones(rows.n_features)
    if drop_constants and shift.any():
        far = np.flatnonzero(shift)
        relative = Scaling(shift[far], abs(shift[far]))
        moments = rows.reduce(lambda block: _moments(relative, block._replace(X=as_dense(block.X[:, far]))))
        deviation = np.full(rows.n_features, np.inf)
        deviation[far] = relative.scale * np.sqrt(moments.variance)
        scale[is_constant(shift, deviation, rows.is_float32)] = np.inf
    return median - shift, Scaling(shift, scale)


def _range(block: Block) -> tuple[Array, Array]:
    X = block.X if block.weights is None else block.X[block.weights > 0]
    if not X.shape[0]:
        return np.full(X.shape[1], np.inf), np.full(X.shape[1], -np.inf)
    return as_dense(X.min(axis=0)).ravel(), as_dense(X.max(axis=0)).ravel()


def _moments(scaling: Scaling, block: Block) -> Moments:
    """Those of the scaled columns, whose squares don't overflow."""
    return column_moments(scaling.apply(block.X), block.row_weights)
