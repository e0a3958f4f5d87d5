"""Newton steps from the whole Hessian H, by way of a triangular R with RᵀR = H.

Cholesky's method gives R quickly, but forming H squares the data's condition number. Where that loses too
many digits, R comes from a QR decomposition of the weighted rows.
"""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from tinygraph.fast.parallel import row_slices

from ..inputs import Array, as_dense
from ..rows import Merge
from .newton import EXTREME, Step, usual_sizes
from .objective import Batch, Objective, Point, centred_gradient, uncentred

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
        self._penalty = objective.strength * (np.arange(width) < objective.n_features)  # on H's diagonal
        self._flat: Array | None = None  # see `_find_flat_directions`, which runs only if it is needed
        self._needs_qr = False
        self.undetermined = np.zeros(width, bool)  # the rows of θ that collinear columns leave free
        self.flat_steps = np.empty((width, 0))  # a column for each way in which they are free

    def step_at(self, point: Point) -> Step:
        direction = -self.inverse_at(point.theta)(point.grad)
        return direction, -float(np.vdot(point.grad, direction)) / 2

    def inverse_at(self, theta: Array) -> Solver:
        solver = None if self._needs_qr else self._by_cholesky(theta)
        if solver is None and self._flat is None:
            self._flat = self._find_flat_directions()
            solver = None if self._objective.strength else self._by_cholesky(theta)
        self._needs_qr = solver is None
        return partial(self._solve, solver or self._by_qr(theta))

    def _solve(self, solver: Solver, grad: Array) -> Array:
        grad = centred_gradient(grad @ self._contrasts, self._objective.centre).T
        step = solver(grad.ravel()).reshape(grad.shape).T
        return uncentred(step @ self._contrasts.T, self._objective.centre)

    def _by_cholesky(self, theta: Array) -> Solver | None:
        """None if too many digits would be lost."""
        objective, (n_scores, n_contrasts) = self._objective, self._contrasts.shape
        matrix = self._total(lambda batch, rows, X: batch.curvature(theta).gram(rows, X), np.add, n_scores)
        deviations = np.sqrt(matrix.diagonal()[: objective.n_features] + objective.strength)
        if self._flat is None and (deviations <= COLLINEAR * abs(objective.centre + objective.shift)).any():
            return None  # a column varies by rounding alone, which the pivots would not show
        if n_scores > 1:
            matrix = self._on_contrasts(self._on_contrasts(matrix).T)
        matrix.flat[:: len(matrix) + 1] += np.concatenate([self._penalty] * n_contrasts)
        if self._flat is not None:  # curvature along the flat directions makes H invertible
            matrix += self._for_each_contrast(self._flat.T @ self._flat)
        if not 1e-280 < matrix.diagonal().min() <= matrix.diagonal().max() < 1e280:
            return None
        factor, failed = lapack.dpotrf(matrix)
        if failed or not (factor.diagonal() > WEAK_PIVOT * np.sqrt(matrix.diagonal())).all():
            return None
        return lambda grad: lapack.dpotrs(factor, grad)[0]

    def _by_qr(self, theta: Array) -> Solver:
        objective, contrasts = self._objective, self._contrasts

        def weighted_rows(batch: Batch, rows: slice, X: Array) -> Array:
            products: Array = np.einsum("irc,ij->ircj", batch.curvature(theta).root(rows) @ contrasts, X)
            return products.reshape(len(X) * len(contrasts), -1)

        root = self._total(weighted_rows, _merge_roots, len(contrasts) ** 2)
        # Along a flat direction the gradient is rounding error, which a tiny penalty would turn into a leap.
        damping = 1.0
        if objective.strength:
            damping = DAMPING * objective.total(lambda batch: batch.curvature(theta).size().sum())
        extra = np.vstack([np.diag(np.sqrt(self._penalty)), np.sqrt(damping) * self._flat])
        factor, order = _pivoted_qr(np.vstack([root, self._for_each_contrast(extra)]))
        factor[np.diag_indices(len(factor))] += factor.diagonal() == 0  # all curvature has underflowed
        restore = np.argsort(order)
        return lambda grad: lapack.dpotrs(factor, grad[order])[0][restore]

    def _find_flat_directions(self) -> Array:
        """Find the combinations of columns that are 0, to rounding, in every row.

        Returns (directions, features + 1): each row measures how far a step goes along one of them.
        """
        objective, n_features = self._objective, self._objective.n_features
        limits = EXTREME * usual_sizes(objective)

        def weighted_rows(batch: Batch, rows: slice, X: Array) -> Array:
            """A row with extreme cells is scaled down, or it would make their columns look collinear."""
            excess = (abs(X[:, :n_features]) / limits).max(axis=1, keepdims=True, initial=1)
            return _merge_roots(np.sqrt(batch.weights[rows]) / excess * X)

        root = self._total(weighted_rows, _merge_roots, 1)
        size = abs(root).max(axis=0)
        size[:n_features] += abs(objective.centre + objective.shift)  # rounding grows with these
        size[size == 0] = 1
        _, singular_values, directions = np.linalg.svd(root / size)
        flat = directions[np.count_nonzero(singular_values > COLLINEAR) :]
        flat[abs(flat) < COLLINEAR] = 0
        self.undetermined[:] = (abs(flat) > 1e-6).any(axis=0)
        self.undetermined[n_features:] = len(flat) > 0
        steps = flat / size
        self.flat_steps = uncentred(steps.T.copy(), objective.centre)
        if not objective.strength:
            return np.asarray(flat * size)
        steps[:, n_features:] = 0  # the penalty is least where the weights are orthogonal to these
        return np.asarray(np.linalg.pinv(steps, rtol=0).T)

    def _total(self, work: Callable[[Batch, slice, Array], Array], merge: Merge[Array], copies: int) -> Array:
        """Merge `work` over dense pieces of [X − centre, 1], each small enough to be held `copies` times."""
        width, centre = self._objective.shape[0], self._objective.centre
        at_least = min(width * copies, LARGEST_HESSIAN) ** 2  # no smaller than what is made of it

        def on_piece(batch: Batch, rows: slice) -> Array:
            piece = np.empty((rows.stop - rows.start, width))
            piece[:, len(centre) :] = 1
            np.subtract(as_dense(batch.X[rows]), centre, out=piece[:, : len(centre)])
            return work(batch, rows, piece)

        def on_batch(batch: Batch) -> Array:
            slices = row_slices(len(batch.block.y), 4 * len(batch.block.y) * width * copies, at_least)
            return reduce(merge, (on_piece(batch, rows) for rows in slices))

        return np.asarray(self._objective.total(on_batch, merge))

    def _on_contrasts(self, matrix: Array) -> Array:
        """Combine the classes' blocks of rows into those of the contrasts."""
        combined: Array = self._contrasts.T @ matrix.reshape(len(self._contrasts), -1)
        return combined.reshape(-1, matrix.shape[1])

    def _for_each_contrast(self, block: Array) -> Array:
        return np.kron(np.eye(self._contrasts.shape[1]), block)


def _merge_roots(*roots: Array) -> Array:
    """A matrix with the same RᵀR as these stacked, and no more rows than columns."""
    factor, order = _pivoted_qr(np.vstack(roots))
    return factor[:, np.argsort(order)]


def _pivoted_qr(matrix: Array) -> tuple[Array, Array]:
    """R, and the order of its columns. With the largest rows first, small rows keep their digits."""
    largest_first = matrix[np.argsort(-abs(matrix).max(axis=1))]
    factor, order = linalg.qr(largest_first, overwrite_a=True, mode="r", pivoting=True, check_finite=False)
    return factor[: matrix.shape[1]], order
