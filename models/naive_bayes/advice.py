"""Noticing the wrong variant for the data. Each model's `_advice` sees a few rows, and is silent in doubt."""

import numpy as np

from ..inputs import Array, Matrix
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


def few_rows(rows: Rows) -> Matrix:
    count = SAMPLE_ROWS if rows.is_sparse else min(SAMPLE_ROWS, max(8, SAMPLE_CELLS // rows.n_features))
    return rows.sample(count).X
