"""The solvers. The default one picks the cheapest way to Newton steps for the data's size."""

import math
from functools import partial

import numpy as np
from scipy.linalg import lapack

import tinygraph as tg

from ..inputs import Array
from ..rows import stack
from .conjugate import conjugate_step
from .hessian import LARGEST_HESSIAN, Hessian
from .newton import Search
from .objective import Objective
from .sampling import draw_sample, refine

ROWS_PER_PARAMETER = 30  # in a sample whose Hessian is to stand for all the rows'
SAMPLE_CELLS = 4_000_000
ROW_SPACE_CELLS = 16_000_000  # that route holds all the rows at once
SMALL_WORK = 2e7  # multiplications, below which the whole Hessian is always quickest
DENSE_CELL_WORK, SPARSE_CELL_WORK = 300, 1000  # what conjugate gradients spend on a cell, for each score
STEPS_BEFORE_HESSIAN = 29  # past that many by conjugate gradients, the Hessian is cheaper after all


def minimise(objective: Objective, tol: float, max_iter: int) -> Search:
    """Try each way that suits the data, from the cheapest, until one finishes."""
    search = Search(objective, max_iter)
    size, n_rows = math.prod(objective.shape), objective.n_rows
    # The cost of one Newton step each way, counted in the multiplications that a Hessian takes.
    hessian_work = n_rows * size**2
    cells = n_rows * objective.n_features
    if objective.is_sparse:
        conjugate_work = SPARSE_CELL_WORK * objective.shape[1] * objective.total(lambda batch: batch.X.nnz)
    else:
        conjugate_work = DENSE_CELL_WORK * objective.shape[1] * cells

    sample_size = max(ROWS_PER_PARAMETER * size, min(n_rows // 16, SAMPLE_CELLS // objective.n_features))
    is_tall = hessian_work > SMALL_WORK and 3 * sample_size < n_rows
    if is_tall and sample_size * size**2 < conjugate_work:
        _by_sampling(search, sample_size, tol)
    is_wide = 2 * n_rows < objective.n_features and cells <= ROW_SPACE_CELLS and not objective.is_sparse
    if is_wide and objective.strength and conjugate_work > max(SMALL_WORK, n_rows * cells / 4):
        _start_in_row_space(search, tol)

    hessian_fits = size <= LARGEST_HESSIAN
    if hessian_fits and hessian_work + size**3 < max(SMALL_WORK, conjugate_work):
        # Near the minimum each exact step doubles the right digits, so the last few come almost free.
        tol = max(tol / 100, 1e-15)
    else:
        max_steps = STEPS_BEFORE_HESSIAN if hessian_fits else max_iter
        search.follow(partial(conjugate_step, objective, tol), tol, max_steps)
    if hessian_fits:
        search.follow(Hessian(objective).step_at, tol, max_iter)
    return search


def _by_sampling(search: Search, size: int, tol: float) -> None:
    """Solve a sample with as many rows of each class as of any other, and refine its optimum on all."""
    objective, n_classes = search.objective, len(search.objective.priors)
    chances = size / np.maximum(objective.priors * objective.n_rows * n_classes, size)
    sample = draw_sample(objective, chances, at_least=size / 4)
    if sample is None:
        return
    guess = minimise(sample, 3 * math.prod(objective.shape) / size, 15)  # about the sample's own error
    if guess.outcome != "converged":
        return
    point = objective.at(guess.point.theta)
    if point.loss < math.log(n_classes):
        search.point = point
        refine(search, sample, 1 / chances.min(), tol)


def _start_in_row_space(search: Search, tol: float) -> None:
    """Start from the small problem that wide data amounts to, unless rounding makes it another one.

    With a penalty, the best weights are a combination of the rows. If XXᵀ = LLᵀ, then X = LQᵀ for a Q with
    orthonormal columns. The weights w = Qv have the scores Lv and the norm of v, so fitting L, which has no
    more columns than rows, is the same problem. XXᵀ squares the condition number, so it is only a start.
    """
    block = stack(search.objective.total(lambda batch: [batch.block], list.__add__))
    gram = block.X @ block.X.T
    if not 0 < gram.trace() < np.inf:
        return
    factor, pivots, rank, _ = lapack.dpstrf(gram, lower=True)  # Cholesky's method, for any rank
    order, factor = pivots - 1, np.tril(factor[:, :rank])
    L = factor[np.argsort(order)]
    small = minimise(search.objective.on([block._replace(X=L)]), tol / 100, search.max_iter)
    if small.outcome != "converged":
        return
    v, intercept = np.split(small.point.theta, [rank])
    amounts = np.zeros((len(L), v.shape[1]))  # of each independent row in the weights
    amounts[order[:rank]], _ = lapack.dtrtrs(factor[:rank].T, v)
    point = search.objective.at(np.vstack([(amounts.T @ block.X).T, intercept]))
    if math.isclose(point.loss, small.point.loss, rel_tol=1e-3):
        search.point, search.losses = point, small.losses[:-1]  # the next step notes the last one again


class _Loss(tg.Op):
    """The objective over all blocks of rows. One pass over them gives both the loss and its gradient."""

    signature = "(d,k)->()"
    objective: Objective

    def forward(self, theta: Array) -> float:
        self.point = self.objective.at(theta)
        return self.point.loss

    def backward_theta(self, grad: Array, out: Array, theta: Array) -> Array:
        return grad * self.point.grad


def descend(objective: Objective, learning_rate: float, steps: int) -> tuple[Array, tg.History]:
    """`solver="gd"`: the textbook's gradient descent, by `tg.train`."""
    theta = tg.Parameter("theta", np.zeros(objective.shape))
    loss = _Loss(theta)
    loss.objective = objective
    history = tg.train(tg.Graph(loss), {}, tg.SGD(learning_rate), steps, progress=False)
    return theta.value, history
