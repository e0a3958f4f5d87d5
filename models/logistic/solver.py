"""The solvers. The default one picks the cheapest way to Newton steps for the data's size."""

import math

import numpy as np

import tinygraph as tg

from ..inputs import Array
from .conjugate import ConjugateGradients
from .hessian import Hessian
from .newton import Solution, newton
from .objective import Objective
from .row_space import row_space
from .sampling import draw_sample, refine

ROWS_PER_PARAMETER = 30  # in a sample whose Hessian is to stand for all the rows'
SAMPLE_CELLS = 4_000_000
ROW_SPACE_CELLS = 16_000_000  # that route holds all the rows at once
SMALL_WORK = 2e7  # multiplications, below which the whole Hessian is always quickest
DENSE_CELL_WORK, SPARSE_CELL_WORK = 300, 1000  # what conjugate gradients spend on a cell, for each score


def minimise(objective: Objective, tol: float, max_iter: int, rough: bool = False) -> Solution:
    """`rough` is for a sample, whose optimum is only a starting point."""
    size, n_rows = math.prod(objective.shape), objective.n_rows
    # The cost of one Newton step each way, counted in the multiplications that a Hessian takes.
    hessian_work = n_rows * size**2
    cells = n_rows * objective.n_features
    if objective.is_sparse:
        conjugate_work = SPARSE_CELL_WORK * objective.shape[1] * objective.total(lambda batch: batch.X.nnz)
    else:
        conjugate_work = DENSE_CELL_WORK * objective.shape[1] * cells

    start = Solution(_intercept_only(objective), [], "unfinished")
    sample_size = max(ROWS_PER_PARAMETER * size, min(n_rows // 16, SAMPLE_CELLS // objective.n_features))
    is_tall = hessian_work > SMALL_WORK and 3 * sample_size < n_rows
    if is_tall and sample_size * size**2 < conjugate_work:
        start = _by_sampling(objective, sample_size, 10 * tol if rough else tol, max_iter) or start
        if start.outcome == "converged":
            return start

    is_wide = 2 * n_rows < objective.n_features and cells <= ROW_SPACE_CELLS and not objective.is_sparse
    if is_wide and objective.strength and conjugate_work > max(SMALL_WORK, n_rows * cells / 4):
        start = _in_row_space(objective, tol, max_iter) or start

    if hessian_work + size**3 < max(SMALL_WORK, conjugate_work):
        # Near the minimum each exact step doubles the right digits, so the last few come almost free.
        step_at = Hessian(objective).step_at
        tol = tol if rough else max(tol / 100, 1e-15)
    else:
        step_at = ConjugateGradients(objective, tol).step_at
    earlier = start.losses[:-1]  # Newton's method notes the last one again
    solution = newton(objective, objective.at(start.theta), step_at, tol, max_iter - len(earlier))
    return solution._replace(losses=earlier + solution.losses)


def _by_sampling(objective: Objective, sample_size: int, tol: float, max_iter: int) -> Solution | None:
    """Solve a sample, and refine its optimum on all the rows. None if the sample is no use."""
    sample = draw_sample(objective, sample_size)
    if sample is None:
        return None
    guess = minimise(sample.objective, 0.3 * math.prod(objective.shape) / sample_size, 15, rough=True)
    if guess.outcome != "converged":
        return None
    point = objective.at(guess.theta)
    if not point.loss < math.log(objective.n_classes):
        return None
    return refine(objective, point, sample, tol, max_iter)


def _in_row_space(objective: Objective, tol: float, max_iter: int) -> Solution | None:
    """A start from the small problem that wide data amounts to. None if rounding makes it another one."""
    space = row_space(objective)
    if space is None:
        return None
    small_objective, expand = space
    small = minimise(small_objective, tol / 100, max_iter)
    if small.outcome != "converged":
        return None
    theta = expand(small.theta)
    is_same = math.isclose(objective.at(theta).loss, small.losses[-1], rel_tol=1e-3)
    return Solution(theta, small.losses, "unfinished") if is_same else None


def _intercept_only(objective: Objective) -> Array:
    theta = np.zeros(objective.shape)
    if objective.intercept:
        logs = np.log(np.where(objective.priors > 0, objective.priors, 1e-3))
        theta[-1] = logs[1] - logs[0] if objective.n_classes == 2 else logs - logs.mean()
    return theta


class _Loss(tg.Op):
    """The objective over all blocks of rows. One pass over them gives both the loss and its gradient."""

    signature = "(d,k)->()"
    objective: Objective

    def forward(self, theta: Array) -> float:
        self.point = self.objective.at(theta)
        return self.point.loss

    def backward_theta(self, grad: Array, out: Array, theta: Array) -> Array:
        theta_grad: Array = grad * self.point.grad
        return theta_grad


def descend(objective: Objective, learning_rate: float, steps: int) -> tuple[Array, tg.History]:
    """`solver="gd"`: the textbook's gradient descent, by `tg.train`."""
    theta = tg.Parameter("theta", np.zeros(objective.shape))
    loss = _Loss(theta)
    loss.objective = objective
    history = tg.train(tg.Graph(loss), {}, tg.SGD(learning_rate), steps, progress=False)
    return theta.value, history
