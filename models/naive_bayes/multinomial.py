"""Naive Bayes for counts, such as those of words."""

from dataclasses import dataclass

import numpy as np

from ..explanation import Term, Working, number
from ..inputs import Array, Matrix, as_dense, as_floats
from ..moments import class_sums
from ..probabilities import class_scores
from ..rows import Block, Rows
from .advice import few_rows
from .base import DiscreteNB, fraction, log_share

LARGEST_WEIGHT = -np.log(np.finfo(float).tiny)


@dataclass(eq=False, repr=False, kw_only=True)
class MultinomialNB(DiscreteNB):
    """Each class is a bag from which a row's words are drawn. It suits counts and TF-IDF.

    P(word | class) = (the word's count in the class + alpha) / (the same, summed over all words)

    Fitted: `feature_count_` and `feature_log_prob_`, both (classes, features).
    """

    force_alpha: bool = True

    _input_tags = {"sparse": True, "positive_only": True}

    def _count(self, block: Block) -> Array:
        return class_sums(block.X, block.y, block.weights, len(self.classes_))

    def _smooth(self, counts: Array) -> None:
        self.feature_count_ = counts
        self.feature_log_prob_ = log_share(*self._fractions(), self.n_features_in_)

    def _scores(self, X: Matrix, relative: bool = True) -> Array:
        joint = log_product(X, self.feature_log_prob_, relative)
        joint += self.class_log_prior_
        return joint

    def _fractions(self) -> tuple[Array, Array]:
        """The numerators (classes, features) and denominators (classes, 1) of the probabilities."""
        smoothed = self.feature_count_ + self.alpha_
        return smoothed, smoothed.sum(axis=1, keepdims=True)

    def _prepare(self) -> None:
        self.feature_log_prob_ = np.asfortranarray(self.feature_log_prob_)  # or SciPy copies it at each use

    def _read(self, X: Matrix, start: int, check: bool = True) -> Matrix:
        X = as_floats(X)  # duplicate sparse entries may stay, since everything here adds them up
        if check:
            self._check_counts(X, start)
        return X

    def _advice(self, rows: Rows) -> str | None:
        """Measurements are fractional and seldom 0. TF-IDF is fractional, but sparse or of unit length."""
        if rows.is_sparse:
            return None
        X = few_rows(rows)
        measured = (X.round() != X).any(axis=0) & ((X > 0).mean(axis=0) > 0.7)
        if measured.mean() < 0.5:
            return None
        X = X[X.any(axis=1)]
        normalised = any(np.ptp(size) <= 1e-3 * size[0] for size in (X.sum(axis=1), (X * X).sum(axis=1)))
        # Small counts times a weight for each column are multiples of the least, which may stand for 2 or 3.
        multiples = X / X.min(axis=0, where=X > 0, initial=np.inf)
        weighted_counts = np.median(multiples) < 6 and np.allclose(6 * multiples, (6 * multiples).round())
        if normalised or weighted_counts:
            return None
        return "is made for counts, but X looks like continuous measurements. GaussianNB fits those."

    def _working(self, X: Matrix, names: Array) -> Working:
        row = as_dense(X)[0]
        words = np.flatnonzero(row)
        counts, totals = self._fractions()

        def describe(place: int, label: int) -> str:
            word = int(words[place])
            return self._describe(fraction(counts[label, word], totals[label, 0]), row[word], label, word)

        logs = self.feature_log_prob_[:, words] * row[words]
        return self._product(names[words], row[words], logs.T, describe)

    def _describe(self, share: str, times: float, label: int, word: int) -> str:
        return share if times == 1 else f"({share})^{number(times)}"


@dataclass(eq=False, repr=False, kw_only=True)
class ComplementNB(MultinomialNB):
    """Picks the class whose *complement* fits the row worst, which helps when some classes are rare.

    A word weighs −log P(word | every other class), and the prior is ignored (Rennie et al., 2003).
    `norm` scales each class's weights to add up to 1.
    """

    norm: bool = False

    _formula = "posterior ∝ Π 1 / P(word | the other classes). Each term is a factor → its logarithm."

    def _smooth(self, counts: Array) -> None:
        self.feature_count_, self.feature_all_ = counts, counts.sum(axis=0)
        weights = -log_share(*self._fractions(), self.n_features_in_)
        weights = np.minimum(weights, LARGEST_WEIGHT)  # with alpha=0, a word of one class alone is infinite
        if self.norm and self.n_features_in_ > 1:
            weights /= weights.sum(axis=1, keepdims=True)
        self.feature_log_prob_ = weights

    def _scores(self, X: Matrix, relative: bool = True) -> Array:
        return log_product(X, self.feature_log_prob_, relative)

    def _fractions(self) -> tuple[Array, Array]:
        smoothed = self.feature_all_ - self.feature_count_ + self.alpha_
        return smoothed, smoothed.sum(axis=1, keepdims=True)

    def _prior_term(self) -> Term:
        return Term("prior", "not used", [0.0] * len(self.classes_), [""] * len(self.classes_))

    def _describe(self, share: str, times: float, label: int, word: int) -> str:
        if self.norm:
            return f"exp({number(times)} × {number(self.feature_log_prob_[label, word])})"
        return super()._describe(share, -times, label, word)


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
