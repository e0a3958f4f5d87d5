"""Naive Bayes for measurements."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from ..inputs import Array, Matrix, check_number
from ..moments import Moments, class_moments
from ..rows import Block, Rows
from .advice import advise_on_measurements
from .base import Likelihoods, NaiveBayes
from .normal import Normals, estimate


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
        self.theta_, self.var_, self.epsilon_ = estimate(
            counts, self.var_smoothing, self._names, self._is_float32
        )
        self.class_prior_ = np.exp(self.class_log_prior_)

    def _log_joint(self, X: Matrix, relative: bool = False) -> Array:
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
        return advise_on_measurements(rows)

    def _likelihoods(self, X: Matrix) -> Likelihoods:
        return Likelihoods(
            np.arange(X.shape[1]), X[0], self._normals.log_densities(X), self._normals.describe
        )
