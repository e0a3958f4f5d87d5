"""From class scores, shape (rows, classes), to probabilities: the softmax, right at any finite score."""

import numpy as np

from tinygraph.ops import logarithms

from .inputs import Array


def class_scores(scores: Array) -> Array:
    """(rows, classes) scores. With two classes there is one score a row, and the first class's is 0."""
    if scores.shape[1] > 1:
        return scores
    both = np.zeros((2, len(scores)))
    both[1] = scores[:, 0]
    return both.T


def check_scores(scores: Array, start: int) -> Array:
    """Return scores that have a finite maximum in every row. A score of −∞ rules its class out."""
    if np.isfinite(scores).all():
        return scores
    top = scores.max(axis=1)
    if np.isnan(top).any():
        row = start + np.isnan(top).argmax()
        raise ValueError(f"The values in row {row} of X are too large: its scores overflow.")
    if top.min() == -np.inf:
        raise ValueError(
            f"Row {start + top.argmin()} of X is impossible in every class, so it has no probabilities. "
            "Either smoothing is switched off, or its values are so large that the scores overflow."
        )
    return np.minimum(scores, np.finfo(np.float64).max)


def softmax(scores: Array) -> Array:
    shares = _by_class(scores)
    shares -= shares.max(axis=0)
    np.exp(shares, out=shares)
    shares /= shares.sum(axis=0)
    return shares.T


def log_softmax(scores: Array) -> Array:
    return logarithms.log_softmax(_by_class(scores), axis=0).T


def _by_class(scores: Array) -> Array:
    """A copy as (classes, rows): NumPy is slow along a short last axis."""
    return np.array(scores.T, order="C")
