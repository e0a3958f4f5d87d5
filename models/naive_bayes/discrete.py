"""What the models that count share: additive smoothing, the prior's settings, and scores linear in X."""

from typing import Any

import numpy as np

from ..inputs import Array, Matrix, check_number
from ..rows import Block
from .base import NaiveBayes
from .counting import class_sums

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
        for name, value in vars(self).items():
            if name in ("fit_prior", "force_alpha", "norm") and value not in (True, False):
                raise ValueError(f"{name} must be True or False, not {value!r}.")
        alpha: Any
        if self._alpha_per_feature and np.ndim(self.alpha):
            alpha = np.asarray(self.alpha, dtype=np.float64)
            if alpha.shape != (self.n_features_in_,):
                raise ValueError(f"alpha has shape {alpha.shape}, but X has {self.n_features_in_} features.")
            for extreme in (alpha.min(), alpha.max()):
                check_number("alpha", extreme)
        else:
            alpha = check_number("alpha", self.alpha)
        self._alpha: Array = np.asarray(
            np.maximum(alpha, 0.0 if getattr(self, "force_alpha", True) else SMALLEST_ALPHA)
        )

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
        self._bias, weights = _linear_form(bias, *tables)
        # Only differences between classes matter, so two classes cost one matrix-vector product.
        self._first_weights = weights[0].copy()
        self._other_weights = np.subtract(weights[1:].T, weights[0][:, None], order="C")

    def _counts(self, X: Matrix) -> Matrix:
        """What the model counts in a block."""
        return X

    def _summarise(self, block: Block) -> Array:
        return class_sums(self._counts(block.X), block.y, block.weights, len(self.classes_))

    def _scores(self, X: Matrix) -> Array:
        counts = self._counts(X)
        scores = np.empty((len(self._bias), X.shape[0]))
        scores[0] = self._bias[0]
        np.add((counts @ self._other_weights).T, self._bias[1:, None], out=scores[1:])
        if self._vetoes is not None:
            bias, weights = self._vetoes
            scores.T[counts @ weights.T + bias > 0] = -np.inf
        return scores.T

    def _joint(self, X: Matrix) -> Array:
        joint: Array = self._scores(X) + (self._counts(X) @ self._first_weights)[:, None]
        return joint


def _linear_form(bias: Array, per_count: Array, if_absent: Array | None = None) -> tuple[Array, Array]:
    return (bias, per_count) if if_absent is None else (bias + if_absent.sum(axis=1), per_count - if_absent)
