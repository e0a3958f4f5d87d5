"""Naive Bayes for measurements: a normal distribution for each class and feature."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..explanation import Working, number
from ..inputs import Array, Matrix, check_number, column_name
from ..moments import Moments, class_moments, is_constant, ratio
from ..rows import Block, Rows
from .advice import content_of, few_rows
from .base import NaiveBayes

NARROW = 1e5  # past this (mean − centre)² / variance, an expanded square would cancel too many digits
SMALLEST_VARIANCE = 1e-30  # of a class that never varies and isn't smoothed, as a share of the feature's


@dataclass(eq=False, repr=False, kw_only=True)
class GaussianNB(NaiveBayes):
    """Each feature is normal within each class, with mean `theta_` and variance `var_` (classes, features).

    Each feature's variances grow by `var_smoothing` times that feature's own variance, so units don't
    matter. A constant column is ignored.
    """

    priors: Any = None
    var_smoothing: float = 1e-6

    _input_tags = {"sparse": False}

    def _count(self, block: Block) -> Moments:
        return class_moments(block.X, block.y, block.weights, len(self.classes_))

    def _smooth(self, counts: Moments) -> None:
        self.moments_ = counts
        self.theta_, self.var_, self.epsilon_ = estimate_normals(self, self.var_smoothing, counts)
        self.class_prior_ = np.exp(self.class_log_prior_)

    def _scores(self, X: Matrix, relative: bool = True) -> Array:
        joint = self._normals.log_likelihood(X, relative)
        joint += self.class_log_prior_
        return joint

    def _counts_so_far(self) -> Moments:
        return self.moments_

    def _prepare(self) -> None:
        self._normals = Normals(self.theta_, self.var_)

    def _check_settings(self) -> None:
        check_number("var_smoothing", self.var_smoothing)
        if self.priors is not None and not np.isclose(np.sum(self.priors), 1.0):
            raise ValueError(f"The sum of the priors should be 1, got {np.sum(self.priors):g}.")

    def _given_prior(self) -> Any:
        return self.priors

    def _read(self, X: Matrix, start: int, check: bool = True) -> Matrix:
        if sparse.issparse(X):
            raise TypeError(
                "GaussianNB takes no sparse data. Use MultinomialNB for word counts and TF-IDF, "
                "BernoulliNB for 0/1 data, or X.toarray() if these really are measurements."
            )
        return super()._read(X, start, check)

    def _advice(self, rows: Rows) -> str | None:
        """Word counts are whole, often 0 in nearly every column, and most often 1 where they are not."""
        X = few_rows(rows)
        content = content_of(X)
        if content not in ("0 or 1", "small counts", "counts") or (X[0] == X).all():
            return None
        mismatch = "is made for continuous measurements, but X"
        if content == "0 or 1":
            return f"{mismatch} holds only 0 and 1. BernoulliNB fits such data."
        zeros = X == 0
        if zeros.mean() > 0.25 and zeros.any(axis=0).mean() > 0.9 and (X == 1).sum() > 0.3 * (~zeros).sum():
            return f"{mismatch} looks like word counts. MultinomialNB fits those."
        return None

    def _working(self, X: Matrix, names: Array) -> Working:
        return self._product(names, X[0], self._normals.log_densities(X).T, self._normals.describe)


def estimate_normals(model: NaiveBayes, smoothing: float, moments: Moments) -> tuple[Array, Array, Array]:
    """Return the means and variances (classes, features), and what smoothing added to each feature's.

    A class that has no values for a feature gets those of all classes together. A constant has variance 0.
    """
    pooled, has_values = moments.pooled(), moments.count > 0
    overall = pooled.variance
    mean = np.where(has_values, moments.mean, pooled.mean)
    spread = np.maximum(np.sqrt(overall), abs(mean - pooled.mean).max(axis=0))  # a variance may underflow
    varies = ~is_constant(pooled.mean, spread, model._is_float32)
    extreme = varies & ~((overall >= 1e-270) & (overall < 1e300))
    if extreme.any():
        name = column_name(model._names, int(extreme.argmax()))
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

    def log_densities(self, X: Array, cells: Any = ...) -> Array:
        """The definition, for the `cells` of (classes, features). Missing values and constants give 0."""
        mean, variance = self._mean[cells], self._variance[cells]
        logs = -0.5 * (np.log(2 * np.pi * variance) + (X - mean) ** 2 / variance)
        return np.where((variance > 0) & ~np.isnan(X), logs, 0.0)

    def log_likelihood(self, X: Array, relative: bool, *, has_missing: bool = False) -> Array:
        """(rows, classes): each row's log-densities, summed. If `relative`, up to a constant in each row."""
        if not relative:
            return self._by_definition(X).T
        d = X - self._centre
        constant = self._c.sum(axis=1, keepdims=True)
        if has_missing and (missing := np.isnan(X)).any():
            d[missing] = 0.0
            constant = self._c @ ~missing.T
        scores: Array = self._b @ d.T
        scores += self._a @ np.square(d, out=d).T
        scores += constant
        if len(self._narrow):
            scores += self._by_definition(X[:, self._narrow], self._narrow)
        if not np.isfinite(scores).all():  # a square overflowed, perhaps in a column that is ignored
            far = ~np.isfinite(scores).all(axis=0)
            scores[:, far] = self._by_definition(X[far])
        return scores.T

    def _by_definition(self, X: Array, features: Array | slice = slice(None)) -> Array:
        """(classes, rows)."""
        classes = range(len(self._mean))
        return np.array([self.log_densities(X, (label, features)).sum(axis=1) for label in classes])

    def describe(self, feature: int, label: int) -> str:
        mean = self._mean[label, feature]
        variance = self._variance[label, feature]
        return f"N({number(mean)}, {number(np.sqrt(variance))}²)" if variance else "constant"
