"""Naive Bayes for yes/no features, such as whether a word occurs."""

from dataclasses import dataclass

import numpy as np

from ..explanation import Working, number
from ..inputs import Array, Matrix, as_dense, check_number, refuse_cells, stored_values, with_values
from ..moments import class_sums
from ..rows import Block, Rows
from .advice import content_of, few_rows
from .base import DiscreteNB, fraction, log_share
from .multinomial import log_product


@dataclass(eq=False, repr=False, kw_only=True)
class BernoulliNB(DiscreteNB):
    """Each feature is a coin, and a word's absence is evidence too. A value above `binarize` is a yes.

    P(yes | class) = (the class's rows with a yes + alpha) / (the class's rows + 2 alpha)

    Fitted: `feature_count_` and `feature_log_prob_`, both (classes, features).
    """

    force_alpha: bool = True
    binarize: float | None = 0.0

    def _count(self, block: Block) -> Array:
        return class_sums(self._binarized(block.X), block.y, block.weights, len(self.classes_))

    def _smooth(self, counts: Array) -> None:
        self.feature_count_ = counts
        self.feature_log_prob_ = log_share(counts + self.alpha_, self._totals(), 2)

    def _scores(self, X: Matrix, relative: bool = True) -> Array:
        """Σ x·log P(yes) + (1 − x)·log P(no), as the score of all no's plus the log-odds of each yes."""
        X = self._binarized(X)
        joint = log_product(X, self._log_odds, relative)
        joint += self._all_no
        if self._always is not None:
            joint[self._always.sum(axis=1) > X @ self._always.T] = -np.inf
        return joint

    def _prepare(self) -> None:
        log_no = log_share(self._no_counts(), self._totals(), 2)
        always = log_no == -np.inf  # with alpha=0: the features whose absence rules a class out
        self._always = always.astype(np.float64) if always.any() else None
        log_no[always] = 0.0
        self._log_odds = np.asfortranarray(self.feature_log_prob_ - log_no)
        self._all_no = log_no.sum(axis=1) + self.class_log_prior_

    def _no_counts(self) -> Array:
        """The smoothed counts of no."""
        rows = self.class_count_[:, None]
        no: Array = rows - self.feature_count_
        no[no < 1e-13 * rows] = 0.0  # the two sums of weights were rounded differently
        no += self.alpha_
        return no

    def _totals(self) -> Array:
        return np.asarray(self.class_count_[:, None] + 2 * self.alpha_)

    def _binarized(self, X: Matrix) -> Matrix:
        if self.binarize is None:
            return X
        yes = (stored_values(X) > self.binarize).astype(np.float64)
        return yes if isinstance(X, np.ndarray) else with_values(X, yes)

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.binarize is not None:
            check_number("binarize", self.binarize)

    def _read(self, X: Matrix, start: int, check: bool = True) -> Matrix:
        X = super()._read(X, start, check)
        if check and self.binarize is None:
            outside = (stored_values(X) < 0) | (stored_values(X) > 1)
            message = "With binarize=None, X must lie from 0 to 1, but it contains {}."
            refuse_cells(X, outside, start, self._names, message)
        return X

    def _advice(self, rows: Rows) -> str | None:
        """A column is erased if its values differ, and yet nearly all fall on one side of the threshold."""
        yes_share = self.feature_count_.sum(axis=0) / self.class_count_.sum()
        one_sided = yes_share > 0.98
        if self.binarize or not rows.is_sparse:  # else a column with no yes is just a word that never occurs
            one_sided |= yes_share == 0
        if self.binarize is None or not one_sided.any():
            return None
        X = few_rows(rows)
        varies, values = (X[1:] != X[:-1]).sum(axis=0) > 0, stored_values(X)
        is_yes_no = self.binarize < 1 and content_of(values) == "0 or 1"
        if is_yes_no or 2 * (one_sided & varies).sum() <= varies.sum():
            return None
        is_counts = values.min() >= 0 and (rows.is_sparse or (values == values.round()).all())
        better = "MultinomialNB" if is_counts else "GaussianNB"
        return (
            f"sees only whether a value is above binarize={self.binarize:g}, which erases the differences in "
            f"most columns. {better} fits such data; or choose another threshold."
        )

    def _working(self, X: Matrix, names: Array) -> Working:
        row = as_dense(self._binarized(X))[0]
        yes, no = self.feature_count_ + self.alpha_, self._no_counts()
        totals = np.broadcast_to(self._totals(), yes.shape)
        logs = row * np.where(row > 0, self.feature_log_prob_, 0.0)
        logs += (1 - row) * np.where(row < 1, log_share(no, totals, 2), 0.0)

        def describe(feature: int, label: int) -> str:
            if 0 < row[feature] < 1:
                return number(np.exp(logs[label, feature]))
            return fraction((yes if row[feature] else no)[label, feature], totals[label, feature])

        values = [{0.0: "no", 1.0: "yes"}.get(value, value) for value in row.tolist()]
        return self._product(names, values, logs.T, describe)
