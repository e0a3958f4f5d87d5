"""Newton's method: step to the bottom of the loss's quadratic model, until the model has no fall left."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from ..inputs import Array
from .objective import Objective, Point

NO_FALL = 1e-11  # of a loss that starts near 1


class Step(NamedTuple):
    direction: Array
    gap: float  # how far the loss is above its minimum, by the quadratic model


class Solution(NamedTuple):
    theta: Array
    losses: list[float]
    outcome: Literal["converged", "separable", "unfinished"]


def newton(objective: Objective, point: Point, step_at: Callable[[Point], Step], tol: float, max_iter: int) -> Solution:
    """Stop when the gap is under `tol` of the loss. That test is the same in any units."""
    losses = []
    unbounded = not objective.strength or (objective.intercept and not objective.priors.all())
    for _ in range(max_iter):
        losses.append(point.loss)
        direction, gap = step_at(point)
        exhausted = unbounded and gap < NO_FALL * losses[0]
        if gap <= tol * point.loss or exhausted:
            # The model holds only while no score moves far. Where the classes are separable, scores go on
            # moving by about 1 a step, for ever less gain.
            if objective.largest_move(direction) < 0.3 and gap <= tol * point.loss:
                return Solution(point.theta + direction, losses, "converged")
            if exhausted:
                return Solution(point.theta, losses, "separable")
        better = line_search(objective, point, direction)
        if better is None:
            return Solution(point.theta, losses, "converged" if gap <= tol * point.loss else "unfinished")
        point = better
    return Solution(point.theta, losses, "unfinished")


def line_search(objective: Objective, start: Point, direction: Array) -> Point | None:
    """A lower point along `direction`, or None if rounding hides every one."""
    slope, length = np.vdot(start.grad, direction), 1.0
    for _ in range(30):
        point = objective.at(start.theta + length * direction)
        rise, slope_there = point.loss - start.loss, np.vdot(point.grad, direction)
        # A fall too small to see in the loss still shows in the slope.
        if rise <= 1e-4 * length * slope or (slope_there <= -0.1 * slope and rise <= 1e-9 * start.loss):
            break
        lowest = -slope * length / (2 * (rise - slope * length))  # of the parabola through both points
        length *= min(0.5, max(0.01, lowest)) if np.isfinite(lowest) else 0.01
    else:
        return None
    if length == 1 and slope_there < 0.2 * slope:  # the loss flattens out, so full steps fall short
        further = objective.at(start.theta + min(2.5, 1 + 3 * slope_there / slope) * direction)
        return further if further.loss < point.loss else point
    return point
