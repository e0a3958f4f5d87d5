"""The coefficient table: odds ratios and, for a maximum-likelihood fit, Wald's tests and intervals."""

import numpy as np
import pandas as pd
from scipy import special

from ..inputs import Array
from .hessian import LARGEST_HESSIAN, Hessian
from .objective import STEADY_MOVE, Objective, uncentred

Z_95 = special.ndtri(0.975)
MAX_DISTANCE = 0.05  # from the optimum, in standard errors


class NoStandardErrors(Exception):
    """Wald's theory does not apply to this fit. The message says why."""


def coefficient_table(coefficients: Array, errors: Array | None, index: pd.Index) -> pd.DataFrame:
    """A row for each coefficient. `low` and `high` are the ends of its 95% interval."""
    columns = {"coefficient": coefficients, "odds_ratio": np.exp(coefficients)}
    if errors is not None:
        z = coefficients / errors
        columns |= {"std_error": errors, "z": z, "p": 2 * special.ndtr(-abs(z))}
        columns |= {"low": coefficients - Z_95 * errors, "high": coefficients + Z_95 * errors}
    return pd.DataFrame(np.column_stack(list(columns.values())), index, list(columns))


def against_first_class(theta: Array) -> Array:
    """(terms, classes − 1): the coefficients of each other class's log-odds against the first class."""
    return theta if theta.shape[1] == 1 else theta[:, 1:] - theta[:, :1]


def standard_errors(objective: Objective, theta: Array) -> Array:
    """The standard errors of `against_first_class(theta)`, from the inverse Hessian of the summed losses.

    A coefficient that collinear columns leave undetermined gets NaN.
    """
    if theta.size > LARGEST_HESSIAN:
        raise NoStandardErrors(f"the model has more than {LARGEST_HESSIAN:,} coefficients.")
    unshift = uncentred(np.eye(len(theta)), objective.shift)  # from the solver's parameters to the model's
    theta = uncentred(theta.copy(), -objective.shift)
    hessian, point = Hessian(objective), objective.at(theta)
    inverse = hessian.inverse_at(theta)
    step = inverse(point.grad)
    if not objective.total_weight * np.vdot(point.grad, step) < MAX_DISTANCE**2:
        raise ValueError(
            "The coefficients are not the optimum for these rows, so they have no standard errors. "
            "Pass the X, y and sample_weight that were given to fit, and check that the fit converged."
        )
    if objective.largest_move(theta, -step) > STEADY_MOVE:
        raise NoStandardErrors("the classes are separable, so no optimum exists.")

    contrasts = against_first_class(np.eye(theta.shape[1])).T
    variances = np.empty((len(theta), len(contrasts)))
    for term, contrast in np.ndindex(variances.shape):
        combination = np.outer(unshift[term], contrasts[contrast])
        variances[term, contrast] = np.vdot(combination, inverse(combination))
    variances[hessian.undetermined] = np.nan
    return np.asarray(np.sqrt(variances / objective.total_weight))
