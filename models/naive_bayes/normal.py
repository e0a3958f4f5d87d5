"""A normal distribution for each class and feature: estimating it, and scoring rows by it."""

from typing import Any

import numpy as np

from ..explanation import number
from ..inputs import Array, column_name
from ..moments import Moments, is_constant, ratio

NARROW = 1e5  # past this (mean − centre)² / variance, an expanded square would cancel too many digits
SMALLEST_VARIANCE = 1e-30  # of a class that never varies and isn't smoothed, as a share of the feature's


def estimate(
    moments: Moments, smoothing: float, names: Any, is_float32: Array | bool
) -> tuple[Array, Array, Array]:
    """Return the means and variances (classes, features), and what smoothing added to each feature's.

    A class that has no values for a feature gets those of all classes together. A constant has variance 0.
    """
    pooled, has_values = moments.pooled(), moments.count > 0
    overall = pooled.variance
    mean = np.where(has_values, moments.mean, pooled.mean)
    spread = np.maximum(np.sqrt(overall), abs(mean - pooled.mean).max(axis=0))  # a variance may underflow
    varies = ~is_constant(pooled.mean, spread, is_float32)
    extreme = varies & ~((overall >= 1e-270) & (overall < 1e300))
    if extreme.any():
        name = column_name(names, int(extreme.argmax()))
        raise ValueError(f"The variance of column {name} is too large or too small for a float. Rescale it.")
    epsilon = smoothing * overall * varies
    variance = np.where(has_values, moments.variance, overall) + epsilon
    variance = np.where(variance > 0, variance, SMALLEST_VARIANCE * overall)
    return mean, variance * varies, epsilon


class Normals:
    """Scores rows, given the means and variances (classes, features). Constant features are ignored.

    Each log-density is also kept as a·d² + b·d + c, with d = x − centre, for quick matrix products.
    """

    def __init__(self, mean: Array, variance: Array) -> None:
        self._mean, self._variance = mean, variance
        precision = ratio(np.ones_like(variance), variance)
        shares = ratio(precision, precision.sum(axis=0))
        self._centre = mean[0] + (shares * (mean - mean[0])).sum(axis=0)  # a weighted mean of the means
        offset = mean - self._centre
        distance = precision * offset**2
        is_narrow = distance.max(axis=0) > NARROW
        self._narrow = np.flatnonzero(is_narrow)  # these features are left to the definition
        terms = np.array([-0.5 * precision, precision * offset, -0.5 * (np.log(variance) + distance)])
        terms[:, :, is_narrow | (variance[0] == 0)] = 0.0
        # Only differences between classes matter. A feature that is alike in all then adds exactly nothing.
        terms -= terms[:, variance.argmax(axis=0), np.arange(mean.shape[1])][:, None]
        self._a, self._b, self._c = terms

    def log_densities(self, row: Array) -> Array:
        """(features, classes), for a block of one row."""
        return _log_densities(row, self._mean, self._variance).T

    def log_likelihood(self, X: Array, relative: bool, *, has_missing: bool = False) -> Array:
        """(rows, classes): each row's log-densities, summed. If `relative`, up to a constant in each row."""
        if not relative:
            return _log_likelihood(X, self._mean, self._variance).T
        d = X - self._centre
        constant = self._c.sum(axis=1, keepdims=True)
        if has_missing and (missing := np.isnan(X)).any():
            d[missing] = 0.0
            constant = self._c @ ~missing.T
        scores: Array = self._b @ d.T
        scores += self._a @ np.square(d, out=d).T
        scores += constant
        if len(narrow := self._narrow):
            scores += _log_likelihood(X[:, narrow], self._mean[:, narrow], self._variance[:, narrow])
        if not np.isfinite(scores).all():  # a square overflowed, perhaps in a column that is ignored
            far = ~np.isfinite(scores).all(axis=0)
            scores[:, far] = _log_likelihood(X[far], self._mean, self._variance)
        return scores.T

    def describe(self, feature: int, label: int) -> str:
        mean = self._mean[label, feature]
        variance = self._variance[label, feature]
        return f"N({number(mean)}, {number(np.sqrt(variance))}²)" if variance else "constant"


def _log_densities(X: Array, mean: Array, variance: Array) -> Array:
    """The definition, cell by cell, for arrays that broadcast. Missing cells and constant columns give 0."""
    logs = -0.5 * (np.log(2 * np.pi * variance) + (X - mean) ** 2 / variance)
    kept: Array = np.where((variance > 0) & ~np.isnan(X), logs, 0.0)
    return kept


def _log_likelihood(X: Array, mean: Array, variance: Array) -> Array:
    """(classes, rows)."""
    return np.array([_log_densities(X, *one).sum(axis=1) for one in zip(mean, variance, strict=True)])
