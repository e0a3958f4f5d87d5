"""Weighted sums, means and variances of columns, measured a block at a time and then merged."""

from dataclasses import dataclass
from functools import reduce
from operator import add

import numpy as np
from scipy import sparse

from .inputs import Array, Matrix, csr_view, with_values

# A standard deviation below this share of the mean is rounding error.
ROUNDING, FLOAT32_ROUNDING = 1e-14, 2e-7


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
    constant: Array = (deviation <= ROUNDING * abs(mean)) | (is_float32 & (deviation <= coarse))
    return constant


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
    result: Array = np.divide(numerator, denominator, out=np.zeros(numerator.shape), where=denominator > 0)
    return result
