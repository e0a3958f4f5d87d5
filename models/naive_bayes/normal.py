"""A normal distribution for each class and feature: measuring it, and scoring rows by it."""

from typing import Any, TypeAlias

import numpy as np

from ..explanation import number
from ..inputs import Array, column_name
from .counting import class_sums

Moments: TypeAlias = tuple[Array, Array, Array]  # weight, mean, Σ weight · (x − mean)²: (classes, features)
Expansion: TypeAlias = tuple[Array, Array, Array, Array, Array]  # see `expand`

SHARP = 1e5  # past this (mean − centre)² / variance, an expanded square would cancel too many digits
POINT = 1e-30  # an unsmoothed class that never varies is scored with this share of the feature's variance


def measure(X: Array, y: Array, weights: Array | None, n_classes: int) -> Moments:
    """Measure each class from its heaviest row, so that offsets cancel and a constant varies by exactly 0."""
    order = np.arange(len(y)) if weights is None else weights.argsort()
    heaviest = np.zeros(n_classes, np.intp)
    heaviest[y[order]] = order
    anchors = X[heaviest] if len(X) else np.zeros((n_classes, X.shape[1]))
    deviations = anchors.take(y, axis=0)
    np.subtract(X, deviations, out=deviations)
    if weights is not None:
        deviations[weights == 0] = 0.0
    count = np.bincount(y, weights, n_classes)[:, None] * np.ones(X.shape[1])
    sums = class_sums(deviations, y, weights, n_classes)
    squares = class_sums(np.square(deviations, out=deviations), y, weights, n_classes)
    shift = _ratio(sums, count)
    return count, np.where(count > 0, anchors + shift, 0.0), np.maximum(squares - sums * shift, 0.0)


def merge_moments(left: Moments, right: Moments) -> Moments:
    """The pairwise update of Chan, Golub and LeVeque."""
    count = left[0] + right[0]
    gap, share = right[1] - left[1], _ratio(right[0], count)
    return count, left[1] + gap * share, left[2] + right[2] + (gap * left[0]) * (gap * share)


def estimate(moments: Moments, smoothing: float, names: Any) -> tuple[Array, Array, Array]:
    """Return the means and variances (classes, features), and what smoothing added to each feature's.

    A class that has no values for a feature gets those of all classes together.
    """
    count, mean, squares = moments
    total = count.sum(axis=0)
    anchor = mean[count.argmax(axis=0), np.arange(count.shape[1])]
    gaps = np.where(count > 0, mean - anchor, 0.0)
    shift = _ratio((count * gaps).sum(axis=0), total)
    spread = _ratio((squares + count * (gaps - shift) ** 2).sum(axis=0), total)
    extreme = ~(spread < 1e300) | ((spread < 1e-270) & ((spread > 0) | gaps.any(axis=0)))
    if extreme.any():
        name = column_name(names, int(extreme.argmax()))
        raise ValueError(f"The variance of column {name} is too large or too small for a float. Rescale it.")
    epsilon = smoothing * spread
    variance = np.where(count > 0, _ratio(squares, count), spread) + epsilon
    variance = np.where(variance > 0, variance, POINT * spread)
    return np.where(count > 0, mean, anchor + shift), variance, epsilon


def log_densities(X: Array, mean: Array, variance: Array) -> Array:
    """The definition, cell by cell, for arrays that broadcast. Missing cells and constant columns give 0."""
    logs = -0.5 * (np.log(2 * np.pi * variance) + (X - mean) ** 2 / variance)
    kept: Array = np.where((variance > 0) & ~np.isnan(X), logs, 0.0)
    return kept


def log_likelihood(X: Array, mean: Array, variance: Array) -> Array:
    """Return (rows, classes): the sum of each row's log-densities."""
    return np.array([log_densities(X, *one).sum(axis=1) for one in zip(mean, variance, strict=True)]).T


def expand(mean: Array, variance: Array) -> Expansion:
    """Write each log-density as a·d² + b·d + c, with d = x − centre, so that matrix products can score rows.

    Returns the centre, a, b, c, and the sharp features, which are left to the definition.
    """
    varies = variance[0] > 0
    precision = _ratio(np.ones_like(variance), variance)
    centre = mean[0] + ((mean - mean[0]) * _ratio(precision, precision.sum(axis=0))).sum(axis=0)
    offset = mean - centre
    distance = precision * offset**2
    sharp = distance.max(axis=0) > SHARP
    terms = np.array([-0.5 * precision, precision * offset, -0.5 * (np.log(variance) + distance)])
    terms[:, :, sharp | ~varies] = 0.0
    # Only differences between classes matter. A feature that is alike in all then adds exactly nothing.
    terms -= terms[:, variance.argmax(axis=0), np.arange(len(centre))][:, None]
    return centre, terms[0], terms[1], terms[2], np.flatnonzero(sharp)


def relative_scores(X: Array, mean: Array, variance: Array, expansion: Expansion, holes: bool) -> Array:
    """`log_likelihood` up to a constant in each row, but quickly. With `holes`, NaN is a missing cell."""
    centre, a, b, c, sharp = expansion
    d = X - centre
    constant = c.sum(axis=1, keepdims=True)
    if holes and (missing := np.isnan(X)).any():
        d[missing] = 0.0
        constant = c @ ~missing.T
    scores = b @ d.T
    scores += a @ np.square(d, out=d).T
    scores += constant
    if len(sharp):
        scores += log_likelihood(X[:, sharp], mean[:, sharp], variance[:, sharp]).T
    if not np.isfinite(scores).all():  # a square overflowed, perhaps in a column that has no say
        far = ~np.isfinite(scores).all(axis=0)
        scores[:, far] = log_likelihood(X[far], mean, variance).T
    result: Array = scores.T
    return result


def describe_normal(mean: float, variance: float) -> str:
    return f"N({number(mean)}, {number(np.sqrt(variance))}²)" if variance else "constant"


def _ratio(top: Array, bottom: Array) -> Array:
    """top / bottom, and 0 where the bottom is."""
    ratio: Array = np.divide(top, bottom, out=np.zeros(top.shape), where=bottom > 0)
    return ratio
