"""What the models that count share: additive smoothing, the prior's settings, and sums of logarithms."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..inputs import (
    Array,
    Matrix,
    check_choice,
    check_finite,
    check_number,
    first_cell,
    stored_values,
    without_duplicates,
)
from ..probabilities import class_scores
from .base import NaiveBayes

SMALLEST_ALPHA = 1e-10  # with force_alpha=False, as in scikit-learn


@dataclass(eq=False, repr=False, kw_only=True)
class DiscreteNB(NaiveBayes):
    """`alpha` is added to every count, so that what a class never showed is unlikely but not impossible."""

    alpha: Any = 1.0
    fit_prior: bool = True
    class_prior: Any = None

    _takes_alpha_per_feature = True
    _scores_poorly = True

    def _check_settings(self) -> None:
        for name in ("fit_prior", "force_alpha", "norm"):
            check_choice(name, getattr(self, name, True), (True, False))
        if self._takes_alpha_per_feature and np.ndim(self.alpha):
            alpha = np.asarray(self.alpha, dtype=np.float64)
            if alpha.shape != (self.n_features_in_,):
                raise ValueError(f"alpha has shape {alpha.shape}, but X has {self.n_features_in_} features.")
            check_number("alpha", alpha.min())
            check_number("alpha", alpha.max())
        else:
            alpha = np.asarray(check_number("alpha", self.alpha))
        smallest = 0.0 if getattr(self, "force_alpha", True) else SMALLEST_ALPHA
        self.alpha_: Array = np.maximum(alpha, smallest)  # what is added

    def _given_prior(self) -> Any:
        if self.class_prior is None and not self.fit_prior:
            return np.full(len(self.classes_), 1 / len(self.classes_))
        return self.class_prior

    def _check_counts(self, X: Matrix, start: int) -> None:
        """Refuse NaN, infinity and negative numbers."""
        if stored_values(X).min(initial=0) >= 0 and stored_values(X).max(initial=0) < np.inf:
            return
        X = without_duplicates(X)
        check_finite(X, start, self._names)
        negative = stored_values(X) < 0
        if negative.any():
            raise ValueError(
                f"Negative values in data passed to {type(self).__name__}: "
                f"{first_cell(X, negative, start, self._names)}. For measurements, use GaussianNB."
            )


def log_product(X: Matrix, logs: Array, relative: bool) -> Array:
    """X @ logs.T, where 0 · log 0 is 0. If `relative`, a constant may be missing from each row."""
    if relative and len(logs) == 2:  # only the difference matters, and that is a quicker product
        difference = X @ (logs[1] - logs[0])
        product = class_scores(difference[:, None])
    elif isinstance(X, np.ndarray):
        product = (logs @ X.T).T  # BLAS is quicker with the few classes first
    else:
        product = X @ logs.T
    if not np.isfinite(product).all():
        impossible = logs == -np.inf
        product = X @ np.where(impossible, 0.0, logs).T
        product[X @ impossible.T > 0] = -np.inf
    return product
