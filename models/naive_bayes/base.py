"""Count, smooth, score: what the naive Bayes models share."""

import warnings
from abc import abstractmethod
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ..base import Classifier
from ..explanation import Describe, Term, Working, number
from ..inputs import Array, Matrix, check_choice, check_number, read_numbers, refuse_cells, stored_values
from ..labels import as_labels, encode_labels
from ..rows import Block, Rows, add
from .advice import MIN_ROWS, WrongVariantWarning

SMALLEST_ALPHA = 1e-10  # with force_alpha=False, as in scikit-learn


class NaiveBayes(Classifier):
    """A model counts its rows, smooths the counts into probabilities, and scores new rows by those.

    The counts of any two sets of rows add up. So it makes no difference whether the rows came in one `fit`,
    in many `partial_fit`s or from a cluster.
    """

    _formula = "posterior = prior × likelihoods / evidence. Each term is a probability → its logarithm."
    _has_warned = False

    class_count_: Array  # (classes,)
    class_log_prior_: Array  # (classes,)

    @abstractmethod
    def _count(self, block: Block) -> Any:
        """Count or measure one block."""

    @abstractmethod
    def _smooth(self, counts: Any) -> None:
        """Set the fitted attributes."""

    @abstractmethod
    def _scores(self, X: Matrix, relative: bool = True) -> Array:
        """(rows, classes): log P(row, class). If `relative`, a constant may be missing from each row."""

    @abstractmethod
    def _counts_so_far(self) -> Any:
        """The counts of all earlier rows, from the fitted attributes."""

    @abstractmethod
    def _prepare(self) -> None:
        """Lay out the fitted attributes for scoring, after a fit or a load."""

    @abstractmethod
    def _check_settings(self) -> None:
        """Refuse bad settings before any row is read."""

    @abstractmethod
    def _given_prior(self) -> Any:
        """The prior that the settings ask for, or None for the classes' shares of the rows."""

    def _advice(self, rows: Rows) -> str | None:
        """Say so if another variant suits these rows."""
        return None

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn from more rows. The first call needs `classes`: every label that will ever occur."""
        known = getattr(self, "classes_", None)
        if classes is not None and len(classes):
            classes = encode_labels(as_labels(list(classes)))[0]
            if known is not None and classes.tolist() != known.tolist():
                raise ValueError(f"classes={classes.tolist()} is not the same as before: {known.tolist()}.")
        elif known is None:
            raise ValueError("classes must be passed on the first call to partial_fit.")
        draft = copy(self)  # fitted arrays are replaced, never changed, so a failure leaves this model alone
        draft._fit(draft._rows(X, y, sample_weight, classes if known is None else known), whole=False)
        self.__dict__ = draft.__dict__
        return self

    def predict_joint_log_proba(self, X: Any) -> Any:
        """Return (rows, classes) log P(row, class): the sums that `explain` shows."""
        return self._map_rows(X, lambda model, *block: model._scores(model._read(*block), relative=False))

    def _fit(self, rows: Rows, whole: bool = True) -> None:
        self._check_settings()
        self._is_float32 = rows.is_float32
        with np.errstate(all="ignore"):  # log 0 is meant, and whatever overflows is refused by name
            counts = rows.reduce(self._count)
            if hasattr(self, "class_count_"):
                counts = add(self._counts_so_far(), counts)
            else:
                self._has_warned = False
            self.class_count_ = getattr(self, "class_count_", 0) + rows.class_totals
            self.class_log_prior_ = self._log_prior()
            self._smooth(counts)
            self._prepare()
            may_warn = not self._has_warned and (whole or rows.n_rows >= MIN_ROWS)
            advice = self._advice(rows) if may_warn else None
        if advice:
            self._has_warned = True
            warnings.warn(f"{type(self).__name__} {advice}", WrongVariantWarning, stacklevel=3)

    def _log_prior(self) -> Array:
        n_classes = len(self.classes_)
        if self._given_prior() is None:
            return log_share(self.class_count_, self.class_count_.sum(), n_classes)
        prior = np.asarray(self._given_prior(), dtype=np.float64)
        if prior.shape != (n_classes,):
            raise ValueError(f"Number of priors must match number of classes: {prior.size} and {n_classes}.")
        if not (prior.min() >= 0 and 0 < prior.sum() < np.inf):
            raise ValueError(f"Priors must be non-negative, finite and not all zero, got {prior.tolist()}.")
        return np.log(prior)

    def _prior_term(self) -> Term:
        if self._given_prior() is None:
            shown = [fraction(count, self.class_count_.sum()) for count in self.class_count_]
        else:
            shown = [number(share) for share in np.exp(self.class_log_prior_)]
        return Term("prior", "", self.class_log_prior_.tolist(), shown)

    def _product(self, names: Array, values: Any, logs: Array, describe: Describe) -> Working:
        """The working of prior × likelihoods. `logs` is (features, classes): log P(value | class)."""
        prior = self._prior_term()
        joint = prior.scores + logs.sum(axis=0)
        steps = [
            ("prior × likelihoods", [_exp(score) for score in joint]),
            ("evidence", [_exp(np.logaddexp.reduce(joint))] * len(joint)),
        ]
        return Working(self._formula, prior, names, values, logs, describe, "sum of logs", steps, "posterior")


@dataclass(eq=False, repr=False, kw_only=True)
class DiscreteNB(NaiveBayes):
    """`alpha` is added to every count, so that what a class never showed is unlikely but not impossible."""

    alpha: Any = 1.0
    fit_prior: bool = True
    class_prior: Any = None

    _scores_poorly = True

    def _counts_so_far(self) -> Any:
        return self.feature_count_

    def _check_settings(self) -> None:
        for name in ("fit_prior", "force_alpha", "norm"):
            check_choice(name, getattr(self, name, True), (True, False))
        if np.ndim(self.alpha) and not self._reads_categories:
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
        X = read_numbers(X, start, self._names)
        name = type(self).__name__
        message = f"Negative values in data passed to {name}: {{}}. For measurements, use GaussianNB."
        refuse_cells(X, stored_values(X) < 0, start, self._names, message)


def log_share(counts: Array, totals: Array, outcomes: int | Array) -> Array:
    """Return log(counts / totals). Where nothing at all was counted, each of the `outcomes` is as likely."""
    if not np.isfinite(totals).all():
        raise ValueError("The counts or the weights are too large to add up. Rescale them.")
    if not totals.all():
        counts = np.where(totals, counts, 1.0)
        totals = np.where(totals, totals, outcomes)
    shares = counts / totals
    return np.log(shares, out=shares)


def fraction(count: float, total: float) -> str:
    """Show a probability as "3/24" where both counts are whole, and otherwise as a decimal."""
    if not total:
        return "no data"
    whole = all(abs(part - round(part)) <= 1e-12 * part for part in (count, total))
    return f"{count:.0f}/{total:.0f}" if whole else number(count / total)


def _exp(log: Any) -> str:
    """Show a probability, even one that is too small for a float."""
    return f"exp({number(log)})" if 700 < abs(log) < np.inf else number(np.exp(log))
