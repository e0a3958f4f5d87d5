"""Newton's method: step to the minimum of the loss's quadratic model, until the model promises no more."""

from collections.abc import Callable
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from ..inputs import Array
from .objective import STEADY_MOVE, Objective, Point
from .outliers import extreme_cell

NEGLIGIBLE = 1e-11  # a decrease of this share of the loss


class NewtonStep(NamedTuple):
    direction: Array
    gap: float  # how far the loss is above its minimum, by the quadratic model


class Solution(NamedTuple):
    theta: Array
    losses: list[float]
    outcome: Literal["converged", "separable", "unfinished"]


class LinePoint(NamedTuple):
    """The loss and its derivative at one step length."""

    length: float
    loss: float
    derivative: float


def newton(
    objective: Objective, point: Point, step_at: Callable[[Point], NewtonStep], tol: float, max_iter: int
) -> Solution:
    """Stop when the gap is under `tol` of the loss. That test is the same in any units."""
    losses: list[float] = []
    may_be_unbounded = not objective.strength or (objective.intercept and not objective.priors.all())
    has_extreme_cell = cache(lambda: extreme_cell(objective) is not None)
    for _ in range(max_iter):
        losses.append(point.loss)
        direction, gap = step_at(point)
        is_close = abs(gap) <= tol * point.loss
        if may_be_unbounded:
            is_flat = min(point.loss, -float(np.vdot(point.grad, direction))) < NEGLIGIBLE * losses[0]
        else:
            is_flat = abs(gap) < NEGLIGIBLE * point.loss
        if is_close or is_flat:
            # The quadratic model holds only while no score moves far.
            is_steady = objective.largest_move(point.theta, direction) < STEADY_MOVE
            if is_close and is_steady:
                return Solution(point.theta + direction, losses, "converged")
            # Scores that go on moving for no gain are those of separable classes; or that of one extreme
            # row, whose curvature hides what the other rows have left to gain.
            if is_flat and not is_steady and not has_extreme_cell():
                return Solution(point.theta, losses, "separable" if may_be_unbounded else "converged")
        better = line_search(objective, point, direction)
        if better is None:
            break
        point = better
    return Solution(point.theta, losses, "unfinished")


def line_search(objective: Objective, start: Point, direction: Array) -> Point | None:
    """A lower point along `direction`, near the line's minimum; or None if rounding hides every one."""
    initial = float(np.vdot(start.grad, direction))
    if not initial < 0:
        return None
    best, length = None, 1.0
    short = long = LinePoint(0.0, start.loss, initial)  # on either side of the minimum
    for _ in range(30):
        point = objective.at(start.theta + length * direction)
        trial = LinePoint(length, point.loss, float(np.vdot(point.grad, direction)))
        change, steepness = point.loss - start.loss, trial.derivative / initial
        meets_armijo = change <= 1e-4 * length * initial
        # A decrease may be too small to show in the loss. Then the derivative decides.
        is_downhill = steepness >= -0.1 and change <= 1e-9 * start.loss
        if not (meets_armijo or is_downhill):
            long = trial
        elif length == 1 and steepness > 0.2:  # the loss flattens out, so full steps fall short
            further = objective.at(start.theta + min(2.5, 1 + 3 * steepness) * direction)
            return further if further.loss < point.loss else point
        elif length == 1 or steepness < 0.5:
            return point
        else:
            best, short = point, trial
        length = _where_tangents_meet(short, long)
    return best


def _where_tangents_meet(short: LinePoint, long: LinePoint) -> float:
    """Far out the loss is nearly two straight lines, so its minimum is about where they cross."""
    width = long.length - short.length
    height = long.derivative * width - (long.loss - short.loss)
    share = float(np.divide(height, (long.derivative - short.derivative) * width))
    return short.length + width * (min(0.9, max(0.02, share)) if np.isfinite(share) else 0.02)
