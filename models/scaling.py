"""Centring and scaling columns, so that a fit doesn't depend on their units."""

from functools import partial
from typing import NamedTuple

import numpy as np

from .inputs import Array, Matrix, as_dense, subtract, with_values
from .moments import Moments, column_moments, is_constant
from .rows import Block, Rows

FAR_OFFSET = 1e3  # a column this many times further from 0 than it is wide loses digits in X @ w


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
