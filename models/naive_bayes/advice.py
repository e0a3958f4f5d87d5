"""Noticing the wrong variant for the data. Each rule looks at a few rows, and stays silent when in doubt."""

from typing import Any

import numpy as np

from ..inputs import Array, Matrix, column_name, stored_values
from ..rows import Rows

MIN_ROWS = 20  # a smaller batch of a stream says too little about the rest
SAMPLE_ROWS, SAMPLE_CELLS = 64, 50_000
FEW_VALUES = 20  # a scale of ratings has no more


class WrongVariantWarning(UserWarning):
    """The data looks like a kind for which another naive Bayes model is made."""


def content_of(values: Array) -> str:
    """What the finite numbers of one column, or of a whole matrix, look like."""
    if values.min(initial=0) < 0:
        return "negative numbers"
    if (values.round() != values).any():
        return "measurements"
    if values.max(initial=0) <= 1:
        return "0 or 1"
    if values.min() == 0:
        return "small counts" if len(np.unique(values)) <= FEW_VALUES else "counts"
    return "ratings" if len(np.unique(values)) <= FEW_VALUES else "measurements"


def advise_on_counts(rows: Rows) -> str | None:
    """Measurements are fractional and seldom 0. TF-IDF is fractional too, but sparse, or of unit length."""
    if rows.is_sparse:
        return None
    X = _sample(rows)
    measured = (X.round() != X).any(axis=0) & ((X > 0).mean(axis=0) > 0.7)
    if measured.mean() < 0.5:
        return None
    X = X[X.any(axis=1)]
    normalised = any(np.ptp(size) <= 1e-3 * size[0] for size in (X.sum(axis=1), (X * X).sum(axis=1)))
    # Small counts times a weight for each column: multiples of the least, which may itself stand for 2 or 3.
    multiples = X / X.min(axis=0, where=X > 0, initial=np.inf)
    weighted_counts = np.median(multiples) < 6 and np.allclose(6 * multiples, (6 * multiples).round())
    if normalised or weighted_counts:
        return None
    return "is made for counts, but X looks like continuous measurements. GaussianNB fits those."


def advise_on_threshold(rows: Rows, yes_share: Array, threshold: float) -> str | None:
    """A column is erased if its values differ, and yet nearly all fall on one side of the threshold."""
    one_sided = yes_share > 0.98
    if threshold or not rows.is_sparse:  # else a column without a yes is just a word that never occurs
        one_sided |= yes_share == 0
    if not one_sided.any():
        return None
    X = _sample(rows)
    varies = (X[1:] != X[:-1]).sum(axis=0) > 0
    values = stored_values(X)
    if 2 * (one_sided & varies).sum() <= varies.sum() or (threshold < 1 and content_of(values) == "0 or 1"):
        return None
    counts = values.min() >= 0 and (rows.is_sparse or (values == values.round()).all())
    return (
        f"sees only whether a value is above binarize={threshold:g}, which erases the differences in most "
        f"columns. {'MultinomialNB' if counts else 'GaussianNB'} fits such data; or choose another threshold."
    )


def advise_on_measurements(rows: Rows) -> str | None:
    """Word counts are whole, often 0 in nearly every column, and most often 1 where they are not."""
    X = _sample(rows)
    content = content_of(X)
    if content not in ("0 or 1", "small counts", "counts") or (X[0] == X).all():
        return None
    if content == "0 or 1":
        return "is made for continuous measurements, but X holds only 0 and 1. BernoulliNB fits such data."
    zeros = X == 0
    if zeros.mean() > 0.25 and zeros.any(axis=0).mean() > 0.9 and (X == 1).sum() > 0.3 * (~zeros).sum():
        return "is made for continuous measurements, but X looks like word counts. MultinomialNB fits those."
    return None


def advise_on_categories(categories: list[Array], names: Any) -> str | None:
    """Measurements are fractional, and take many values."""
    for column, labels in enumerate(categories):
        if labels.dtype != object and np.count_nonzero(labels % 1) > 15:
            return (
                f"takes each value in column {column_name(names, column)} for a category, but they look like "
                "continuous measurements. GaussianNB fits those, and MixedNB fits a table that has both."
            )
    return None


def _sample(rows: Rows) -> Matrix:
    count = SAMPLE_ROWS if rows.is_sparse else min(SAMPLE_ROWS, max(8, SAMPLE_CELLS // rows.n_features))
    return rows.sample(count).X
