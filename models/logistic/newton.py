"""Newton's method: step to the minimum of the loss's quadratic model, until the model promises no more.

A cell far beyond the rest of its column can break that promise, since its row's curvature hides all others.
"""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Literal, NamedTuple

import numpy as np
from scipy import sparse

from ..inputs import Array
from .objective import STEADY_MOVE, Batch, Objective, Point

NEGLIGIBLE = 1e-11  # a decrease of this share of the loss
EXTREME = 1e7  # times a column's usual size

Outcome = Literal["converged", "separable", "unfinished"]
Step = tuple[Array, float]  # a direction, and the gap: how far the quadratic model's minimum lies below


class Cell(NamedTuple):
    size: float  # over its column's usual size
    row: int
    column: int
    value: float


class Search:
    """The way to the minimum. Where one source of steps gives up, another goes on from the same point."""

    def __init__(self, objective: Objective, max_iter: int) -> None:
        self.objective, self.max_iter = objective, max_iter
        self.losses: list[float] = []  # before each step
        self.outcome: Outcome = "unfinished"

    @cached_property
    def point(self) -> Point:
        """Unless a better start is assigned, the model that gives every row the classes' shares."""
        theta, priors = np.zeros(self.objective.shape), self.objective.priors
        logs = np.log(np.where(priors > 0, priors, 1e-3))
        theta[self.objective.n_features :] = logs[1] - logs[0] if len(logs) == 2 else logs - logs.mean()
        return self.objective.at(theta)

    @cached_property
    def extreme_cell(self) -> Cell | None:
        """The cell that is largest beside its column's usual size, if it is extreme. It takes two passes."""
        usual = usual_sizes(self.objective)
        cell: Cell = self.objective.total(partial(_largest_cell, usual, self.objective.shift), max)
        return cell if cell.size > EXTREME else None

    def follow(self, step_at: Callable[[Point], Step | None], tol: float, max_steps: int) -> None:
        """Take steps until the gap is under `tol` of the loss. That test is the same in any units."""
        if self.outcome != "unfinished":
            return
        objective = self.objective
        may_be_unbounded = not objective.strength or (objective.intercept and not objective.priors.all())
        first_loss = self.losses[0] if self.losses else self.point.loss
        for _ in range(min(max_steps, self.max_iter - len(self.losses))):
            theta, loss, grad = self.point
            step = step_at(self.point)
            if step is None:
                return
            direction, gap = step
            is_close = abs(gap) <= tol * loss
            if may_be_unbounded:
                is_flat = min(loss, -float(np.vdot(grad, direction))) < NEGLIGIBLE * first_loss
            else:
                is_flat = abs(gap) < NEGLIGIBLE * loss
            if is_close or is_flat:
                # The quadratic model holds only while no score moves far.
                is_steady = objective.largest_move(theta, direction) < STEADY_MOVE
                if is_close and is_steady:
                    self.point = self.point._replace(theta=theta + direction)
                    return self.finish("converged")
                # Scores that go on moving for no gain are those of separable classes; or that of one extreme
                # row, whose curvature hides what the other rows have left to gain.
                if is_flat and not is_steady and not self.extreme_cell:
                    return self.finish("separable" if may_be_unbounded else "converged")
            if not self.advance(direction):
                return

    def advance(self, direction: Array) -> bool:
        """Move to a lower point along `direction`. False if rounding hides every one."""
        theta, loss, grad = self.point
        self.losses.append(loss)
        length, initial = 1.0, np.vdot(grad, direction)
        if not initial < 0:
            return False
        for _ in range(30):
            point = self.objective.at(theta + length * direction)
            change, steepness = point.loss - loss, np.vdot(point.grad, direction) / initial
            meets_armijo = change <= 1e-4 * length * initial
            # A decrease may be too small to show in the loss. Then the derivative decides.
            is_downhill = steepness >= -0.1 and change <= 1e-9 * loss
            if meets_armijo or is_downhill:
                if length == 1 and steepness > 0.2:  # the loss flattens out, so full steps fall short
                    further = self.objective.at(theta + min(2.5, 1 + 3 * steepness) * direction)
                    point = further if further.loss < point.loss else point
                self.point = point
                return True
            # Far out the loss is nearly two straight lines, so its minimum is about where they cross.
            crossing = (change / (length * initial) - steepness) / (1 - steepness)
            length *= min(0.9, max(0.02, crossing)) if np.isfinite(crossing) else 0.02
        return False

    def finish(self, outcome: Outcome) -> None:
        self.losses.append(self.point.loss)
        self.outcome = outcome


def usual_sizes(objective: Objective) -> Array:
    """The geometric mean of each column's nonzero magnitudes, which one cell hardly moves."""
    counts, log_sums = objective.total(_log_sizes)
    return np.asarray(np.exp(log_sums / np.maximum(counts, 1)))


def _log_sizes(batch: Batch) -> tuple[Array, Array]:
    _, columns, values = _nonzero_cells(batch)
    width = batch.X.shape[1]
    return np.bincount(columns, None, width), np.bincount(columns, np.log(abs(values)), width)


def _largest_cell(usual: Array, shift: Array, batch: Batch) -> Cell:
    rows, columns, values = _nonzero_cells(batch)
    if not len(values):
        return Cell(0, 0, 0, 0)
    sizes = abs(values) / usual[columns]
    at = sizes.argmax()
    return Cell(sizes[at], batch.block.start + int(rows[at]), columns[at], values[at] + shift[columns[at]])


def _nonzero_cells(batch: Batch) -> tuple[Array, Array, Array]:
    """The rows, columns and values of those in rows that have weight."""
    cells = sparse.coo_array(batch.X)
    kept = (cells.data != 0) & (batch.weights[:, 0] > 0)[cells.row]
    return cells.row[kept], cells.col[kept], cells.data[kept]
