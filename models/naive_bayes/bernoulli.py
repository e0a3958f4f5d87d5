"""Naive Bayes for yes/no features, such as whether a word occurs."""

from typing import Any

import numpy as np

from ..explanation import flat, number
from ..inputs import Array, Matrix, check_number, first_cell, stored_values, with_values
from ..rows import Rows
from .advice import advise_on_threshold
from .base import Likelihoods
from .counting import fraction, log_share
from .discrete import LinearNB


class BernoulliNB(LinearNB):
    """Each feature is a coin, and a word's absence is evidence too. A value above `binarize` is a yes.

    P(yes | class) = (the class's rows with a yes + alpha) / (the class's rows + 2 alpha)
    """

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Any = None,
    ) -> None:
        super().__init__(alpha=alpha, force_alpha=force_alpha, fit_prior=fit_prior, class_prior=class_prior)
        self.binarize = binarize

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.binarize is not None:
            check_number("binarize", self.binarize)

    def _read(self, X: Matrix, start: int, check: bool = True) -> Matrix:
        X = super()._read(X, start, check)
        if check and self.binarize is None:
            outside = (stored_values(X) < 0) | (stored_values(X) > 1)
            if outside.any():
                cell = first_cell(X, outside, start, self._names)
                raise ValueError(f"With binarize=None, X must lie from 0 to 1, but it contains {cell}.")
        return X

    def _counts(self, X: Matrix) -> Matrix:
        if self.binarize is None:
            return X
        yes = (stored_values(X) > self.binarize).astype(np.float64)
        return yes if isinstance(X, np.ndarray) else with_values(X, yes)

    def _smoothed(self) -> tuple[Array, Array, Array]:
        """The counts of yes, of no, and of both."""
        rows = self.class_count_[:, None]
        no = rows - self.feature_count_
        no[no < 1e-13 * rows] = 0.0  # the two sums of weights were rounded differently
        return self.feature_count_ + self._alpha, no + self._alpha, rows + 2 * self._alpha

    def _estimate(self, summary: Array) -> None:
        self.feature_count_ = summary
        yes, no, both = self._smoothed()
        self.feature_log_prob_ = log_share(yes, both, 2)
        self._set_scores(self.class_log_prior_, self.feature_log_prob_, log_share(no, both, 2))

    def _advice(self, rows: Rows) -> str | None:
        yes_share = self.feature_count_.sum(axis=0) / self.class_count_.sum()
        return None if self.binarize is None else advise_on_threshold(rows, yes_share, self.binarize)

    def _likelihoods(self, X: Matrix) -> Likelihoods:
        row = flat(self._counts(X))
        yes, no, both = np.broadcast_arrays(*self._smoothed())
        logs = row * np.where(row > 0, self.feature_log_prob_, 0.0)
        logs += (1 - row) * np.where(row < 1, log_share(no, both, 2), 0.0)

        def describe(feature: int, label: int) -> str:
            if 0 < row[feature] < 1:
                return number(np.exp(logs[label, feature]))
            return fraction((yes if row[feature] else no)[label, feature], both[label, feature])

        values = [{0.0: "no", 1.0: "yes"}.get(value, value) for value in row.tolist()]
        return Likelihoods(np.arange(len(row)), values, logs.T, describe)
