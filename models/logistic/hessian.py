"""Newton steps from the whole Hessian H, by way of a triangular R with RᵀR = H.

Cholesky's method gives R quickly, but forming H squares the data's condition number. Where that loses too
many digits, R comes from a QR decomposition of the weighted rows.
"""

from collections.abc import Callable, Iterator
from functools import partial, reduce

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from tinygraph.fast.parallel import row_slices

from ..inputs import Array, as_dense
from .newton import NewtonStep
from .objective import Batch, Objective, Point
from .outliers import EXTREME, usual_sizes

LARGEST_HESSIAN = 4000  # parameters
WEAK_PIVOT = 1e-5  # a Cholesky pivot this small means that ten of the sixteen digits are gone
COLLINEAR = 1e-13  # columns that differ by no more than this share of their size are collinear
DAMPING = 1e-12  # of the curvature, along the directions that collinear columns leave flat

Solver = Callable[[Array], Array]  # g ↦ H⁻¹g


class Hessian:
    """Works on centred columns, and on contrasts between classes, since softmax ignores what they share."""

    def __init__(self, objective: Objective) -> None:
        self._objective = objective
        width, n_scores = objective.shape
        self._contrasts = linalg.helmert(n_scores).T if n_scores > 1 else np.ones((1, 1))
        # A P such that PᵀP is the curvature that each score's weights have beside the data's.
        self._penalty_root = np.sqrt(objective.strength) * np.eye(objective.n_features, width)
        self._penalty = self._for_each_contrast(np.diag((self._penalty_root**2).sum(axis=0)))
        self._flat: Array | None = None  # see `_find_flat_directions`, which runs only if it is needed
        self._needs_qr = False
        self.undetermined = np.zeros(width, bool)  # the rows of θ that collinear columns leave free
        self.flat_steps = np.empty((width, 0))  # a column for each way in which they are free

    def step_at(self, point: Point) -> NewtonStep:
        direction = -self.inverse_at(point.theta)(point.grad)
        return NewtonStep(direction, -float(np.vdot(point.grad, direction)) / 2)

    def inverse_at(self, theta: Array) -> Solver:
        solver = None if self._needs_qr else self._by_cholesky(theta)
        if solver is None and self._flat is None:
            self._flat = self._find_flat_directions()
            if not self._objective.strength:  # curvature along them makes H invertible, and keeps steps out
                self._penalty_root = self._flat
                self._penalty = self._for_each_contrast(self._flat.T @ self._flat)
                solver = self._by_cholesky(theta)
        self._needs_qr = solver is None
        return partial(self._solve, solver or self._by_qr(theta))

    def _solve(self, solver: Solver, grad: Array) -> Array:
        grad = grad @ self._contrasts
        if self._objective.intercept:
            grad[:-1] -= self._objective.centre[:, None] * grad[-1]
        return self._uncentred(solver(grad.T.ravel()).reshape(grad.T.shape).T @ self._contrasts.T)

    def _uncentred(self, step: Array) -> Array:
        if self._objective.intercept:
            step[-1] -= self._objective.centre @ step[:-1]
        return step

    def _by_cholesky(self, theta: Array) -> Solver | None:
        """None if too many digits would be lost."""
        objective = self._objective
        matrix = objective.total(partial(_gram, theta, objective.centre))
        if self._flat is None:
            deviations = np.sqrt(matrix.diagonal()[: objective.n_features] + objective.strength)
            if (deviations <= COLLINEAR * abs(objective.centre + objective.shift)).any():
                return None  # a column varies by rounding alone, which the pivots would not show
        if theta.shape[1] > 1:
            matrix = self._on_contrasts(self._on_contrasts(matrix).T)
        matrix += self._penalty
        if not 1e-280 < matrix.diagonal().min() <= matrix.diagonal().max() < 1e280:
            return None
        unit = matrix.diagonal() ** -0.5
        matrix *= unit
        matrix *= unit[:, None]
        factor, failed = lapack.dpotrf(matrix)
        if failed or not factor.diagonal().min() > WEAK_PIVOT:
            return None
        return lambda grad: unit * lapack.dpotrs(factor, unit * grad)[0]

    def _by_qr(self, theta: Array) -> Solver:
        work = partial(_weighted_root, theta, self._objective.centre, self._contrasts)
        root = self._objective.total(work, _merge_roots)
        # Along a flat direction the gradient is rounding error, which a tiny penalty would turn into a leap.
        total_curvature = self._objective.total(lambda batch: batch.curvature(theta).size().sum())
        damping = np.sqrt(DAMPING * total_curvature) * self._flat
        extra = self._for_each_contrast(np.vstack([self._penalty_root, damping]))
        factor, order = _pivoted_qr(np.vstack([root, extra]))
        factor[np.diag_indices(len(factor))] += factor.diagonal() == 0  # all curvature has underflowed
        restore = np.argsort(order)
        return lambda grad: lapack.dpotrs(factor, grad[order])[0][restore]

    def _find_flat_directions(self) -> Array:
        """Find the combinations of columns that are 0, to rounding, in every row.

        Returns (directions, features + 1): each row measures how far a step goes along one of them.
        """
        objective, n_features = self._objective, self._objective.n_features
        work = partial(_data_root, objective.shape[0], objective.centre, EXTREME * usual_sizes(objective))
        root = objective.total(work, _merge_roots)
        size = abs(root).max(axis=0)
        size[:n_features] += abs(objective.centre + objective.shift)  # rounding grows with these
        size[size == 0] = 1
        _, singular_values, directions = np.linalg.svd(root / size)
        flat = directions[np.count_nonzero(singular_values > COLLINEAR) :]
        flat[abs(flat) < COLLINEAR] = 0
        self.undetermined[:] = (abs(flat) > 1e-6).any(axis=0)
        self.undetermined[n_features:] = len(flat) > 0
        steps = flat / size
        self.flat_steps = self._uncentred(steps.T.copy())
        if not objective.strength:
            return np.asarray(flat * size)
        steps[:, n_features:] = 0  # the penalty is least where the weights are orthogonal to these
        return np.asarray(np.linalg.pinv(steps, rtol=0).T)

    def _on_contrasts(self, matrix: Array) -> Array:
        """Combine the classes' blocks of rows into those of the contrasts."""
        combined: Array = self._contrasts.T @ matrix.reshape(len(self._contrasts), -1)
        return combined.reshape(-1, matrix.shape[1])

    def _for_each_contrast(self, block: Array) -> Array:
        count = self._contrasts.shape[1]
        return block if count == 1 else np.asarray(linalg.block_diag(*[block] * count))


