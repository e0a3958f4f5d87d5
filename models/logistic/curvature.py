"""The second derivative of each row's loss with respect to its scores. Every Newton step is built on it.

With D for that derivative, the Hessian is Σ D ⊗ xxᵀ over the rows: Xᵀ diag(p(1 − p)) X for two classes.
"""

import numpy as np

from ..inputs import Array
from ..probabilities import softmax


class SigmoidCurvature:
    """D = p(1 − p), times the row's weight."""

    def __init__(self, scores: Array, weights: Array) -> None:
        self._root = np.sqrt(weights) * 0.5 / np.cosh(scores / 2)  # this form never rounds p to 1
        self._second = self._root**2

    def size(self) -> Array:
        """(rows,): the mean of D's diagonal."""
        return self._second[:, 0]

    def times(self, moves: Array) -> Array:
        """(rows, scores): D times a move of each row's scores. `moves` may be modified."""
        moves *= self._second
        return moves

    def root(self, rows: slice) -> Array:
        """(rows, scores, scores): an R with RᵀR = D."""
        return self._root[rows, None]

    def gram(self, rows: slice, X: Array) -> Array:
        """Σ D ⊗ xxᵀ over some rows, whose cells are X. X may be modified."""
        X *= self._root[rows]
        return X.T @ X


class SoftmaxCurvature:
    """D = diag(p) − ppᵀ, times the row's weight. No step subtracts p from 1, where p may round to 1."""

    def __init__(self, scores: Array, weights: Array) -> None:
        self._p, self._weights = np.ascontiguousarray(softmax(scores)), weights
        self._weighted_p = weights * self._p
        self._top = scores.argmax(axis=1) + np.arange(0, scores.size, scores.shape[1])  # flat positions

    def size(self) -> Array:
        """Where the top class's 1 − p rounds to 0, the other terms are still half of the sum."""
        return np.asarray(np.einsum("ik,ik->i", self._weighted_p, 1 - self._p) / self._p.shape[1])

    def times(self, moves: Array) -> Array:
        moves -= moves.take(self._top)[:, None]  # D ignores a move that all classes share
        moves -= np.einsum("ik,ik->i", self._p, moves)[:, None]
        moves *= self._weighted_p
        return moves

    def root(self, rows: slice) -> Array:
        """Row c of R is √p_c · (e_c − p)."""
        p = self._p[rows]
        diagonal = np.eye(p.shape[1], dtype=bool)
        differences = np.where(diagonal, 0, -p[:, None, :])
        differences[:, diagonal] = -differences.sum(axis=2)
        return np.asarray(np.sqrt(self._weighted_p[rows, :, None]) * differences)

    def gram(self, rows: slice, X: Array) -> Array:
        """The block of classes c ≠ e is −Xᵀ diag(p_c·p_e) X, and a row of blocks sums to 0."""
        n_classes, width = self._p.shape[1], X.shape[1]
        factors = np.sqrt(self._weights[rows]) * self._p[rows]
        weighted = np.einsum("ik,ij->ikj", factors, X).reshape(len(X), -1)
        blocks: Array = -(weighted.T @ weighted).reshape(n_classes, width, n_classes, width)
        each = np.arange(n_classes)
        blocks[each, :, each] = 0
        blocks[each, :, each] = -blocks.sum(axis=2)
        return blocks.reshape(n_classes * width, -1)


Curvature = SigmoidCurvature | SoftmaxCurvature
