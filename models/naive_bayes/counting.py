"""Counts: checking them, summing them by class, and turning them into probabilities."""

from typing import Any

import numpy as np
from scipy import sparse

from ..explanation import number
from ..inputs import (
    Array,
    Matrix,
    check_finite,
    csr_view,
    first_cell,
    stored_values,
    with_values,
    without_duplicates,
)

INFINITY_BITS = np.float64(np.inf).view(np.uint64)


def check_counts(model: Any, X: Matrix, start: int) -> None:
    """Refuse NaN, infinity and negative numbers, whose bits all read as integers from infinity's up."""
    if stored_values(X).view(np.uint64).max(initial=0) < INFINITY_BITS:
        return
    X = without_duplicates(X)
    check_finite(X, start, model._names)
    negative = stored_values(X) < 0
    if negative.any():
        raise ValueError(
            f"Negative values in data passed to {type(model).__name__}: "
            f"{first_cell(X, negative, start, model._names)}. For measurements, use GaussianNB."
        )


def class_sums(X: Matrix, y: Array, weights: Array | None, n_classes: int) -> Array:
    """Return (classes, features): the weighted sum of each class's rows."""
    n_rows, n_features = X.shape
    if not isinstance(X, np.ndarray):
        lengths = np.diff(X.indptr)
        if weights is not None:
            X = with_values(X, X.data * weights.repeat(lengths))
        return _scatter(X, y, lengths, n_classes)
    if weights is None:
        weights = np.ones(n_rows)
    if n_classes <= min(n_features, 8) or X.size * n_classes < 500_000:
        members = (y == np.arange(n_classes)[:, None]) * weights
    else:  # with many classes, a dense product would mostly multiply zeros
        members = sparse.csc_array((weights, y, np.arange(n_rows + 1)), shape=(n_classes, n_rows))
    sums: Array = members @ X
    return sums


def _scatter(X: Matrix, y: Array, lengths: Array, n_classes: int) -> Array:
    """Move each stored value to its place in the class table, laid out as one row. `toarray` adds them up."""
    size = n_classes * X.shape[1]
    index = np.int32 if max(size, len(X.data)) < 2**31 else np.int64
    places = (y * X.shape[1]).astype(index).repeat(lengths)
    places += X.indices
    table: Array = csr_view(X.data, places, np.array([0, len(places)], index), size).toarray()
    return table.reshape(n_classes, -1)


def log_share(counts: Array, totals: Array, outcomes: int | Array) -> Array:
    """Return log(counts / totals). Where nothing at all was counted, each of the `outcomes` is as likely."""
    if not np.isfinite(totals).all():
        raise ValueError("The counts or the weights are too large to add up. Rescale them.")
    if not totals.all():
        counts, totals = np.where(totals, counts, 1.0), np.where(totals, totals, outcomes)
    shares = counts / totals
    logs: Array = np.log(shares, out=shares)
    return logs


def fraction(count: float, total: float) -> str:
    """Show a probability as "3/24" where both counts are whole, and otherwise as a decimal."""
    if not total:
        return "no data"
    whole = all(abs(part - round(part)) <= 1e-12 * part for part in (count, total))
    return f"{count:.0f}/{total:.0f}" if whole else number(count / total)
