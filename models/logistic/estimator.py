"""LogisticRegression, as scikit-learn's users know it."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted

import tinygraph as tg
from tinygraph.fast.parallel import BLOCK_CELLS
from tinygraph.fast.threads import single_threaded_blas

from ..base import Classifier
from ..explanation import Working, linear_working
from ..graph_model import l2_penalty, require_two_classes, run_layers, shown_loss
from ..inputs import Array, Matrix, check_choice, check_count, check_number, column_name
from ..probabilities import class_scores
from ..rows import Rows
from .objective import Objective, split, uncentred
from .solver import descend, minimise
from .summary import NoStandardErrors, against_first_class, coefficient_table, standard_errors

# scikit-learn's solvers minimise the same objective as "newton", so their names stand for it.
SOLVERS = ("newton", "gd", "lbfgs", "newton-cg", "newton-cholesky", "sag", "saga", "liblinear")
SEPARABLE = (
    "The classes are separable, wholly or in part, so no optimum exists: the coefficients could grow for "
    "ever, and their size means nothing. Use a finite C."
)
NO_L1 = "L1 and elastic-net penalties are not supported."
NO_OVR = "Two classes are fitted by a sigmoid and more by a softmax, unless you use OneVsRestClassifier."
WEIGHTLESS_CLASS = "A class has no weight, so no optimum exists: its intercept could fall for ever."


class SeparationWarning(ConvergenceWarning):  # type: ignore[misc]
    """The loss has no minimum, because the classes can be told apart perfectly."""


@dataclass(eq=False, repr=False, kw_only=True)
class LogisticRegression(Classifier):
    """Logistic regression for two classes, and softmax regression for more.

    It minimises the sum of the losses + ‖w‖²/(2C); `C=np.inf` or `penalty=None` means no penalty.
    `solver="newton"` comes within `tol` (relative) of the minimum, whatever the columns' units, and
    scikit-learn's solver names stand for it. `solver="gd"` is the textbook method: `max_iter` steps of
    w ← w − learning_rate·∂L/∂w from zero. `class_weight` is "balanced" or a dict.

    The settings from `random_state` on are scikit-learn's. A value that would mean another model is an error.

    Fitted: `coef_` (1 or classes, features), `intercept_`, `n_iter_`, `loss_curve_` and `graph_`.
    """

    penalty: str | None = field(default="l2", kw_only=False)
    C: float = 1.0
    fit_intercept: bool = True
    class_weight: str | Mapping[Any, float] | None = None
    solver: str = "newton"
    learning_rate: float = 0.1
    max_iter: int = 200
    tol: float = 1e-8
    random_state: Any = None
    n_jobs: int | None = None
    verbose: int = 0
    l1_ratio: float | None = 0.0
    multi_class: str = "auto"
    dual: bool = False
    intercept_scaling: float = 1
    warm_start: bool = False

    @property
    def graph_(self) -> tg.Graph:
        """The loss as a graph, at the fitted values. Feed X, and y (0 or 1) or Y (one-hot).

        With weights there is also the Input s: each row's weight over the mean weight.
        """
        check_is_fitted(self)
        if len(self.classes_) == 2:
            w, b = tg.Parameter("w", self.coef_[0], ("d",)), tg.Parameter("b", self.intercept_[0])
        else:
            w, b = tg.Parameter("W", self.coef_.T, ("d", "k")), tg.Parameter("b", self.intercept_, ("k",))
        product = tg.Input("X", ("n", "d")) @ w
        z = product + b if self.fit_intercept else product
        return shown_loss(z, self.weighted_, l2_penalty(self.l2_strength_, [w]))

    def decision_function(self, X: Any) -> Any:
        """Return the scores Xw + b: (rows,) for two classes, and otherwise (rows, classes)."""
        z = self._map_rows(X, LogisticRegression._checked_scores)
        return z[:, 1] if len(self.classes_) == 2 else z

    def summary(
        self, X: Any, y: Any, sample_weight: Any = None, *, feature_names: Any = None
    ) -> pd.DataFrame:
        """Return the coefficient table, intercept first, given the rows that the model was fitted on.

        The columns are `coefficient` and `odds_ratio` and, without a penalty, `std_error`, `z`, `p` and the
        95% interval `low` to `high`. Where those are missing, a warning and `attrs["note"]` say why. With
        more than two classes, the rows are (class, term), and compare each class with the first.
        """
        check_is_fitted(self)
        rows = self._rows(X, y, sample_weight, self.classes_)
        theta, terms = self.coef_.T, list(self._shown_names(feature_names))
        if self.fit_intercept:
            theta = np.vstack([theta, self.intercept_])
            terms = ["intercept", *terms]
        index = pd.Index(terms, name="term")
        if len(self.classes_) > 2:
            index = pd.MultiIndex.from_product([self.classes_[1:], terms], names=["class", "term"])

        def in_table_order(values: Array) -> Array:
            return np.roll(values, int(self.fit_intercept), axis=0).T.ravel()

        errors, note = None, ""
        with np.errstate(all="ignore"):
            try:
                errors = in_table_order(self._standard_errors(rows, theta))
                if np.isnan(errors).any():
                    note = "Some columns are collinear, so their coefficients have no standard errors."
            except NoStandardErrors as reason:
                note = f"There are no standard errors, p-values or intervals, because {reason}"
            table = coefficient_table(in_table_order(against_first_class(theta)), errors, index)
        if note:
            table.attrs["note"] = note
            warnings.warn(note, stacklevel=2)
        return table

    def _standard_errors(self, rows: Rows, theta: Array) -> Array:
        if self.l2_strength_:
            raise NoStandardErrors("the penalty biases the coefficients towards 0. Fit with C=np.inf.")
        if self.class_weight is not None:
            raise NoStandardErrors("class_weight makes rows count as more or less evidence than they are.")
        return standard_errors(Objective(rows, None, np.inf, bool(self.fit_intercept), centred=True), theta)

    def _fit(self, rows: Rows) -> None:
        class_weights = self._class_weights(rows)
        require_two_classes(rows.classes, rows.class_totals * (1 if class_weights is None else class_weights))
        self._check_settings(len(rows.classes))
        C, by_newton = self._effective_C(), self.solver != "gd"
        with single_threaded_blas(), np.errstate(all="ignore"):  # a step that overflows is only rejected
            objective = Objective(rows, class_weights, C, bool(self.fit_intercept), centred=by_newton)
            theta, losses = self._solve(objective) if by_newton else self._descend(objective)
        weights, self.intercept_ = split(uncentred(theta.copy(), objective.shift), rows.n_features)
        self.coef_ = weights.T.copy()
        self.loss_curve_, self.n_iter_ = losses, np.array([len(losses)])
        self.l2_strength_ = float(objective.strength)
        self.weighted_ = class_weights is not None or rows.is_weighted
        if self.verbose:
            for step, loss in enumerate(losses, start=1):
                print(f"Step {step}, loss = {loss:.10g}")

    def _check_settings(self, n_classes: int) -> None:
        """Refuse those of scikit-learn's settings that can't be honoured. None is ever ignored."""
        check_count("max_iter", self.max_iter)
        check_number("tol", self.tol, 0, 1)
        check_choice("solver", self.solver, SOLVERS)
        check_choice("fit_intercept", self.fit_intercept, (True, False))
        check_choice("penalty", self.penalty, ("l2", None, "none"), NO_L1)
        check_choice("l1_ratio", self.l1_ratio, (0, None), NO_L1)
        if self.solver == "liblinear" and (self.fit_intercept or n_classes > 2):
            raise ValueError(
                "solver='liblinear' is not supported: it penalises the intercept and fits one class against "
                "the rest, so its optimum is another. Leave `solver` out."
            )
        scheme = "ovr" if n_classes == 2 else "multinomial"
        check_choice(f"For {n_classes} classes, multi_class", self.multi_class, ("auto", scheme), NO_OVR)
        for name, only in {"dual": False, "intercept_scaling": 1, "warm_start": False}.items():
            check_choice(name, getattr(self, name), (only,))

    def _effective_C(self) -> float:
        """The inverse of the penalty's strength: infinite for no penalty."""
        C = np.inf if np.inf == self.C else check_number("C", self.C, 1e-300)
        if self.penalty == "l2":
            return C
        if C not in (1, np.inf):
            warnings.warn(f"penalty=None means no penalty, so C={C:g} has no effect.", stacklevel=4)
        return np.inf

    def _solve(self, objective: Objective) -> tuple[Array, list[float]]:
        search = minimise(objective, max(self.tol, 1e-15), self.max_iter)
        theta, losses, outcome = search.point.theta, search.losses, search.outcome
        if not np.isfinite(theta).all():
            raise ValueError("The values in X are so large that the fit overflows. Scale the columns.")
        shortfall = f"The optimum was not reached in {len(losses)} steps."
        if outcome == "separable":
            message = SEPARABLE if objective.priors.all() else WEIGHTLESS_CLASS
            warnings.warn(message, SeparationWarning, stacklevel=4)
        elif outcome == "unfinished" and (cell := search.extreme_cell):
            raise ValueError(
                f"{shortfall} X contains {cell.value:g} in column {column_name(self._names, cell.column)}, "
                f"row {cell.row} (counting from 0), far beyond the rest of its column. Correct or clip it."
            )
        elif outcome == "unfinished":
            advice = "Raise max_iter" if len(losses) == self.max_iter else "Scale the columns"
            warnings.warn(f"{shortfall} {advice}, or lower C.", ConvergenceWarning, stacklevel=4)
        return theta, losses

    def _descend(self, objective: Objective) -> tuple[Array, list[float]]:
        rate = check_number("learning_rate", self.learning_rate)
        theta, history = descend(objective, rate, self.max_iter)
        if history.diagnosis in ("oscillating", "diverged") and not history.overflowed:
            warnings.warn(history.advice, ConvergenceWarning, stacklevel=4)
        return theta, history.loss

    def _class_weights(self, rows: Rows) -> Array | None:
        if self.class_weight is None:
            return None
        totals, labels = rows.class_totals, rows.classes.tolist()
        if not isinstance(self.class_weight, Mapping):
            check_choice("class_weight, unless it is a dict,", self.class_weight, (None, "balanced"))
            return np.asarray(totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, np.inf))
        # A fold may lack a class, but a stray label beside an unweighted class is a misspelling.
        strays = [label for label in self.class_weight if label not in labels]
        if strays and any(label not in self.class_weight for label in labels):
            raise ValueError(f"class_weight has {strays[0]!r}, which is not one of the classes {labels}.")
        return np.array([check_number(f"The weight of {c!r}", self.class_weight.get(c, 1)) for c in labels])

    def _scores(self, X: Matrix) -> Array:
        return class_scores(run_layers(X, [self.coef_.T], [np.atleast_1d(self.intercept_)]))

    def _checked_scores(self, X: Matrix, start: int) -> Array:
        """NaN or infinity in a cell shows in its row's scores, which spares large data a pass of checks."""
        if X.size >= BLOCK_CELLS // 10 and self.coef_.all():  # BLAS may skip a coefficient of 0
            scores = self._scores(self._read(X, start, check=False))
            if np.isfinite(scores).all():
                return scores
        return super()._checked_scores(X, start)

    def _working(self, X: Matrix, names: Array) -> Working:
        return linear_working(X, names, self.coef_, self.intercept_)
