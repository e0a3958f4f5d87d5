"""Newton steps for models too wide for a Hessian: conjugate gradients need only its product with a vector."""

from functools import partial
from typing import Any

import numpy as np

from ..inputs import Array
from ..moments import column_moments
from .hessian import LARGEST_HESSIAN
from .newton import Step
from .objective import Batch, Objective, Point, centred_gradient, uncentred

WORST_CONDITION = 1e11  # assumed of the preconditioned Hessian where there is no penalty to bound it
MAX_PRODUCTS = 5000  # for one Newton step
PRODUCTS_BEFORE_HESSIAN = 250  # past that, the problem is so badly conditioned that the Hessian is cheaper
DIAGONAL_WEIGHT = 0.3  # in the preconditioner: the whole diagonal overrates words that occur together


def conjugate_step(objective: Objective, tol: float, point: Point) -> Step | None:
    """Solve H·step = −g, as exactly as `tol` needs. None if the whole Hessian would be quicker."""
    hessian_fits = point.theta.size <= LARGEST_HESSIAN
    precondition = _Preconditioner(objective, point.theta)
    step = np.zeros(objective.shape)
    residual = _without_common_part(-point.grad)
    direction = precondition(residual)
    error = np.vdot(residual, direction)  # the residual's squared norm, under the preconditioner
    enough = error * min(0.05, (error / point.loss) ** 0.5)  # far from the minimum, a rough step will do
    allowed_gap = tol * point.loss / 2
    decrease = 0.0
    for _ in range(PRODUCTS_BEFORE_HESSIAN if hessian_fits else MAX_PRODUCTS):
        if error <= enough and decrease > allowed_gap:
            break
        if precondition.gap_bound(residual, error) <= allowed_gap:
            break
        product = objective.total(partial(_hessian_product, point.theta, direction))
        product[: objective.n_features] += objective.strength * direction[: objective.n_features]
        curvature = np.vdot(direction, product)
        if not curvature > 0:
            break
        length = error / curvature
        step += length * direction
        residual -= length * _without_common_part(product)
        decrease += length * error / 2
        preconditioned = precondition(residual)
        error, previous = np.vdot(residual, preconditioned), error
        direction *= error / previous
        direction += preconditioned
    else:
        if hessian_fits:
            return None
    return _without_common_part(step), float(decrease) + precondition.gap_bound(residual, error)


def _without_common_part(values: Array) -> Array:
    """Softmax ignores what all classes share. Rounding adds some, and it would grow from step to step."""
    n_scores = values.shape[1]
    return values if n_scores == 1 else values @ (np.eye(n_scores) - 1 / n_scores)


class _Preconditioner:
    """A rough H⁻¹, from each column's mean and variance, with the rows weighted by their curvature."""

    def __init__(self, objective: Objective, theta: Array) -> None:
        moments = objective.total(lambda batch: column_moments(batch.X, batch.curvature(theta).size()))
        self._strength, self._means = objective.strength, moments.mean
        self._total = max(moments.count[0], 1e-300)
        if objective.intercept:
            squares = np.maximum(moments.squares, 1e-14 * self._total * moments.mean**2)
        else:
            squares = moments.squares + self._total * moments.mean**2
        # Softmax's classes each have their own means, which may be a standard deviation from these.
        self._mean_error = squares.sum() / self._total if theta.shape[1] > 1 else 0.0
        diagonal = DIAGONAL_WEIGHT * np.append(squares, self._total)[: len(theta), None] + objective.strength
        inverse = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 1e-300)
        self._inverse = inverse.repeat(theta.shape[1], axis=1)  # NumPy broadcasts slowly along a short axis

    def __call__(self, residual: Array) -> Array:
        return uncentred(centred_gradient(residual, self._means) * self._inverse, self._means)

    def gap_bound(self, residual: Array, error: Any) -> float:
        """An upper bound on the decrease that an exact step would add. The penalty curves every weight."""
        if not self._strength or error > 1e-6:  # too far off for a tighter bound to matter
            return float(WORST_CONDITION * error)
        parts = np.split(centred_gradient(residual, self._means), [len(self._means)])
        in_weights, in_intercepts = (np.vdot(part, part) for part in parts)
        bound = (in_weights + self._mean_error * in_intercepts) / self._strength + in_intercepts / self._total
        return float(bound) / 2


def _hessian_product(theta: Array, vector: Array, batch: Batch) -> Array:
    """The Hessian of the batch's losses times `vector`."""
    moves = batch.curvature(theta).times(batch.scores(vector))
    product: Array = batch.X.T @ moves
    return np.vstack([product, np.ones(len(moves)) @ moves]) if len(vector) > len(product) else product
