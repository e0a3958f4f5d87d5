"""Naive Bayes for measurements."""

from typing import Any

import numpy as np
from scipy import sparse

from ..inputs import Array, Matrix, check_number
from ..rows import Block, Rows
from . import normal
from .advice import advise_on_measurements
from .base import Likelihoods, NaiveBayes


class GaussianNB(NaiveBayes):
    """Each feature is normal within each class, with mean `theta_` and variance `var_` (classes, features).

    Each feature's variances grow by `var_smoothing` times that feature's own variance, so units don't
    matter. A constant column has no say.
    """

    _merge = staticmethod(normal.merge_moments)

    def __init__(self, *, priors: Any = None, var_smoothing: float = 1e-6) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def _check_settings(self) -> None:
        check_number("var_smoothing", self.var_smoothing)
        if self.priors is not None and not np.isclose(np.sum(self.priors), 1.0):
            raise ValueError(f"The sum of the priors should be 1, not {np.sum(self.priors):g}.")

    def _given_prior(self) -> Any:
        return self.priors

    def _read(self, X: Matrix, start: int, check: bool = True) -> Matrix:
        if sparse.issparse(X):
            raise TypeError(
                "GaussianNB takes no sparse data. Use MultinomialNB for word counts and TF-IDF, "
                "BernoulliNB for 0/1 data, or X.toarray() if these really are measurements."
            )
        return super()._read(X, start, check)

    def _summarise(self, block: Block) -> normal.Moments:
        return normal.measure(block.X, block.y, block.weights, len(self.classes_))

    def _estimate(self, summary: normal.Moments) -> None:
        self.class_prior_ = np.exp(self.class_log_prior_)
        self.theta_, self.var_, self.epsilon_ = normal.estimate(summary, self.var_smoothing, self._names)
        self._expansion = normal.expand(self.theta_, self.var_)

    def _scores(self, X: Matrix) -> Array:
        scores = normal.relative_scores(X, self.theta_, self.var_, self._expansion, holes=False)
        scores += self.class_log_prior_
        return scores

    def _joint(self, X: Matrix) -> Array:
        joint: Array = normal.log_likelihood(X, self.theta_, self.var_) + self.class_log_prior_
        return joint

    def _advice(self, rows: Rows) -> str | None:
        return advise_on_measurements(rows)

    def _likelihoods(self, X: Matrix) -> Likelihoods:
        def describe(feature: int, label: int) -> str:
            return normal.describe_normal(self.theta_[label, feature], self.var_[label, feature])

        logs = normal.log_densities(X, self.theta_, self.var_)
        return Likelihoods(np.arange(X.shape[1]), X[0], logs.T, describe)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        return tags
