"""The losses, as exported source has them: plain NumPy that is right at any score."""

import numpy as np

from ...arrays import Array


def as_floats(array: Array) -> Array:
    return array.astype(float) if hasattr(array, "tocsr") else np.asarray(array, float)


def bce(p: Array, y: Array) -> Array:
    """−y·log p − (1 − y)·log(1 − p), where 0·log 0 is 0."""
    return -y * np.log(np.where(y == 0, 1, p)) - (1 - y) * np.log1p(-np.where(y == 1, 0, p))


def cross_entropy(p: Array, y: Array) -> Array:
    """−Σ y·log p for each row, where 0·log 0 is 0."""
    return -np.sum(y * np.log(np.where(y == 0, 1, p)), axis=-1)


def bce_of_sigmoid(z: Array, y: Array) -> Array:
    """BCE(σ(z), y), from the scores: σ(z) rounds to 0 or 1 long before z is extreme."""
    return y * np.logaddexp(0, -z) + (1 - y) * np.logaddexp(0, z)


def sigmoid_minus_y(z: Array, y: Array) -> Array:
    """σ(z) − y, arranged so that a tiny difference keeps its digits."""
    p, one_minus_p = np.exp(-np.logaddexp(0, -z)), np.exp(-np.logaddexp(0, z))
    return (1 - y) * p - y * one_minus_p


def minus_log_softmax(z: Array) -> Array:
    shifted = z - z.max(axis=-1, keepdims=True)
    return np.logaddexp.reduce(shifted, axis=-1, keepdims=True) - shifted


def cross_entropy_of_softmax(z: Array, y: Array) -> Array:
    """CE(softmax(z), y), from the scores: a probability rounds to 0 long before its score is extreme."""
    return np.sum(y * np.where(y == 0, 0, minus_log_softmax(z)), axis=-1)


def softmax_minus_y(z: Array, y: Array) -> Array:
    """softmax(z)·Σy − y. A row sums to 0, which gives the top score's entry without rounding 1 − p."""
    slope = np.exp(-minus_log_softmax(z)) * y.sum(axis=-1, keepdims=True) - y
    is_top = np.arange(z.shape[-1]) == z.argmax(axis=-1)[..., None]
    return np.where(is_top, -np.where(is_top, 0, slope).sum(axis=-1, keepdims=True), slope)
