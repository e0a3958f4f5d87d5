"""The default solver: it picks the cheapest way to Newton steps for the data's size."""

import math

import numpy as np

from ..inputs import Array, stored_values
from .conjugate import ConjugateGradients
from .hessian import Hessian
from .newton import Solution, newton
from .objective import Objective
from .sampling import draw_sample, refine

ROWS_PER_PARAMETER = 30  # in a sample whose Hessian is to stand for all the rows'
SAMPLE_CELLS = 4_000_000
SMALL_WORK = 2e7  # multiplications, below which no cleverness pays


def minimise(objective: Objective, tol: float, max_iter: int, rough: bool = False) -> Solution:
    size, n_rows = math.prod(objective.shape), objective.n_rows
    hessian_work, cells = n_rows * size**2, n_rows * objective.n_features
    if objective.is_sparse:
        cells = objective.total(lambda batch: stored_values(batch.X).size)
    # A Newton step by conjugate gradients takes about as long as this many multiplications in a Hessian.
    conjugate_work = cells * objective.shape[1] * (1000 if objective.is_sparse else 300)

    start, losses, point = _intercept_only(objective), list[float](), None
    sample_size = max(ROWS_PER_PARAMETER * size, min(n_rows // 16, SAMPLE_CELLS // objective.n_features))
    worth_sampling = hessian_work > SMALL_WORK and 3 * sample_size < n_rows
    if (
        worth_sampling
        and sample_size * size**2 < conjugate_work
        and (drawn := draw_sample(objective, sample_size))
    ):
        guess = minimise(drawn[0], 0.3 * size / sample_size, 15, rough=True)
        point = objective.at(guess.theta) if guess.outcome == "converged" else None
        if point and point.loss < math.log(objective.n_classes):
            losses, point, done = refine(objective, point, *drawn, 10 * tol if rough else tol, max_iter)
            if done:
                return Solution(point.theta, losses, "converged")
            losses.pop()
        else:
            point = None

    point = point or objective.at(start)
    if hessian_work + size**3 < max(SMALL_WORK, conjugate_work):
        # Near the minimum each exact step doubles the right digits, so the last few come almost free.
        step_at, tol = Hessian(objective).step_at, tol if rough else tol / 100
    else:
        step_at = ConjugateGradients(objective, tol).step_at
    solution = newton(objective, point, step_at, tol, max_iter - len(losses))
    return solution._replace(losses=losses + solution.losses)


def _intercept_only(objective: Objective) -> Array:
    theta = np.zeros(objective.shape)
    if objective.intercept:
        logs = np.log(np.where(objective.priors > 0, objective.priors, 1e-3))
        theta[-1] = logs[1] - logs[0] if objective.n_classes == 2 else logs - logs.mean()
    return theta