def _pieces(batch: Batch, width: int, centre: Array, copies: int) -> Iterator[tuple[slice, Array]]:
    """Dense pieces of [X − centre, 1], each small enough to be held `copies` times."""
    n_rows, n_features = batch.X.shape
    result_cells = (width * copies) ** 2  # a piece need not be smaller than what is made of it
    for rows in row_slices(n_rows, 4 * n_rows * width * copies, min(result_cells, LARGEST_HESSIAN**2)):
        piece = np.empty((rows.stop - rows.start, width))
        piece[:, n_features:] = 1
        np.subtract(as_dense(batch.X[rows]), centre, out=piece[:, :n_features])
        yield rows, piece


def _gram(theta: Array, centre: Array, batch: Batch) -> Array:
    curvature = batch.curvature(theta)
    pieces = _pieces(batch, len(theta), centre, theta.shape[1])
    return reduce(np.add, (curvature.gram(rows, piece) for rows, piece in pieces))


def _weighted_root(theta: Array, centre: Array, contrasts: Array, batch: Batch) -> Array:
    """An R with RᵀR = the batch's share of H."""
    curvature, (width, n_scores) = batch.curvature(theta), theta.shape

    def weighted(rows: slice, piece: Array) -> Array:
        products: Array = np.einsum("irc,ij->ircj", curvature.root(rows) @ contrasts, piece)
        return products.reshape(len(piece) * n_scores, -1)

    pieces = _pieces(batch, width, centre, n_scores**2)
    return reduce(_merge_roots, (weighted(rows, piece) for rows, piece in pieces))


def _data_root(width: int, centre: Array, limits: Array, batch: Batch) -> Array:
    """An R with RᵀR = XᵀX, for the centred and weighted rows.

    A row with cells beyond the `limits` is scaled down, or it would make their columns look collinear.
    """
    root, weights = np.empty((0, width)), batch.weights
    for rows, piece in _pieces(batch, width, centre, 1):
        excess = (abs(piece[:, : len(limits)]) / limits).max(axis=1, keepdims=True, initial=1)
        root = _merge_roots(root, np.sqrt(weights[rows]) / excess * piece)
    return root


def _merge_roots(upper: Array, lower: Array) -> Array:
    """A matrix with the same RᵀR as the two stacked, and no more rows than columns."""
    factor, order = _pivoted_qr(np.vstack([upper, lower]))
    return factor[:, np.argsort(order)]


def _pivoted_qr(matrix: Array) -> tuple[Array, Array]:
    """R, and the order of its columns. With the largest rows first, small rows keep their digits."""
    largest_first = matrix[np.argsort(-abs(matrix).max(axis=1))]
    factor, order = linalg.qr(largest_first, overwrite_a=True, mode="r", pivoting=True, check_finite=False)
    return factor[: matrix.shape[1]], order
