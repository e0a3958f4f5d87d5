"""What the models that count share: additive smoothing, the prior's settings, and scores linear in X."""

from typing import Any

import numpy as np

from ..inputs import Array, Matrix, check_number
from .base import NaiveBayes

SMALLEST_ALPHA = 1e-10  # with force_alpha=False, as in scikit-learn


class DiscreteNB(NaiveBayes):
    """`alpha` is added to every count, so that what a class never showed is unlikely but not impossible."""

    _alpha_per_feature = False

    def __init__(
        self, *, alpha: Any = 1.0, force_alpha: bool = True, fit_prior: bool = True, class_prior: Any = None
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def _check_settings(self) -> None:
        alpha: Any
        if self._alpha_per_feature and np.ndim(self.alpha):
            alpha = np.asarray(self.alpha, dtype=np.float64)
            if alpha.shape != (self.n_features_in_,):
                raise ValueError(f"alpha has shape {alpha.shape}, but X has {self.n_features_in_} features.")
            for extreme in (alpha.min(), alpha.max()):
                check_number("alpha", extreme)
        else:
            alpha = check_number("alpha", self.alpha)
        self._alpha: Array = np.asarray(np.maximum(alpha, 0.0 if self.force_alpha else SMALLEST_ALPHA))

    def _given_prior(self) -> Any:
        if self.class_prior is None and not self.fit_prior:
            return np.full(len(self.classes_), 1 / len(self.classes_))
        return self.class_prior

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on the continuous data that scikit-learn's checks use
        return tags


class LinearNB(DiscreteNB):
    """log P(row, class) = bias + X @ weights, with `feature_count_` as the whole summary."""

    _alpha_per_feature = True

    feature_count_: Array  # (classes, features)
    feature_log_prob_: Array  # (classes, features)

    def _set_scores(self, bias: Array, per_count: Array, if_absent: Array | None = None) -> None:
        """Score xⱼ · per_count + (1 − xⱼ) · if_absent for each feature. Both are (classes, features)."""
        tables = [per_count] if if_absent is None else [per_count, if_absent]
        self._vetoes = None
        if any(table.min() == -np.inf for table in tables):
            # 0 · log 0 is 0, but NaN in a matrix product. So the log 0s get a product of their own.
            self._vetoes = _linear_form(np.zeros(len(bias)), *(np.isinf(table) * 1.0 for table in tables))
            tables = [np.where(np.isinf(table), 0.0, table) for table in tables]
        self._form = _linear_form(bias, *tables)

    def _scores(self, X: Matrix) -> Array:
        scores = _apply(X, *self._form)
        if self._vetoes is not None:
            scores[_apply(X, *self._vetoes) > 1e-9] = -np.inf
        return scores


def _linear_form(bias: Array, per_count: Array, if_absent: Array | None = None) -> tuple[Array, Array]:
    if if_absent is not None:
        bias, per_count = bias + if_absent.sum(axis=1), per_count - if_absent
    return bias, np.ascontiguousarray(per_count.T)  # the layout that a sparse product needs


def _apply(X: Matrix, bias: Array, weights: Array) -> Array:
    scores: Array = np.add((X @ weights).T, bias[:, None], order="C").T
    return scores
